"""Rows of the jump engine, beside the BPF engine and LTTng-UST."""
import contextlib
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import programs
import tools
from harness import build, need
from recording import INTS
from stage import WORKLOAD, Bench, Workload
from table import alone, at_least, compared
from unprivileged import public_sdt

Lines = Iterator[tuple[str, ...]]


class Started(Workload):
    """A workload that a tool has started, or that needs the tool's environment."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process = process
        self.fired = 0
        self.ask("ints", 0)

    def ask(self, job: str, count: int) -> tuple[int, int]:
        fired, nanoseconds = super().ask(job, count)
        self.fired += fired
        return fired, nanoseconds


@contextlib.contextmanager
def jump(bench: Bench, spec: str, file: Path) -> Iterator[tuple[Workload, tools.Run]]:
    recorder = bench.start_recorder("--engine", "jump", "-e", spec, "-o", file, "--", build(WORKLOAD))
    run = tools.Run()
    yield Started(recorder), run
    run.peak_mib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())[1]) / 1024
    run.cpu_ns = tools.cpu_ns(recorder.pid)
    recorder.stdin.close()
    counts = re.search(r"([\d,]+) hits?, ([\d,]+) lost", bench.finish(recorder, sending=None))
    run.hits, run.lost = (int(number.replace(",", "")) for number in counts.groups())


@contextlib.contextmanager
def lttng(bench: Bench) -> Iterator[Workload]:
    """With a daemon of nobody's own, large buffers, and not even the thread's id in a record."""
    need("lttng", "lttng-sessiond")
    binary = build(WORKLOAD, "-DLTTNG", f"-I{WORKLOAD.parent}", "-llttng-ust")
    home = bench.folder / "lttng"
    home.mkdir()
    shutil.chown(home, programs.NOBODY["user"])
    options = {"env": {"LTTNG_HOME": str(home)}, **programs.NOBODY}

    def control(words: str, status: int | None = 0) -> subprocess.CompletedProcess:
        return bench.execute("lttng", "--no-sessiond", *words.split(), status=status, **options)

    bench.start("lttng-sessiond", "--no-kernel", "--quiet", **options)
    tools.wait_for(lambda: not control("list", None).returncode, "LTTng's daemon")
    for words in (f"create bench --output {home}/trace", "enable-channel -u --subbuf-size 4M --num-subbuf 4 big",
                  "enable-event -u -c big bench:ints", "start"):
        control(words)
    workload = Started(bench.start(binary, **options))
    yield workload
    workload.process.communicate()
    assert "discarded" not in control("stop").stderr
    control("destroy")
    stored = sum(path.stat().st_size for path in home.glob("trace/**/big_*"))
    assert stored > 16 * workload.fired, f"LTTng stored {stored} bytes of {workload.fired} hits"


def jump_hit(bench: Bench) -> Lines:
    for job, spec, work, most, count in (("ints", INTS, "two integers", 0.05, bench.size(50_000)),
                                         ("string", "bench:string(text:str)", "a 60-byte text", 0.5,
                                          bench.size(20_000))):
        with contextlib.ExitStack() as armed:
            workloads = {"bpf": Workload(bench, "-DCOPY=0")}
            runs = [armed.enter_context(tools.sdt_bpf(bench, workloads["bpf"].target(spec)))]
            workloads["jump"], run = armed.enter_context(jump(bench, spec, bench.fresh("jump.evtr")))
            if job == "ints":
                workloads["lttng"] = armed.enter_context(lttng(bench))
            turns = bench.interleave(60, {name: functools.partial(workload.ask, job, count)
                                          for name, workload in workloads.items()})
        bench.assertEqual({run.hits for run in [*runs, run]}, {count * len(turns["jump"])})
        times = {name: [nanoseconds / fired for fired, nanoseconds in turns[name]] for name in turns}
        yield compared(f"jump: a hit with {work}", "ns", times["jump"], "the BPF engine", times["bpf"], most)
        if job == "ints":
            yield compared("the same", "ns", times["jump"], "LTTng-UST's tracepoint", times["lttng"], 1)


def jump_flood(bench: Bench) -> Lines:
    """Every core fires in bursts that add up to the rate, and the trace goes to a file."""
    milliseconds = bench.size(1500, 50)
    with jump(bench, INTS, bench.fresh("jump.evtr")) as (workload, run):
        fired, nanoseconds = workload.ask("paced", milliseconds)
    bench.assertEqual(run.hits + run.lost, fired)
    yield alone(f"jump: {os.cpu_count()} cores firing for {milliseconds / 1000:g} s", "lost", [run.lost], 0,
                f"{fired / nanoseconds * 1000:.1f} million hits a second")
    yield alone("its peak resident memory, with the shared buffer", "MiB", [run.peak_mib], 64)
    yield alone("its CPU time for a hit", "ns", [run.cpu_ns / fired])


def jump_pgbench(bench: Bench) -> Lines:
    """Two servers take turns, since one cannot be recorded for only some of its life."""
    folder, trace = bench.folder, bench.folder / "jump/pg/sdt.evtr"
    servers, works = {}, {}
    for name, prefix in ("untraced", ()), ("jump", (public_sdt(), "record", "--engine", "jump", "-o", trace, "-e",
                                                    "postgresql:query__start(query:str)", "--")):
        bench.folder = folder / name
        bench.folder.mkdir()
        servers[name] = programs.Postgres(bench).start(*prefix)
        works[name] = tools.single_row_selects(bench, servers[name], hits_each=1)
    bench.folder = folder
    runs = bench.interleave(60, works)
    servers["jump"].stop()
    info = bench.info(trace)
    bench.assertEqual(info["lost"], 0)
    bench.assertGreaterEqual(info["hits"], sum(fired for fired, _ in runs["jump"]))
    tps = {name: [result for _, result in runs[name]] for name in runs}
    yield at_least("jump: pgbench's throughput, recording each SELECT's text", "tps", tps["jump"],
                   "untraced", tps["untraced"], 0.97)


ROWS = [jump_hit, jump_flood, jump_pgbench]
