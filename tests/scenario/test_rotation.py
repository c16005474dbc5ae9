"""Rotated recordings through restarts and crashes, and while they rotate."""
import re
import shutil
import signal

from harness import SDT, KernelCase, build, json_lines, tell, wait_for


class Rotation(KernelCase):
    def record(self, hits, *flags, **options):
        return self.sdt("record", "-e", "ticker:tick", "-o", "t", *flags, "--", build("ticker.c"), 1, hits,
                        **options).stderr

    def rotate(self, hits, *flags, **options):
        return self.record(hits, "--rotate", "16K", *flags, **options)

    def read(self, name, status=0):
        """The numbers of the hits, through the pattern that the manual gives, and the messages."""
        done = self.execute("bash", "-c", f"{SDT} show --json {name} {name}.[0-9]*", status=status)
        return [event["args"]["arg1"] for event in json_lines(done.stdout) if event["type"] == "hit"], done.stderr

    def assert_whole(self, name, hits):
        self.assertEqual(self.read(name)[0], list(range(hits)))

    def files(self):
        return sorted(path.name for path in self.folder.glob("t*") if not path.name.endswith(".log"))

    def earlier(self):
        """The recordings before the last, oldest first."""
        return [name for name in self.files() if re.fullmatch(r"t\.old-[-0-9]+", name)]

    def test_restarts_lose_no_part(self):
        self.rotate(2000, "--keep", 30)
        for hits in 1, 2, 3:
            self.rotate(hits, "--keep", 30)
        for name, hits in zip([*self.earlier(), "t.old", "t"], [2000, 1, 2, 3], strict=True):
            self.assert_whole(name, hits)
        self.assertIn("name 't.old' and its parts", self.read("t")[1])

    def test_on_a_full_disk_earlier_recordings_give_way_as_far_as_keep_allows(self):
        disk = self.folder / "disk"
        disk.mkdir()
        self.execute("mount", "-t", "tmpfs", "-o", "size=288k", "none", disk)
        self.addCleanup(self.execute, "umount", disk)
        for _ in range(3):
            self.rotate(6000, "--keep", 7, "-o", "disk/t")
            self.assertEqual(self.read("disk/t")[0][-1], 5999)
        kept = sorted(disk.iterdir())
        (disk / "others").write_bytes(bytes(shutil.disk_usage(disk).free - 33 * 4096))
        self.assertIn("nearly full", self.rotate(6000, "--keep", 100, "-o", "disk/t", status=125))
        self.assertEqual(len(list(disk.glob("t.old*"))), len(kept))

    def test_keep_bounds_the_earlier_recordings_and_takes_their_oldest_parts(self):
        for hits in 4000, 1000, 3000:
            self.rotate(hits, "--keep", 3)
        self.assertRegex(self.rotate(2000, "--keep", 3), "removed the oldest . files? of earlier")
        self.assertLessEqual(sum(path.stat().st_size for path in self.folder.glob("t.old*")), 3 * 16384)
        for name, hits in [("t", 2000), ("t.old", 3000), *zip(reversed(self.earlier()), [1000, 4000])]:
            numbers, _ = self.read(name)
            self.assertEqual(numbers, list(range(numbers[0], hits)))

    def test_the_command_that_is_suggested_reads_all_parts(self):
        said = self.sdt("record", "-e", "ticker:tick", "-o", "a b", "--rotate", "16K", "--",
                        build("ticker.c"), 1, 2000).stderr
        shown = self.execute("bash", "-c", f"{SDT} {said.split('next: sdt ')[1]}").stdout
        self.assertEqual(shown.count("ticker:tick"), 2000)

    def test_plain_recordings_drop_only_a_plain_one_and_say_so(self):
        self.assertNotIn(".old", self.rotate(3000))
        self.assertIn("the earlier trace is now 't.old'\n", self.record(5))
        self.assert_whole("t.old", 3000)
        self.assertIn("and the one before it 't.old-", self.record(6))
        self.assertIn("in place of the one before it", self.record(7))
        for name, hits in zip([*self.earlier(), "t.old", "t"], [3000, 6, 7], strict=True):
            self.assert_whole(name, hits)

    def test_a_rotated_recording_of_one_file_is_not_dropped_either(self):
        self.rotate(3)
        for hits in 4, 5:
            self.record(hits)
        self.assert_whole(*self.earlier(), 3)

    def test_an_empty_or_missing_newest_part_hides_nothing(self):
        for crash in (lambda path: path.write_bytes(b"")), (lambda path: path.unlink()):
            self.rotate(2000)
            first_lost = self.hits("t")[0]["args"]["arg1"]
            crash(self.folder / "t")
            numbers, said = self.read("t", status=1)
            self.assertEqual(numbers, list(range(first_lost)))
            self.assertIn("the other parts were read", said)
            self.rotate(10)
            self.assert_whole("t", 10)
            self.assertEqual(self.read("t.old", status=1)[0], numbers)

    def test_a_crash_while_the_earlier_recording_is_renamed(self):
        self.rotate(2000)
        (self.folder / "t.1").rename(self.folder / "t.old.1")
        self.rotate(10)
        self.assert_whole("t.old", 2000)

    def test_a_recorder_that_died_before_its_first_byte_displaces_nothing(self):
        self.rotate(2000)
        self.rotate(10)
        (self.folder / "t").write_bytes(b"")
        self.rotate(20)
        self.assert_whole("t.old", 2000)

    def test_files_of_others_are_never_removed(self):
        for name in "t.old.1", "t.2.old", "t.tar":
            (self.folder / name).write_text("mine")
        for _ in range(3):
            self.rotate(10)
        for name in "t.old.1", "t.2.old", "t.tar":
            self.assertEqual((self.folder / name).read_text(), "mine")

    def test_a_file_that_is_no_trace_is_not_displaced(self):
        self.rotate(1000)
        for name in "t.old", "t.old.1", "t.99", "t":
            (self.folder / name).write_text("mine")
            before = self.files()
            self.assertIn(f"'{name}' is in the way", (self.record if name == "t" else self.rotate)(1, status=125))
            self.assertEqual((self.files(), (self.folder / name).read_text()), (before, "mine"))
            (self.folder / name).unlink()

    def test_a_rotating_recorder_starts_although_its_newest_file_is_damaged(self):
        (self.folder / "t").write_bytes(bytes(100))
        self.assertIn("'t' was no trace", self.rotate(10, "--keep", 1))
        for _ in range(2):
            self.rotate(2000, "--keep", 1)
        self.assertEqual([(self.folder / name).read_bytes() for name in self.earlier()].count(bytes(100)), 1)

    def test_a_series_is_read_while_it_rotates(self):
        ticker = self.start(build("ticker.c"))
        tell(ticker, "sem")
        recorder = self.start_recorder("-e", "ticker:tick", "-p", ticker.pid, "-o", "t", "--rotate", "16K", "--keep", 4,
                                       "--max-rate", 10**9)  # which makes it write at once
        tell(ticker, 2000)
        wait_for(lambda: list(self.folder.glob("t.[0-9]*")), "a rotation")
        for _ in range(15):
            tell(ticker, 1000)
            numbers, said = self.read("t", status=None)
            self.assertRegex(said, "^$|still being written|the other parts were read|no part of the")
            self.assertEqual(numbers, sorted(set(numbers)))
        self.finish(recorder)
        numbers, _ = self.read("t")
        self.assertEqual(numbers, list(range(numbers[0], 17000)))

    def test_a_trace_that_grows_is_told_from_one_that_was_cut(self):
        for flags in [], ["-z"]:
            ticker = self.start(build("ticker.c"))
            tell(ticker, "sem")
            recorder = self.start_recorder("-e", "ticker:tick", "-p", ticker.pid, *flags)
            tell(ticker, 3)
            wait_for(lambda: len(self.hits(status=1)) == 3, "the hits")
            self.assertIn("is still being written", self.sdt("report", status=1).stderr)
            self.assertEqual([self.info(status=1)[key] for key in ("recording", "complete")], [True, False])
            self.finish(recorder, sending=signal.SIGKILL, status=-signal.SIGKILL)
            self.wait_for_guardians()
            self.assertIn("is cut short", self.sdt("report", status=1).stderr)
            self.assertEqual([self.info(status=1)[key] for key in ("recording", "complete")], [False, False])
