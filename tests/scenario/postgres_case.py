"""A PostgreSQL server for a test, with sessions that stay open and the server's own account of what happened."""
import contextlib
import re
import subprocess

import programs
from harness import KernelCase, wait_for


class Session:
    def __init__(self, case, **variables):
        self.case = case
        self.psql = case.start(programs.POSTGRES_HOME / "bin/psql", "-XAtq", env={**case.server.env, **variables},
                               stderr=subprocess.DEVNULL)
        self.pid = int(self.run("select pg_backend_pid()")[0])

    def send(self, *statements):
        print(*(f"{statement};" for statement in statements), "\\echo ready", sep="\n", file=self.psql.stdin,
              flush=True)

    def answer(self):
        return [line.strip() for line in iter(self.psql.stdout.readline, "ready\n")]

    def run(self, *statements):
        self.send(*statements)
        return self.answer()

    def get_stuck(self, statement):
        """Gives the pids that it waits for."""
        self.send(statement)
        return wait_for(lambda: [int(pid) for pid in self.case.server.psql(
            f"select unnest(pg_blocking_pids({self.pid}))").stdout.split()], "the wait")


class PostgresCase(KernelCase):
    version = 15
    settings = {}

    def setUp(self):
        super().setUp()
        self.server = programs.Postgres(self, self.version, log_line_prefix="%p %e ", **self.settings).start()
        self.server.psql("create table acct(id int primary key, balance int)",
                         "insert into acct select i, 0 from generate_series(1, 9) i")

    @contextlib.contextmanager
    def recording(self, *flags):
        recorder = self.start_recorder("-p", self.server.pid, *flags)
        yield
        # A backend answers its client a moment before it reports that it is idle.
        self.server.psql("\\q")
        self.assertNotIn("warning", self.finish(recorder))

    def rows(self, pair="statement", *flags):
        return [row for row in self.sdt_json("why", "--top", 1000, *flags) if row.get("pair") == f"postgresql:{pair}"]

    def row(self, start):
        row, = (row for row in self.rows() if row["key"][0].startswith(start))
        return row

    def logged(self, pattern):
        return re.findall(pattern, self.server.log.read_text(), re.M)
