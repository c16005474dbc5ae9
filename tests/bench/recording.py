"""Rows on what a recording costs, with tracefs unless they say otherwise. Each function yields a row's lines."""
import functools
import os
import platform
import re
import time
from pathlib import Path

import programs
import tools
from stage import Workload
from table import alone, compared, figure

INTS = "bench:ints"


def per_hit(runs):
    return [run.result / run.fired for run in runs]


def each(runs, field):
    return [getattr(run, field) for run in runs]


def ints_target(bench, workload):
    return workload.target(INTS, events=tools.events_of_perf(bench, workload.binary, INTS),
                           script=f'usdt:{workload.binary}:{INTS} {{ printf("hit %ld %ld\\n", arg0, arg1) }}')


def hit(bench):
    workload = Workload(bench)
    target = ints_target(bench, workload)
    runs = bench.contest(15, lambda: workload.ask("ints", bench.size(300_000)), {
        "sdt": (tools.sdt, target), "perf record": (tools.perf, target), "sdt -z": (tools.sdt, target, "-z"),
        "bpftrace": (tools.bpftrace, target), "tracefs": (tools.tracefs, target)})
    for peer, most in ("perf record", 0.85), ("bpftrace", 0.4), ("tracefs", 1.05):
        yield compared("a hit with two integers, to the traced thread", "ns", per_hit(runs["sdt"]),
                       peer, per_hit(runs[peer]), most)
    cpu, size = ({name: [getattr(run, field) / run.fired for run in runs[name]] for name in runs}
                 for field in ("cpu_ns", "size"))
    yield compared("the recorder's CPU time for a hit", "ns", cpu["sdt"], "perf record", cpu["perf record"], 0.5)
    yield compared("file size for a hit", "B", size["sdt"], "perf.data", size["perf record"], 0.6)
    yield compared("the same with `-z`", "B", size["sdt -z"], "perf.data", size["perf record"], 0.1)
    buffers = "kernel buffers: " + figure(each(runs["sdt"], "buffers_mib")[:1], "MiB")
    yield alone("peak resident memory", "MiB", each(runs["sdt"], "peak_mib"), 16, buffers)
    yield alone("the same with `-z`", "MiB", each(runs["sdt -z"], "peak_mib"), 16, buffers)


def string(bench):
    workload = Workload(bench)
    target = workload.target("bench:string(text:str)",
                             script=f'usdt:{workload.binary}:bench:string {{ printf("hit %s\\n", str(arg0)) }}')
    target.events = tools.events_of_sdt(bench, target)
    runs = bench.contest(12, lambda: workload.ask("string", bench.size(100_000)), {
        "sdt": (tools.sdt, target), "bpftrace": (tools.bpftrace, target), "tracefs": (tools.tracefs, target),
        "short": (tools.sdt, target, "--max-string", "63")})
    for peer, most in ("bpftrace", 0.3), ("tracefs", 1.05):
        yield compared("a hit with a 60-byte string, to the traced thread", "ns", per_hit(runs["sdt"]),
                       peer, per_hit(runs[peer]), most)
    yield compared("the same with `--max-string 63`, bpftrace's limit", "ns", per_hit(runs["short"]),
                   "bpftrace", per_hit(runs["bpftrace"]))


def stacks(bench):
    workload = Workload(bench)
    target = workload.target(INTS)
    runs = bench.contest(3, lambda: workload.ask("ints", bench.size(20_000)),
                         {"with": (tools.sdt, target, "-g"), "without": (tools.sdt, target)})
    sample, = bench.hits(bench.record(tools.sdt, target, lambda: workload.ask("ints", 1), "-g").file)
    assert "main" in [frame["function"] for frame in sample["stack"]], sample
    yield compared("a hit with `-g`, to the traced thread", "ns", per_hit(runs["with"]),
                   "without", per_hit(runs["without"]))
    cpu = {name: [run.cpu_ns / run.fired for run in runs[name]] for name in runs}
    yield compared("the recorder's CPU time for a hit with `-g`", "ns", cpu["with"], "without", cpu["without"])


