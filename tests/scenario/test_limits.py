"""Losses, brakes and long recordings."""
import os
import random
import re
import signal

import evtr_rules
from harness import (SDT, SLOWNESS, TRACEFS, KernelCase, alone, both_engines, build, need, only_with, tell,
                     wait_for)


@both_engines
class Limits(KernelCase):
    def numbers(self, trace="sdt.evtr", **options):
        return [hit["args"]["arg1"] for hit in self.hits(trace, **options)]

    def attach(self, *flags, **options):
        ticker = self.start(build("ticker.c"))
        tell(ticker, "sem")
        return ticker, self.start_recorder("-e", "ticker:tick", "-p", ticker.pid, *flags, **options)

    def test_recorded_and_lost_make_what_was_fired(self):
        ticker, recorder = self.attach("--buffer-size", "1M")
        fired = int(2000000 / SLOWNESS)
        recorder.send_signal(signal.SIGSTOP)
        tell(ticker, fired)
        recorder.send_signal(signal.SIGCONT)
        last_line = self.finish(recorder).splitlines()[-1]
        events = self.events()
        losses = [event for event in events if event["type"] == "lost"]
        lost, recorded = sum(loss["count"] for loss in losses), sum(event["type"] == "hit" for event in events)
        self.assertGreater(lost, fired / 2)
        self.assertEqual(recorded + lost, fired)
        self.assertEqual((self.info()["hits"], self.info()["lost"]), (recorded, lost))
        self.assertTrue(all(loss["cpu"] is not None and "buffer" in loss["reason"] for loss in losses))
        self.assertIn(f"{lost:,} lost (raise --buffer-size", last_line)

    def test_each_loss_stands_at_its_gap(self):
        ticker, recorder = self.attach("--buffer-size", "16K")
        self.execute("taskset", "-pc", "0", ticker.pid)
        for _ in range(3):
            recorder.send_signal(signal.SIGSTOP)
            tell(ticker, 20000)
            recorder.send_signal(signal.SIGCONT)
            tell(ticker, 20000)
        self.finish(recorder)
        events, expected = self.events(), 0
        # On emulated CPUs the kernel sometimes skips hits, and nothing tells when.
        unplaced = sum(event["count"] for event in events if event["type"] == "lost" and "skipped" in event["reason"])
        self.assertLess(unplaced, 1000)
        for event in events:
            if event["type"] == "hit":
                self.assertLessEqual(event["args"]["arg1"], expected + unplaced, "a gap without a loss before it")
                expected += 1
            expected += event.get("count", 0)
        self.assertEqual(expected, 120000)
        self.assertGreater(self.info()["lost"], 0)

    @only_with("tracefs")
    @alone
    def test_hits_that_leave_the_buffer_unseen_are_counted(self):
        ticker, recorder = self.attach()
        self.execute("taskset", "-pc", "0", ticker.pid)
        recorder.send_signal(signal.SIGSTOP)
        tell(ticker, 1000)
        [pipe] = TRACEFS.glob("instances/sdtrec_*/per_cpu/cpu0/trace_pipe_raw")
        with open(pipe, "rb", buffering=0) as file:
            file.read(os.sysconf("SC_PAGESIZE"))
        recorder.send_signal(signal.SIGCONT)
        messages = self.finish(recorder)
        numbers = self.numbers()
        taken = numbers[0]
        self.assertGreater(taken, 0)
        self.assertEqual(numbers, list(range(taken, 1000)))
        [loss] = [event for event in self.events() if event["type"] == "lost"]
        self.assertEqual((loss["count"], loss["cpu"]), (taken, 0))
        self.assertIn("skipped by the kernel or taken by another reader", loss["reason"])
        self.assertIn(f"{taken:,} hits of CPU 0 never reached sdt", messages)

    @alone
    def test_lost_process_events_are_counted_apart(self):
        recorder = self.start_recorder("-e", "lives:step", "--", "sh", "-c",
                                       f"echo; read go; taskset -c 0 {build('lives.c')} flood 200 >/dev/null; echo")
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        tell(recorder, "go")
        recorder.send_signal(signal.SIGCONT)
        self.assertRegex(self.finish(recorder, sending=None), r"200 hits, 0 lost, [\d,]+ process events lost")
        self.assertGreater(self.info()["lost_process_events"], 0)

    @alone
    def test_process_whose_fork_was_lost_is_recorded_to_its_end(self):
        script = f"echo; read go; {build('lives.c')} flood 0 >/dev/null; exec 3<&0; {build('ticker.c')} <&3 & echo"
        recorder = self.start_recorder("-e", "ticker:tick", "--", "taskset", "-c", "0", "sh", "-c", script)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        tell(recorder, "go")
        tell(recorder, "sem")
        recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: "the target has ended" in recorder.log.read_text() or recorder.poll() is not None, "the notice")
        tell(recorder, 2)
        recorder.stdin.close()
        self.finish(recorder, sending=None)
        self.assertEqual([hit["comm"] for hit in self.hits()], ["ticker"] * 2)

    def test_reader_that_stalls_cannot_keep_the_probes_past_the_duration(self):
        ticker, recorder = self.attach("-d", "0.5", "-o", "-")
        tell(ticker, 50000)
        self.assertIn("nothing reads the output", self.finish(recorder, sending=None, status=1))
        self.wait_for_guardians()

    @only_with("tracefs")
    def test_trace_that_is_being_written_is_not_replaced(self):
        ticker, recorder = self.attach()
        done = self.sdt("record", "-e", "ticker:tick", "-p", ticker.pid, status=1)
        self.assertIn("another recording is writing", done.stderr)
        self.finish(recorder)

    def test_max_size_stops_and_counts_the_rest(self):
        for flags in (), ("-z",):
            ticker, recorder = self.attach("--max-size", "64K", *flags)
            recorder.send_signal(signal.SIGSTOP)
            tell(ticker, 100000)
            recorder.send_signal(signal.SIGCONT)
            self.assertIn("--max-size", self.finish(recorder, sending=None))
            self.assertIn((self.folder / "sdt.evtr").stat().st_size, range(48 * 1024, 64 * 1024 + 1))
            numbers = self.numbers()
            self.assertEqual(numbers, list(range(len(numbers))))
            self.assertEqual(len(numbers) + self.info()["lost"], 100000)

    @only_with("tracefs")
    def test_max_size_holds_for_text_that_does_not_compress(self):
        noise = random.Random(1)
        lines = "".join(f"say {noise.randbytes(120).hex()}\n" for _ in range(2000))
        self.sdt("record", "-e", "ticker:text(text:str,n)", "-z", "--max-size", "32K", "--", build("ticker.c"), input=lines)
        self.assertIn((self.folder / "sdt.evtr").stat().st_size, range(24 * 1024, 32 * 1024 + 1))

    def test_max_rate_disarms(self):
        ticker, recorder = self.attach("--max-rate", "1000")
        self.assertEqual(tell(ticker, 900), "1 0")
        wait_for(lambda: len(self.hits(status=None)) == 900, "the hits")
        self.assertIsNone(recorder.poll())
        tell(ticker, 2000)
        self.assertIn("--max-rate", self.finish(recorder, sending=None))
        self.assertEqual(tell(ticker, "sem"), "0 0")

    @only_with("tracefs")
    def test_it_stops_before_the_disk_is_full(self):
        (self.folder / "disk").mkdir()
        script = (f"mount -t tmpfs -o size=1M none disk; {SDT} record -e ticker:tick -o disk/t -- {build('ticker.c')} 1 200000;"
                  "echo $? $(stat -f -c %a disk); cp disk/t sdt.evtr")
        done = self.execute("unshare", "--mount", "sh", "-c", script)
        status, free_blocks = map(int, done.stdout.splitlines()[-1].split())
        self.assertEqual(status, 125)
        self.assertGreater(free_blocks, 0)
        self.assertIn("nearly full", done.stderr)
        self.assertEqual(self.numbers()[:10000], list(range(10000)))

    @only_with("tracefs")
    def test_write_that_fails_leaves_the_hits_so_far(self):
        done = self.sdt("record", "-e", "ticker:tick", "--", build("ticker.c"), 1, 100000, status=125,
                        prefix=("prlimit", "--fsize=500000"))
        self.assertIn("File too large", done.stderr)
        self.assertEqual(self.numbers(status=1)[:10000], list(range(10000)))

    @only_with("tracefs")
    def test_closed_pipe_is_a_failure_of_record(self):
        ticker, recorder = self.attach("-o", "-")
        recorder.stdout.close()
        tell(ticker, 10)
        self.assertIn("Broken pipe", self.finish(recorder, sending=None, status=1))

    @only_with("tracefs")
    def test_pipe_carries_the_trace_alone(self):
        pipeline = f"{SDT} record -e ticker:tick -z -o - -- {build('ticker.c')} 1 5000 | {SDT} show -"
        done = self.execute("bash", "-o", "pipefail", "-c", pipeline)
        self.assertEqual(re.findall(r"arg1=(\d+)", done.stdout), [str(n) for n in range(5000)])
        self.assertRegex(done.stderr, r"(?m)^0 \d+ \d+$")

    @only_with("tracefs")
    def test_zstd_gives_plain_evtr(self):
        need("zstd")
        self.sdt("record", "-e", "ticker:tick", "-z", "-o", "packed", "--", build("ticker.c"), 1, 50000)
        self.execute("zstd", "-d", "-o", "plain", "--", "packed")
        evtr_rules.check(self.folder / "plain")
        self.assertEqual(self.numbers("plain"), list(range(50000)))

    @only_with("tracefs")
    def test_rotation_keeps_the_newest_files_each_whole(self):
        self.sdt("record", "-e", "ticker:tick", "-o", "t", "--rotate", "100K", "--keep", 3, "--", build("ticker.c"), 1, 30000)
        parts = sorted(self.folder.glob("t.*"), key=lambda path: int(path.suffix[1:]))
        self.assertEqual(len(parts), 2)
        numbers = []
        for path in *parts, self.folder / "t":
            self.assertLessEqual(path.stat().st_size, 100 * 1024)
            evtr_rules.check(path)
            numbers += self.numbers(path)
        self.assertEqual(numbers, list(range(numbers[0], 30000)))
        self.assertGreater(len(numbers), 4000)
        self.assertEqual([line["count"] for line in self.sdt_json("report", "t", *parts)], [len(numbers)])
        self.sdt("record", "-e", "ticker:tick", "-o", "other", "--", build("ticker.c"), 1, 1)
        self.assertIn("different recordings", self.sdt("report", "t", "other", status=1).stderr)

    def test_hits_reach_the_file_while_it_records(self):
        ticker, recorder = self.attach("-z")
        tell(ticker, 3)
        wait_for(lambda: self.numbers(status=1) == [0, 1, 2], "the hits")
        self.assertIsNone(recorder.poll())
