"""--off-cpu: the waits that are recorded, against what the programs themselves know."""
import platform
import signal
import subprocess
from pathlib import Path

from elf_notes import on_x86_64
from harness import M32, OWN_PID_NAMESPACE, KernelCase, build, tell, wait_for
from programs import POSTGRES_HOME, Postgres

MS = 1000000
EPOLL = "epoll_wait" if platform.machine() == "x86_64" else "epoll_pwait"
RECORD = "--off-cpu", "-e", "waiter:job*(number)"


def total(parts, field):
    return sum(part[field] for part in parts)


def blocked_in(part):
    return {wait["syscall"]: wait["total_ns"] for wait in part["waits"]}


class Waits(KernelCase):
    def waits(self, **wanted):
        return [event for event in self.events() if event["type"] == "wait" and wanted.items() <= event.items()]

    def check_mix(self, program, prefix=()):
        said = self.sdt("record", *RECORD, "--", program, "mix", prefix=prefix).stdout.splitlines()
        (_, used_ns, _), (_, _, holder) = (map(int, line.split()) for line in said)
        calls = {call["args"]["number"]: call for row in self.sdt_json("why") for call in row["slowest"]}
        for call in calls.values():
            self.assertEqual(sum(total(call["parts"], field) for field in ("on_cpu_ns", "runnable_ns", "blocked_ns")),
                             call["duration_ns"])

        [busy] = calls[1]["parts"]
        self.assertAlmostEqual(busy["on_cpu_ns"], used_ns, delta=used_ns * 0.05 + self.stolen_ns() - self.stolen_before)
        self.assertGreater(busy["runnable_ns"], used_ns / 4, "the rival had its share of the CPU")
        self.assertGreater(blocked_in(busy)["nanosleep"], 40 * MS)
        self.assertIsNone(calls[1]["woken_by"])

        self.assertGreater(blocked_in(calls[2]["parts"][0])["read"], 50 * MS)
        waker = calls[2]["woken_by"]
        self.assertEqual((waker["pid"], waker["tid"], waker["comm"], waker["call"]["args"]),
                         (holder, holder, "holder", {"number": -2}))

    @staticmethod
    def stolen_ns():
        """What a hypervisor takes from a running thread is missing from its CPU clock, and is no wait."""
        return int(Path("/proc/stat").read_text().split()[8]) * 10 * MS

    def setUp(self):
        super().setUp()
        self.stolen_before = self.stolen_ns()

    def test_time_on_the_cpu_agrees_with_the_threads_clock(self):
        self.check_mix(build("waiter.c"))

    def test_inside_a_pid_namespace(self):
        self.check_mix(build("waiter.c"), OWN_PID_NAMESPACE)

    @on_x86_64
    def test_a_32_bit_program_has_its_own_numbers_for_system_calls(self):
        self.check_mix(build("waiter.c", *M32))

    def test_the_thread_that_a_timer_interrupts_is_no_waker(self):
        self.sdt("record", *RECORD, "--", build("waiter.c"), "timers")
        naps = self.waits(state="blocked", syscall="nanosleep")
        self.assertGreater(len(naps), 50)
        self.assertEqual({nap["waker_tid"] for nap in naps}, {None})

    def test_a_sleep_is_one_even_if_the_kernel_does_not_tell_of_its_end(self):
        shim = build("bpf/no_wakes_shim.c", "-shared", "-fPIC", "-lbpf")
        self.sdt("record", *RECORD, "--", build("waiter.c"), "timers",
                 env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertGreater(len(self.waits(state="blocked", syscall="nanosleep")), 50)
        self.assertNotIn("timer", self.sdt("why").stdout)

    def test_idle_time_outside_calls_is_left_out(self):
        self.sdt("record", *RECORD, "--", build("waiter.c"), "idle")
        self.assertEqual((self.info()["hits"], self.waits(syscall="nanosleep")), (4, []))
        self.sdt("record", "--off-cpu", "-e", "waiter:job__start", "--", build("waiter.c"), "idle")
        self.assertGreater(len(self.waits(syscall="nanosleep")), 25, "with no pair, nothing is known to be idle")

    def start_stuck(self):
        waiter = self.start(build("waiter.c"), "stuck")
        wait_for(lambda: "pipe" in Path(f"/proc/{waiter.pid}/wchan").read_text(), "the fixture")
        recorder = self.start_recorder(*RECORD, "-p", waiter.pid)
        print(file=waiter.stdin, flush=True)
        wait_for(lambda: self.hits(status=None) and "S (" in Path(f"/proc/{waiter.pid}/status").read_text(),
                 "the call")
        return waiter, recorder

    def test_a_thread_that_is_still_blocked_at_the_end(self):
        waiter, recorder = self.start_stuck()
        self.finish(recorder)
        last = self.waits()[-1]
        self.assertEqual((last["pid"], last["state"], last["waker_pid"]), (waiter.pid, "blocked", None))
        self.assertIn(last["syscall"], ("pause", "ppoll"))
        self.assertGreater(last["since_ns"], self.hits()[0]["time_ns"])

    def test_a_waker_outside_the_target_is_named(self):
        waiter, recorder = self.start_stuck()
        killer = self.start("sh", "-c", f"kill {waiter.pid}")
        self.finish(recorder, sending=None)
        self.assertIn(killer.pid, [wait["waker_pid"] for wait in self.waits(state="blocked")])

    def test_lost_waits_are_counted_and_why_warns_of_them(self):
        waiter = self.start(build("waiter.c"), "chatter", 3000)
        wait_for(lambda: "pipe" in Path(f"/proc/{waiter.pid}/wchan").read_text(), "the fixture")
        recorder = self.start_recorder(*RECORD, "-p", waiter.pid, "--buffer-size", "16K")
        recorder.send_signal(signal.SIGSTOP)
        tell(waiter, "go")
        recorder.send_signal(signal.SIGCONT)
        self.assertRegex(self.finish(recorder, sending=None), r"[\d,]+ waits were lost")
        lost = sum(event["count"] for event in self.events() if event["type"] == "lost" and "waits" in event["reason"])
        self.assertGreater(lost, 1000)
        self.assertIn("waits", self.sdt("why", status=None).stderr)

    def test_time_whose_waits_were_lost_is_unknown(self):
        waiter = self.start(build("waiter.c"), "chatter_and_wait", 3000)
        wait_for(lambda: "pipe" in Path(f"/proc/{waiter.pid}/wchan").read_text(), "the fixture")
        recorder = self.start_recorder(*RECORD, "-p", waiter.pid, "--buffer-size", "16K")
        recorder.send_signal(signal.SIGSTOP)
        napping_ns = int(tell(waiter, "go"))
        recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: any(event["type"] == "lost" for event in self.events(status=None)), "the loss")
        tell(waiter, "end")
        self.finish(recorder, sending=None)
        [part] = self.sdt_json("why")[0]["parts"]
        self.assertGreater(part["unknown_ns"], napping_ns / 2)
        self.assertLess(part["on_cpu_ns"], napping_ns / 4)