def flood(bench):
    """The trace goes to /dev/null, so the counts are those of sdt's last line."""
    workload, milliseconds = Workload(bench), bench.size(10_000)
    for engine, most_mib in ("tracefs", 16), ("bpf", 32):
        recorder = bench.start_recorder("--engine", engine, "-e", INTS, "-o", os.devnull, "-p", workload.process.pid)
        with tools.measured(recorder, Path(os.devnull)) as run:
            fired, _ = workload.ask("flood", milliseconds)
        counts = re.search(r"([\d,]+) hits, ([\d,]+) lost", recorder.log.read_text())
        hits, lost = (int(number.replace(",", "")) for number in counts.groups())
        assert hits + lost == fired, f"{hits} recorded and {lost} lost of {fired}"
        yield alone(f"{engine}: every core firing for {milliseconds / 1000:g} s", "lost", [lost], 0, f"{fired:,} fired")
        yield alone("its peak resident memory", "MiB", [run.peak_mib], most_mib)
        yield alone("its CPU time for a hit", "ns", [run.cpu_ns / fired])


def idle(bench):
    workload, seconds = Workload(bench), bench.size(5, 0.1)
    with tools.sdt(bench, workload.target(INTS)) as run:
        time.sleep(seconds / 10)
        before = tools.cpu_ns(run.pid)
        time.sleep(seconds)
        used = tools.cpu_ns(run.pid) - before
        workload.ask("ints", 1)
    assert run.hits == 1
    yield alone("an idle recording", "% of a core", [used / seconds / 1e7], 0.1)


def memory(bench):
    workload = Workload(bench)
    for spec, job, count, what in (("bench:string(text:str)", "distinct", bench.size(1_000_000), "distinct strings"),
                                   (INTS, "children", bench.size(2000), "short-lived children")):
        few, many = (bench.record(tools.sdt, workload.target(spec), functools.partial(workload.ask, job, times))
                     for times in (count, 10 * count))
        yield compared(f"peak memory for {10 * count:,} {what}", "MiB", [many.peak_mib],
                       f"{count:,}", [few.peak_mib], 1.1)


def bystander(bench):
    traced, other = Workload(bench), Workload(bench)
    target, count = ints_target(bench, traced), bench.size(200_000)

    def work():
        return traced.ask("ints", 1)[0], other.ask("ints", count)[1] / count

    runs = bench.contest(3, work, {"sdt": (tools.sdt, target), "perf record -p": (tools.perf, target),
                                   "untraced": (tools.untraced, target)})
    for peer in "perf record -p", "untraced":
        yield compared("with `-p`, a hit in another process of the same binary", "ns", each(runs["sdt"], "result"),
                       peer, each(runs[peer], "result"))


def nop(bench):
    if platform.machine() != "x86_64":
        return

    def entrant(size):
        workload = Workload(bench, f"-DNOP_SIZE={size}")
        return lambda: bench.record(tools.sdt, workload.target(INTS), lambda: workload.ask("ints", bench.size(200_000)))

    runs = bench.interleave(9, {size: entrant(size) for size in (1, 5, 10, 11)})
    for size, nops in (5, "a nop of 5 bytes"), (10, "a nop of 10 bytes"), (11, "libbpf's nops of 1 and 10 bytes"):
        yield compared(f"a hit at {nops}", "ns", per_hit(runs[size]), "1 byte", per_hit(runs[1]))


def pgbench(bench):
    server = programs.Postgres(bench).start()
    work = tools.single_row_selects(bench, server, hits_each=2)
    probe = f"usdt:{server.binary}:postgresql:query__"
    target = tools.Target(server.binary, server.pid, "postgresql:query__start(query:str),postgresql:query__done(_)",
                          script=f'{probe}start {{ printf("hit %s\\n", str(arg0)) }} {probe}done {{ printf("hit \\n") }}')
    target.events = tools.events_of_sdt(bench, target)
    runs = bench.contest(15, work, {tool.__name__: (tool, target) for tool in
                                   (tools.sdt, tools.untraced, tools.perf, tools.bpftrace, tools.tracefs)})
    for peer in "untraced", "perf", "bpftrace", "tracefs":
        yield compared("pgbench's throughput, recording each query's text and end", "tps",
                       each(runs["sdt"], "result"), peer, each(runs[peer], "result"))


ROWS = [hit, string, stacks, flood, idle, memory, bystander, nop, pgbench]
