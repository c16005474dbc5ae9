"""PostgreSQL's preset, against the server's own count of statements."""
import re
import subprocess

import programs
from harness import SLOWNESS, KernelCase

TPCB = ("BEGIN", "UPDATE pgbench_accounts", "SELECT abalance", "UPDATE pgbench_tellers", "UPDATE pgbench_branches",
        "INSERT INTO pgbench_history", "END")


class PostgresPreset(KernelCase):
    def setUp(self):
        super().setUp()
        self.server = programs.Postgres(self, shared_preload_libraries="pg_stat_statements").start()
        self.server.client("pgbench", "-iq")
        self.server.psql("create extension pg_stat_statements")

    def statements(self, *flags):
        return [row for row in self.sdt_json("why", *flags) if row.get("pair") == "postgresql:statement"]

    def counts_by_start(self, rows):
        return {start: sum(count for text, count in rows if text.upper().startswith(start.upper())) for start in TPCB}

    def test_counts_equal_pg_stat_statements_in_every_protocol(self):
        pipeline = self.folder / "pipeline.sql"
        pipeline.write_text("\\startpipeline\nBEGIN;\nSELECT abalance FROM pgbench_accounts WHERE aid = 1;\nEND;\n"
                            "\\endpipeline\n")
        for flags in ["simple"], ["extended"], ["prepared"], ["extended", "-f", pipeline]:
            self.server.psql("select pg_stat_statements_reset()")
            recorder = self.start_recorder("-p", self.server.pid)
            self.server.client("pgbench", "-n", "-c", 3, "-t", 40, "-M", *flags)
            self.assertIn("preset", self.finish(recorder))
            listing = self.server.psql("select calls, left(query, 40) from pg_stat_statements").stdout
            calls = [(text, int(count)) for count, text in re.findall(r"(?m)^(\d+)\|(.*)", listing)]
            # The server counts a prepared BEGIN or END only the first time, so pgbench must tell those.
            truth = {**self.counts_by_start(calls), "BEGIN": 120, "END": 120}
            self.assertEqual(truth["SELECT abalance"], 120)
            self.assertEqual(self.counts_by_start([(row["key"][0], row["count"]) for row in self.statements()]), truth)

    def test_a_statement_that_writes_is_marked_as_done_once(self):
        recorder = self.start_recorder("-p", self.server.pid)
        self.server.psql("update pgbench_branches set bbalance = 1", "select 1")
        self.finish(recorder)
        self.assertEqual([hit["probe"] for hit in self.hits()].count("postgresql:query__execute__done"), 2)

    def test_failures_and_parallel_workers_leave_no_call_open(self):
        recorder = self.start_recorder("-p", self.server.pid, "--slower-than", "1h")
        self.server.psql("select 1 / 0", "selekt", "begin", "rollback", "set force_parallel_mode = on",
                         "select count(*) from pgbench_accounts", status=None)
        messages = self.finish(recorder)
        self.assertRegex(messages, r"; 0 of \d+ calls were slow")
        self.assertNotIn("keeps nothing", messages)

    def test_top_has_no_row_for_the_probe_that_marks_a_statement_as_done(self):
        with open(self.folder / "top.txt", "w") as table:
            top = self.start_recorder("-p", self.server.pid, command="top", stdout=table)
        self.server.psql("select 'shown'")
        self.finish(top)
        self.assertIn("select ?", (self.folder / "top.txt").read_text())
        self.assertNotIn("execute__done", (self.folder / "top.txt").read_text())

    def test_only_the_planted_slow_queries_are_kept_among_many(self):
        threshold = 0.4 * SLOWNESS
        fast = self.folder / "fast.sql"
        fast.write_text("SELECT 1;\n")
        recorders = [self.start_recorder("-p", self.server.pid, "-o", name, *flags)
                     for name, flags in (("all.evtr", []), ("sdt.evtr", ["--slower-than", threshold]))]
        load = self.start(programs.POSTGRES_HOME / "bin/pgbench", "-n", "-c", 2, "-t", 50000, "-f", fast,
                          env=self.server.env, stdout=subprocess.DEVNULL)
        planted = [f"select pg_sleep({threshold * 1.2}), {number}" for number in range(3)]
        self.server.psql(*planted)
        self.assertEqual(load.wait(120 * SLOWNESS), 0)
        for recorder in recorders:
            self.assertIn(" 0 lost", self.finish(recorder))
        row, = self.statements()
        self.assertCountEqual([call["args"]["query"] for call in row["slowest"]], planted)
        self.assertEqual(row["count"], 3)
        self.assertGreater(sum(part["blocked_ns"] for part in row["parts"]), 0.9 * row["total_ns"])
        self.assertGreaterEqual(self.info()["omitted_calls"], 100_000)
        self.assertLess(self.info()["size"], self.info("all.evtr")["size"] / 100)
