"""Files that are the same under two names or differ under one, that change, and that come and go."""
import os
import shutil
import signal
from pathlib import Path

from harness import KernelCase, alone, both_engines, build, json_lines, only_with, tell, wait_for
from neighbours import SharedCase

TICK = "-e", "ticker:tick"
LIBRARY = "-shared", "-fPIC"


class FileCase(SharedCase):
    alone = False

    def run_ticker(self, path):
        process = self.start(path)
        tell(process, "sem")
        return process

    def await_message(self, recorder, text, count=1):
        wait_for(lambda: recorder.log.read_text().count(text) >= count, repr(text))

    def values(self, argument="arg1"):
        return [hit["args"][argument] for hit in self.hits()]


@both_engines
class Overlays(FileCase):
    """Two mounts, `one` and `two`, of a lower layer that has the ticker: two containers of one image."""

    def setUp(self):
        super().setUp()
        if os.environ.get("SDT_TEST_GUEST"):
            self.execute("sh", "-c", "modprobe overlay || { depmod; modprobe overlay; }")
        layers = self.folder / "layers"
        layers.mkdir()
        self.mount("-t", "tmpfs", "none", layers)
        (layers / "lower").mkdir()
        self.lower = Path(shutil.copy(self.ticker, layers / "lower"))
        for name in "one", "two":
            for part in name, f"{name}.upper", f"{name}.work":
                (layers / part).mkdir()
            options = f"lowerdir={layers}/lower,upperdir={layers / name}.upper,workdir={layers / name}.work"
            self.mount("-t", "overlay", "-o", options, "none", layers / name)
        self.one, self.two = layers / "one/ticker", layers / "two/ticker"

    def mount(self, *words):
        self.execute("mount", *words)
        self.addCleanup(self.execute, "umount", "--lazy", words[-1])

    def test_each_hit_of_two_containers_comes_once(self):
        first, second = self.run_ticker(self.one), self.run_ticker(self.two)
        for binaries in (), ("-b", self.one, "-b", self.two, "-b", self.lower):
            recorder = self.start_recorder(*TICK, *binaries, "-p", f"{first.pid},{second.pid}")
            tell(first, 2)
            tell(second, 3)
            self.assertNotIn("warning", self.finish(recorder))
            self.assertEqual([hit["pid"] for hit in self.hits()], [first.pid] * 2 + [second.pid] * 3)

    def test_a_container_that_starts_later_is_not_armed_again(self):
        self.sdt("record", *TICK, "--follow-libs", "-b", self.one, "--", "sh", "-c", f"{self.two} 1 3; {self.two} 1 2")
        self.assertEqual(self.values(), [0, 1, 2, 0, 1])
        self.assertEqual([event["type"] for event in self.events()].count("armed"), 0)

    @only_with("tracefs")
    @alone
    def test_an_event_in_another_mount_is_reused(self):
        self.define("hand/tick", *self.sites("tick"), path=self.one)
        self.assertIn("reuse", self.sdt("record", "-n", *TICK, "-b", self.two).stdout)

    def test_a_process_from_before_a_copy_up(self):
        other = self.folder / "other"
        other.mkdir()
        self.mount("-t", "tmpfs", "none", other)
        (other / "lower").mkdir()
        namesake = Path(shutil.copy(self.ticker, other / "lower"))
        self.assertEqual(namesake.stat().st_ino, self.one.stat().st_ino)
        self.run_ticker(namesake)
        old = self.run_ticker(self.one)
        self.one.touch()
        new = self.run_ticker(self.one)
        for words in ("-p", f"{new.pid},{old.pid}"), ("-b", self.one, "-p", old.pid), ("-b", self.one):
            messages = self.finish(self.start_recorder(*TICK, *words))
            self.assertIn(f"process {old.pid} will give no hits from '{self.one}'", messages)
        recorder = self.start_recorder(*TICK, "-b", self.lower, "-b", self.one, "-p", f"{old.pid},{new.pid}")
        tell(old, 1)
        tell(new, 2)
        self.assertNotIn("warning", self.finish(recorder))
        self.assertEqual(self.values(), [0, 0, 1])

    def test_a_copy_up_during_the_recording(self):
        recorder = self.start_recorder(*TICK, "--", "sh", "-c", f"{self.one} 1 2 >&2; chmod 700 {self.one}; {self.one}")
        self.await_message(recorder, "armed 1 site")
        recorder.communicate("3\n")
        self.assertIn("replaced by overlayfs's copy", recorder.log.read_text())
        self.assertEqual(self.values(), [0, 1, 0, 1, 2])


