"""However sdt ends, the kernel ends as it began. SDT_TEST_KILLS sets the number of random kills."""
import os
import platform
import random
import signal
import subprocess
import time

from harness import OWN_PID_NAMESPACE, SDT, SLOWNESS, TRACEFS, both_engines, kernel_state, only_with, wait_for
from neighbours import SharedCase, children, process_state, recorders_entries

KILLS = int(os.environ.get("SDT_TEST_KILLS", 20))
BATCH = 20


class Faults(SharedCase):
    """Each change that a recording makes to tracefs is disturbed in turn."""

    def setUp(self):
        super().setUp()
        self.define("hand/made", self.sites("pair")[0])
        self.before = kernel_state()
        self.command = ["record", "-e", "ticker:tick,ticker:pair,ticker:text(words:str,n)", "--", self.ticker]

    def record(self, at=0, do="", status=None):
        return self.sdt(*self.command, input="2\nboth\nsay hello\n", env=self.shim(at, do), status=status)

    def rehearse(self):
        self.record(status=0)
        changes = self.logged_changes()
        array = ":x16[" if platform.machine() == "aarch64" else ":x64["
        for expected in " mkdir ", " rmdir ", " p:sdtrec_", " -:sdtrec_", "hand/made/enable 1", array:
            self.assertIn(expected, "\n".join(changes))
        return changes

    def test_each_change_fails(self):
        outcomes = set()
        for at, change in enumerate(self.rehearse(), 1):
            with self.subTest(change):
                done = self.record(at, "fail")
                self.logged_changes()
                self.assertEqual(kernel_state(), self.before)
                outcomes.add(done.returncode)
                if done.returncode == 0:
                    self.assertEqual(self.values(), [(0, 0), (0, 1), (1, 0), (2, 0), ("hello", 0)])
                else:
                    self.assertIn("Input/output error", done.stderr)
        self.assertEqual(outcomes, {0, 125})

    def test_a_kill_before_each_change(self):
        for at, change in enumerate(self.rehearse(), 1):
            with self.subTest(change):
                self.record(at, "kill", status=-signal.SIGKILL)
                self.wait_for_state(self.before)
                self.logged_changes()

    def number_of(self, text):
        return next(at for at, change in enumerate(self.rehearse(), 1) if text in change)

    def test_the_guardian_releases_what_the_recorder_cannot(self):
        self.record(self.number_of("/e1/enable 1"), "break", status=125)
        self.logged_changes()
        self.assertEqual(kernel_state(), self.before)

    def check_unlocked_moment(self, at):
        """Stops a recorder where it has no lock to show. A cleanup must wait, and take nothing."""
        recorder = self.start_shimmed(*self.command, at=at, do="stop")
        recorder.stdin.close()
        wait_for(lambda: process_state(recorder.pid) == "T", "the recorder to stop")
        stopped = kernel_state()
        self.assertNotEqual(stopped, self.before)
        cleanup = self.start(SDT, "cleanup", stderr=subprocess.DEVNULL)
        with self.assertRaises(subprocess.TimeoutExpired):
            cleanup.wait(0.3)
        self.assertEqual(kernel_state(), stopped)
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual((cleanup.stdout.read(), cleanup.wait(), recorder.wait()), ("", 0, 0))

    def test_cleanup_between_mkdir_and_flock(self):
        self.check_unlocked_moment(self.number_of(" mkdir "))

    def test_cleanup_between_rmdir_and_delete(self):
        self.check_unlocked_moment(self.number_of(" -:sdtrec_") - 1)


@both_engines
class Guardian(SharedCase):
    def test_it_keeps_nothing_of_the_recorders_and_outlasts_signals(self):
        ticker = self.start_ticker()
        recorder = self.start_recorder("-e", "ticker:*", "-p", ticker.pid, start_new_session=True)
        [guardian] = children(recorder.pid)
        self.assertEqual(self.execute("cat", f"/proc/{guardian}/comm").stdout, "sdt-guardian\n")
        self.assertEqual(self.execute("cat", f"/proc/{guardian}/cmdline").stdout.rstrip("\0"), "sdt-guardian")
        self.assertEqual((os.getsid(guardian), len(os.listdir(f"/proc/{guardian}/fd"))), (guardian, 2))
        self.assertEqual(self.tell(ticker, "sem"), (1, 2))
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT:
            os.kill(guardian, number)
        os.killpg(recorder.pid, signal.SIGKILL)
        self.wait_for_state(self.kernel_before)
        self.assertEqual(self.tell(ticker, "both"), (0, 0))
        wait_for(lambda: process_state(guardian) == "Z", "the guardian to end")

    def test_the_launched_command_runs_on_and_the_trace_keeps_all_but_the_last_second(self):
        recorder = self.start_recorder("-e", "ticker:tick", "--", self.ticker)
        self.assertEqual(self.tell(recorder, 3), (1, 0))
        time.sleep(SLOWNESS)
        recorder.kill()
        self.wait_for_state(self.kernel_before)
        self.assertEqual(self.tell(recorder, 3), (0, 0))
        self.assertEqual(self.values(status=1), [(0, 0), (0, 1), (0, 2)])

    def test_a_recorder_does_without_it(self):
        recorder = self.start_recorder("-e", "ticker:pair", "-b", self.ticker)
        os.kill(children(recorder.pid)[0], signal.SIGKILL)
        self.finish(recorder)

    @only_with("tracefs")
    def test_an_event_that_another_has_enabled_is_left_and_reported(self):
        self.addCleanup(self.sdt, "cleanup")
        recorder = self.start_recorder("-e", "ticker:pair", "-b", self.ticker, env=self.shim())
        entries = recorders_entries()
        instance = self.enable_elsewhere(entries[0][2:].split()[0])
        self.assertIn(f"is enabled in instance '{instance.name}'", self.finish(recorder))
        self.assertEqual(recorders_entries(), entries)
        self.assertNotIn("-:", "".join(self.logged_changes()))

    def test_a_passing_reader_does_not_keep_the_instance(self):
        recorder = self.start_recorder("-e", "ticker:pair", "-b", self.ticker)
        [instance] = TRACEFS.glob("instances/sdtrec_*")
        with open(instance / "tracing_on"):
            recorder.send_signal(signal.SIGINT)
            time.sleep(0.4)
        self.finish(recorder, None)


