"""Runs the commands of docs/guide.md as they are written, on private copies of the programs."""
import os
import re
import shutil

import programs
from harness import ROOT, SDT, KernelCase, wait_for

BLOCKS = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/guide.md").read_text(), re.M | re.S)


class Guide(KernelCase):
    def setUp(self):
        super().setUp()
        (self.folder / "bin").mkdir()
        for name, program in ("sdt", SDT), ("sudo", shutil.which("env")), ("python3", programs.python()):
            (self.folder / "bin" / name).symlink_to(program)
        self.env.update(PATH=f"{self.folder}/bin:{os.environ['PATH']}",
                        LD_LIBRARY_PATH=str(programs.libstdcxx().parent))
        self.server = programs.Postgres(self).start()
        self.server.psql("create table branches as select 1 as balance")
        self.env["PGDATA"] = str(self.server.data)

    def hold_up_an_update(self):
        """Gives the pid of the backend that holds the lock."""
        holder, waiter = (self.start(programs.POSTGRES_HOME / "bin/psql", "-XAtq", env=self.server.env) for _ in "hw")
        print("begin;\nlock table branches;\nselect pg_backend_pid();", file=holder.stdin, flush=True)
        pid = int(holder.stdout.readline())
        print("update branches set balance = 2;", file=waiter.stdin, flush=True)
        wait_for(lambda: self.server.psql("select 1 from pg_locks where not granted").stdout, "the wait")
        holder.communicate("select pg_sleep(0.3);\ncommit;\n")
        waiter.communicate()
        return pid

    def test_it_leads_to_the_blocker(self):
        outputs, blockers, variables = {}, [], BLOCKS[0].splitlines()[0]
        for block in BLOCKS:
            if re.match(r'sudo sdt (top|record) .*-p "\$PID"', block):
                recorder = self.start_recorder(prefix=["bash", "-c", f"{variables}; exec {block}"])
                blockers.append(self.hold_up_an_update())
                self.finish(recorder)
                outputs[block.strip()] = recorder.stdout.read()
            else:
                outputs[block.strip()] = self.execute("bash", "-ec", block).stdout
        listing, top, _, why, closer, _, night, _, diff, python = outputs.values()
        self.assertIn("postgresql:lock__wait__start", listing)
        self.assertRegex(top, r"lock wait \d+%.* update branches set balance = \?")
        for text, blocker in (why, blockers[1]), (night, blockers[2]):
            self.assertRegex(text, rf"(?s)held by pid {blocker} .*lock table branches")
        self.assertIn("RowExclusiveLock", closer)
        self.assertIn("update branches set balance = ?", diff)
        self.assertIn("lock table branches", (self.folder / "slow.html").read_text())
        self.assertIn("asyncio", python)
