#!/usr/bin/env bash
# Shows that the chaos test can fail: it must find violations in a copy of Remit whose commits ignore the lease.
#
# The journal's primary key would stop most of a stale worker's writes by itself, so the copy ignores that too.
set -euo pipefail
cd "$(dirname "$0")/.."

copy="$PWD/target/unfenced"
mkdir -p "$copy"
git ls-files -z | tar --null --files-from - --create --file - | tar --extract --file - --directory "$copy"

commit=migrations/0019_turns.sql
sed -e 's/ AND (lease_epoch = turn.lease_epoch AND head = turn.head AND worker IS NOT NULL) IS TRUE$//' \
    -e 's/), new_payloads AS ($/ON CONFLICT DO NOTHING &/' \
    -e 's/FROM new WHERE body IS NOT NULL$/& ON CONFLICT DO NOTHING/' "$commit" >"$copy/$commit"
if [ "$(diff "$commit" "$copy/$commit" | grep -c '^>')" -ne 3 ]; then
    echo "The fence in $commit has changed, so this script must too." >&2
    exit 1
fi

cd "$copy"
unset REMIT
CARGO_TARGET_DIR=target CHAOS_FAULTS=40 cargo test --locked --workspace --test integration chaos:: -- --nocapture |
    tee chaos.log || true
if ! grep -Eq '^VIOLATION: job.*(was made [0-9]+ times|records of entry|has the results|calls; in the log)' chaos.log; then
    echo "The chaos test did not catch the missing fence." >&2
    exit 1
fi
echo "The chaos test caught the missing fence."
