.PHONY: demo test lint deny interop interop-lint console-lint dojo guests chaos chaos-unfenced bench soak package servers interop-tools

# One task at an example company, from the request to the audit trail. Its console then stays open until Ctrl-C.
demo: servers
	cargo run --locked -- demo --stay

# Unit tests, and the integration tests on real servers. They mostly wait, so several run at once. The short form of
# the chaos test runs by itself.
test: servers
	cargo test --locked --workspace -- --test-threads=4 --skip chaos::
	cargo test --locked --workspace --test integration chaos::

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

# The dependencies' licences, sources and bans.
deny:
	scripts/deny.sh

# Load under faults, and then a check of the history; see docs/testing.md.
# REMIT names a binary to test instead of building one.
CHAOS_SEED ?= 1
CHAOS_RUNS ?= 10000
CHAOS_FAULTS ?= 200
CHAOS = CHAOS_SEED=$(CHAOS_SEED) CHAOS_RUNS=$(CHAOS_RUNS) CHAOS_FAULTS=$(CHAOS_FAULTS)
chaos: servers
	$(if $(REMIT),,cargo build --locked --release)
	REMIT="$(abspath $(or $(REMIT),target/release/remit))" $(CHAOS) cargo test --locked --workspace --test integration chaos:: -- --nocapture

# The same must fail with the lease's fence taken out of the database.
chaos-unfenced: servers
	CHAOS_SEED=$(CHAOS_SEED) scripts/chaos-unfenced.sh

# A release archive, in dist/.
package:
	scripts/package.sh

# Node and Go are looked for first where interop-tools may have put them.
INTEROP = $(CURDIR)/target/interop
WITH_NODE = PATH="$(INTEROP)/node/bin:$$PATH"
NPM = $(WITH_NODE) npm --prefix tests/interop
NODE_BIN = PATH="$(CURDIR)/tests/interop/node_modules/.bin:$(INTEROP)/node/bin:$$PATH"
GO_ENV = PATH="$(INTEROP)/go/bin:$$PATH" GO111MODULE=off GOPATH="$(INTEROP)/gopath" CGO_ENABLED=0

# Remit against other people's code: official clients, OpenID Connect, OAuth, SCIM, a transparency log and OCSF; and
# the console in Chromium. REMIT names a binary to test instead of building one.
interop: servers interop-tools
	$(if $(REMIT),,$(WITH_NODE) REMIT_CONSOLE=required cargo build --locked --workspace)
	$(NPM) test

# The console's types, ESLint and Prettier. The API's types come from the binary.
console-lint: interop-tools services/console/node_modules/.installed
	$(WITH_NODE) cargo build --locked --workspace
	$(WITH_NODE) npm --prefix services/console run generate
	$(WITH_NODE) npm --prefix services/console run lint

services/console/node_modules/.installed: services/console/package-lock.json | interop-tools
	$(WITH_NODE) npm --prefix services/console ci
	touch $@

interop-lint: interop-tools
	$(NPM) run lint
	$(NODE_BIN) eslint --max-warnings 0 --config tests/interop/eslint.config.mjs tests/guests
	$(NODE_BIN) prettier --check tests/guests
	$(INTEROP)/venv/bin/ruff check --no-cache --config tests/interop/ruff.toml tests/interop tests/dojo tests/bench tests/integration examples libs/skills
	$(INTEROP)/venv/bin/ruff format --check --no-cache --config tests/interop/ruff.toml tests/interop tests/dojo tests/bench tests/integration examples libs/skills
	$(INTEROP)/venv/bin/mypy --config-file tests/dojo/mypy.ini --cache-dir /dev/null tests/dojo examples libs/skills
	diff="$$($(GO_ENV) gofmt -d tests/interop/tlogcheck)" && [ -z "$$diff" ] || { echo "$$diff"; exit 1; }
	$(GO_ENV) go vet tests/interop/tlogcheck/main.go

# AgentDojo's prompt injections, against a scripted model that obeys them all; see docs/injections.md.
# REMIT names a binary to test instead of building one.
DOJO = target/dojo
dojo: servers $(DOJO)/.installed
	$(if $(REMIT),,cargo build --locked --release --workspace)
	$(DOJO)/bin/python -B tests/dojo/run.py

$(DOJO)/.installed: tests/dojo/requirements.txt
	python3 -m venv --clear $(DOJO)
	$(DOJO)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# Real harnesses and agent frameworks, as guests in the sandbox, on Linux. They are installed in GUESTS.
# REMIT names a binary to test instead of building one. As root, the user `nobody` must be able to read this folder.
GUESTS ?= target/guests
GUESTS_ENV = PATH="$(INTEROP)/node@22/bin:$$PATH" GUESTS="$(GUESTS)"
guests: servers interop-tools
	$(if $(REMIT),,cargo build --locked --workspace)
	$(GUESTS_ENV) tests/guests/install.sh "$(GUESTS)"
	$(GUESTS_ENV) node --test --test-reporter=spec tests/guests/guests.test.mjs

# The benchmark, or just some PARTS of it, on a release build; see docs/performance.md.
# PEERS names a writable folder with the other runtimes' harness; without it, Remit's steps are measured alone.
bench: servers interop-tools target/langgraph/.installed
	PATH="$(INTEROP)/node@22/bin:$$PATH" PEERS="$(abspath $(PEERS))" cargo bench --locked --bench w10 -- $(PARTS)

target/langgraph/.installed: tests/bench/langgraph/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# Half an hour of steady work, on Linux. It fails if memory, connections or descriptors grow.
soak: servers
	cargo bench --locked --bench w10 -- soak

# Installs Postgres, NATS and Redis, unless they are there already.
servers:
	@scripts/install-servers.sh

# Installs what the interop tests need, unless it is there already.
interop-tools:
	@tests/interop/install.sh
