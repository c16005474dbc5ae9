"""The rows for what is left on: a preset, `top` and `--slower-than`."""
import contextlib
import re
import subprocess
import time
from collections.abc import Callable, Iterator

import programs
import tools
from harness import build, tell
from stage import Bench
from table import alone, at_least, compared

PROBES = "-e", "app:request__*(path:str),app:disk__*"
QUERY = "SELECT abalance FROM pgbench_accounts WHERE aid = "
HITS_IN_A_CALL = 4
Line = tuple[str, ...]


@contextlib.contextmanager
def watching(bench: Bench, command: str, pid: int, *flags: str) -> Iterator[tools.Run]:
    file = bench.folder / "sdt.evtr"
    file.touch()
    recorder = bench.start_recorder(*flags, "-p", pid, command=command, stdout=subprocess.DEVNULL)
    with tools.measured(recorder, file) as run:
        yield run
    assert recorder.returncode == 0 and " 0 lost" in recorder.log.read_text(), recorder.log.read_text()


def steady(bench: Bench, seconds: float, command: str, *flags: str) -> tools.Run:
    """10,000 hits a second, in calls whose keys are all new."""
    service = bench.start(build("requests.c"))
    tell(service, "call 0 0 ready")
    with watching(bench, command, service.pid, *PROBES, *flags) as run:
        started, before = time.monotonic(), tools.cpu_ns(run.pid)
        for step in range(int(seconds * 100)):
            tell(service, f"keys {100 // HITS_IN_A_CALL} 0 {QUERY}")
            time.sleep(max(started + (step + 1) / 100 - time.monotonic(), 0))
        run.share = (tools.cpu_ns(run.pid) - before) / (time.monotonic() - started) / 1e7
    return run


def top(bench: Bench) -> Iterator[Line]:
    seconds = bench.size(3, 1)
    runs = [steady(bench, seconds, "top", "--by", "path", "--normalize") for _ in range(bench.size(3, 1))]
    yield alone("`top` at 10,000 hits a second", "% of a core", [run.share for run in runs], 1)


def leave_on(bench: Bench) -> Iterator[Line]:
    seconds = bench.size(3, 0.1)
    for name, *words in (("`top --prometheus`", "top", "--by", "path", "--prometheus", "sdt.prom"),
                         ("`--slower-than`", "record", "--slower-than", "500ms", "--before", "1s")):
        short, long = (steady(bench, duration, *words) for duration in (seconds, 10 * seconds))
        yield compared(f"peak memory of {name} in {10 * seconds:g} s of new keys", "MiB", [long.peak_mib],
                       f"{seconds:g} s", [short.peak_mib], 1.1)


def preset(bench: Bench) -> Iterator[Line]:
    server = programs.Postgres(bench, fsync="on").start()
    server.client("pgbench", "-iq", "-s", 4)

    def throughput() -> float:
        server.psql("vacuum")
        report = server.client("pgbench", "-n", "-c", 4, "-t", bench.size(500)).stdout
        return float(re.search(r"^tps = ([\d.]+)", report, re.M)[1])

    def recorded(*flags: str) -> float:
        with watching(bench, "record", server.pid, *flags):
            return throughput()

    runs = bench.interleave(60, {"preset": recorded, "slow": lambda: recorded("--slower-than", "1s"),
                                 "untraced": throughput})
    for name, run in ("PostgreSQL's preset", "preset"), ("that preset with `--slower-than`", "slow"):
        yield at_least(f"TPC-B throughput under {name}", "tps", runs[run], "untraced", runs["untraced"], 0.9)


ROWS: list[Callable[[Bench], Iterator[Line]]] = [top, leave_on, preset]
