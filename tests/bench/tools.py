"""sdt and its peers behind one interface: arm, let the work run, stop, and count the hits.

No peer may fetch with ":string": a long text makes the kernel warn, or write out of bounds.
"""
import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import TRACEFS, wait_for
from neighbours import append

GROUP = f"bench{os.getpid()}"


@dataclass
class Target:
    """What to record, in each tool's terms."""
    binary: Path
    pid: int
    spec: str
    events: list = ()  # lines for uprobe_events, without "p:GROUP/"
    script: str = ""  # for bpftrace


@dataclass
class Run:
    hits: int = None  # None if nothing records
    lost: int = 0
    cpu_ns: int = 0  # of the recorder, from when it was armed to its end
    peak_mib: float = 0
    buffers_mib: float = 0
    file: Path = None
    size: int = 0
    pid: int = 0


Tool = Callable[..., contextlib.AbstractContextManager[Run]]


def cpu_ns(pid):
    """The clock that clock_getcpuclockid() would give: all threads of a process, also of a zombie."""
    return time.clock_gettime_ns(~pid << 3 | 2)


@contextlib.contextmanager
def measured(process, file):
    """Yields while an armed recorder runs, then ends it as Ctrl-C does."""
    run, before = Run(file=file, pid=process.pid), cpu_ns(process.pid)
    try:
        yield run
        # The rusage of a child also counts the memory of the Python that started it.
        run.peak_mib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    finally:
        os.kill(process.pid, signal.SIGINT)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        run.cpu_ns = cpu_ns(process.pid) - before
        process.wait()
    run.size = file.stat().st_size


@contextlib.contextmanager
def untraced(bench, target):
    yield Run()


@contextlib.contextmanager
def sdt(bench, target, *flags, engine="tracefs"):
    file = bench.fresh(f"{engine}-{target.pid}.evtr")
    instances = set((TRACEFS / "instances").iterdir())
    recorder = bench.start_recorder("--engine", engine, "-e", target.spec, "-o", file, "-p", target.pid, *flags)
    with measured(recorder, file) as run:
        own, = set((TRACEFS / "instances").iterdir()) - instances
        run.buffers_mib = int((own / "buffer_total_size_kb").read_text()) / 1024
        yield run
    assert recorder.returncode == 0, recorder.log.read_text()
    info = bench.info(file)
    run.hits, run.lost = info["hits"], info["lost"]


def sdt_bpf(bench, target, *flags):
    return sdt(bench, target, *flags, engine="bpf")


def events_of_sdt(bench, target):
    """The entries that sdt makes, so that a peer can be given the same fetch."""
    listing = TRACEFS / "uprobe_events"
    before = listing.read_text().splitlines()
    with sdt(bench, target):
        lines = [line for line in listing.read_text().splitlines() if line not in before]
    sites = [re.fullmatch(r"p:\S+ .*:(0x[0-9a-f]+(?:\(0x[0-9a-f]+\))?(?: .*)?)", line)[1] for line in lines]
    return [f"site{number} {target.binary}:{site}" for number, site in enumerate(sites)]


def events_of_perf(bench, binary, *probes):
    """The entries that `perf probe` would make."""
    bench.execute(*perf_command(bench), "buildid-cache", "--add", binary)
    lines = [line for probe in probes for line in
             bench.execute(*perf_command(bench), "probe", "-x", binary, "-D", f"sdt_{probe}").stdout.splitlines()]
    return [line.split("/", 1)[1] for line in lines]


@contextlib.contextmanager
def entries(target):
    """Each event has one site. They exist only for a peer's turn, or sdt would reuse them."""
    with contextlib.ExitStack() as made:
        for event in target.events:
            assert "string" not in " ".join(event.split()[2:]), event
            append(TRACEFS / "uprobe_events", f"p:{GROUP}/{event}\n")
            made.callback(append, TRACEFS / "uprobe_events", f"-:{GROUP}/{event.split()[0]}\n")
        yield


@contextlib.contextmanager
def tracefs(bench, target):
    """The kernel's floor: an instance with default options that nobody reads."""
    instance, run = TRACEFS / "instances" / GROUP, Run()
    with entries(target), contextlib.ExitStack() as made:
        instance.mkdir()
        made.callback(instance.rmdir)
        append(instance / "events" / GROUP / "enable", "1")
        made.callback(append, instance / "events" / GROUP / "enable", "0")
        yield run
        stats = "".join(path.read_text() for path in instance.glob("per_cpu/*/stats"))
        run.hits = sum(map(int, re.findall(r"^(?:entries|overrun): (\d+)", stats, re.M)))


def perf_command(bench):
    return ["perf", "--buildid-dir", bench.folder / "perf-cache"]


def perf_record(bench, file):
    return [*perf_command(bench), "record", "-q", "-e", f"{GROUP}:*", "-o", file]


def perf_hits(bench, file):
    stats = bench.execute(*perf_command(bench), "report", "--stats", "-i", file).stdout
    return int((re.findall(r"SAMPLE events: *(\d+)", stats) or [0])[0])


@contextlib.contextmanager
def perf(bench, target):
    """With buffers of 8 MiB, as its own are too small to keep every hit."""
    file = bench.fresh("perf.data")
    with entries(target):
        recorder = bench.start(*perf_record(bench, file), "-m", "8M", "-p", target.pid, "--control", "fd:0,1")
        print("ping", file=recorder.stdin, flush=True)
        assert recorder.stdout.readline().startswith("ack"), "perf did not start"
        with measured(recorder, file) as run:
            yield run
    run.hits = perf_hits(bench, file)


@contextlib.contextmanager
def running_bpftrace(bench, target, buffer_pages):
    file = bench.fresh("bpftrace.txt")
    recorder = bench.start("bpftrace", "-q", "-B", "full", "-o", file, "-e", target.script,
                           stderr=subprocess.PIPE, env={"BPFTRACE_PERF_RB_PAGES": str(buffer_pages)})
    # It waits for hits only once every probe is attached.
    wait_for(lambda: recorder.poll() is not None or "poll" in Path(f"/proc/{recorder.pid}/wchan").read_text(),
             "bpftrace", 60)
    assert recorder.poll() is None, recorder.stderr.read()
    with measured(recorder, file) as run:
        yield run


@contextlib.contextmanager
def bpftrace(bench, target):
    """With buffers of 64 MiB, as it prints more slowly than the probe fires."""
    with running_bpftrace(bench, target, 16384) as run:
        yield run
    run.hits = sum(line.startswith("hit ") for line in run.file.read_text(errors="replace").splitlines())


@contextlib.contextmanager
def bpftrace_counts(bench, target):
    """For a script that counts in the kernel, and prints its map at the end."""
    with running_bpftrace(bench, target, 64) as run:
        yield run
    run.hits = sum(map(int, re.findall(r"^@(?:\[.*\])?: (\d+)$", run.file.read_text(errors="replace"), re.M)))


def single_row_selects(bench, server, hits_each):
    """Gives the work for a contest: a run of pgbench, whose result is its transactions a second.

    A short run goes first, since the machine has been idle while a tool started.
    """
    clients, warm_up, transactions = 4, bench.size(500), bench.size(2000)
    server.client("pgbench", "-iq")
    script = bench.folder / "select.sql"
    script.write_text("\\set aid random(1, 100000)\nSELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n")

    def work():
        for count in warm_up, transactions:
            report = server.client("pgbench", "-n", "-f", script, "-c", clients, "-t", count).stdout
        return hits_each * clients * (warm_up + transactions), float(re.search(r"^tps = ([\d.]+)", report, re.M)[1])

    return work
