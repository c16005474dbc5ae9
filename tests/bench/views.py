"""The rows on summing calls: what keys, open begins and hand-overs cost the views."""
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import tools
from harness import SDT, build, tell
from made_up import MadeUpCase, Script
from stage import Bench
from table import alone, compared
from watching import PROBES, Line, watching

READERS = ("show", "show --json", "info", "report", "report --latency auto --by text --normalize", "report --tree",
           "why", "why --by text --normalize", "why --json", "diff sdt.evtr", "export -f folded --weight time",
           "export -f html")
LIVE = {"`top`": ("top", "--by", "path", "-i", "0.1"), "`--slower-than`": ("record", "--slower-than", "500ms")}


def write_requests(bench: Bench, count: int, keys: int, pooled: bool = False) -> None:
    """Each request has four hits. Pooled ones begin in one thread, and eight others work on them."""
    script = Script("request__start id:u64 text:str", "work__start id:u64", "work__done id:u64", "request__done id:u64")
    for number in range(count):
        worker = 11 + number % 8
        script.hit(1000 * number, "request__start", number, f"SELECT a FROM t{number % keys} WHERE id = {number}",
                   tid=10 if pooled else worker)
        for step, probe in enumerate(("work__start", "work__done", "request__done"), 1):
            script.hit(1000 * number + 200 * step + number % 97, probe, number, tid=worker)
    MadeUpCase.write(bench, script)


def peak_bytes(bench: Bench, words: str) -> int:
    """By GNU time, since a child of this process would count its memory too."""
    done = bench.execute("/usr/bin/time", "-f", "%M", SDT, *words.split(), stdout=subprocess.DEVNULL)
    return int(done.stderr.split()[-1]) * 1024


def keys(bench: Bench) -> Iterator[Line]:
    """The work in a request has its key too, in a row of its own."""
    count = bench.size(200_000, 20_000)
    views = {"report --latency auto --json": 1, "report --tree": 1, "why": 1, "why --json --slowest 0": 1,
             "why --json": 1, "diff sdt.evtr sdt.evtr": 2, "diff --json sdt.evtr sdt.evtr": 2}
    peaks = []
    for distinct in 1, count:
        write_requests(bench, count, distinct)
        peaks.append({view: peak_bytes(bench, f"{view} --by text --normalize") for view in views})
    for view, traces in views.items():
        yield alone(f"a key of `{view.replace(' sdt.evtr', '')}`, among {2 * count:,}", "bytes for each trace",
                    [(peaks[1][view] - peaks[0][view]) / (2 * count) / traces], 1024)


def with_open_begins(bench: Bench, count: int, command: str, *flags: str) -> tools.Run:
    """The run's `stop_ms` is how long SIGTERM took to end it, right after the last begin."""
    service = bench.start(build("requests.c"))
    tell(service, "call 0 0 ready")
    recorder = bench.start_recorder(*PROBES, *flags, "--buffer-size", "64M", "-p", service.pid, command=command,
                                    stdout=subprocess.DEVNULL)
    before = tools.cpu_ns(recorder.pid)
    tell(service, f"leak {count} 0 /")
    signalled = time.monotonic()
    recorder.send_signal(signal.SIGTERM)
    os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
    run = tools.Run()
    run.stop_ms, run.cpu_ms = (time.monotonic() - signalled) * 1000, (tools.cpu_ns(recorder.pid) - before) / 1e6
    bench.assertIn(f"{count:,} hits, 0 lost", bench.finish(recorder, sending=None))
    return run


def open_begins(bench: Bench) -> Iterator[Line]:
    count = bench.size(10_000, 100)
    for name, words in LIVE.items():
        runs = bench.interleave(3, {size: lambda size=size: with_open_begins(bench, size, *words)
                                    for size in (count, 10 * count)})
        few, many = ([run.cpu_ms for run in runs[size]] for size in runs)
        yield compared(f"CPU of {name} for {10 * count:,} open begins", "ms", many, "a tenth", few, 12)
        yield alone(f"from SIGTERM to the end of {name}, with those", "ms",
                    [run.stop_ms for run in runs[10 * count]], 1000)


def requests(bench: Bench) -> Iterator[Line]:
    count = bench.size(250_000)
    for name in "pooled", "nested":
        write_requests(bench, count, 10, name == "pooled")
        bench.assertEqual([line["count"] for line in bench.sdt_json("why")], [count])
        (bench.folder / "sdt.evtr").rename(bench.folder / name)
    times = bench.race(7, {name: [SDT, "why", name] for name in ("pooled", "nested")})
    yield compared(f"`why` of {4 * count:,} hits of pooled requests", "ms", times["pooled"],
                   "nested", times["nested"], 2)
    service = bench.start(build("requests.c"))
    tell(service, "call 0 0 ready")
    with watching(bench, "top", service.pid, *PROBES, "--by", "path", "-i", "0.1") as run:
        tell(service, "leak 10000 0 /")
        time.sleep(bench.size(2, 0.3))
    yield alone("peak memory of `top` with 10,000 requests in flight", "MiB", [run.peak_mib], 64)


def earlier(bench: Bench) -> Iterator[Line]:
    """Beside the build that SDT_EARLIER names, such as that of the last release."""
    other, count = Path(os.environ["SDT_EARLIER"]).resolve(), bench.size(250_000)
    write_requests(bench, count, 10)
    for reader in READERS:
        times = bench.race(7, {each: [each, *reader.split(), "sdt.evtr"] for each in (SDT, other)})
        yield compared(f"`{reader}` of {4 * count:,} hits", "ms", times[SDT], "the earlier build", times[other], 1)


ROWS: list[Callable[[Bench], Iterator[Line]]] = [keys, open_begins, requests, earlier]
