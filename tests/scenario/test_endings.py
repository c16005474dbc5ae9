"""How a recording ends: signals, a trace that is taken away, and what sdt says last."""
import os
import signal
import subprocess
from pathlib import Path

from harness import SDT, SLOWNESS, KernelCase, build, tell, wait_for


class Endings(KernelCase):
    def setUp(self):
        super().setUp()
        self.trace = self.folder / "sdt.evtr"
        self.ticker = self.start(build("ticker.c"))
        tell(self.ticker, "sem")

    def attach(self, *flags, **options):
        recorder = self.start_recorder("-e", "ticker:tick", "-p", self.ticker.pid, *flags, **options)
        tell(self.ticker, 3)
        return recorder

    def test_each_signal_that_would_kill_sdt_ends_the_recording_in_order(self):
        for name in "USR1 USR2 XCPU ALRM VTALRM PROF PWR IO STKFLT RTMIN RTMAX TERM".split():
            with self.subTest(name):
                number = getattr(signal, f"SIG{name}")
                self.assertIn(f"stopped by signal {int(number)} ", self.finish(self.attach(), sending=number))
                self.assertEqual([self.info()[key] for key in ("hits", "complete")], [3, True])
                self.assert_kernel_as_before()

    def test_an_alarm_from_outside_is_not_taken_for_a_stalled_reader(self):
        recorder = self.attach(command="trace")
        self.assertIn("3 hits, 0 lost", self.finish(recorder, sending=signal.SIGALRM))

    def test_a_signal_that_is_meant_for_sdt_alone_spares_the_command(self):
        recorder = self.start_recorder("-e", "ticker:tick", "--", build("ticker.c"))
        self.assertEqual(tell(recorder, 2), "1 0")
        recorder.send_signal(signal.SIGUSR1)
        wait_for(lambda: "waiting for the command" in recorder.log.read_text(), "the end of the recording")
        self.assertEqual(tell(recorder, "sem"), "0 0")
        recorder.stdin.close()
        self.assertIn("2 hits", self.finish(recorder, sending=None))

    def test_it_says_that_the_target_ended(self):
        recorder = self.attach()
        self.ticker.stdin.close()
        self.assertIn("stopped: the target has ended", self.finish(recorder, sending=None))

    def test_a_trace_that_is_taken_away_stops_the_recording(self):
        other = self.folder / "other"
        for harm, message in [(self.trace.unlink, "deleted or replaced"),
                              (lambda: other.rename(self.trace), "deleted or replaced"),
                              (lambda: os.truncate(self.trace, 0), "truncated")]:
            other.write_text("another file")
            recorder = self.attach()
            wait_for(lambda: self.trace.stat().st_size, "the header")
            harm()
            said = self.finish(recorder, sending=None, status=1)
            self.assertIn(f"'sdt.evtr' was {message}", said)
            self.assertNotIn("next: sdt show", said)
            self.trace.unlink(missing_ok=True)

    def test_a_trace_that_is_moved_is_named_where_it_is(self):
        recorder = self.attach()
        self.trace.rename(self.folder / "moved")
        self.assertIn(f"next: sdt show {self.folder}/moved", self.finish(recorder))
        self.assertEqual(len(self.hits("moved")), 3)

    def test_with_a_command_a_failure_of_sdt_is_125(self):
        self.sdt("record", "-e", "ticker:tick", "-b", build("ticker.c"), "--",
                 "sh", "-c", "until rm sdt.evtr; do sleep 0.01; done", status=125)
        recorder = self.start_recorder("-e", "ticker:tick", "-d", "0.5", "--", build("ticker.c"), 1, 50000,
                                       command="trace")
        self.assertIn("nothing reads the output", self.finish(recorder, sending=None, status=125))
        self.wait_for_guardians()

    def test_ctrl_c_on_a_pipeline_lets_the_reader_finish(self):
        for words, expected in [(["report"], "3 hits in"), (["info"], "whole"), (["show"], "ticker:tick"),
                                (["show", "--raw"], "sdt_end"), (["export", "-f", "csv", "-o", "-"], "ticker:tick")]:
            with self.subTest(words):
                recorder = self.attach("-o", "-")
                reader = self.start(SDT, *words, "-", stdin=recorder.stdout, stderr=subprocess.PIPE)
                wait_for(lambda: catches(reader, signal.SIGINT), "the reader")
                reader.send_signal(signal.SIGINT)
                self.finish(recorder)
                printed, said = reader.communicate(timeout=60 * SLOWNESS)
                self.assertEqual(reader.returncode, 0, said)
                self.assertIn(expected, printed)

    def test_a_second_ctrl_c_ends_a_reader_whose_writer_goes_on(self):
        reader = self.start(SDT, "report", "-")
        wait_for(lambda: catches(reader, signal.SIGINT), "the reader")
        reader.send_signal(signal.SIGINT)
        wait_for(lambda: not catches(reader, signal.SIGINT), "the first signal")
        reader.send_signal(signal.SIGINT)
        self.assertEqual(reader.wait(60 * SLOWNESS), -signal.SIGINT)


def catches(process, number):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("SigCgt:")[1].split()[0], 16) >> (number - 1) & 1
