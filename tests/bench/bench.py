#!/usr/bin/env python3
"""Measure sdt beside perf, bpftrace and bare tracefs, and print a Markdown table."""
import argparse
import os
import platform
import subprocess
import sys
import traceback
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "scenario")]

import arming
import commands
import engines
import jump
import recording
import samples
import table
import views
import waits
import watching
from harness import SDT, need
from run import enter_own_mount_namespace, stop_ignoring_signals
from stage import Bench

ROWS = {row.__name__: row for row in
        recording.ROWS + engines.ROWS + jump.ROWS + arming.ROWS + waits.ROWS + watching.ROWS + commands.ROWS
        + samples.ROWS + views.ROWS}
# The likeliest to stop a machine (see docs/safety.md), and one that needs another build.
ON_REQUEST = ("flood", "memory", "bystander", "earlier")


def describe_machine():
    versions = [subprocess.check_output([tool, "--version"], text=True).strip() for tool in (SDT, "perf", "bpftrace")]
    return f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores, " \
           f"load {os.getloadavg()[0]:.1f}; {', '.join(versions)}"


def measure(name, smoke):
    """Prints the row's lines. False if it could not be measured."""
    bench = Bench(smoke)
    try:
        bench.setUp()
        for work, *cells, verdict in ROWS[name](bench):
            print("|", " | ".join([name, work, *cells, "" if smoke else verdict]), "|", flush=True)
        bench.assertTrue(bench.doCleanups(), "a process or a probe was left behind")
        return True
    except Exception:
        traceback.print_exc()
        print(f"| {name} | **could not be measured** | | | | | |", flush=True)
        return False
    finally:
        bench.doCleanups()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="little work, to see that every row runs; no verdicts")
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; default: all but {', '.join(ON_REQUEST)}")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is called {', '.join(unknown)}; the rows are {', '.join(ROWS)}")
    if os.geteuid() != 0:
        parser.error("recording needs root: try 'make bench SUDO=sudo'")
    need("perf", "bpftrace")
    enter_own_mount_namespace()
    stop_ignoring_signals()
    print(describe_machine(), table.HEAD, sep="\n\n", flush=True)
    names = options.rows or [name for name in ROWS if name not in ON_REQUEST]
    return int(not all([measure(name, options.smoke) for name in names]))


if __name__ == "__main__":
    sys.exit(main())
