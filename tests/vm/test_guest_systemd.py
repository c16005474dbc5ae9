"""The packaged unit under real systemd: vmtest.py --systemd test_guest_systemd."""
import os
import re
import shutil
import signal
from pathlib import Path

import programs
from harness import BUILD, ROOT, SDT, SLOWNESS, KernelCase, build, json_lines, kernel_state, wait_for

UNITS = Path("/run/systemd/system")
RECORDER = "sdt-record@jobs@one.service"
TRACE = Path("/var/log/sdt/jobs@one/sdt.evtr")


class SystemdCase(KernelCase):
    def setUp(self):
        if not UNITS.is_dir():
            self.skipTest("needs a guest that was started with --systemd")
        super().setUp()
        packaged = (ROOT / "src/packaging/systemd/sdt-record@.service.in").read_text()
        (UNITS / "sdt-record@.service").write_text(packaged.replace("@BINDIR@", str(BUILD)))

    def systemctl(self, *words):
        return self.execute("systemctl", *words).stdout.strip()


class Defaults(SystemdCase):
    def test_postgresql_needs_no_settings(self):
        server = programs.Postgres(self)
        (UNITS / "pg.service").write_text(f"[Service]\nType=notify\nUser=nobody\nKillMode=mixed\nKillSignal=SIGINT\n"
                                          f"ExecStart={server.binary} -D {server.data}\n")
        self.systemctl("daemon-reload")
        self.addCleanup(self.systemctl, "stop", "sdt-record@pg", "pg")
        self.systemctl("start", "pg", "sdt-record@pg")
        wait_for(lambda: "sdt: recording" in self.execute("journalctl", "-u", "sdt-record@pg").stdout, "arming", 3)
        server.psql("select pg_sleep(1) as first")
        self.systemctl("restart", "pg")
        server.psql("select pg_sleep(1) as second")
        self.systemctl("stop", "sdt-record@pg")
        self.assert_kernel_as_before()
        explained = self.execute("sh", "-c", f"cd /var/log/sdt/pg && {SDT} why sdt.evtr sdt.evtr.[0-9]*").stdout
        for name in "first", "second":
            self.assertIn(f"as {name}", explained)


class Unit(SystemdCase):
    def setUp(self):
        super().setUp()
        self.program = shutil.copy(build("service.c", "-no-pie"), self.folder)
        (UNITS / "jobs@.service").write_text(f"[Service]\nType=exec\nExecStart={self.program}\n")
        Path("/etc/default/sdt-record").write_text("SLOWER_THAN=1h\nOPTIONS=-e 'service:job*'\n")
        Path("/etc/default/sdt-record@jobs@one").write_text("SLOWER_THAN=250ms\n")
        self.addCleanup(os.unlink, "/etc/default/sdt-record")
        shutil.rmtree(TRACE.parent, ignore_errors=True)
        self.systemctl("daemon-reload")
        self.addCleanup(self.systemctl, "stop", RECORDER, "jobs@one")
        self.systemctl("start", "jobs@one", RECORDER)
        self.wait_for_slow_job()

    def property(self, unit, name):
        return self.systemctl("show", "--value", "-p", name, unit)

    def wait_for_slow_job(self):
        pid = int(self.property("jobs@one", "MainPID"))

        def has_one():
            self.assertEqual(self.property(RECORDER, "ActiveState"), "active",
                             self.execute("journalctl", "-u", RECORDER, status=None).stdout)
            events = json_lines(self.sdt("show", "--json", TRACE, status=None).stdout)
            return any(event.get("probe") == "service:job__start" and event.get("pid") == pid and
                       event["args"]["arg0"] for event in events if event["type"] == "hit")

        wait_for(has_one, f"a slow job of process {pid}", seconds=5)
        return pid

    def is_armed(self):
        """Whether the service has a breakpoint or a raised semaphore, at the addresses that readelf gives."""
        notes = self.execute("readelf", "-n", self.program).stdout
        with open(f"/proc/{self.property('jobs@one', 'MainPID')}/mem", "rb") as memory:
            return any(os.pread(memory.fileno(), 1, int(site, 16)) != b"\x90" or
                       os.pread(memory.fileno(), 2, int(semaphore, 16)) != b"\0\0"
                       for site, semaphore in re.findall(r"Location: (\w+),.*Semaphore: (\w+)", notes))

    def assert_clean(self):
        self.assert_kernel_as_before()
        self.assertFalse(self.is_armed())

    def test_it_records_through_a_restart_and_stops_cleanly(self):
        self.assertEqual(self.execute("systemd-analyze", "verify", "--man=no", RECORDER).stderr, "")
        before = self.wait_for_slow_job()
        self.systemctl("restart", "jobs@one")
        self.assertNotEqual(self.wait_for_slow_job(), before)
        self.assertTrue(self.is_armed())
        self.systemctl("stop", RECORDER)
        self.assert_clean()
        self.assertEqual([self.property(RECORDER, name) for name in ("Result", "NRestarts")], ["success", "0"])
        self.assertEqual([event["type"] for event in self.events(TRACE)].count("restart"), 1)

    def test_valgrind_lives_beside_it(self):
        """It copies the code that it runs, and would die of a breakpoint. The service has no end of its own."""
        self.execute("timeout", SLOWNESS, "valgrind", "-q", "--tool=none", self.program, status=124)
        self.assertTrue(self.is_armed())

    def test_three_restarts_of_the_recorder_and_the_service_keep_every_part(self):
        served = [self.wait_for_slow_job()]
        for _ in range(3):
            self.systemctl("restart", "jobs@one", RECORDER)
            served.append(self.wait_for_slow_job())
        self.systemctl("stop", RECORDER)
        self.assert_clean()
        self.assertEqual({hit["pid"] for part in TRACE.parent.glob("sdt.evtr*") for hit in self.hits(part)},
                         set(served))

    def test_running_units_are_completed(self):
        self.assertEqual(self.sdt("complete", "record", "--unit", "jo").stdout, "words\njobs@one\n")

    def test_the_guardian_is_left_to_clean_up_after_a_killed_recorder(self):
        os.kill(int(self.property(RECORDER, "MainPID")), signal.SIGKILL)
        self.systemctl("stop", RECORDER)
        self.assert_clean()
        journal = self.execute("journalctl", "-u", RECORDER).stdout
        self.assertNotRegex(journal, r"Killing process \d+ .* SIGKILL")

    def test_what_a_kill_of_the_whole_cgroup_leaves_is_removed(self):
        self.systemctl("kill", "--signal=KILL", RECORDER)
        wait_for(lambda: kernel_state() == self.kernel_before, "sdt cleanup")
        self.systemctl("stop", RECORDER)
        self.assert_clean()
