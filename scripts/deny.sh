#!/usr/bin/env bash
# Checks the dependencies against deny.toml, and installs cargo-deny into target/deny first if there is none.
#
# It runs the checks that are named, or else those that need only the crates. `advisories` fetches RustSec's database.
set -euo pipefail
cd "$(dirname "$0")/.."

version=0.19.0
home="$PWD/target/deny"
PATH="$PATH:$home/bin"

if ! command -v cargo-deny >/dev/null; then
    echo "Installing cargo-deny." >&2
    if ! { command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge "cargo-deny=$version"; }; then
        cargo install --locked --root "$home" "cargo-deny@$version"
    fi
fi

if [ $# -eq 0 ]; then set -- bans licenses sources; fi
exec cargo-deny --locked check "$@"
