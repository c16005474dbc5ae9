"""The row for --on-cpu: what it takes from a busy target, from the recorder and from the disk, beside perf."""
import time
from collections.abc import Iterator
from pathlib import Path

import programs
from harness import tell
from stage import Bench
from table import alone, at_least, compared

# Python has deep native stacks and frames of its own, so its samples are among the dearest.
BUSY = """
import json, sys, time
document = {"items": [{"id": n, "tags": ["a", "b"]} for n in range(200)]}
for line in sys.stdin:
    rounds, start = 0, time.perf_counter()
    while time.perf_counter() - start < float(line):
        json.loads(json.dumps(document, indent=1))
        rounds += 1
    print(rounds / (time.perf_counter() - start), flush=True)
"""


def cpu_ns(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def samples(bench: Bench) -> Iterator[tuple[str, ...]]:
    seconds = bench.size(3000, smoke=300) / 1000
    target = bench.start(programs.python(), "-I", "-c", BUSY)
    tell(target, 0.1)

    def untraced() -> dict[str, float]:
        return {"rate": float(tell(target, seconds))}

    def with_sdt() -> dict[str, float]:
        recorder = bench.start_recorder("--on-cpu", "-e", "python:import*", "-p", target.pid,
                                        "-o", bench.fresh("sdt.evtr"))
        # The first samples make sdt read the symbols, once.
        tell(target, seconds / 3)
        before, started = cpu_ns(recorder.pid), time.monotonic_ns()
        result = untraced()
        result["percent"] = 100 * (cpu_ns(recorder.pid) - before) / (time.monotonic_ns() - started)
        assert "samples lost" not in bench.finish(recorder)
        return {**result, "bytes": (bench.folder / "sdt.evtr").stat().st_size / bench.info()["samples"]}

    def with_perf() -> dict[str, float]:
        data = bench.fresh("perf.data")
        perf = bench.start("perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", 99, "--call-graph", "dwarf",
                           "-p", target.pid, "-o", data, "--", "cat")
        tell(perf, "the command starts once perf is ready")
        tell(target, seconds / 3)
        result = untraced()
        perf.communicate()
        count = len(bench.execute("perf", "script", "-G", "-F", "tid", "-i", data).stdout.split())
        return {**result, "bytes": data.stat().st_size / count}

    runs = bench.interleave(9, {"untraced": untraced, "sdt": with_sdt, "perf": with_perf})

    def column(name: str, figure: str) -> list[float]:
        return [run[figure] for run in runs[name]]

    work = "with `--on-cpu`, the throughput of a busy Python"
    yield at_least(work, "/s", column("sdt", "rate"), "untraced", column("untraced", "rate"), 0.98)
    yield compared(work, "/s", column("sdt", "rate"), "perf with `--call-graph dwarf`", column("perf", "rate"))
    yield alone("the recorder's CPU time for one busy thread", "% of a core", column("sdt", "percent"), 1)
    yield compared("file size for a sample", "B", column("sdt", "bytes"), "perf with `--call-graph dwarf`",
                   column("perf", "bytes"), 0.1)


ROWS = [samples]
