#!/usr/bin/env bash
# Installs whichever of Postgres, NATS and Redis `remit dev` would not find. The tests of backups and upgrades also need
# Postgres's pg_dump, pg_restore and psql.
#
# As root on Debian or Ubuntu it uses apt-get. As any other user it unpacks the same packages into
# ~/.cache/remit/servers, which needs no rights and starts no service. On macOS it uses Homebrew.
set -euo pipefail
shopt -s nullglob

home="${XDG_CACHE_HOME:-$HOME/.cache}/remit/servers"

# The same places as in services/cli/src/dev/programs.rs.
places="$PATH:/usr/sbin:$home/bin"
for folder in /usr/lib/postgresql/* /usr/pgsql-* /opt/homebrew/opt/postgresql@* /usr/local/opt/postgresql@*; do
    version="${folder##*[!0-9]}"
    if [ "${version:-0}" -ge 15 ]; then places="$places:$folder/bin"; fi
done
has() { PATH="${REMIT_SERVERS_PATH:-$places}" command -v "$1" >/dev/null; }

debian=()
homebrew=()
{ has initdb && has pg_dump; } || { debian+=(postgresql) homebrew+=(postgresql@17); }
has nats-server || { debian+=(nats-server) homebrew+=(nats-server); }
has redis-server || has valkey-server || { debian+=(redis-server) homebrew+=(redis); }
# The sandbox, and the programs that its tests and the expense example run in it. It sees only the system's own.
if [ "$(uname)" = Linux ]; then
    sandbox=()
    for pair in bwrap:bubblewrap python3:python3 curl:curl node:nodejs; do
        PATH=/usr/local/bin:/usr/bin command -v "${pair%:*}" >/dev/null || sandbox+=("${pair#*:}")
    done
    if [ ${#sandbox[@]} -gt 0 ] && command -v apt-get >/dev/null && [ "$(id -u)" -eq 0 ]; then
        debian+=("${sandbox[@]}")
    elif [ ${#sandbox[@]} -gt 0 ]; then
        echo "For the sandbox and its tests, install: ${sandbox[*]}." >&2
    fi
fi
if [ ${#debian[@]} -eq 0 ]; then exit 0; fi

unpack() {
    local apt=(-qq -o Debug::NoLocking=1 -o "Dir::State::Lists=$home/apt/lists" -o "Dir::Cache=$home/apt")
    mkdir -p "$home"/apt/{lists,archives}/partial "$home/bin"
    # Some images have hooks that try to clean the system's own cache.
    apt-get "${apt[@]}" update 2> >(grep -v '^rm: ' >&2)
    apt-get "${apt[@]}" install --yes --download-only --no-install-recommends "$@"
    for package in "$home"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$home/root"; done
    rm -r "$home/apt"

    local libraries
    libraries="$(printf '%s:' "$home"/root/usr/lib/*-linux-*)"
    for program in "$home"/root/usr/lib/postgresql/*/bin/{initdb,postgres,pg_dump,pg_restore,psql} \
        "$home"/root/usr/{sbin/nats-server,bin/redis-server}; do
        if [ ! -e "$program" ]; then continue; fi
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "${libraries%:}" "$program" >"$home/bin/${program##*/}"
        chmod +x "$home/bin/${program##*/}"
    done
}

echo "Installing ${debian[*]}." >&2
if command -v apt-get >/dev/null && [ "$(id -u)" -eq 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${debian[@]}"
elif command -v apt-get >/dev/null; then
    unpack "${debian[@]}"
elif command -v brew >/dev/null; then
    brew install "${homebrew[@]}"
else
    echo "There is no apt-get or brew here. Install Postgres 15 or later, NATS 2.9 or later and Redis 7 or later," >&2
    echo "and put initdb, postgres, pg_dump, pg_restore, psql, nats-server and redis-server on the PATH." >&2
    exit 1
fi
