#!/usr/bin/env bash
# Installs the interop tests' packages, and first each program that they need, if there is none that will do.
#
# Those come from conda-forge into target/interop if there is micromamba, and else from apt-get or Homebrew.
set -euo pipefail
cd "$(dirname "$0")"

home="$(cd ../.. && pwd)/target/interop"
for tool in node python go curl jq openssl helm docker-compose prometheus; do PATH="$home/$tool/bin:$PATH"; done

# Takes the program, and the least major and minor version.
node_is() { "$1" -e "const [a, b] = process.versions.node.split('.'); process.exit(a * 1000 + +b < $2 * 1000 + $3 ? 1 : 0)"; }
# Vite, which builds the console, runs on 20.19, and on 22.12 or later.
has_node() { npm --version && node_is node 20 19 && { ! node_is node 21 0 || node_is node 22 12; }; }
has_node@22() { node_is "$home/node@22/bin/node" 22 18 || node_is node 22 18; }
has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; }
# Go's sources include the golang.org/x/mod with which the go command checks its own checksum database.
vendored() { echo "$(go env GOROOT)/src/cmd/vendor"; }
has_go() { [[ "$(go list -f '{{context.ReleaseTags}}' fmt)" == *go1.19* && -d "$(vendored)/golang.org/x/mod/sumdb/tlog" ]]; }
has_curl() { curl --version; }
has_jq() { jq --version; }
has_openssl() { [[ "$(openssl version)" == "OpenSSL "[3-9]* ]]; }
has_helm() { [[ "$(helm version --short)" == v[4-9]* ]]; }
# Some builds give no version, so this asks for what the first one lacks.
has_docker-compose() { [[ "$(docker-compose config --help)" == *--format* ]]; }
has_prometheus() { prometheus --version && promtool --version; }

# Takes a tool's name, the least version, its conda-forge package, and its Debian packages.
need() {
    if "has_$1" &>/dev/null; then return; fi
    echo "Installing $1." >&2
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$home/$1" --override-channels --channel conda-forge "$3"
    elif command -v apt-get >/dev/null && [ "$(id -u)" -eq 0 ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${@:4}"
    elif command -v brew >/dev/null; then
        brew install "$1"
    fi
    hash -r
    if ! "has_$1" &>/dev/null; then
        echo "Put $1 $2 or later on the PATH, or micromamba, with which this script installs it." >&2
        exit 1
    fi
}

need node 20.19 nodejs=24 nodejs npm
# Only for the MCP conformance suite, so it is not put on the PATH.
need node@22 22.18 nodejs=22 nodejs
need python 3.11 python=3.12 python3-venv
need go 1.19 go-nocgo=1.26 golang-go
# The shell example in docs/clients.md uses these.
need curl 7 curl curl
need jq 1.5 jq jq
# For the chart and the compose file. Debian has no Helm.
need openssl 3 openssl openssl
need helm 4 kubernetes-helm=4
need docker-compose 2 docker-compose docker-compose

# conda-forge's Prometheus has no promtool. Debian's is only unpacked, which needs no rights and starts no service.
unpack_prometheus() (
    mkdir -p "$home/prometheus/apt/lists/partial"
    cd "$home/prometheus"
    apt=(-qq -o Debug::NoLocking=1 -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" update
    # In later releases, promtool is a package of its own.
    apt-get "${apt[@]}" download '?name(^prometheus$)|?name(^promtool$)'
    for package in *.deb; do dpkg-deb --extract "$package" root; done
    ln -sfn root/usr/bin bin
    rm -r apt ./*.deb
)
if ! has_prometheus &>/dev/null; then
    echo "Installing prometheus." >&2
    if command -v apt-get >/dev/null; then unpack_prometheus; elif command -v brew >/dev/null; then brew install prometheus; fi
    hash -r
    has_prometheus &>/dev/null || { echo "Put prometheus and promtool, 2.42 or later, on the PATH." >&2; exit 1; }
fi

# For the console's tests.
has_chromium() { [ -x "${CHROMIUM:-}" ] || command -v chromium || command -v chromium-browser; }
if ! has_chromium >/dev/null; then
    if command -v apt-get >/dev/null && [ "$(id -u)" -eq 0 ]; then
        echo "Installing chromium." >&2
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core
    fi
    has_chromium >/dev/null || { echo "Put chromium on the PATH, or set CHROMIUM to the path of Chrome." >&2; exit 1; }
fi

# A copy of each list marks what was installed from it.
if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci
    cp package-lock.json node_modules/.installed
fi
for variant in "" -a2a-0.3 -deploy; do
    list="requirements$variant.txt" venv="$home/venv$variant"
    if ! cmp -s "$list" "$venv/.installed"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$list"
        cp "$list" "$venv/.installed"
    fi
done

# With that copy as its GOPATH, the build needs no module proxy. Go's cache makes it quick when nothing has changed.
mkdir -p "$home/gopath"
ln -sfn "$(vendored)" "$home/gopath/src"
GO111MODULE=off GOPATH="$home/gopath" CGO_ENABLED=0 go build -o "$home/bin/tlogcheck" tlogcheck/main.go