class Kills(SharedCase):
    """Each batch is a test, so that a long run lets other test runs have the kernel in between."""

    def setUp(self):
        time.sleep(0.2 * (KILLS > BATCH))  # whoever waits for the lock gets it first
        super().setUp()

    def kill_one(self, draw, ticker, lifetime, expected):
        words = ["-e", "ticker:tick,ticker:pair", "-p", ticker.pid, "-o", "victim.evtr", "-d", "0.02"]
        victim = self.start(SDT, "record", *words, stderr=subprocess.DEVNULL, stdin=None, stdout=None)
        time.sleep(lifetime * draw.random() ** 2)  # most happens early
        if draw.random() < 0.5:
            self.kill_with_guardian(victim)
            self.sdt("cleanup")
            self.assertEqual(kernel_state(), expected)
            return 0
        victim.kill()
        killed = time.monotonic()
        victim.wait()
        self.wait_for_state(expected)
        return time.monotonic() - killed

    def run_batch(self, seed, count):
        self.addCleanup(self.sdt, "cleanup")
        self.define("hand/reusable", self.sites("pair")[0])
        self.define("hand/enabled", self.sites("text")[0], fields="")
        instance = self.enable_elsewhere("hand/enabled")
        ticker, draw = self.start_ticker(), random.Random(seed)
        neighbour = self.start_recorder("-e", "ticker:tick", "-p", ticker.pid)
        expected, stop_ticking = kernel_state(), self.keep_ticking(ticker)
        started = time.monotonic()
        self.sdt("record", "-e", "ticker:tick,ticker:pair", "-p", ticker.pid, "-o", "victim.evtr", "-d", "0.02")
        lifetime = time.monotonic() - started
        slowest = max(self.kill_one(draw, ticker, lifetime, expected) for _ in range(count))
        fired = stop_ticking()
        self.assertEqual(self.tell(ticker, "sem"), (1, 0))
        self.assertEqual((instance / "events/hand/enabled/enable").read_text(), "1\n")
        self.finish(neighbour)
        self.assertEqual(self.values(), [(0, number) for number in range(fired)])
        if KILLS > BATCH:
            print(f"     the guardian took at most {slowest * 1000:.0f} ms; the neighbour has all {fired} hits")


for first in range(0, KILLS, BATCH):
    setattr(Kills, f"test_from_{first:04}", lambda self, first=first: self.run_batch(first, min(BATCH, KILLS - first)))
both_engines(Kills)


class Crowd(SharedCase):
    def test_16_recorders_each_see_an_unbroken_run(self):
        self.define("hand/made", self.sites("tick")[0])
        ticker, draw = self.start_ticker(), random.Random(16)
        stop_ticking = self.keep_ticking(ticker)
        waiting, starting, running, ending = list(range(16)), {}, {}, {}
        while waiting or starting or running:
            if waiting and draw.random() < 0.5:
                index = waiting.pop()
                starting[index] = self.launch(index)
            elif running and draw.random() < 0.15:
                index = draw.choice(sorted(running))
                wait_for(lambda: self.ticks > running[index].first, "a hit")
                ending[index] = running.pop(index)
                ending[index].last = self.ticks
                os.kill(ending[index].inner_pid, signal.SIGINT)
            time.sleep(draw.uniform(0.01, 0.05))
            for index in [index for index, recorder in starting.items() if self.is_armed(recorder)]:
                running[index] = starting.pop(index)
                running[index].first = self.ticks + 10
            self.sdt("cleanup")
        for recorder in ending.values():
            self.finish(recorder, None)
        stop_ticking()
        for index, recorder in ending.items():
            numbers = [number for _, number in self.values(f"{index}.evtr")]
            self.assertEqual(numbers, list(range(numbers[0], numbers[0] + len(numbers))))
            self.assertLessEqual(set(range(recorder.first, recorder.last)), set(numbers))

    def launch(self, index):
        """Every fourth has a mount and a PID namespace of its own."""
        prefix = OWN_PID_NAMESPACE if index % 4 == 3 else []
        with open(self.folder / f"{index}.log", "w") as log:
            recorder = self.start(*prefix, SDT, "record", "-a", "-e", "ticker:tick", "-b", self.ticker,
                                  "-o", f"{index}.evtr", "--buffer-size", "1M", stderr=log)
        recorder.log, recorder.is_wrapped = self.folder / f"{index}.log", bool(prefix)
        return recorder

    def is_armed(self, recorder):
        self.assertIsNone(recorder.poll(), recorder.log.read_text())
        if "sdt: recording " not in recorder.log.read_text():
            return False
        recorder.inner_pid = children(recorder.pid)[0] if recorder.is_wrapped else recorder.pid
        return True