@both_engines
class NewBuilds(FileCase):
    """The new build has other code, so its sites lie elsewhere and have other operands."""

    def setUp(self):
        super().setUp()
        self.new = Path(shutil.copy(build("ticker.c", "-O0"), self.folder / "new"))

    def overwrite(self, recorder):
        wait_for(lambda: self.hits(status=None), "the hits of the old build")
        shutil.copyfile(self.new, self.ticker)
        self.await_message(recorder, "was overwritten")

    @alone
    def test_an_overwritten_file_is_disarmed(self):
        site, = self.sites("tick")
        for reused in (False, True) if self.engine == "tracefs" else (False,):
            shutil.copyfile(build("ticker.c"), self.ticker)
            if reused:
                self.define("hand/tick", site)
            recorder = self.start_recorder(*TICK, "-b", self.ticker)
            self.execute(self.ticker, 1, 2)
            self.overwrite(recorder)
            self.assertFalse(self.is_still_armed())
            self.execute(self.ticker, 1, 5)
            self.assertEqual("1 reused" in self.finish(recorder), reused)
            self.assertEqual(self.values(), [0, 1])

    def is_still_armed(self):
        """With the old code back, an armed site would raise the semaphore of a new process."""
        shutil.copyfile(build("ticker.c"), self.ticker)
        armed = self.execute(self.ticker, input="sem\n").stdout != "0 0\n"
        shutil.copyfile(self.new, self.ticker)
        return armed

    def test_an_overwritten_file_is_armed_anew_where_following_is_on(self):
        recorder = self.start_recorder(*TICK, "--", "sh", "-c", f"{self.ticker} 1 2 >&2; echo; read go; {self.ticker}")
        recorder.stdout.readline()
        self.overwrite(recorder)
        print("go", file=recorder.stdin, flush=True)
        self.await_message(recorder, "armed 1 site")
        recorder.communicate("3\n")
        self.assertEqual(self.values(), [0, 1, 0, 1, 2])

    def test_a_touch_changes_nothing(self):
        done = self.sdt("record", *TICK, "-b", self.ticker, "--", "sh", "-c", "touch ticker; ./ticker 1 2")
        self.assertNotIn("warning", done.stderr)
        self.assertEqual(self.values(), [0, 1])

    def test_each_change_is_told_however_shortly_before_the_end(self):
        for change, warning in [("mv next link/ticker", "was replaced"),
                                ("rm link/ticker; cp next link/ticker", "was replaced"),
                                ("cp next link/ticker", "was overwritten"),
                                ("mkdir v2; mv next v2/ticker; ln -sfn v2 link", "was replaced"),
                                ("rm link/ticker", "was removed")]:
            self.execute("sh", "-ec", "rm -rf v1 v2 link; mkdir v1; cp ticker v1; ln -s v1 link; cp new next")
            done = self.sdt("record", *TICK, "-b", "link/ticker", "--", "sh", "-c", f"link/ticker 1 2; {change}")
            self.assertIn(warning, done.stderr, change)
            self.assertEqual(sum(warning in event.get("text", "") for event in self.events()), 1, change)
            # A file's time of change is coarse, so the hits just before an overwrite may count as lost.
            doubtful = self.info()["lost"] if warning == "was overwritten" else 0
            self.assertEqual(self.values(), [0, 1][:2 - doubtful], change)

    def test_a_new_file_at_the_path_of_b_is_armed_and_no_other(self):
        shutil.copy(self.new, self.folder / "other")
        recorder = self.start_recorder(*TICK, "-b", "ticker", "--", "sh", "-c",
                                       "./ticker 1 2 >&2; ./other 1 9 >&2; mv new ticker; ./ticker")
        self.await_message(recorder, f"armed 1 site in {self.ticker}")
        recorder.communicate("3\n")
        self.assertEqual(self.values(), [0, 1, 0, 1, 2])
        self.assertNotIn("other", recorder.log.read_text())

    def test_a_library_is_armed_although_the_program_has_probes_too(self):
        host = self.start(build("plugin_loader.c"))
        tell(host, "call 0")
        recorder = self.start_recorder("-e", "host:hit(id),[hp]*:*(amount)", "--filter", "amount > 0", "-p", host.pid)
        tell(host, f"open {build('plugin_work.c', *LIBRARY)}")
        self.await_message(recorder, "armed 1 site")
        tell(host, "call 3")
        self.assertEqual(self.finish(recorder).count("no selected probe has an argument 'amount' so far"), 1)
        self.assertEqual(self.values("amount"), [1, 2])
        self.sdt("record", "-e", "host:hit(count)", "--filter", "cuont > 1", "-p", host.pid, status=2)
        self.assertIn("did you mean", self.sdt("record", "-e", "host:hat", "-p", host.pid, status=1).stderr)

    def test_top_groups_by_an_argument_of_a_late_library(self):
        host = self.start(build("plugin_loader.c"))
        tell(host, "call 0")
        words = "--json", "-i", 60, "-e", "host:hit(id),[hp]*:*(amount)", "-p", host.pid
        top = self.start_recorder(*words, "--by", "amount", command="top")
        wait_for(lambda: "'amount' so far" in top.log.read_text(), "the check of --by")
        tell(host, f"open {build('plugin_work.c', *LIBRARY)}")
        self.await_message(top, "armed 1 site")
        tell(host, "call 2")
        self.finish(top)
        self.assertEqual(sorted(row["key"] for row in json_lines(top.stdout.read()) if "key" in row), [0, 1])

    def test_the_next_version_of_a_library_is_armed(self):
        old = shutil.copy(build("plugin_work.c", *LIBRARY), self.folder / "work.so.1")
        host = self.start(build("plugin_loader.c"))
        tell(host, f"open {old}")
        recorder = self.start_recorder("-e", "plugin:work", "-p", host.pid)
        tell(host, "call 1")
        os.unlink(old)
        tell(host, f"open {build('plugin_work.c', *LIBRARY, '-O0')}")
        self.await_message(recorder, "armed 1 site")
        tell(host, "call 2")
        self.finish(recorder)
        self.assertEqual(self.values("arg0"), [0, 1, 2])


