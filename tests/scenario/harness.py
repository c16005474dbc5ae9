"""What the scenario tests share: fixtures, the command, and a check that the kernel ends as it began."""
import atexit
import contextlib
import fcntl
import functools
import json
import os
import platform
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
BUILD = Path(os.environ.get("SDT_BUILD", ROOT / "build"))
SDT = BUILD / "sdt"
SANITIZED = b"__asan_init" in SDT.read_bytes()
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
TRACEFS = Path("/sys/kernel/tracing")
# The kernel's tracing state is one for the whole machine, so all test runs share this lock.
KERNEL_LOCK = "/run/lock/sdt-tests.lock"
# The name of a recorder's instance and of its group of events.
TOKEN = re.compile(r"sdtrec_[0-9a-f]{16}")
IN_GUEST = bool(os.environ.get("SDT_TEST_GUEST"))
# Stretches every time limit, for emulated machines.
SLOWNESS = float(os.environ.get("SDT_TEST_SLOWNESS", 1))
# The prefix for a command that searches all processes.
OWN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
SANITIZER_STATUS = 99
# Builds a 32-bit program; Debian keeps sys/sdt.h among the 64-bit headers.
M32 = "-m32", "-I/usr/include/x86_64-linux-gnu"


@functools.cache
def run_folder():
    """A folder that lasts for the whole run, and that any user can enter. Each worker has its own."""
    folder = Path(tempfile.mkdtemp(prefix="sdt-tests-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def need(*programs):
    """Skips the test unless these programs or files are installed."""
    for program in programs:
        if not (shutil.which(program) or os.path.exists(program)):
            raise unittest.SkipTest(f"{program} is not installed")


@functools.cache
def has_namespaces():
    return not subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode


def need_namespaces():
    if not has_namespaces():
        raise unittest.SkipTest("needs root with the right to make namespaces, which a container lacks")


@functools.cache
def build(source, *flags, cc="gcc"):
    """Compiles tests/fixtures/SOURCE at -O2 unless the flags say otherwise.

    Each worker does so once, for itself: tests that run side by side must not probe the same file.
    """
    need(cc)
    folder = Path(tempfile.mkdtemp(dir=run_folder()))
    folder.chmod(0o755)
    program = folder / Path(source).stem
    done = subprocess.run([cc, "-O2", "-D_GNU_SOURCE", "-pthread", FIXTURES / source, *flags, "-o", program],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return program


def wait_for(condition, what, seconds=20):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds * SLOWNESS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def capped(megabytes, cpu_seconds=10):
    """A preexec_fn that caps memory and CPU time. Sanitizers map terabytes, and are slower."""
    def cap():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (int(cpu_seconds * SLOWNESS * (2 if SANITIZED else 1)),) * 2)

    return cap


def tell(process, line):
    """Gives a process one line, and returns its answer."""
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def kernel_state():
    instances = sorted(path.name for path in (TRACEFS / "instances").iterdir())
    return (TRACEFS / "uprobe_events").read_bytes(), instances


def kernel_names():
    """The lines of uprobe_events, and the instances."""
    listing, instances = kernel_state()
    return {*listing.decode(errors="surrogateescape").splitlines(), *instances}


def abandoned(names):
    """Of these names, those that are still there and that no running recorder has a lock for."""
    locks = Path("/proc/locks").read_text()

    def locked(token):
        try:
            folder = (TRACEFS / "instances" / token).stat()
        except FileNotFoundError:
            return False
        return f" {os.major(folder.st_dev):02x}:{os.minor(folder.st_dev):02x}:{folder.st_ino} " in locks

    return {name for name in names & kernel_names() if not locked(TOKEN.search(name)[0])}


def alone(test):
    """A decorator for a test or a class that no other test may use the kernel beside."""
    test.alone = True
    return test


def both_engines(case):
    """A class decorator: runs the class's tests with tracefs, and again as NAMEBpf with BPF."""
    twin = type(f"{case.__name__}Bpf", (case,), {"engine": "bpf", "__module__": case.__module__})
    for name in dir(case):
        if hasattr(getattr(case, name), "only_engine"):
            setattr(twin, name, None)
    setattr(sys.modules[case.__module__], twin.__name__, twin)
    case.engine = "tracefs"
    return case


def only_with(engine):
    """A decorator for a test that looks inside one engine. It runs once, with that engine."""
    def mark(test):
        @functools.wraps(test)
        def forced(self):
            self.engine = engine
            test(self)

        forced.only_engine = engine
        return forced

    return mark


class Case(unittest.TestCase):
    """A test with a folder and a cache of its own. Commands run in that folder."""

    maxDiff = 4000
    # Given as --engine to each recording, unless it is None.
    engine = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=run_folder()))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
        self.env.update(SDT_CACHE_DIR=str(self.folder / "cache"), ASAN_OPTIONS=f"exitcode={SANITIZER_STATUS}",
                        UBSAN_OPTIONS=f"exitcode={SANITIZER_STATUS}:print_stacktrace=1")

    def words(self, command):
        words = [str(word) for word in command]
        after = words.index(str(SDT)) + 2 if str(SDT) in words[:-1] else 0
        if self.engine and after and words[after - 1] in ("record", "trace", "top"):
            words.insert(after, f"--engine={self.engine}")
        return words

    def execute(self, *command, status=0, env=None, **options):
        """Runs a command to its end and checks its exit status, unless that is None."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder, "encoding": "utf-8",
                   "errors": "surrogateescape", "timeout": 120 * SLOWNESS, **options}
        done = subprocess.run(self.words(command), env={**self.env, **(env or {})}, **options)
        self.assertNotEqual(done.returncode, SANITIZER_STATUS, done.stderr)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stderr}")
        return done

    def sdt(self, *words, prefix=(), **options):
        return self.execute(*prefix, SDT, *words, **options)

    def sdt_json(self, *words, **options):
        return json_lines(self.sdt(words[0], "--json", *words[1:], **options).stdout)

    def events(self, trace="sdt.evtr", **options):
        return self.sdt_json("show", trace, **options)

    def hits(self, trace="sdt.evtr", **options):
        return [event for event in self.events(trace, **options) if event["type"] == "hit"]

    def info(self, trace="sdt.evtr", **options):
        return self.sdt_json("info", trace, **options)[0]

    def start(self, *command, env=None, **options):
        """Starts a process with pipes for its input and output; it is ended with the test."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.folder, "encoding": "utf-8",
                   "errors": "surrogateescape", **options}
        process = subprocess.Popen(self.words(command), env={**self.env, **(env or {})}, **options)
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process):
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            process.wait(5 * SLOWNESS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            try:
                stream.close()
            except BrokenPipeError:
                pass


class KernelCase(Case):
    """A test on the real kernel, which must end as it began. Others run beside it, unless it is marked @alone."""

    alone = False

    def must_be_alone(self):
        return IN_GUEST or getattr(getattr(self, self._testMethodName), "alone", self.alone)

    def take_turn(self):
        """Whoever waits holds the queue, so that a test that must be alone is not overtaken for ever."""
        started = time.monotonic()
        lock = open(KERNEL_LOCK, "a")
        self.addCleanup(lock.close)
        with open(f"{KERNEL_LOCK}.queue", "a") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if self.must_be_alone() else fcntl.LOCK_SH)
        self.queued_seconds = time.monotonic() - started

    def setUp(self):
        if os.geteuid() != 0 or not (TRACEFS / "uprobe_events").exists():
            self.skipTest("needs root, and a kernel with uprobes")
        self.take_turn()
        super().setUp()
        self.names_before = kernel_names()
        if self.must_be_alone():
            self.kernel_before = kernel_state()
        self.addCleanup(self.assert_kernel_as_before)

    def guardians(self):
        """Those of this test's recorders. Each lives from before its recorder's first change until after the last."""
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", "rb") as comm:
                if comm.read() == b"sdt-guardian\n" and bytes(self.folder) in Path(f"/proc/{pid}/environ").read_bytes():
                    found.append(int(pid))
        return found

    def assert_kernel_as_before(self):
        if IN_GUEST:
            self.assertEqual(kernel_state(), self.kernel_before)
        # This test has no recorder left. So what is new is someone else's, and is locked or about to go.
        self.assertEqual(self.guardians(), [])
        now = kernel_names()
        self.assertEqual({name for name in now ^ self.names_before if not TOKEN.search(name)}, set())
        left, deadline = now - self.names_before, time.monotonic() + 30 * SLOWNESS
        while left and (left := abandoned(left)):
            self.assertLess(time.monotonic(), deadline, f"left behind: {left}")
            time.sleep(0.02)

    def wait_for_guardians(self):
        """For a recorder that was killed, or that left the removal to its guardian."""
        wait_for(lambda: not self.guardians(), "the guardian")
        self.assert_kernel_as_before()

    def start_recorder(self, *words, command="record", prefix=(), **options):
        """Starts `sdt record`, and returns once all is armed. Its messages go to the file `.log`."""
        descriptor, name = tempfile.mkstemp(dir=self.folder, suffix=".log")
        recorder = self.start(*prefix, SDT, command, *words, stderr=descriptor, **options)
        os.close(descriptor)
        recorder.log = Path(name)
        wait_for(lambda: "sdt: recording " in recorder.log.read_text() or recorder.poll() is not None, "arming")
        self.assertIn("sdt: recording ", recorder.log.read_text())
        return recorder

    def finish(self, recorder, sending=signal.SIGINT, status=0):
        """Signals a recorder, unless `sending` is None, waits for it and returns its messages."""
        if sending:
            recorder.send_signal(sending)
        self.assertEqual(recorder.wait(60 * SLOWNESS), status, recorder.log.read_text())
        return recorder.log.read_text()
