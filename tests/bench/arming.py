"""Rows on what default settings cost a large target, a short text and the processes outside the target."""
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import tools
from engines import Lines, side_by_side
from harness import SDT, build
from recording import INTS
from stage import WORKLOAD, Bench, Workload
from table import compared


def many_processes(bench: Bench) -> Lines:
    """Each target has a binary of its own, since the kernel also visits the other processes of a file."""
    commands = {}
    for count in 10, 100:
        workload = Workload(bench, "-DSITES=71", f"-DCOPY={count}")
        workload.ask("idle", count - 1)
        commands[count] = [SDT, "record", "-e", "bench:site", "-p", workload.process.pid, "-d", "0.001"]
        bench.assertRegex(bench.execute(*commands[count]).stderr, "at 71 sites .* bpf engine")
    times = bench.race(7, commands)
    yield compared("arm and release 71 sites in 100 processes", "ms", times[100], "10 processes", times[10], 3)


@contextlib.contextmanager
def own_cgroup(bench: Bench) -> Iterator[Path]:
    mount = bench.folder / "cgroups"
    cgroup = mount / f"sdtbench{os.getpid()}"
    mount.mkdir()
    with contextlib.ExitStack() as made:
        bench.execute("mount", "-t", "cgroup2", "none", mount)
        made.callback(bench.execute, "umount", mount)
        cgroup.mkdir()
        made.callback(cgroup.rmdir)
        yield cgroup


def bystanders(bench: Bench) -> Lines:
    count = bench.size(20_000_000)

    def bystander() -> float:
        other = Workload(bench)
        nanoseconds = other.ask("ints", count)[1]
        bench.end(other.process)
        return nanoseconds / count

    def beside(*target: object, status: int = 0) -> float:
        recorder = bench.start_recorder("-e", INTS, *target)
        nanoseconds = bystander()
        bench.finish(recorder, status=status)
        return nanoseconds

    with own_cgroup(bench) as cgroup, contextlib.ExitStack() as running:
        member = Workload(bench).process
        running.callback(bench.end, member)
        (cgroup / "cgroup.procs").write_text(str(member.pid))
        times = bench.interleave(7, {"a launched command": lambda: beside("--", build(WORKLOAD), status=130),
                                     "a cgroup": lambda: beside("--cgroup", cgroup), "untraced": bystander})
    for name in "a launched command", "a cgroup":
        yield compared(f"a probe in a process that starts beside {name}", "ns", times[name],
                       "untraced", times["untraced"], 1.1)


def text_limit(bench: Bench) -> Lines:
    times = side_by_side(bench, "string", "bench:string(text:str)", "",
                         {"default": tools.sdt_bpf, "short": lambda *on: tools.sdt_bpf(*on, "--max-string", 256)})
    yield compared("BPF: a hit with a 60-byte text, under the limit of 16 KiB", "ns", times["default"],
                   "`--max-string 256`", times["short"], 1.01)


ROWS = [many_processes, bystanders, text_limit]
