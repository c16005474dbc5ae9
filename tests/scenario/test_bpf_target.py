"""The BPF engine records the whole target, and arms nothing else."""
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import KERNEL, SDT, KernelCase, alone, build, need, tell, wait_for
from neighbours import recorders_entries

HIT = "family:hit"
FOR_ALL = "arming every process that maps the probed files, because "
SPARES_OTHERS = KERNEL >= (6, 12)
# SDT_TEST_FORK_RUNS=100 makes the long run.
FORK_RUNS = int(os.environ.get("SDT_TEST_FORK_RUNS", 3))


class FamilyCase(KernelCase):
    engine = "bpf"

    def setUp(self):
        super().setUp()
        self.program = shutil.copy(build("bpf/family.c"), self.folder)

    def serve(self):
        server = self.start(self.program, "serve")
        self.assertEqual(tell(server, ""), "done")
        return server

    def start_watcher(self):
        watcher = self.start(self.program, "watch")
        self.assertEqual(watcher.stdout.readline(), "ready\n")
        return watcher

    def assert_spared(self, watcher, messages):
        """A kernel that cannot spare the bystander must be told of."""
        self.assertEqual(watcher.communicate()[0], "untouched\n" if SPARES_OTHERS else "raised\n")
        self.assertEqual(FOR_ALL in messages, not SPARES_OTHERS, messages)


class Target(FamilyCase):
    def test_siblings_that_end_one_by_one_lose_no_hit(self):
        for _ in range(FORK_RUNS):
            self.sdt("record", "-e", HIT, "--", self.program, "siblings")
            self.assertEqual((self.info()["hits"], self.info()["lost"]), (550, 0))

    def test_a_bystander_is_not_armed_at_any_moment(self):
        watcher, server, other = self.start_watcher(), self.serve(), self.serve()
        recorder = self.start_recorder("-e", HIT, "-p", server.pid)
        tell(other, "spawn 2")
        tell(server, "spawn 3")
        messages = self.finish(recorder)
        self.assertEqual([hit["args"]["arg0"] for hit in self.hits()], [0, 1, 2])
        self.assert_spared(watcher, messages)

    def test_a_set_uid_command_is_recorded_from_its_first_hit(self):
        os.chown(self.program, 65534, 65534)
        os.chmod(self.program, 0o4755)
        watcher = self.start_watcher()
        done = self.sdt("record", "-e", HIT, "--", self.program, "once")
        self.assertEqual(self.info()["hits"], 1)
        self.assert_spared(watcher, done.stderr)

    def test_a_child_that_gains_privileges_is_armed_again_and_the_gap_is_told(self):
        privileged = shutil.copy(build("ticker.c"), self.folder)
        os.chown(privileged, 65534, 65534)
        os.chmod(privileged, 0o4755)
        outsider = self.start(privileged)
        recorder = self.start_recorder("-e", "ticker:tick", "-b", privileged, "--", "sh", "-c", "./ticker; true")
        wait_for(lambda: tell(recorder, "sem") == "1 0", "the child to be armed")
        tell(recorder, 2)
        self.assertEqual(tell(outsider, 3), "0 0" if SPARES_OTHERS else "1 0")
        recorder.stdin.close()
        self.assertEqual("1 thread of the target ran unarmed" in self.finish(recorder, sending=None), SPARES_OTHERS)
        self.assertEqual(len(self.hits()), 2)

    def test_forks_that_the_kernel_kept_from_the_program_are_told_and_the_target_is_armed_anew(self):
        watcher, server = self.start_watcher(), self.serve()
        shim = build("bpf/skipped_runs_shim.c", "-shared", "-fPIC")
        recorder = self.start_recorder("-e", HIT, "-p", server.pid,
                                       env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})
        wait_for(lambda: "did not tell the BPF program" in recorder.log.read_text(), "the warning")
        tell(server, "spawn 2")
        self.assert_spared(watcher, self.finish(recorder))
        self.assertEqual((self.info()["hits"], self.info()["lost_process_events"]), (2, 6))

    def test_a_target_that_forks_while_it_is_armed_is_recorded_whole(self):
        server = self.serve()
        print("spawn 1500", file=server.stdin, flush=True)
        recorder = self.start_recorder("-e", HIT, "-p", server.pid)
        self.assertEqual(server.stdout.readline(), "done\n")
        tell(server, "hit")
        self.finish(recorder)
        *numbers, last = [hit["args"]["arg0"] for hit in self.hits()]
        self.assertEqual((numbers, last), (list(range(1500 - len(numbers), 1500)), 0))


