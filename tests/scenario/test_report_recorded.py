"""sdt report on real recordings."""
import signal

import programs
from harness import KernelCase, build

SCRIPT = """
import sys, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def down(n):
    if n:
        yield from down(n - 1)
    yield n
def boom(n):
    if n:
        boom(n - 1)
    time.sleep(0.02)
    raise ValueError
sys.setprofile(lambda *_: None)
fib(10)
list(down(4))
try:
    boom(3)
except ValueError:
    pass
"""


class Python(KernelCase):
    def test_recursion_generators_and_exceptions(self):
        self.sdt("record", "-e", "python:function__*", "--", programs.python(), "-IS", "-c", SCRIPT)
        lines = {line["key"]: line for line in self.sdt_json("report", "--latency", "auto", "--by", "function")}
        # down(n) is entered once for each of its n + 1 values, and once more to end.
        self.assertEqual({name: (lines[name]["count"], lines[name]["unmatched"]) for name in ("fib", "down", "boom")},
                         {"fib": (177, 0), "down": (sum(n + 2 for n in range(5)), 0), "boom": (4, 0)})
        self.assertGreaterEqual(lines["boom"]["min_ns"], 20_000_000)
        tree = self.sdt_json("report", "--tree", "--by", "function")
        self.assertEqual([line["count"] for line in tree if line["key"] == "fib"], [1, 2, 4, 8, 16, 32, 52, 44, 16, 2])
        booms = [line for line in tree if line["key"] == "boom"]
        self.assertEqual([line["parent"] for line in booms[1:]], [line["id"] for line in booms[:3]])


class Losses(KernelCase):
    def test_no_call_is_timed_across_a_loss(self):
        ticker = self.start(build("ticker.c"))

        def fire(hits):
            print(hits, file=ticker.stdin, flush=True)
            ticker.stdout.readline()

        fire(0)
        recorder = self.start_recorder("-e", "ticker:tick(_,number)", "--buffer-size", "64K", "-p", ticker.pid)
        recorder.send_signal(signal.SIGSTOP)
        fire(50_000)
        recorder.send_signal(signal.SIGCONT)
        for _ in range(200):
            fire(100)
        self.finish(recorder)
        (line,) = self.sdt_json("report", "--latency", "tick,tick", "--slowest", 1000)
        self.assertGreater(self.info()["lost"], 0)
        # Each hit begins a call. The last is still running, unless hits were lost after it.
        self.assertEqual(line["count"] + line["spanning_loss"] + line["running"], self.info()["hits"])
        self.assertLessEqual(line["running"], 1)
        # The ticks are numbered, and a pair with others lost between them would be among the slowest.
        self.assertEqual({call["end"]["args"]["number"] - call["args"]["number"] for call in line["slowest"]}, {1})
