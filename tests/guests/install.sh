#!/usr/bin/env bash
# Installs the harnesses and the frameworks in the folder that is given, unless they are there already.
set -euo pipefail
mkdir -p "$1/bin" "$1/harnesses"
home="$(cd "$1" && pwd)"
cd "$(dirname "$0")"

# A copy of each list marks what was installed from it.
if ! cmp -s package-lock.json "$home/harnesses/.installed"; then
    cp .npmrc package.json package-lock.json "$home/harnesses"
    npm ci --prefix "$home/harnesses"
    # No install script is run, and opencode's would do no more than choose among these builds.
    ln -sf "../harnesses/node_modules/opencode-linux-$(node --print process.arch)/bin/opencode" "$home/bin"
    ln -sf ../harnesses/node_modules/.bin/{claude-agent-acp,codex-acp,gemini} "$home/bin"
    cp package-lock.json "$home/harnesses/.installed"
fi

for framework in langgraph crewai openai-agents; do
    list="../../examples/frameworks/requirements-$framework.txt" venv="$home/$framework"
    if ! cmp -s "$list" "$venv/.installed"; then
        # A sandbox has the system's Python, and no other.
        /usr/bin/python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: --requirement "$list"
        cp "$list" "$venv/.installed"
    fi
done
