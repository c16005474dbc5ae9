"""What is too heavy for a developer's own kernel, or needs a file system that it may lack."""
import os
import shutil
import time

from harness import KERNEL, SLOWNESS, TRACEFS, KernelCase, build, need, tell, wait_for

CYCLES = int(os.environ.get("SDT_TEST_CYCLES", 100_000))


class StrayWrites(KernelCase):
    engine = "tracefs"  # which arms the bystander too

    def test_no_byte_of_a_target_or_a_bystander_changes(self):
        plugin = build("plugin_work.c", "-shared", "-fPIC", "-fuse-ld=lld")
        target, bystander = (self.start(build("plugin_loader.c")) for _ in range(2))
        recorder = self.start_recorder("-e", "plugin:work", "-b", plugin, "-p", target.pid)
        for process in target, bystander:
            print(f"cycle {CYCLES} {plugin}", file=process.stdin, flush=True)
        self.assertEqual([process.stdout.readline() for process in (target, bystander)], ["0\n", "0\n"])
        self.assertIn("1 process may have missed hits", self.finish(recorder))


class SlowForks(KernelCase):
    """A machine has stopped under this load; see docs/safety.md."""
    engine = "bpf"

    def test_a_fork_that_outlasts_the_arming_loses_no_hit(self):
        forker = self.start(build("bpf/slow_forks.c"))
        forker.stdout.readline()
        recorder = self.start_recorder("-e", "slow:hit", "-p", forker.pid)
        time.sleep(0.5 * SLOWNESS)  # a child that was missed must be armed by now
        children = int(forker.communicate()[0])
        self.finish(recorder, sending=None)
        self.assertEqual(sorted(hit["args"]["arg0"] for hit in self.hits()), list(range(children)))


class OwnPager(KernelCase):
    """If this fails, the hit never ends, and on some kernels all tracing stops with it."""

    def test_a_hit_does_not_wait_for_a_page_that_its_own_thread_must_supply(self):
        self.sdt("record", "-g", "-e", "pager:hit(text:str,run:bytes[4])", "--", build("bpf/own_pager.c"),
                 timeout=10 * SLOWNESS)
        self.assertEqual([(hit["args"]["text"], hit["args"]["run"], list(hit.get("unavailable", ())))
                          for hit in self.hits()],
                         [(None, None, ["text", "run"]), (None, "78787878", ["text"]), ("xxx", "78787800", [])])

    def test_the_same_without_a_target(self):
        pager = self.start(build("bpf/own_pager.c"), "wait")
        pager.stdout.readline()
        recorder = self.start_recorder("-e", "pager:hit(text:str)", "-b", build("bpf/own_pager.c"))
        pager.communicate("\n", timeout=10 * SLOWNESS)
        self.finish(recorder)
        self.assertEqual([hit["args"]["text"] for hit in self.hits()], [None, None, "xxx"])


class Valgrind(KernelCase):
    """It copies the code that it runs, and dies of a breakpoint in the copy."""

    def test_it_lives_beside_a_launched_command(self):
        need("valgrind")
        if KERNEL < (6, 12):
            self.skipTest("a kernel before 6.12 cannot arm a target alone")
        recorder = self.start_recorder("-e", "ticker:pair", "--", build("ticker.c"))
        tell(recorder, "both")
        self.execute("valgrind", "-q", "--tool=none", build("ticker.c"), input="both\n")
        recorder.stdin.close()
        self.finish(recorder, sending=None)
        self.assertEqual(len(self.hits()), 2)


class Btrfs(KernelCase):
    """A snapshot's file has the device and inode of its origin in /proc/PID/maps, and is another file."""

    def setUp(self):
        super().setUp()
        need("mkfs.btrfs", "modprobe")
        self.execute("sh", "-ec", "modprobe -a btrfs loop || { depmod; modprobe -a btrfs loop; }; "
                                  "truncate -s 128M disk; mkfs.btrfs -q disk; mkdir m; mount -o loop disk m")
        self.addCleanup(self.execute, "umount", "m")
        self.execute("btrfs", "subvolume", "create", "m/origin")
        shutil.copy(build("ticker.c"), self.folder / "m/origin")
        self.execute("btrfs", "subvolume", "snapshot", "m/origin", "m/snapshot")

    def ticker(self, volume):
        process = self.start(self.folder / "m" / volume / "ticker")
        tell(process, "sem")
        return process

    def test_both_copies_are_armed(self):
        origin, snapshot = self.ticker("origin"), self.ticker("snapshot")
        recorder = self.start_recorder("-g", "-e", "ticker:tick", "-p", f"{origin.pid},{snapshot.pid}")
        tell(origin, 2)
        tell(snapshot, 3)
        self.finish(recorder)
        self.assertEqual([hit["pid"] for hit in self.hits()], [origin.pid] * 2 + [snapshot.pid] * 3)

    def test_the_origin_of_a_recorded_snapshot_is_left_alone(self):
        origin, snapshot = self.ticker("origin"), self.ticker("snapshot")
        recorder = self.start_recorder("-e", "ticker:tick", "-p", snapshot.pid)
        self.assertEqual((tell(origin, 2), tell(snapshot, 3)), ("0 0", "1 0"))
        self.finish(recorder)
        self.assertEqual(len(self.hits()), 3)

    def test_a_snapshot_that_is_run_later_is_armed(self):
        shell = self.start("sh", "-c", "read go; exec m/snapshot/ticker")
        recorder = self.start_recorder("-e", "ticker:tick", "-p", f"{self.ticker('origin').pid},{shell.pid}")
        print("go", file=shell.stdin, flush=True)
        wait_for(lambda: "armed 1 site" in recorder.log.read_text(), "the snapshot to be armed")
        tell(shell, 3)
        self.finish(recorder)
        self.assertEqual([hit["pid"] for hit in self.hits()], [shell.pid] * 3)


class OtherUsersOfFtrace(KernelCase):
    engine = "tracefs"

    def test_the_buffer_of_the_top_level_can_still_grow(self):
        """It is small from boot until its first use, so this test tells most if it runs first."""
        self.sdt("record", "-e", "ticker:tick", "--", build("ticker.c"), 1, 1)
        self.assertGreater(int((TRACEFS / "buffer_size_kb").read_text().split()[-1].rstrip(")")), 1000)