class PostgresUnderLoad(KernelCase):
    def session(self):
        psql = self.start(POSTGRES_HOME / "bin/psql", "-XAtq", env=self.server.env)
        psql.backend = int(tell(psql, "SELECT pg_backend_pid();"))
        return psql

    def plant_lock(self, holding, waiting):
        """Returns the blocker that the server names."""
        holder, waiter, observer = self.sessions
        tell(holder, f"BEGIN; {holding} SELECT 1;")
        print(waiting, "SELECT 1;", file=waiter.stdin, flush=True)
        question = f"SELECT pg_blocking_pids({waiter.backend});"
        blocker = wait_for(lambda: tell(observer, question).strip("{}"), "the wait")
        tell(holder, "SELECT pg_sleep(0.3); COMMIT;")
        waiter.stdout.readline()
        return int(blocker)

    def test_why_names_each_planted_cause(self):
        self.server = server = Postgres(self, fsync="on", work_mem="64kB", max_parallel_workers_per_gather=0).start()
        server.client("pgbench", "-i", "-q")
        server.psql("CREATE TABLE planted AS SELECT 1 AS n")
        self.sessions = [self.session() for _ in range(3)]
        recorder = self.start_recorder("--off-cpu", "-e", "postgresql:query__start,postgresql:query__done,"
                                       "postgresql:lock__wait*,postgresql:sort*", "-p", server.pid)
        load = self.start(POSTGRES_HOME / "bin/pgbench", "-n", "-c", 2, "-T", 600, "-R", 200, env=server.env,
                          stderr=subprocess.DEVNULL)
        by_table, by_row = "SELECT FROM planted;", "UPDATE planted SET n = 3;"
        blockers = {by_table: self.plant_lock("LOCK planted;", by_table),
                    by_row: self.plant_lock("UPDATE planted SET n = 2;", by_row)}
        sort = "SELECT count(*) FROM (SELECT aid FROM pgbench_accounts ORDER BY md5(filler || aid)) AS sorted;"
        server.psql(sort, "SELECT pg_sleep(0.25);")
        wait_for(lambda: int(tell(self.sessions[2], "SELECT count(*) FROM pgbench_history;")) > 50, "pgbench")
        load.terminate()
        self.finish(recorder)

        def explain(query):
            [row] = self.sdt_json("why", "--by", "query", "--filter", f'query == "{query}"')
            return row, max(row["parts"], key=lambda part: part["total_ns"])

        for query, blocker in blockers.items():
            row, cause = explain(query)
            self.assertEqual(cause["name"], "postgresql:lock__wait", query)
            self.assertGreater(cause["blocked_ns"], 290 * MS)
            self.assertEqual(row["slowest"][0]["woken_by"]["pid"], blocker)
        self.assertEqual(explain(sort)[1]["name"], "postgresql:sort")
        self.assertGreater(blocked_in(explain("SELECT pg_sleep(0.25);")[1])[EPOLL], 240 * MS)
        commit = blocked_in(explain("END;")[1])
        self.assertGreater(commit["fdatasync"], sum(commit.values()) / 10, commit)
