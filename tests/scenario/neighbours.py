"""The other users of a machine that sdt shares: entries, instances and tracers that it did not make."""
import os
import re
import shutil
import signal
import subprocess
import threading
from collections import namedtuple
from pathlib import Path

from harness import SDT, TRACEFS, KernelCase, alone, build, kernel_state, need, tell, wait_for

Site = namedtuple("Site", "offset semaphore fields")
RECORDERS_GROUP = re.compile(r"p:(sdtrec_[0-9a-f]{16})/")


def append(path, text):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def register_fields(operands):
    """Fetches each operand that is a register, whole."""
    names = re.findall(r"@(?:%[re](\D\D)|%?([rx]\d+)d?)(?= |$)", operands)
    return " ".join(f"f{index}=%{old or new}:s64" for index, (old, new) in enumerate(names))


def listing():
    return (TRACEFS / "uprobe_events").read_text().splitlines()


def recorders_entries():
    return [line for line in listing() if RECORDERS_GROUP.match(line)]


def in_own_mounts(script):
    """The prefix for a command that alone sees what the script mounts."""
    return ["unshare", "--mount", "sh", "-c", script + ' && exec "$@"', "sh"]


def process_state(pid):
    """The letter that /proc gives; Z also for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@alone
class SharedCase(KernelCase):
    """Has a ticker of its own at self.ticker, which it may replace."""

    def setUp(self):
        super().setUp()
        self.ticker = Path(shutil.copy(build("ticker.c"), self.folder))

    def sites(self, name):
        """The sites of one of the ticker's probes, by readelf."""
        text = self.execute("readelf", "-nlW", self.ticker).stdout
        loads = [[int(word, 16) for word in line.split()[1:6]] for line in text.splitlines() if "LOAD " in line]

        def in_file(address):
            return next(int(address, 16) - start + offset for offset, start, _, size, _ in loads
                        if 0 <= int(address, 16) - start < size)

        found = re.findall(rf"Name: {name}\n.*Location: (\w+),.*Semaphore: (\w+)\n.*Arguments: (.*)", text)
        return [Site(in_file(at), in_file(semaphore), register_fields(operands)) for at, semaphore, operands in found]

    def define(self, event, *sites, path=None, fields=None):
        """Makes an event by hand, by default with the site's registers."""
        self.assertTrue(self.must_be_alone())
        for site in sites:
            semaphore = f"({site.semaphore:#x})" if site.semaphore else ""
            arguments = site.fields if fields is None else fields
            append(TRACEFS / "uprobe_events", f"p:{event} {path or self.ticker}:{site.offset:#x}{semaphore} {arguments}\n")
        self.addCleanup(self.undefine, event)

    def undefine(self, event):
        switches = [TRACEFS / "events" / event / "enable", *TRACEFS.glob(f"instances/*/events/{event}/enable")]
        if switches[0].exists():
            self.assertEqual({switch.read_text() for switch in switches}, {"0\n"}, f"{event} is still enabled")
            append(TRACEFS / "uprobe_events", f"-:{event}\n")

    def enable_elsewhere(self, *events):
        """Enables events in a new instance, and returns that. Removing it lets go of them."""
        instance = TRACEFS / "instances" / f"neighbour_{self.folder.name}"
        instance.mkdir()
        self.addCleanup(lambda: instance.exists() and instance.rmdir())
        for event in events:
            append(instance / "events" / event / "enable", "1")
        return instance

    def perf(self, *words, prefix=()):
        need("perf")
        return self.execute(*prefix, "perf", *words, env={"HOME": str(self.folder)})

    def hold_with_perf(self, event):
        """Returns a perf that uses the event until release_perf()."""
        need("perf")
        perf = self.start("perf", "stat", "-o", "/dev/null", "-e", event.replace("/", ":"), "--",
                          "sh", "-c", "echo; exec cat", env={"HOME": str(self.folder)})
        self.addCleanup(self.release_perf, perf)
        self.assertEqual(perf.stdout.readline(), "\n")
        return perf

    def release_perf(self, perf):
        perf.stdin.close()
        self.assertEqual(perf.wait(60), 0)

    def add(self, *words, **options):
        self.addCleanup(self.sdt, "remove", "-e", words[0].partition(":")[0] + ":*", status=None)
        return self.sdt("add", "-e", *words, **options)

    @staticmethod
    def tell(ticker, line):
        """Returns the semaphores of tick and pair."""
        return tuple(map(int, tell(ticker, line).split()))

    def start_ticker(self):
        ticker = self.start(self.ticker)
        self.assertEqual(len(self.tell(ticker, "sem")), 2)
        return ticker

    def keep_ticking(self, ticker):
        """Has the ticker fire until the function that is returned is called. self.ticks counts."""
        stop, self.ticks = threading.Event(), 0

        def pump():
            while not stop.wait(0.002):
                self.tell(ticker, 10)
                self.ticks += 10

        thread = threading.Thread(target=pump)
        thread.start()

        def end():
            stop.set()
            thread.join()
            return self.ticks

        self.addCleanup(end)
        return end

    def values(self, trace="sdt.evtr", **options):
        return [tuple(hit["args"].values()) for hit in self.hits(trace, **options)]

    def kill_with_guardian(self, recorder):
        recorder.send_signal(signal.SIGSTOP)
        wait_for(lambda: process_state(recorder.pid) in "TZ", "the recorder to stop")
        guardians = children(recorder.pid) if recorder.returncode is None else []
        # The guardian comes first. A later child is changing tracefs, and killing it would harm the kernel.
        wait_for(lambda: all(process_state(pid) == "Z" for pid in guardians[1:]), "the change to be made")
        for pid in guardians:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: all(process_state(pid) == "Z" for pid in guardians), "the guardian's death")
        recorder.kill()
        recorder.wait()

    def make_orphan(self):
        """Leaves an instance and an event of two sites behind, and returns their token."""
        before = recorders_entries()
        self.addCleanup(self.sdt, "cleanup")
        recorder = self.start_recorder("-e", "ticker:pair", "-b", self.ticker, "--no-reuse", "-o", "orphan.evtr")
        self.kill_with_guardian(recorder)
        return RECORDERS_GROUP.match(next(line for line in recorders_entries() if line not in before))[1]

    def wait_for_state(self, state):
        wait_for(lambda: kernel_state() == state, "the kernel to be as it was")

    def shim(self, at=0, do=""):
        """The environment in which sdt's changes to tracefs are logged, and one of them disturbed."""
        (self.folder / "shim.log").write_text("")
        return {"LD_PRELOAD": str(build("tracefs_shim.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")),
                "SHIM_LOG": str(self.folder / "shim.log"), "SHIM_AT": str(at), "SHIM_DO": do,
                "ASAN_OPTIONS": self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def logged_changes(self):
        """Checks that none was a hazard, nor outside a recorder's instances and uprobe_events."""
        changes = (self.folder / "shim.log").read_text().splitlines()
        for change in changes:
            self.assertRegex(change, r"^\d+ (write|mkdir|rmdir) \S*(instances/sdtrec_|/uprobe_events )")
        return changes

    def start_shimmed(self, *words, at, do):
        return self.start(SDT, *words, env=self.shim(at, do), stderr=subprocess.DEVNULL)
