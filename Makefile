.PHONY: demo test lint deny interop interop-lint dojo chaos chaos-unfenced bench soak package servers interop-tools

# One task at an example company, from the request to the audit trail.
demo: servers
	cargo run --locked -- demo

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
CHAOS_SEED ?= 1
CHAOS_RUNS ?= 10000
CHAOS_FAULTS ?= 200
CHAOS = CHAOS_SEED=$(CHAOS_SEED) CHAOS_RUNS=$(CHAOS_RUNS) CHAOS_FAULTS=$(CHAOS_FAULTS)
chaos: servers
	$(CHAOS) cargo test --locked --release --workspace --test integration chaos:: -- --nocapture

# The same must fail on a build with the lease's fence taken out.
chaos-unfenced: servers
	CHAOS_SEED=$(CHAOS_SEED) scripts/chaos-unfenced.sh

# A release archive, in dist/.
package:
	scripts/package.sh

# Node and Go are looked for first where interop-tools may have put them.
INTEROP = $(CURDIR)/target/interop
NPM = PATH="$(INTEROP)/node/bin:$$PATH" npm --prefix tests/interop
GO_ENV = PATH="$(INTEROP)/go/bin:$$PATH" GO111MODULE=off GOPATH="$(INTEROP)/gopath" CGO_ENABLED=0

# Remit against other people's code: official clients, OpenID Connect, OAuth, SCIM, a transparency log and OCSF.
# REMIT names a binary to test instead of building one.
interop: servers interop-tools
	$(if $(REMIT),,cargo build --locked --workspace)
	$(NPM) test

interop-lint: interop-tools
	$(NPM) run lint
	$(INTEROP)/venv/bin/ruff check --no-cache --config tests/interop/ruff.toml tests/interop tests/dojo examples libs/skills
	$(INTEROP)/venv/bin/ruff format --check --no-cache --config tests/interop/ruff.toml tests/interop tests/dojo examples libs/skills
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

# The benchmark, or just some PARTS of it, on a release build; see docs/performance.md.
bench: servers
	cargo bench --locked --bench w10 -- $(PARTS)

# Half an hour of steady work, on Linux. It fails if memory, connections or descriptors grow.
soak: servers
	cargo bench --locked --bench w10 -- soak

# Installs Postgres, NATS and Redis, unless they are there already.
servers:
	@scripts/install-servers.sh

# Installs what the interop tests need, unless it is there already.
interop-tools:
	@tests/interop/install.sh
