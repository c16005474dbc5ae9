"""--max-rate with --pause: the probes go for a while, come back, and the trace shows the gap."""
import signal
import time

from harness import Case, KernelCase, both_engines, build, tell, wait_for


class Flags(Case):
    def test_pause_needs_a_rate_and_a_sensible_length(self):
        for flags, message in [(["--pause", "1s"], "needs --max-rate"), (["--max-rate", 9, "--pause", "1ms"], "100ms"),
                               (["--max-rate", 9, "--pause", "soon"], "soon")]:
            self.assertIn(message, self.sdt("record", "-e", "a:b", *flags, status=2).stderr)


@both_engines
class Pause(KernelCase):
    def attach(self, length, *flags):
        self.ticker = self.start(build("ticker.c"))
        tell(self.ticker, "sem")
        self.recorder = self.start_recorder("-e", "ticker:tick,ticker:pair,ticker:text", "-p", self.ticker.pid,
                                            "--max-rate", 1000, "--pause", length, *flags)

    def is_armed(self):
        """By the semaphores, as the program itself sees them."""
        return tell(self.ticker, "sem") != "0 0"

    def gaps(self, **options):
        return [event for event in self.events(**options) if event["type"] == "lost"]

    def provoke_pause(self):
        count = len(self.gaps(status=None))
        tell(self.ticker, 1500)
        wait_for(lambda: len(self.gaps(status=None)) > count, "the gap")

    def wait_for_hits_again(self, text):
        def is_recorded():
            tell(self.ticker, f"say {text}")
            last = self.events(status=None)[-1]
            return last["type"] == "hit"

        wait_for(is_recorded, "hits after the pause")

    def test_a_pause_disarms_and_does_not_hold_up_the_end(self):
        self.attach("1h")
        self.assertTrue(self.is_armed())
        self.provoke_pause()
        self.assertFalse(self.is_armed())
        self.assertIsNone(self.recorder.poll())
        self.assertIn("paused: the probes fired more than 1,000 times", self.finish(self.recorder))
        gap, = self.gaps()
        self.assertEqual((gap["count"], gap["until_ns"] - gap["time_ns"]), (0, 3600 * 10**9))
        self.assertRegex(self.sdt("info").stdout, "uncounted hits: the recording paused")
        self.assertIn("but for the pauses", self.sdt("report").stdout)

    def test_it_arms_again_after_each_pause_and_keeps_no_hit_from_a_gap(self):
        self.attach("300ms")
        for text in "first", "second":
            self.provoke_pause()
            self.wait_for_hits_again(text)
            self.assertTrue(self.is_armed())
        self.assertIn("paused 2 times", self.finish(self.recorder))
        for gap in self.gaps():
            self.assertEqual([hit for hit in self.hits() if gap["time_ns"] < hit["time_ns"] < gap["until_ns"]], [])

    def test_the_gap_lasts_until_the_probes_are_really_back(self):
        self.attach("1s")
        self.provoke_pause()
        self.recorder.send_signal(signal.SIGSTOP)
        was_late = not self.is_armed()
        planned_ns = self.gaps(status=None)[0]["until_ns"]
        wait_for(lambda: time.monotonic_ns() > planned_ns, "the planned end of the pause")
        woken_ns = time.monotonic_ns()
        self.recorder.send_signal(signal.SIGCONT)
        self.wait_for_hits_again("late")
        self.finish(self.recorder)
        self.assertGreaterEqual(self.gaps()[-1]["until_ns"], woken_ns if was_late else planned_ns)

    def test_a_call_across_a_gap_is_not_timed(self):
        self.attach("300ms")
        tell(self.ticker, "both")
        self.provoke_pause()
        self.wait_for_hits_again("end")
        self.finish(self.recorder)
        line, = self.sdt_json("report", "--latency", "ticker:pair,ticker:text")
        self.assertEqual(line["count"], 0)
        self.assertGreater(line["spanning_loss"], 0)
