"""What a row is measured on: a folder, the kernel's lock and the workload."""
import functools
import subprocess
import time
from pathlib import Path

import tools
from harness import KernelCase, build
from table import interleave

WORKLOAD = Path(__file__).with_name("workload.c").resolve()
ATTEMPTS = 3


class Workload:
    def __init__(self, bench, *flags):
        self.binary = build(WORKLOAD, *flags)
        self.process = bench.start(self.binary)

    def ask(self, job, count):
        """Gives the hits fired and the nanoseconds that they took."""
        print(job, count, file=self.process.stdin, flush=True)
        fired, nanoseconds = map(int, self.process.stdout.readline().split())
        assert fired >= 0, f"the workload has no job '{job}'"
        return fired, nanoseconds

    def target(self, spec, **terms):
        return tools.Target(self.binary, self.process.pid, spec, **terms)


class Bench(KernelCase):
    """Like a test, a row must leave the kernel as it found it."""

    def __init__(self, smoke):
        super().__init__()
        self.smoke = smoke

    def must_be_alone(self) -> bool:
        return True

    def size(self, full, smoke=None):
        return (smoke or full // 500) if self.smoke else full

    def interleave(self, rounds, contestants):
        return interleave(1 if self.smoke else rounds, contestants)

    def fresh(self, name):
        (self.folder / name).unlink(missing_ok=True)
        return self.folder / name

    def record(self, tool, target, work, *flags):
        """Runs `work` under a tool. A run counts only if the tool got every hit that was fired."""
        for _ in range(ATTEMPTS):
            with tool(self, target, *flags) as run:
                run.fired, run.result = work()
            if run.hits in (None, run.fired):
                return run
        raise AssertionError(f"{tool.__name__} got {run.hits} of {run.fired} hits, and not all in {ATTEMPTS} attempts")

    def contest(self, rounds, work, entrants):
        """Each entrant is a tool, its target and its flags. Gives the runs of each."""
        return self.interleave(rounds, {name: functools.partial(self.record, tool, target, work, *flags)
                                        for name, (tool, target, *flags) in entrants.items()})

    def milliseconds(self, *command):
        # A time limit would make the wait poll, and so round the time up.
        started = time.perf_counter()
        self.execute(*command, stdout=subprocess.DEVNULL, timeout=None)
        return (time.perf_counter() - started) * 1000

    def race(self, rounds, commands):
        return self.interleave(rounds, {name: functools.partial(self.milliseconds, *command)
                                        for name, command in commands.items()})
