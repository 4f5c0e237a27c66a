#!/usr/bin/env bash
# Writes remit-VERSION-TARGET.tar.gz and its SHA-256 into dist/, or into the folder that is given, and prints its path.
#
# REMIT names a binary to pack instead of building one. It must run on this machine.
set -euo pipefail

root="$(cd "$(dirname "$0")/.." && pwd)"
dist="${1:-$root/dist}"

binary="${REMIT:-}"
if [ -z "$binary" ]; then
    builds="${CARGO_TARGET_DIR:-$root/target}"
    REMIT_CONSOLE=required cargo build --release --locked --package remit --manifest-path "$root/Cargo.toml" --target-dir "$builds"
    binary="$builds/release/remit"
fi
if [ ! -f "$binary" ] || [ ! -x "$binary" ]; then
    echo "$binary is not a program. Set REMIT to the path of a remit binary, or leave it unset to build one." >&2
    exit 1
fi

stage="$(mktemp -d)"
trap 'rm -rf "$stage"' EXIT
install -m 755 "$binary" "$stage/remit"
version="$("$stage/remit" --version)"
target="$(rustc -vV | sed -n 's/^host: //p')"
name="remit-${version##* }-$target"
folder="$stage/$name"

mkdir -p "$folder"/{completions,deploy}
mv "$stage/remit" "$folder"
cp -R "$root"/{LICENSE,README.md,docs,examples,helm,proto} "$folder"
# Not all of deploy/: Compose keeps its secrets there.
cp -R "$root/deploy/nats" "$folder/deploy"
"$folder/remit" completions bash >"$folder/completions/remit.bash"
"$folder/remit" completions zsh >"$folder/completions/_remit"
"$folder/remit" completions fish >"$folder/completions/remit.fish"
chmod -R u=rwX,go=rX "$folder"

# Root's tar gives files the owner that the archive names, which must not be whoever built it.
case "$(tar --version)" in
*GNU*) owner=(--owner=0 --group=0) ;;
*) owner=(--uid 0 --gid 0 --no-xattrs) ;;
esac
# macOS has only the second.
if command -v sha256sum >/dev/null; then sha256=(sha256sum); else sha256=(shasum -a 256); fi

(
    cd "$stage"
    COPYFILE_DISABLE=1 tar -czf "$name.tar.gz" --numeric-owner "${owner[@]}" "$name"
    "${sha256[@]}" "$name.tar.gz" >"$name.tar.gz.sha256"
)
mkdir -p "$dist"
mv "$folder".tar.gz{,.sha256} "$dist"
echo "$dist/$name.tar.gz"
