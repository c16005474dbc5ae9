#!/usr/bin/env python3
"""Run the cmocka unit tests and the scenario tests, and print one total."""
import argparse
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parent


def enter_own_mount_namespace():
    """Start again where tracefs can be mounted without anyone else seeing it."""
    if os.geteuid() != 0 or os.environ.get("SDT_TEST_NAMESPACE"):
        return
    os.environ["SDT_TEST_NAMESPACE"] = "1"
    mount = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
    os.execvp("unshare", ["unshare", "--mount", "sh", "-c", mount, "sh", sys.executable, "-B", *sys.argv])


def stop_ignoring_signals():
    """nohup and a shell's & leave these ignored, which sdt would inherit. A handler is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def wanted(name, words):
    return not words or any(word in name for word in words)


def run_units(build, words, totals):
    for source in sorted(TESTS.glob("unit/**/test_*.c")):
        name = str(source.relative_to(TESTS).with_suffix(""))
        if not wanted(name, words):
            continue
        done = subprocess.run([build / name], cwd=TESTS.parent, text=True, errors="replace",
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"})
        skipped = len(re.findall(r"^(?:not )?ok \d+ .*# SKIP", done.stdout, re.M))
        passed = len(re.findall(r"^ok \d+ - ", done.stdout, re.M))
        failed = len(re.findall(r"^not ok \d+ - ", done.stdout, re.M))
        if done.returncode or not passed:
            failed = max(failed, 1)
        totals.update(passed=passed, failed=failed, skipped=skipped)
        print(f"{'FAIL' if failed else 'ok  '} {name} ({passed} tests)", flush=True)
        if failed or skipped:
            print(done.stdout, flush=True)


def cases(suite):
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


class Result(unittest.TestResult):
    """Prints a line for each test as it ends."""

    def __init__(self, totals):
        super().__init__()
        self.totals, self.started, self.seen = totals, 0.0, (0, 0, 0)

    def startTest(self, test):
        self.flush(None)
        self.started = time.monotonic()

    def stopTest(self, test):
        self.flush(test)

    def flush(self, test):
        """Without a test, reports what went wrong in a class's set-up."""
        problems = self.errors[self.seen[0]:] + self.failures[self.seen[1]:]
        skips = self.skipped[self.seen[2]:]
        self.seen = len(self.errors), len(self.failures), len(self.skipped)
        if not (test or problems or skips):
            return
        outcome, label = ("failed", "FAIL") if problems else ("skipped", "skip") if skips else ("passed", "ok  ")
        self.totals[outcome] += 1
        name = f"{test.id()} ({time.monotonic() - self.started:.1f} s)" if test else "set-up"
        print(label, name, flush=True)
        for which, text in problems + skips:
            print(f"     {which}: {text}", flush=True)


def run_scenarios(words, totals):
    """The tests in vm/ run only in a guest."""
    folders = ["scenario", "vm"] if os.environ.get("SDT_TEST_GUEST") else ["scenario"]
    found = cases(unittest.TestLoader().discover(str(TESTS / folder)) for folder in folders)
    result = Result(totals)
    unittest.TestSuite(t for t in found if wanted(t.id(), words)).run(result)
    result.flush(None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build")
    parser.add_argument("words", nargs="*", help="run only the tests whose names contain one")
    options = parser.parse_args()
    enter_own_mount_namespace()
    stop_ignoring_signals()
    os.environ["SDT_BUILD"] = str(options.build.resolve())
    totals = Counter()
    run_units(options.build.resolve(), options.words, totals)
    run_scenarios(options.words, totals)
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    no_skip_allowed = os.environ.get("CI") == "true"
    return int(totals["failed"] > 0 or not totals["passed"] or (no_skip_allowed and totals["skipped"] > 0))


if __name__ == "__main__":
    sys.exit(main())