class TargetAlone(FamilyCase):
    def setUp(self):
        if not SPARES_OTHERS:
            self.skipTest("a kernel before 6.12 cannot arm a target alone")
        super().setUp()

    def test_a_bystander_under_valgrind_lives(self):
        need("valgrind")
        ticker = shutil.copy(build("ticker.c"), self.folder)
        target = self.start(ticker)
        tell(target, "sem")
        recorder = self.start_recorder("-e", "ticker:pair", "-p", target.pid)
        self.execute("valgrind", "-q", "--tool=none", ticker, input="both\n")
        tell(target, "both")
        self.finish(recorder)
        self.assertEqual(len(self.hits()), 2)

    def test_valgrind_itself_gets_the_jump_engine_or_no_probe(self):
        need("valgrind")
        self.engine = None
        valgrind = "valgrind", "-q", "--tool=none", shutil.copy(build("ticker.c"), self.folder)
        self.sdt("record", "-e", "ticker:pair", "--", *valgrind, input="both\n")
        self.assertEqual((self.info()["engine"], self.info()["hits"]), ("jump", 2))
        running = self.start(*valgrind)
        tell(running, "sem")
        for target in ["-p", running.pid], []:
            done = self.sdt("record", "-e", "ticker:pair", "-b", valgrind[-1], *target, "-d", 1, status=1)
            self.assertIn(f"would crash process {running.pid}", done.stderr)
        self.assertEqual(tell(running, "both"), "0 0")

    def test_a_large_target_is_armed_alone_and_released_whole(self):
        self.engine = None
        server = self.serve()
        tell(server, "idle 250")
        # Without a bystander, the release may take another way.
        for watcher, children in (self.start_watcher(), 255), (None, 260):
            recorder = self.start_recorder("-e", HIT, "-p", server.pid)
            tell(server, "idle 5")
            tell(server, "spawn 2")
            self.assertEqual(self.semaphores_of_children(server), [2] * children)
            messages = self.finish(recorder)
            self.assertEqual(self.semaphores_of_children(server), [0] * children)
            self.assertEqual(len(self.hits()), 2)
            if watcher:
                self.assert_spared(watcher, messages)
                self.assertNotIn("armed it for all", messages)
            elif KERNEL >= (7, 3):
                self.assertIn("armed it for all", messages)

    def semaphores_of_children(self, server):
        """At the address that readelf gives. Each of the probe's two sites raises it."""
        offset = int(re.search(r"Semaphore: (\w+)", self.execute("readelf", "-n", self.program).stdout)[1], 16)
        address = int(Path(f"/proc/{server.pid}/maps").read_text().split("-")[0], 16) + offset
        found = []
        for child in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split():
            with open(f"/proc/{child}/mem", "rb") as memory:
                found.append(os.pread(memory.fileno(), 1, address)[0])
        return found

    def test_too_few_descriptors_are_refused_and_harm_nobody(self):
        watcher, server = self.start_watcher(), self.serve()
        tell(server, "idle 80")
        done = self.sdt("record", "-e", HIT, "-p", server.pid, prefix=["prlimit", "--nofile=96"], status=1)
        self.assertRegex(done.stderr, "(?s)needs 1\\d\\d file descriptors.*ulimit -n")
        self.assert_spared(watcher, done.stderr)