@both_engines
class Containers(FileCase):
    """The target has a folder `inside` that sdt cannot see, with the ticker and a link to it."""

    def enter(self, script):
        self.inside = self.folder / "inside"
        self.inside.mkdir()
        return self.start("unshare", "-m", "sh", "-ec", f"""mount -t tmpfs none inside; cp ticker /bin/true inside
                          ln -s {self.inside}/ticker inside/link; {script}""")

    def test_a_path_of_b_is_the_target_s(self):
        target = self.enter("exec inside/ticker")
        tell(target, "sem")
        shutil.copy(self.ticker, self.inside)
        for name in "ticker", "link":
            recorder = self.start_recorder(*TICK, "-b", self.inside / name, "-p", target.pid)
            tell(target, 2)
            self.assertNotIn("warning", self.finish(recorder))
            self.assertEqual(len(self.hits()), 2)

    def test_children_that_are_gone_before_sdt_looks_bring_no_warning(self):
        target = self.enter("echo; read go; inside/ticker 1 3; inside/true; echo done; read go")
        target.stdout.readline()
        recorder = self.start_recorder(*TICK, "--follow-libs", "-b", self.inside / "ticker", "-p", target.pid)
        recorder.send_signal(signal.SIGSTOP)
        print("go", file=target.stdin, flush=True)
        wait_for(lambda: target.stdout.readline() == "done\n", "the children")
        recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: len(self.hits(status=None)) == 3, "the hits")
        self.assertNotIn("warning", self.finish(recorder))


@both_engines
class Providers(FileCase):
    def test_a_provider_in_memory_is_armed_each_time_that_it_is_loaded(self):
        """The loader splits the first mapping of such a library, which has its code."""
        provider = build("plugin_work.c", *LIBRARY, "-z", "noseparate-code")
        host = self.start(build("plugin_loader.c"))
        tell(host, "call 0")
        recorder = self.start_recorder("-e", "plugin:work", "-p", host.pid)
        for count in range(1, 5):
            tell(host, f"memfd {provider}")
            self.await_message(recorder, "armed 1 site", count)
            tell(host, "call 2")
        self.finish(recorder)
        self.assertEqual(self.values("arg0"), list(range(8)))


@both_engines
@alone
class LostProcessEvents(KernelCase):
    def load_unseen(self, recorder, host, plugin):
        recorder.send_signal(signal.SIGSTOP)
        tell(host, "flood 60000")
        tell(host, f"open {plugin}")
        tell(host, "call 3")
        recorder.send_signal(signal.SIGCONT)

    def start_host(self):
        """On one CPU, so that its flood fills the buffer that the load goes to."""
        host = self.start(build("plugin_loader.c", "-rdynamic"))
        os.sched_setaffinity(host.pid, {min(os.sched_getaffinity(0))})
        tell(host, "call 0")
        return host

    def test_a_library_that_was_loaded_meanwhile_is_armed(self):
        host = self.start_host()
        recorder = self.start_recorder("-e", "plugin:work", "-p", host.pid)
        self.load_unseen(recorder, host, build("plugin_work.c", *LIBRARY))
        wait_for(lambda: "loaded while process events were lost" in recorder.log.read_text(), "arming")
        tell(host, "call 2")
        self.finish(recorder)
        self.assertEqual([hit["args"]["arg0"] for hit in self.hits()], [3, 4])

    def test_no_stack_names_a_library_that_is_gone(self):
        host = self.start_host()
        before, after = (build("plugin_relay.c", *LIBRARY, "-O0", f"-DRELAY={name}") for name in ("gone", "here"))
        tell(host, f"open {before}")
        recorder = self.start_recorder("-g", "-e", "host:hit", "-p", host.pid)
        self.load_unseen(recorder, host, after)

        def stacks():
            return self.sdt("export", "-f", "folded", status=None).stdout

        wait_for(lambda: tell(host, "call 1") and ";here;" in stacks(), "a whole stack")
        self.finish(recorder)
        for stack in stacks().splitlines():
            self.assertRegex(stack, r";here;|\[cut\]")
        self.assertNotIn("gone", stacks())
