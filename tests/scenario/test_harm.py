"""What a recording must not do to its target, to other processes and to other users of ftrace."""
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import SDT, KernelCase, both_engines, build, need, tell, wait_for
from neighbours import SharedCase, process_state


def lld_plugin():
    need("ld.lld")
    return build("plugin_work.c", "-shared", "-fPIC", "-fuse-ld=lld")


@both_engines
class Semaphores(KernelCase):
    """The kernel does not raise the semaphore of a plug-in that lld linked, so sdt has to."""

    def record_under_strace(self, target):
        """Gives the recorder, whose writes to and stops of processes go to the file `calls`."""
        need("strace")
        return self.start_recorder(
            "-e", "plugin:work", "-b", lld_plugin(), "-p", target.pid, env={"ASAN_OPTIONS": "detect_leaks=0"},
            prefix=("strace", "-D", "-f", "-y", "-o", "calls", "-e", "trace=ptrace,pwrite64,process_vm_writev"))

    def touches(self):
        """In their order: what was done, and to which process."""
        found = re.findall(r"ptrace\(PTRACE_(INTERRUPT|DETACH), (\d+)|(pwrite64)\(\d+</proc/(\d+)/mem|(process_vm)",
                           (self.folder / "calls").read_text())
        return [tuple(filter(None, each)) for each in found]

    def test_only_a_stopped_target_is_written_to(self):
        target, bystander = (self.start(build("plugin_loader.c")) for _ in range(2))
        recorder = self.record_under_strace(target)
        for process in bystander, target:
            tell(process, f"open {lld_plugin()}")
        wait_for(lambda: len(self.touches()) == 3, "the semaphore to be raised")
        tell(target, "call 2")
        self.end(bystander)
        self.end(target)
        messages = self.finish(recorder, sending=None)
        self.assertEqual(self.touches(), [(what, str(target.pid)) for what in ("INTERRUPT", "pwrite64", "DETACH")])
        self.assertEqual(len(self.hits()), 2)
        self.assertIn("-z separate-loadable-segments", messages)

    def test_memory_that_takes_the_place_of_a_plugin_is_left_alone(self):
        """tests/vm has the long run. However often it loads, it is one process."""
        done = self.sdt("record", "-e", "plugin:work", "-b", lld_plugin(), "--", build("plugin_loader.c"),
                        input=f"cycle 150 {lld_plugin()}\n")
        self.assertEqual(done.stdout, "0\n")
        self.assertIn("warning: 1 process may have missed hits", done.stderr)

    def test_a_target_that_cannot_be_stopped_is_named_with_the_remedy(self):
        need("strace")
        target = self.start("strace", "-o", "/dev/null", build("plugin_loader.c"))
        tell(target, "call 0")
        recorder = self.start_recorder("-e", "plugin:work", "-b", lld_plugin(), "-p", target.pid)
        tell(target, f"open {lld_plugin()}")
        # The recorder has dealt with the load by the time that it has stored a later event.
        tell(target, "flood 1")
        wait_for(lambda: "rename" in self.sdt("show", status=None).stdout, "the recorder")
        tell(target, "call 2")
        target.stdin.close()
        messages = self.finish(recorder, sending=None)
        self.assertRegex(messages, "1 process missed hits, because sdt could not stop .* attach with -p")
        self.assertEqual(self.hits(), [])


class Strangers(SharedCase):
    def setUp(self):
        super().setUp()
        self.stranger, self.target = self.start(self.ticker), self.start(build("plugin_loader.c"))
        tell(self.stranger, "sem")
        tell(self.target, "call 0")

    def assert_left_alone(self, spec):
        recorder = self.start_recorder("-e", spec, "-p", self.target.pid)
        self.assertRegex(recorder.log.read_text(), f"no probe matches .* in process {self.target.pid} .*host")
        self.assertEqual(tell(self.stranger, "sem"), "0 0")
        self.finish(recorder, status=1)

    def test_a_cached_binary_that_the_target_does_not_run(self):
        self.sdt("cache", "add", self.ticker)
        self.assert_left_alone("ticker:tick")

    def test_an_event_of_that_name_in_a_binary_that_the_target_does_not_run(self):
        self.sdt("cache", "add", self.ticker)
        self.define("sdt_ticker/tick", *self.sites("tick"))
        self.assert_left_alone("ticker:tick")
        self.assert_left_alone("sdt_ticker:tick")

    def test_a_named_binary_that_the_target_does_not_run_is_told_at_the_start(self):
        recorder = self.start_recorder("-e", "ticker:tick", "-b", self.ticker, "-p", self.target.pid)
        self.assertIn(f"no process of the target has '{self.ticker}' loaded", recorder.log.read_text())
        self.finish(recorder)


