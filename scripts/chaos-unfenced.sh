#!/usr/bin/env bash
# Shows that the chaos test can fail: it must find violations when commits ignore the lease.
set -euo pipefail
cd "$(dirname "$0")/.."

log="$(mktemp)"
trap 'rm "$log"' EXIT
CHAOS_UNFENCED=1 CHAOS_FAULTS=40 cargo test --locked --workspace --test integration chaos:: -- --nocapture | tee "$log" || true
if ! grep -Eq '^VIOLATION: job.*(was made [0-9]+ times|records of entry|has the results|calls; in the log)' "$log"; then
    echo "The chaos test did not catch the missing fence." >&2
    exit 1
fi
echo "The chaos test caught the missing fence."
