//! The programs that a row describes. One that is in no table is `Unknown`, as every interpreter is.

use super::{
    Call,
    rule::{self, Rule, rule},
};
use crate::Class::{Destroys, Network, Reads, Unknown, Writes};

pub(super) const PROGRAMS: &[Rule] = &[
    // No argument makes these do more.
    rule(&[Reads], ": true false echo cd pwd pushd popd dirs exit return break continue shift type umask sleep"),
    rule(&[Reads], "ls dir stat du df readlink realpath basename dirname which whereis"),
    rule(&[Reads], "cat tac head tail wc nl od hexdump strings grep egrep fgrep cmp comm jq"),
    rule(&[Reads], "cut paste join tr rev fold fmt pr column expand unexpand tsort seq yes expr factor numfmt bc cal"),
    rule(&[Reads], "base32 base64 cksum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum"),
    rule(&[Reads], "id whoami groups uname arch nproc uptime free ps pgrep printenv locale tty zcat bzcat zipinfo"),
    rule(&[Writes], "mkdir touch cp mv ln link chmod chown chgrp mktemp mkfifo csplit dos2unix unix2dos"),
    rule(&[Destroys], "rm rmdir unlink shred truncate dd kill pkill killall"),
    rule(&[Network], "ping dig host nslookup traceroute whois"),
    // Their options and configuration name programs to run, here or at the other end.
    rule(&[Network, Unknown], "ssh scp sftp rsync nc ncat netcat socat telnet ftp npx"),
    // Only some uses are known.
    rule(&[Unknown], "shopt").listing("-s -u nullglob dotglob globstar failglob"),
    rule(&[Unknown], "hostname").listing("-s"),
    // Flags matter.
    rule(&[Reads], "wait").raised(&[(Unknown, "-p")]),
    rule(&[Reads], "date").raised(&[(Writes, "-s --set")]).values("-d -r --date"),
    rule(&[Reads], "diff").raised(&[(Unknown, "-l --paginate")]),
    rule(&[Reads], "file").raised(&[(Writes, "-C --compile"), (Unknown, "-z -Z --uncompress --uncompress-noreport")]),
    rule(&[Reads], "iconv shuf").raised(&[(Writes, "-o --output")]),
    rule(&[Reads], "rg").raised(&[(Unknown, "--pre --hostname-bin -z --search-zip")]).values("-e -g --glob"),
    rule(&[Reads], "sort").raised(&[(Writes, "-o --output"), (Unknown, "--compress-program")]),
    rule(&[Reads], "tree").raised(&[(Writes, "-o -R")]),
    rule(&[Writes], "gzip gunzip bzip2 bunzip2 xz unxz").listing("-c -d -dc"),
    rule(&[Writes], "install").raised(&[(Unknown, "-s --strip-program")]),
    rule(&[Writes], "patch").raised(&[(Unknown, "-e --ed -g --get")]),
    rule(&[Writes], "split").raised(&[(Unknown, "--filter")]),
    rule(&[Writes], "unzip"),
    rule(&[Writes], "zip").raised(&[(Destroys, "-m --move -d --delete"), (Unknown, "-T --test --unzip-command")]),
    rule(&[Network, Writes], "wget").raised(&[(Unknown, "-e --execute --config --use-askpass")]),
    rule(&[Network], "curl")
        .raised(&[
            (Writes, "-o -O -D -c -w --output --remote-name-all --dump-header --cookie-jar --write-out --stderr"),
            (Writes, "--trace-ascii --libcurl --etag-save --hsts --alt-svc --ssl-sessions -T --upload-file"),
            (Unknown, "-K --config --engine"),
        ])
        .values("-H -d -u -X --header --data --json"),
];

const PIP: &[Rule] = &[rule(&[Reads], "list show freeze check --version -V").raised(&[
    (Writes, "--log-file --local-log"),
    (Network, "-o --outdated -u --uptodate"),
    (Unknown, "--python"),
])];

/// Installing runs the packages' own scripts.
const INSTALLING: &[Rule] = &[rule(&[Writes, Network], "install i ci add update upgrade download wheel")];

pub(super) fn package_manager(call: &mut Call<'_>) -> Option<()> {
    let first = call.arguments.first()?;
    if call.name.starts_with("pip") && rule::find(PIP, &first.text).is_some() {
        return rule::apply_subcommand(PIP, call.arguments, call.found);
    }
    call.found.class(Unknown);
    rule::apply_subcommand(INSTALLING, call.arguments, call.found)
}