class Instance(SharedCase):
    engine = "tracefs"

    def test_it_writes_only_files_that_are_known_to_be_the_instances_own(self):
        """rings.c says what they do outside. Check a new one against the kernel's source first."""
        ticker = self.start(self.ticker)
        tell(ticker, "sem")
        self.finish(self.start_recorder("-e", "ticker:tick", "--filter", "arg1 > 1", "-g",
                                        "-p", ticker.pid, env=self.shim()))
        written = (re.search(r"write \S*instances/\w+/(\S+)", change) for change in self.logged_changes())
        self.assertEqual({re.sub(r"events/\w+/\w+/", "EVENT/", path[1]) for path in written if path},
                         {"tracing_on", "trace_clock", "buffer_size_kb", "buffer_percent", "set_event_pid",
                          "options/event-fork", "options/overwrite", "options/stacktrace", "options/userstacktrace",
                          "events/enable", "EVENT/enable", "EVENT/filter"})


@both_engines
class MovedCode(KernelCase):
    WARNING = "mover:serve will not fire in process {}: its site is no longer mapped"

    def test_a_death_by_a_copied_breakpoint_is_explained(self):
        done = self.sdt("record", "-e", "mover:serve", "--", build("code_mover.c"), input="copy\nfire\n",
                        status=128 + signal.SIGTRAP)
        self.assertRegex(done.stderr, "died of SIGTRAP.* attach with -p")
        self.assertTrue(any("SIGTRAP" in event.get("text", "") for event in self.events()))

    def test_code_that_was_moved_before_the_recording(self):
        program = Path(shutil.copy(build("code_mover.c"), self.folder))
        movers = [self.start(program) for _ in range(20)]
        for mover in movers:
            tell(mover, "copy" if mover is movers[-1] else "fire")
        recorder = self.start_recorder("-e", "mover:serve", "-p", ",".join(str(mover.pid) for mover in movers))
        self.assertIn(self.WARNING.format(movers[-1].pid), recorder.log.read_text())
        self.finish(recorder)

    def test_code_that_is_moved_during_the_recording(self):
        mover = self.start(build("code_mover.c"))
        tell(mover, "fire")
        recorder = self.start_recorder("-e", "mover:serve", "-p", mover.pid)
        for line in "fire", "read", "fire":
            tell(mover, line)
        self.assertIn(self.WARNING.format(mover.pid), self.finish(recorder))
        self.assertEqual(len(self.hits()), 1)


class EndTime(SharedCase):
    def test_the_trace_ends_when_hits_stop_being_taken(self):
        """The recorder is held up while it removes the probes, and that time must not be the trace's."""
        words = "record", "--engine", "tracefs", "-e", "ticker:tick", "-b", self.ticker, "-d", "0.05"
        self.sdt(*words, env=self.shim())
        disabling = next(change for change in self.logged_changes() if change.endswith("/enable 0"))
        recorder = self.start(SDT, *words, env=self.shim(disabling.split()[0], "stop"), stderr=subprocess.DEVNULL)
        wait_for(lambda: process_state(recorder.pid) == "T", "the recorder to stop")
        held_ns = time.monotonic_ns()
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(), 0)
        info = self.info()
        self.assertLess(info["start_ns"] + info["duration_ns"], held_ns)
        self.assertGreaterEqual(info["duration_ns"], 50_000_000)