class Endings(FamilyCase):
    def test_a_kill_at_any_moment_leaves_nothing(self):
        watcher, ticker, draw = self.start_watcher(), self.serve(), random.Random(13)
        tell(ticker, "idle 5")
        words = [SDT, "record", "-e", HIT, "-p", ticker.pid, "-d", "0.02"]
        started = time.monotonic()
        messages = self.execute(*words).stderr
        lifetime = time.monotonic() - started
        for _ in range(8):
            victim = self.start(*words, stderr=subprocess.DEVNULL)
            time.sleep(lifetime * draw.random())
            victim.kill()
            victim.wait()
            self.wait_for_guardians()
        self.assert_spared(watcher, messages)

    def test_a_kill_lowers_the_semaphore_and_unloads_the_program(self):
        need("bpftool")
        ticker = self.start(shutil.copy(build("ticker.c"), self.folder))
        tell(ticker, "sem")
        recorder = self.start_recorder("-e", "ticker:tick,ticker:pair", "-p", ticker.pid)
        self.assertEqual(tell(ticker, "sem"), "1 2")
        details = "".join(open(entry.path).read() for entry in os.scandir(f"/proc/{recorder.pid}/fdinfo"))
        programs = set(re.findall(r"prog_id:\s*(\d+)", details))
        self.assertTrue(programs)
        recorder.kill()
        self.wait_for_guardians()
        self.assertEqual(tell(ticker, "sem"), "0 0")
        wait_for(lambda: not programs & set(re.findall(r"^(\d+):", self.execute("bpftool", "prog").stdout, re.M)),
                 "the programs to go")

    @alone
    def test_an_event_that_perf_has_joined_is_left_in_place(self):
        need("perf")
        server = self.serve()
        recorder = self.start_recorder("-e", HIT, "-p", server.pid)
        group = re.match(r"p:(\w+)/", recorders_entries()[-1])[1]
        self.addCleanup(self.sdt, "cleanup")
        perf = self.start("perf", "stat", "-e", f"{group}:e0", "--", "sh", "-c", "echo; read line",
                          stderr=subprocess.DEVNULL)
        perf.stdout.readline()
        self.assertIn(f"perf is using {group}/e0", self.finish(recorder))
        perf.communicate("\n")

    def test_recorded_and_lost_make_what_many_threads_fired(self):
        self.sdt("record", "-g", "--buffer-size", "1M", "-e", "ticker:tick", "--", build("ticker.c"), 40, 500)
        self.assertEqual(self.info()["hits"] + self.info()["lost"], 20000)
        times = [hit["time_ns"] for hit in self.hits()]
        self.assertEqual(times, sorted(times))

    def test_texts_of_every_size_stay_whole_through_many_rounds_of_a_small_buffer(self):
        ticker = self.start(build("ticker.c"))
        tell(ticker, "sem")
        recorder = self.start_recorder("--buffer-size", "8K", "--max-string", 1000, "-e", "ticker:text(text:str)",
                                       "-p", ticker.pid)
        texts = [f"{number}:" + "x" * (number * 37 % 990) for number in range(1500)]
        for text in texts:
            tell(ticker, f"say {text}")
            time.sleep(0.0005)
        self.finish(recorder)
        found = [hit["args"]["text"] for hit in self.hits()]
        self.assertEqual(len(found) + self.info()["lost"], len(texts))
        self.assertGreater(sum(map(len, found)), 10 * 8192)
        kept = set(found)
        self.assertEqual(found, [text for text in texts if text in kept])

    def test_a_loss_at_the_end_of_a_burst_keeps_its_time(self):
        ticker = self.start("taskset", "-c", "0", build("ticker.c"))
        tell(ticker, "sem")
        recorder = self.start_recorder("--buffer-size", "16K", "-e", "ticker:tick,ticker:pair", "-p", ticker.pid)
        recorder.send_signal(signal.SIGSTOP)
        tell(ticker, 5000)
        self.execute("taskset", "-pc", "1", ticker.pid)
        tell(ticker, "both")
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        *ticks, loss, first, _ = [event for event in self.events() if event["type"] in ("hit", "lost")]
        self.assertEqual((loss["type"], len(ticks) + loss["count"]), ("lost", 5000))
        self.assertLess(loss["until_ns"], first["time_ns"])
