"""Rows that set the BPF engine beside the tracefs engine and bpftrace's counting in the kernel."""
import contextlib
import functools
from collections.abc import Iterator

import programs
import tools
from recording import INTS, each, per_hit
from stage import Bench, Workload
from table import at_least, compared

Lines = Iterator[tuple[str, ...]]


def side_by_side(bench: Bench, job: str, spec: str, action: str,
                 entrants: dict[str, tools.Tool]) -> dict[str, list[float]]:
    """Gives the time of a hit under each tool, in each round.

    Each tool stays armed on a copy of the workload of its own. So a round is over before the speed of the machine
    drifts, and differences of a percent show.
    """
    workloads = {name: Workload(bench, f"-DCOPY={number}") for number, name in enumerate(entrants)}
    count = bench.size(20_000)
    with contextlib.ExitStack() as armed:
        runs = {}
        for name, workload in workloads.items():
            target = workload.target(spec, script=f"usdt:{workload.binary}:bench:{job} {{ {action} }}")
            runs[name] = armed.enter_context(entrants[name](bench, target))
        turns = bench.interleave(150, {name: functools.partial(workload.ask, job, count)
                                       for name, workload in workloads.items()})
    for name, run in runs.items():
        bench.assertEqual(run.hits, count * len(turns[name]), f"the hits that {name} got")
    return {name: [nanoseconds / fired for fired, nanoseconds in turns[name]] for name in turns}


def bpf_hit(bench: Bench) -> Lines:
    for job, spec, action, work, most, most_of_peer in (
            ("ints", INTS, "@[arg1] = count()", "two integers", 0.9, None),
            ("string", "bench:string(text:str)", "@[str(arg0)] = count()", "a 60-byte text", 0.5, 1)):
        times = side_by_side(bench, job, spec, action,
                             {"bpf": tools.sdt_bpf, "tracefs": tools.sdt, "count": tools.bpftrace_counts})
        yield compared(f"BPF: a hit with {work}", "ns", times["bpf"], "the tracefs engine", times["tracefs"], most)
        yield compared("the same", "ns", times["bpf"], f"bpftrace's `{action}`", times["count"], most_of_peer)
        yield compared(f"tracefs: a hit with {work}", "ns", times["tracefs"], f"bpftrace's `{action}`", times["count"])


def bpf_stacks(bench: Bench) -> Lines:
    """The bursts are short, so that every stack fits the buffer."""
    workload = Workload(bench)
    target = workload.target(INTS)
    runs = bench.contest(15, functools.partial(workload.ask, "deep", bench.size(1500)),
                         {"bpf": (tools.sdt_bpf, target, "-g"), "tracefs": (tools.sdt, target, "-g")})
    sample, = bench.hits(bench.record(tools.sdt_bpf, target, lambda: workload.ask("deep", 1), "-g").file)
    assert sample["stack"][-1]["function"] == "_start", sample
    yield compared("BPF: a hit with `-g` and 16 KiB of stack", "ns", per_hit(runs["bpf"]),
                   "the tracefs engine, which copies 2.8 KiB", per_hit(runs["tracefs"]), 0.2)


def bpf_crowd(bench: Bench) -> Lines:
    single, crowded, count = Workload(bench), Workload(bench), bench.size(1000, 120)
    crowded.ask("idle", count)

    def entrant(workload: Workload, tool: tools.Tool) -> functools.partial:
        return functools.partial(bench.record, tool, workload.target(INTS),
                                 functools.partial(workload.ask, "ints", bench.size(50_000)))

    runs = bench.interleave(9, {"one": entrant(single, tools.sdt_bpf), "many": entrant(crowded, tools.sdt_bpf)})
    yield compared(f"BPF: a hit with {count:,} idle processes in the target", "ns", per_hit(runs["many"]),
                   "one process", per_hit(runs["one"]))


def bpf_bystander(bench: Bench) -> Lines:
    traced, other, count = Workload(bench), Workload(bench), bench.size(20_000_000)

    def work() -> tuple[int, float]:
        return traced.ask("ints", 1)[0], other.ask("ints", count)[1] / count

    target = traced.target(INTS)
    runs = bench.contest(7, work, {"bpf": (tools.sdt_bpf, target), "untraced": (tools.untraced, target)})
    yield compared("BPF: with `-p`, a probe in another process of the same binary", "ns", each(runs["bpf"], "result"),
                   "untraced", each(runs["untraced"], "result"), 1.1)


def bpf_pgbench(bench: Bench) -> Lines:
    server = programs.Postgres(bench).start()
    work = tools.single_row_selects(bench, server, hits_each=1)
    target = tools.Target(server.binary, server.pid, "postgresql:query__start(query:str)",
                          script=f"usdt:{server.binary}:postgresql:query__start {{ @ = count() }}")
    runs = bench.contest(100, work, {"bpf": (tools.sdt_bpf, target), "untraced": (tools.untraced, target),
                                     "count": (tools.bpftrace_counts, target)})
    tps = {name: each(runs[name], "result") for name in runs}
    yield at_least("BPF: pgbench's throughput, recording each SELECT's text", "tps", tps["bpf"],
                   "untraced", tps["untraced"], 0.93)
    yield compared("the same", "tps", tps["bpf"], "bpftrace's `@ = count()`", tps["count"])
    yield compared("not sdt, but bpftrace's `@ = count()`", "tps", tps["count"], "untraced", tps["untraced"])


ROWS = [bpf_hit, bpf_stacks, bpf_crowd, bpf_bystander, bpf_pgbench]
