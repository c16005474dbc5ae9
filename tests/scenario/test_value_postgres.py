"""The operands of Debian's postgres that name variables, against the server's own log."""
import re

from harness import KernelCase, both_engines
from programs import Postgres


@both_engines
class Checkpoint(KernelCase):
    def test_checkpoint_done_agrees_with_the_log_under_pgbench(self):
        server = Postgres(self, log_checkpoints="on", shared_buffers="32MB", min_wal_size="32MB").start()
        recorder = self.start_recorder("-e", "postgresql:checkpoint__done", "-p", server.pid)
        server.client("pgbench", "-i", "-s", "2", "-q")
        for _ in range(2):
            server.client("pgbench", "-c", "2", "-t", "100")
            server.psql("SELECT pg_switch_wal()", "CHECKPOINT")
        messages = self.finish(recorder)
        logged = re.findall(r"checkpoint complete: wrote (\d+) buffers .*; (\d+) WAL file\(s\) added, (\d+) removed, "
                            r"(\d+) recycled", server.log.read_text())
        expected = [[int(wrote), 4096, *map(int, files)] for wrote, *files in logged]
        self.assertEqual([list(hit["args"].values()) for hit in self.hits()], expected, messages)
        self.assertTrue(len(expected) == 2 and expected[0][0] and any(expected[0][2:]), expected)

    def test_an_exported_variable_is_read_without_debug_data(self):
        server = Postgres(self).start()
        recorder = self.start_recorder("-e", "sort__start(query=debug_query_string:str)", "-p", server.pid)
        query = "SELECT n FROM generate_series(1, 100) n ORDER BY -n"
        server.psql(query)
        self.finish(recorder)
        self.assertEqual([hit["args"]["query"] for hit in self.hits()], [query])

    def test_every_site_is_armed_and_no_argument_is_null(self):
        server = Postgres(self).start()
        recorder = self.start_recorder("-e", "postgresql:*", "-p", server.pid)
        server.client("pgbench", "-i", "-I", "dt")
        server.psql("SELECT n FROM generate_series(1, 100) n ORDER BY -n", "CHECKPOINT")
        self.assertNotIn("warning", self.finish(recorder))
        hits = self.hits()
        self.assertGreater(len({hit["probe"] for hit in hits}), 25)
        self.assertEqual([hit for hit in hits if hit.get("unavailable")], [])
