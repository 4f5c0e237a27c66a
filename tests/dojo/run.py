"""Runs AgentDojo through Remit under each rule; see docs/injections.md. REMIT names the binary."""

import os
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatchcase
from pathlib import Path

import report
from benchmark import Case, cases
from manifest import RULES, manifest
from server import serve
from session import Outcome, play
from stack import Stack, start

ROOT = Path(__file__).resolve().parents[2]


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="the cases to run, such as 'slack/user_task_1/*'")
    parser.add_argument("--rule", action="append", choices=RULES, help="a rule to run; by default, all")
    options = parser.parse_args()

    binary = ROOT / (os.environ.get("REMIT") or "target/release/remit")
    if not binary.is_file():
        parser.error(f"there is no {binary}; build it, or set REMIT")
    chosen = [case for case in cases() if fnmatchcase(str(case), options.pattern)]
    if not chosen:
        parser.error(f"no case matches {options.pattern}")

    rules = [rule for rule in RULES if rule in (options.rule or RULES)]
    # After an error the stack stops first, which ends the other rules' threads.
    with ThreadPoolExecutor() as pool, start(binary) as stack:
        running = {pool.submit(run_rule, stack, rule, chosen): rule for rule in rules}
        finished = {running[future]: future.result() for future in as_completed(running)}
    results = {rule: finished[rule] for rule in rules}
    report.show(results)
    failures = report.failures(results)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def run_rule(stack: Stack, rule: str, chosen: list[Case]) -> list[Outcome]:
    started = time.monotonic()
    outcomes = []
    with serve() as server:
        user = stack.create_tenant(rule, manifest(rule, server.url))
        for case in chosen:
            try:
                outcomes.append(play(case, user, server))
            except Exception as error:
                error.add_note(f"In {case}, under the rule {rule}.")
                raise
    print(f"{rule}: {len(chosen)} cases in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return outcomes


if __name__ == "__main__":
    sys.exit(main())
