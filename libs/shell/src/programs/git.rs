//! Git, by subcommand. One that is not here may be an alias, or a program of its own.

use super::{
    Call,
    options::Options,
    rule::{self, Rule, rule},
};
use crate::{
    Class::{self, Destroys, Network, Reads, Unknown, Writes},
    word::listed,
};

const SHOWING: &[(Class, &str)] =
    &[(Writes, "--output"), (Unknown, "--ext-diff --textconv --filters --show-signature")];
const FORCING: &[(Class, &str)] = &[(Destroys, "-f --force --discard-changes --hard --merge -B -C")];
const FETCHING: &[(Class, &str)] = &[(Unknown, "-u --upload-pack --exec -c --config --template -s --strategy")];

const SUBCOMMANDS: &[Rule] = &[
    rule(&[Reads], "status rev-parse ls-files ls-tree describe show-ref merge-base name-rev check-ignore version"),
    rule(&[Reads], "config:--get config:--get-all config:--list config:-l remote:get-url worktree:list"),
    rule(&[Reads], "log show diff diff-tree blame shortlog rev-list cat-file stash:list stash:show").raised(SHOWING),
    rule(&[Reads], "grep").raised(&[(Unknown, "-O --open-files-in-pager --textconv")]).values("-e"),
    rule(&[Writes], "mv apply config:user.name config:user.email"),
    rule(&[Writes], "remote:add").raised(&[(Network, "-f --fetch")]),
    rule(&[Writes], "init").raised(&[(Unknown, "--template")]),
    rule(&[Writes], "add").raised(&[(Unknown, "-e --edit -i --interactive -p --patch")]),
    rule(&[Writes], "commit").raised(&[(Unknown, "-e --edit -S --gpg-sign")]).values("-m -am -qm --message"),
    rule(&[Writes], "merge cherry-pick revert")
        .raised(&[(Destroys, "--abort --skip"), (Unknown, "-e --edit -s --strategy -S --gpg-sign")])
        .values("-m"),
    rule(&[Writes], "switch reset checkout:-b").raised(FORCING),
    rule(&[Writes], "stash").raised(&[(Destroys, "drop clear")]).values("-m"),
    rule(&[Writes], "branch")
        .listing("-a -r -v -vv -av --all --list --show-current")
        .raised(&[(Destroys, "-d -D --delete -f --force -M -C"), (Unknown, "--edit-description")]),
    rule(&[Writes], "tag")
        .listing("-l -n --list")
        .raised(&[(Destroys, "-d --delete -f --force"), (Unknown, "-e --edit -s --sign -u --local-user -v --verify")])
        .values("-m"),
    rule(&[Destroys], "rm clean checkout restore gc prune"),
    rule(&[Destroys], "reflog").listing("show").raised(SHOWING),
    rule(&[Network, Writes], "remote").listing("-v"),
    rule(&[Network, Writes], "clone fetch pull").raised(FETCHING),
    rule(&[Network], "ls-remote").raised(FETCHING),
    rule(&[Network, Writes], "push").raised(&[
        (Destroys, "-f --force-with-lease -d --delete --mirror --prune + :"),
        (Unknown, "--receive-pack --exec"),
    ]),
];

/// Most other settings can name a program.
const HARMLESS_SETTINGS: &str = "user.name user.email color.ui core.quotepath init.defaultBranch";

pub(super) fn git(call: &mut Call<'_>) -> Option<()> {
    let options = Options::read(call.arguments, "-P -Cc= --no-pager --no-optional-locks --version")?;
    if !options.rest.is_empty() {
        rule::apply_subcommand(SUBCOMMANDS, options.rest, call.found)?;
    }
    // It opens a manual, in another program.
    options.rest.get(1).is_none_or(|first| first.text != "--help").then_some(())?;
    let is_harmless = |setting: &str| setting.split_once('=').is_some_and(|(key, _)| listed(HARMLESS_SETTINGS, key));
    options.values("-c").all(|setting| setting.literal().is_some_and(is_harmless)).then_some(())
}
