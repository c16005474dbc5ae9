"""The row for --off-cpu: what it adds to a context switch, in the target and elsewhere."""
import contextlib
import functools
from collections.abc import Iterator
from subprocess import Popen

from harness import build, tell
from stage import Bench
from table import alone, compared


@contextlib.contextmanager
def recording(bench: Bench, pid: int, *flags: str) -> Iterator[None]:
    recorder = bench.start_recorder("--engine", "bpf", *flags, "-e", "waiter:job*", "-p", pid, "--buffer-size", "32M",
                                    "-o", bench.fresh("sdt.evtr"))
    yield
    assert "were lost" not in bench.finish(recorder)


def waits(bench: Bench) -> Iterator[tuple[str, ...]]:
    volleys = bench.size(50_000)
    target, other = (bench.start(build("waiter.c"), "volley", volleys) for _ in range(2))
    for player in target, other:
        tell(player, "warm up")

    def switch_ns(player: Popen[str], *flags: str) -> float:
        with recording(bench, target.pid, *flags):
            return int(tell(player, "go").split()[1]) / volleys

    for player, who in (other, "another process"), (target, "the target"):
        runs = bench.interleave(7, {"without": functools.partial(switch_ns, player),
                                    "with": functools.partial(switch_ns, player, "--off-cpu")})
        yield compared(f"with `--off-cpu`, the CPU time of a wake-up and a switch in {who}", "ns", runs["with"],
                       "without", runs["without"])
    yield alone("file size for a wait", "B", [(bench.folder / "sdt.evtr").stat().st_size / volleys / 4])


ROWS = [waits]
