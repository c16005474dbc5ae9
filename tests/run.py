#!/usr/bin/env python3
"""Run the cmocka unit tests and the scenario tests side by side, and print one total."""
import argparse
import itertools
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent


def enter_own_mount_namespace() -> None:
    """Start again where tracefs can be mounted without anyone else seeing it."""
    if os.environ.get("SDT_TEST_NAMESPACE") or subprocess.run(["unshare", "--mount", "true"],
                                                              capture_output=True).returncode:
        return
    os.environ["SDT_TEST_NAMESPACE"] = "1"
    mount = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
    os.execvp("unshare", ["unshare", "--mount", "sh", "-c", mount, "sh", sys.executable, "-B", *sys.argv])


def stop_ignoring_signals() -> None:
    """nohup and a shell's & leave these ignored, which sdt would inherit. A handler is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def tell(*lines: str) -> None:
    """In one write, since all workers share the output."""
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def run_unit(build: Path, name: str) -> Counter[str]:
    done = subprocess.run([build / name], cwd=TESTS.parent, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"})
    skipped = len(re.findall(r"^(?:not )?ok \d+ .*# SKIP", done.stdout, re.M))
    passed = len(re.findall(r"^ok \d+ - ", done.stdout, re.M))
    failed = len(re.findall(r"^not ok \d+ - ", done.stdout, re.M))
    if done.returncode or not passed:
        failed = max(failed, 1)
    tell(f"{'FAIL' if failed else 'ok  '} {name} ({passed} tests)", *[done.stdout] * bool(failed or skipped))
    return Counter(passed=passed, failed=failed, skipped=skipped)


def run_scenarios(tests: list[unittest.TestCase]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for test in tests:
        started, result = time.monotonic(), unittest.TestResult()
        unittest.TestSuite([test]).run(result)
        problems = result.errors + result.failures
        outcome, label = ("failed", "FAIL") if problems else ("skipped", "skip") if result.skipped else ("passed", "ok")
        totals[outcome] += 1
        tell(f"{label:4} {test.id()} ({time.monotonic() - started - getattr(test, 'queued_seconds', 0):.1f} s)",
             *(f"     {which}: {text}" for which, text in problems + result.skipped))
    return totals


def flatten(suite: Iterable) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def find_scenarios() -> Iterator[unittest.TestCase]:
    """The tests in vm/ run only in a guest."""
    loader = unittest.TestLoader()
    for folder in ["scenario", "vm"] if os.environ.get("SDT_TEST_GUEST") else ["scenario"]:
        yield from flatten(loader.discover(str(TESTS / folder), top_level_dir=str(TESTS / folder)))
    if loader.errors:
        sys.exit("\n".join(loader.errors))


def by_class(tests: list[unittest.TestCase]) -> list[list[unittest.TestCase]]:
    """The tests of a class tend to share fixtures, which each worker builds for itself."""
    return [list(group) for _, group in itertools.groupby(tests, type)]


def run_all(build: Path, units: list[str], scenarios: list[unittest.TestCase], jobs: int) -> Counter[str]:
    """One worker runs the tests that need the kernel to themselves, while the others run those that need none."""
    kernel = [test for test in scenarios if hasattr(test, "must_be_alone")]
    plain = [test for test in scenarios if not hasattr(test, "must_be_alone")]
    # A worker that was spawned, unlike one that was forked, runs its atexit functions.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        try:
            results = [pool.submit(run_scenarios, [test for test in kernel if test.must_be_alone()])]
            results += [pool.submit(run_unit, build, name) for name in units]
            results += [pool.submit(run_scenarios, tests) for tests in by_class(plain)]
            results[0].result()
            results += [pool.submit(run_scenarios, tests)
                        for tests in by_class([test for test in kernel if not test.must_be_alone()])]
            return sum((result.result() for result in results), Counter())
        finally:
            pool.shutdown(cancel_futures=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build")
    parser.add_argument("-j", "--jobs", type=int,
                        help="tests at a time; by default two for each CPU, at most 8, or 1 if tests are named")
    parser.add_argument("words", nargs="*", help="run only the tests whose names contain one")
    options = parser.parse_args()
    enter_own_mount_namespace()
    stop_ignoring_signals()
    build = options.build.resolve()
    os.environ["SDT_BUILD"] = str(build)

    def wanted(name: str) -> bool:
        return not options.words or any(word in name for word in options.words)

    units = sorted(str(source.relative_to(TESTS).with_suffix("")) for source in TESTS.glob("unit/**/test_*.c"))
    jobs = options.jobs or (1 if options.words else min(2 * len(os.sched_getaffinity(0)), 8))
    totals = run_all(build, list(filter(wanted, units)), [test for test in find_scenarios() if wanted(test.id())], jobs)
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    no_skip_allowed = os.environ.get("CI") == "true"
    return int(totals["failed"] > 0 or not totals["passed"] or (no_skip_allowed and totals["skipped"] > 0))


if __name__ == "__main__":
    sys.exit(main())
