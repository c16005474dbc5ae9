"""Runs the commands of docs/recipes.md as they are written, on private copies of the programs."""
import os
import re
import shutil
from collections import Counter

import programs
from harness import ROOT, SDT, Case, KernelCase, build, need, wait_for

RECIPES = dict(re.findall(r"^## ([^\n]*)\n(.*?)(?=^## |\Z)", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def block(title, language):
    (text,) = re.findall(rf"^```{language}\n(.*?)^```", RECIPES[title], re.M | re.S)
    return text


def rows(report):
    """The count and the longest time, in seconds, by each key of a table of latencies."""
    found = re.findall(r"^ +([\d,]+)(?:  +[\d.]+ \w+){3}  +([\d.]+) (\w+)  (?: *\d+  )?(.*)$", report, re.M)
    return {key: (int(count.replace(",", "")), float(most) * SECONDS[unit]) for count, most, unit, key in found}


def recipe(title):
    def mark(test):
        test.recipe = title
        return test
    return mark


class Recipes(KernelCase):
    def setUp(self):
        super().setUp()
        self.title = getattr(self, self._testMethodName).recipe
        (self.folder / "bin").mkdir()
        self.env["PATH"] = f"{self.folder}/bin:{os.environ['PATH']}"
        self.install("sdt", SDT)
        self.install("sudo", shutil.which("env"))

    def install(self, name, program):
        (self.folder / "bin" / name).symlink_to(program)

    def follow(self, load=None):
        """Runs the recipe and returns its output. A recording of a server lasts while `load` runs."""
        commands = block(self.title, "sh").replace("\\\n", "").splitlines()
        if load:
            recorder = self.start_recorder(prefix=["bash", "-c", f"exec {commands.pop(0)}"])
            load()
            self.finish(recorder)
        return self.execute("bash", "-eo", "pipefail", "-c", "\n".join(commands)).stdout

    def postgres(self, **settings):
        server = programs.Postgres(self, **settings).start()
        self.env["PGDATA"] = str(server.data)
        return server

    @recipe("Slow PostgreSQL queries")
    def test_planted_queries_are_found_with_the_times_of_the_servers_log(self):
        server = self.postgres(log_min_duration_statement=0)
        server.client("pgbench", "-iq", "-Idtp")
        (self.folder / "slow.sql").write_text("\\set ms random(50, 80)\nSELECT pg_sleep(:ms / 1000.0);\n")
        logged_before = server.log.stat().st_size

        def load():
            server.psql("SELECT 1 / 0", "SELECT pg_sleep(0.2)", "SELECT 1 / 0", status=None)
            server.client("pgbench", "-n", "-s1", "-c3", "-t60", "--random-seed=1", "-f", "fast.sql@15", "-f", "slow.sql@1")

        (self.folder / "fast.sql").write_text("\\set id random(1, 999)\nSELECT abalance FROM pgbench_accounts WHERE aid = :id;\n")
        table = rows(self.follow(load))
        logged = re.findall(r"^(\d+) LOG:  duration: ([\d.]+) ms  statement: (.*)", server.log.read_text()[logged_before:], re.M)
        sleeps = [(int(pid), text, float(ms) * 1e6) for pid, ms, text in logged if "pg_sleep" in text]
        self.assertEqual(list(table)[:2], ["(all)", "SELECT pg_sleep(? / ?);"])
        self.assertEqual([count for count, _ in list(table.values())[:2]], [len(logged), len(sleeps) - 1])
        self.assertIn("pg_sleep(? / ?)", (self.folder / "queries.html").read_text())

        lines = self.sdt_json("report", "--latency", "query__start,query__done", "--by", "query", "--slowest", 1000)
        self.assertEqual({line["key"]: line["unmatched"] for line in lines if line["unmatched"]}, {"SELECT 1 / 0": 2})
        self.assertEqual({line["key"]: line["count"] for line in lines if line["count"]}, Counter(text for *_, text in logged))
        calls = sorted((call for line in lines for call in line["slowest"] if "pg_sleep" in line["key"]),
                       key=lambda call: (call["pid"], call["time_ns"]))
        sleeps.sort(key=lambda sleep: sleep[0])
        self.assertEqual([(call["pid"], call["args"]["query"]) for call in calls], [sleep[:2] for sleep in sleeps])
        # The server reads its clock a little before each probe, and a busy machine may stop it in between.
        gaps = sorted(abs(call["duration_ns"] - ns) / ns for call, (*_, ns) in zip(calls, sleeps))
        self.assertLess(gaps[len(gaps) // 2], 0.02)

    @recipe("PostgreSQL's extended protocol and prepared statements")
    def test_extended_protocol(self):
        server = self.postgres()
        (self.folder / "slow.sql").write_text("\\set ms 30\nSELECT pg_sleep(:ms / 1000.0);\nSELECT 1;\n")
        for mode, calls in ("extended", 3 * 4), ("prepared", 1 + 2 * 4):
            table = rows(self.follow(lambda: server.client("pgbench", "-n", "-t4", "-M", mode, "-f", "slow.sql")))
            self.assertEqual({key: count for key, (count, _) in table.items()},
                             {"(all)": 2 * calls, "SELECT pg_sleep($1 / ?);": calls, "SELECT ?;": calls})
            self.assertGreaterEqual(table["SELECT pg_sleep($1 / ?);"][1], 0.03)

    @recipe("PostgreSQL lock waits")
    def test_lock_waits(self):
        server = self.postgres()
        oid = server.psql("CREATE TABLE t AS SELECT 1 AS n", "SELECT 't'::regclass::oid").stdout.strip()

        def contend(holding, waiting):
            holder, waiter = (self.start(programs.POSTGRES_HOME / "bin/psql", "-XAtq", env=server.env) for _ in range(2))
            print(f"BEGIN; {holding}; SELECT 1;", file=holder.stdin, flush=True)
            holder.stdout.readline()
            print(f"{waiting};", file=waiter.stdin, flush=True)
            wait_for(lambda: server.psql("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'").stdout, "the wait")
            holder.communicate("SELECT pg_sleep(0.1); COMMIT;")
            waiter.communicate()

        table = rows(self.follow(lambda: (contend("LOCK t", "TABLE t"), contend(*["UPDATE t SET n = 2"] * 2))))
        self.assertEqual({key: count for key, (count, _) in table.items()},
                         {"(all)": 2, f"relation, {oid}, AccessShareLock": 1, "transactionid, 0, ShareLock": 1})
        self.assertTrue(all(most >= 0.1 for _, most in table.values()))

    @recipe("JVM pauses")
    def test_jvm_pauses(self):
        self.install("java", programs.java())
        (self.folder / "Main.java").write_text(
            "class Main { public static void main(String[] words) { for (int i = 0; i < 4; i++) System.gc(); } }")
        self.execute(programs.JAVA_HOME / "bin/javac", "Main.java")
        self.env["JAVA_TOOL_OPTIONS"] = "-XX:+UseG1GC"
        self.assertEqual(rows(self.follow())["G1CollectFull"][0], 4)

    @recipe("Python imports")
    def test_python_imports(self):
        self.install("python3", programs.python())
        self.assertEqual(list(rows(self.follow()))[:2], ["(all)", "asyncio"])
        told = self.execute(programs.python(), "-X", "importtime", "-c", "import asyncio").stderr
        lines = self.sdt_json("report", "--latency", "auto", "--by", "module")
        self.assertEqual({line["key"]: line["count"] for line in lines}, Counter(re.findall(r"\d \| +(\S+)$", told, re.M)))
        self.assertIn(b"asyncio.base_events", (self.folder / "imports.pftrace").read_bytes())

    @recipe("C++ throws, with stacks")
    def test_throws(self):
        need(programs.FLAMEGRAPH)
        (self.folder / "bin/flamegraph.pl").write_text(f"#!/bin/sh\nexec perl {programs.FLAMEGRAPH}\n")
        (self.folder / "bin/flamegraph.pl").chmod(0o755)
        shutil.copy(build("thrower.cc", cc="g++"), self.folder / "app")
        self.env["LD_LIBRARY_PATH"] = str(programs.libstdcxx().parent)
        self.follow()
        samples = re.findall(r"<title>(all|parse|load)\S* \((\d+) samples", (self.folder / "throws.svg").read_text())
        self.assertEqual(dict(samples), {"all": "8", "parse": "3", "load": "5"})

    @recipe("Probes in your own program")
    def test_own_program(self):
        (self.folder / "shop.c").write_text(block(self.title, "c"))
        report = self.follow()
        slowest = re.findall(r'^ +([\d.]+) (\w+) .* item="(\w+)" count=(\d+)$', report, re.M)
        self.assertCountEqual([call[2:] for call in slowest], [("tea", "2"), ("cake", "30"), ("tea", "5")])
        self.assertTrue(all(float(time) * SECONDS[unit] >= int(count) / 1000 for time, unit, _, count in slowest))
        self.assertRegex(report, r"\n +3 +37 +5 +30 +30 +2 +0  shop:order__start\n")


class Coverage(Case):
    def test_every_recipe_has_a_test(self):
        self.assertCountEqual([test.recipe for test in vars(Recipes).values() if hasattr(test, "recipe")],
                              [title for title, text in RECIPES.items() if "```sh" in text])
