"""From a real recording to the hot function that `why` names. The truth is the program's clock, or perf."""
from collections import Counter
from pathlib import Path

import programs
from harness import SLOWNESS, KernelCase, build, need
from test_runtimes import JavaCase
from test_samples import FAST, lasting

PERF = "perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 199, "-o", "perf.data"
REPORT = "perf", "report", "-i", "perf.data", "--stdio", "-q", "--sort"
REQUESTS = "-e", "hot:request__start(kind:str),hot:request__done"


def shares(row):
    counts = Counter()
    for function in row["hot"]:
        counts[function["function"]] += function["samples"] / row["samples"]
    return counts


class HotCase(KernelCase):
    def busiest(self, *flags):
        """The line of `why` with the most samples, and the function that it puts first."""
        row = max(self.sdt_json("why", *flags), key=lambda row: row.get("samples", 0))
        return row, row["hot"][0]


class Requests(HotCase):
    def test_each_kind_of_request_in_one_thread_has_its_own_hot_function(self):
        done = self.sdt("record", FAST, *REQUESTS, "--", build("hot.c"), "serve", lasting(1000))
        scan, check_read, compress, check_write = map(int, done.stdout.split())
        rows = {row["key"]: row for row in self.sdt_json("why", "--by", "kind") if row["type"] == "why"}
        for kind, own, share in (("read", "scan", scan / (scan + check_read)),
                                 ("write", "compress", compress / (compress + check_write))):
            found = shares(rows[kind])
            # In an emulator, the clock that both functions read takes a large share of its own.
            whole = 1 if SLOWNESS == 1 else found[own] + found["check"]
            self.assertAlmostEqual(found[own] / whole, share, delta=0.05, msg=found)
            self.assertEqual({"scan", "compress"} & set(found), {own})
            self.assertEqual({"scan", "compress"} & set(shares(rows[kind]["slowest"][0])), {own})

    def test_top_and_the_slow_filter_see_the_samples(self):
        command = "--", build("hot.c"), "serve", lasting(400)
        screens = self.sdt("top", FAST, "--by", "kind", *REQUESTS, *command).stdout
        self.assertRegex(screens, r"scan \d+% +read")
        self.sdt("record", FAST, "--slower-than", "1ms", *REQUESTS, *command)
        self.assertEqual({row["key"]: row["hot"][0]["function"] for row in self.sdt_json("why", "--by", "kind")
                          if row["type"] == "why"}, {"read": "scan", "write": "compress"})


class Defaults(HotCase, JavaCase):
    def test_an_md5_query_in_postgresql(self):
        need("perf")
        server = programs.Postgres(self, jit="off").start()
        query = "select count(md5(long || n)) from repeat('x', 100000) long, generate_series(1, 3000) n"
        recorder = self.start_recorder("-p", server.pid)
        self.execute(*PERF, "-p", server.pid, "--", programs.POSTGRES_HOME / "bin/psql", "-Xc", query, env=server.env)
        self.finish(recorder)
        row, hot = self.busiest()
        self.assertIn("count(md5(", str(row["key"]))
        # Debian's libcrypto has no symbol for that loop. perf gives offsets in the file, which are its addresses.
        self.assertEqual((Path(hot["binary"]).name, hot["function"]), ("libcrypto.so.3", None))
        self.assertIn("MD5", hot["caller"])
        frames = self.execute("readelf", "--debug-dump=frames", hot["binary"]).stdout
        end = int(frames.split(f"pc={int(hot['address'], 16):016x}..")[1][:16], 16)
        lines = self.execute(*REPORT, "dso,symbol").stdout.splitlines()
        inside = [float(words[0][:-1]) for words in map(str.split, lines) if words[1:2] == ["libcrypto.so.3"] and
                  words[3].startswith("0x") and int(hot["address"], 16) <= int(words[3], 16) < end]
        self.assertAlmostEqual(hot["samples"] / row["samples"], sum(inside) / 100, delta=0.2)

    def test_a_java_loop(self):
        need("perf")
        java, *words = self.compile_java()
        self.sdt("record", "--", java, *words, input="")
        row, hot = self.busiest()
        self.assertEqual((row["type"], hot["function"]), ("thread", "Main.mix"))
        self.assertNotIn("hotspot:compiled__method__load", {hit["probe"] for hit in self.hits()})
        self.execute(*PERF, "--", java, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", *words, input="")
        [pid] = {int(line) for line in self.execute("perf", "script", "-i", "perf.data", "-F", "pid").stdout.split()}
        self.addCleanup(Path(f"/tmp/perf-{pid}.map").unlink)
        self.assertIn("Main.mix", self.execute(*REPORT, "symbol").stdout.split("\n")[0])

    def test_a_python_loop(self):
        (self.folder / "loop.py").write_text(
            "import time\ndef squares(n):\n total = 0\n for i in range(n):\n  total += i * i\n  total ^= i\n"
            "while time.thread_time() < 0.6: squares(100000)\n")
        self.sdt("record", "--", programs.python(), "-I", "loop.py")
        row, hot = self.busiest()
        self.assertEqual((hot["function"], hot["binary"]), ("squares", str(self.folder / "loop.py")))
        self.assertIn(";<module> (loop.py);squares (loop.py) ",
                      self.sdt("export", "-f", "folded", "--weight", "cpu").stdout)
        self.assertGreater(hot["samples"] / row["samples"], 0.7)
