"""--cgroup and --unit, on cgroups that the tests make. Expected hits follow from what each ticker is told."""
import contextlib
import itertools
import os
import shutil
import signal
from pathlib import Path

from harness import (KERNEL, OWN_PID_NAMESPACE, SDT, TRACEFS, KernelCase, alone, both_engines, build, json_lines, tell,
                     wait_for)

TICK = "-e", "ticker:tick"
SPARES_OTHERS = KERNEL >= (6, 12)


class CgroupCase(KernelCase):
    """Mounts the hierarchy of version 2 for itself, and works under a slice of its own."""

    def setUp(self):
        super().setUp()
        self.mount = self.folder / "cgroup fs"
        self.mount.mkdir()
        self.execute("mount", "-t", "cgroup2", "none", self.mount)
        self.addCleanup(self.execute, "umount", self.mount)
        self.slice = self.mount / f"sdttest{os.getpid()}.slice"
        self.slice.mkdir()
        self.addCleanup(self.remove, self.slice)
        self.binary = Path(shutil.copy(build("ticker.c"), self.folder))

    def make(self, name):
        (self.slice / name).mkdir(parents=True)
        return self.slice / name

    @staticmethod
    def remove(top):
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)

    @staticmethod
    def move(process, cgroup):
        (cgroup / "cgroup.procs").write_text(str(process.pid))

    @staticmethod
    def inside(cgroup):
        """The prefix that starts a command in a cgroup, as systemd does: it moves, and then execs."""
        return "sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup

    def ticker(self, cgroup=None):
        process = self.start(*(self.inside(cgroup) if cgroup else ()), self.binary)
        tell(process, "sem")
        return process

    def has_gaps(self):
        """Where BPF has to arm the whole file, a process is recorded from the moment that it enters."""
        return SPARES_OTHERS or self.engine == "tracefs"

    def await_covered(self, process):
        """A process that enters is armed, or put on the list of a tracefs instance, a moment later."""
        def is_listed(instance):
            with contextlib.suppress(OSError):
                return str(process.pid) in (instance / "set_event_pid").read_text().split()

        wait_for(lambda: tell(process, "sem") != "0 0", "arming")
        wait_for(lambda: self.engine != "tracefs" or any(map(is_listed, (TRACEFS / "instances").iterdir())), "listing")
        return process

    def ticks(self):
        return [(hit["pid"], hit["args"]["arg1"]) for hit in self.hits()]


@both_engines
class Members(CgroupCase):
    def test_only_the_hits_made_inside_are_recorded(self):
        app = self.make("app")
        first, below, visitor = self.ticker(app), self.ticker(self.make("app/worker")), self.ticker(self.make("app2"))
        recorder = self.start_recorder(*TICK, "--cgroup", app)
        for process in first, below, visitor:
            tell(process, 1)
        self.move(visitor, app)
        tell(self.await_covered(visitor), 2)
        self.move(visitor, self.slice / "app2")
        tell(visitor, 4)
        self.assertEqual("the first hits of 1 process may be missing" in self.finish(recorder), self.has_gaps())
        self.assertEqual([pid for pid, _ in self.ticks()], [first.pid, below.pid, visitor.pid, visitor.pid])

    def test_an_outsider_counts_in_no_buffer_rate_loss_or_cost(self):
        app = self.make("app")
        member = self.ticker(app)
        recorder = self.start_recorder("-e", "ticker:pair", "--cgroup", app, "--max-rate", 100, "--buffer-size", "8K")
        recorder.send_signal(signal.SIGSTOP)
        self.execute(self.binary, input="both\n" * 5000)
        tell(member, "both")
        recorder.send_signal(signal.SIGCONT)
        self.assertNotRegex(self.finish(recorder), "disarmed|cost|missing")
        self.assertEqual((self.info()["hits"], self.info()["lost"]), (2, 0))

    @alone  # another test's process that is born in a cgroup and ends could have been in this one
    def test_processes_that_have_ended_before_sdt_reads_of_them(self):
        """The children of a member lose no hit. One that enters from outside does, and that is said."""
        app = self.make("app")
        shell = self.start(*self.inside(app), "sh", "-c", "echo; read go; ./ticker 2 3 >out; ./ticker 1 4 >out; echo")
        shell.stdout.readline()
        recorder = self.start_recorder(*TICK, "-b", self.binary, "--cgroup", f"/{self.slice.name}/app")
        recorder.send_signal(signal.SIGSTOP)
        shell.communicate("go\n")
        self.execute(self.binary, 1, 100)
        self.execute(*self.inside(app), self.binary, 1, 50)
        self.execute(build("clone_into.c"), app, self.binary, 1, 50)
        recorder.send_signal(signal.SIGCONT)
        said, hits = ("the first hits of 2 processes may be missing", 10) if self.has_gaps() else \
            ("50 hits are left out", 60)
        self.assertIn(said, self.finish(recorder))
        self.assertEqual(len(self.hits()), hits)

    def test_a_thread_that_is_moved_alone_takes_no_other_along(self):
        pool, inside = self.make("pool"), self.make("pool/inside")
        (inside / "cgroup.type").write_text("threaded")
        for first_moves in False, True:
            workers = self.start(*self.inside(pool), build("two_threads.c"))
            threads = [int(tid) for tid in tell(workers, "").split()]
            moved = threads[not first_moves]
            recorder = self.start_recorder("-e", "threads:hit", "-b", workers.args[-1], "--cgroup", inside)
            (inside / "cgroup.threads").write_text(str(moved))
            wait_for(lambda: tell(workers, "") and self.hits(status=None), "a hit of the moved thread")
            self.finish(recorder)
            self.assertEqual({hit["tid"] for hit in self.hits()}, {moved})
            recorder = self.start_recorder("-e", "threads:hit", "--cgroup", inside)
            tell(workers, "")
            self.finish(recorder)
            self.assertEqual([hit["tid"] for hit in self.hits()], [moved])
            self.end(workers)

    def test_a_process_that_enters_brings_its_binary(self):
        app, outsider = self.make("app"), self.ticker()
        recorder = self.start_recorder(*TICK, "--cgroup", app)
        self.assertIn("has no process now", recorder.log.read_text())
        self.assertEqual(tell(outsider, 1), "0 0")
        self.move(outsider, app)
        tell(self.await_covered(outsider), 2)
        self.finish(recorder)
        self.assertEqual(self.ticks(), [(outsider.pid, 1), (outsider.pid, 2)])

    def test_a_child_that_is_started_straight_into_the_cgroup(self):
        app = self.make("app")
        recorder = self.start_recorder(*TICK, "-b", self.binary, "--cgroup", app)
        child = self.start(build("clone_into.c"), app, self.binary)
        wait_for(lambda: tell(child, 1) and self.hits(status=None), "a hit")
        self.finish(recorder)

    def test_inside_pid_and_cgroup_namespaces(self):
        box = self.make("box")
        app = self.make(f"box/app{os.getpid()}").name
        script = f'''mkdir own && mount -t cgroup2 none own || exit
            {SDT} record --engine {self.engine} -e ticker:tick -b ticker --cgroup own/{app} 2>log &
            until grep -q 'sdt: recording' log; do kill -0 $! || exit; sleep 0.01; done
            ./ticker 1 100
            for round in 1 2; do
                sh -c 'echo $$ > own/{app}/cgroup.procs
                       until {SDT} show sdt.evtr 2>&1 | grep -q "ticker:tick .*arg0=$0"; do ./ticker $(($0 + 1)) 1; done
                       mkdir -p own/neighbour$0/{app}; ./ticker $(($0 + 1)) 1' $round
                mkdir -p own/idle$round/{app}
                test $round = 2 || {{ rmdir own/{app}; mkdir own/{app}; }}
            done
            kill $!; wait $!'''
        self.execute(*self.inside(box), *OWN_PID_NAMESPACE, "--cgroup", "sh", "-c", script)
        story = [event["type"] for event in self.events() if event["type"] in ("hit", "restart")]
        self.assertEqual([kind for kind, _ in itertools.groupby(story)], ["hit", "restart", "hit"])
        self.assertEqual({number for _, number in self.ticks()}, {0})

    def test_a_hierarchy_of_version_1(self):
        if ":name=systemd:" not in Path("/proc/self/cgroup").read_text():
            self.skipTest("this machine has no hierarchy of version 1, and a new one would outlast the test")
        mount = self.folder / "v1"
        mount.mkdir()
        self.execute("mount", "-t", "cgroup", "-o", "none,name=systemd", "none", mount)
        self.addCleanup(self.execute, "umount", mount)
        unit = f"sdttest{os.getpid()}.service"
        app = mount / unit
        app.mkdir()
        self.addCleanup(app.rmdir)
        member, namesake = self.ticker(app), self.ticker(self.make(unit))
        # For --unit, the test's own mount of version 2 is then the only one, and not where systemd has its own.
        hidden = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"
        for target, prefix in (("--cgroup", app), ()), (("--unit", unit), hidden):
            recorder = self.start_recorder(*TICK, *target, prefix=prefix)
            self.move(namesake, self.slice / unit)
            tell(member, 1)
            tell(namesake, 1)
            self.finish(recorder)
            self.assertEqual([pid for pid, _ in self.ticks()], [member.pid])


@both_engines
class Units(CgroupCase):
    def setUp(self):
        super().setUp()
        self.unit = f"sdttest{os.getpid()}@15-main"
        self.path = f"system-sdttest.slice/{self.unit}.service"

    def restart(self, process):
        self.end(process)
        (self.slice / self.path).rmdir()
        return self.await_covered(self.ticker(self.make(self.path)))

    def test_across_a_restart_and_an_upgrade(self):
        first = self.ticker(self.make(self.path))
        namesake = self.ticker(self.make(f"container.scope/{self.unit}.service"))
        recorder = self.start_recorder(*TICK, "--unit", self.unit)
        tell(first, 1)
        tell(namesake, 1)
        second = self.restart(first)
        tell(second, 2)
        shutil.copy(build("ticker.c", "-O0"), self.folder / "new")
        (self.folder / "new").rename(self.binary)
        third = self.restart(second)
        tell(third, 1)
        self.finish(recorder)
        self.assertEqual(self.ticks(), [(first.pid, 0), (second.pid, 0), (second.pid, 1), (third.pid, 0)])
        story = [event for event in self.events() if event["type"] in ("hit", "restart")]
        self.assertEqual([event["type"] for event in story], ["hit", "restart", "hit", "hit", "restart", "hit"])
        self.assertEqual(story[1]["target"], f"{self.unit}.service")

    def test_trace_and_top(self):
        member, outsider = self.ticker(self.make(self.path)), self.ticker()
        for command, count in ("trace", lambda line: line["type"] == "hit"), ("top", lambda line: line.get("count", 0)):
            recorder = self.start_recorder("--json", *TICK, "--unit", self.unit, command=command)
            tell(member, 3)
            tell(outsider, 5)
            self.finish(recorder)
            self.assertEqual(sum(map(count, json_lines(recorder.stdout.read()))), 3, command)

    def test_an_installed_unit_is_awaited_by_its_alias(self):
        name = f"sdttest{os.getpid()}"
        install = f"mount -t tmpfs none /run && mkdir -p /run/systemd/system && cd /run/systemd/system && " \
                  f'touch {name}.service && ln -s {name}.service alias.service && cd "$OLDPWD" && exec "$@"'
        recorder = self.start_recorder(*TICK, "-b", self.binary, "--unit", "alias",
                                       prefix=("unshare", "--mount", "sh", "-c", install, "sh"))
        tell(self.await_covered(self.ticker(self.make(f"{name}.service"))), 2)
        self.finish(recorder)
        self.assertEqual([event["type"] for event in self.events() if event["type"] in ("hit", "restart")], ["hit"] * 2)

    def test_bad_targets(self):
        self.ticker(self.make(self.path))
        for words, status, message in [(("--unit", "sdttest-none"), 1, "neither running nor installed"),
                                       (("--cgroup", self.slice / "none"), 1, "there is no cgroup"),
                                       (("--cgroup", self.folder), 1, "there is no cgroup"),
                                       (("--unit", self.unit, "-e", "ticker:tack"), 1, "ticker:tick"),
                                       (("--unit", self.unit, "-a"), 2, "only one of"),
                                       (("--unit", "a", "--unit", "b"), 2, "twice"),
                                       (("--cgroup", ""), 2, "empty")]:
            self.assertIn(message, self.sdt("record", *TICK, *words, status=status).stderr)


class Outsiders(CgroupCase):
    """With default settings."""

    def setUp(self):
        if not SPARES_OTHERS:
            self.skipTest("a kernel before 6.12 cannot arm a target alone")
        super().setUp()
        self.app, self.other = self.make("app"), self.make("other")

    def test_they_are_not_armed_also_when_they_change_their_cgroup(self):
        member, outsider = self.ticker(self.app), self.ticker()
        recorder = self.start_recorder(*TICK, "--cgroup", self.app)
        self.move(outsider, self.other)
        newcomer = self.await_covered(self.ticker(self.app))
        self.assertEqual([tell(process, 1) for process in (member, newcomer, outsider, self.ticker())],
                         ["1 0", "1 0", "0 0", "0 0"])
        self.finish(recorder)

    def test_a_child_that_leaves_is_disarmed_and_the_members_lose_no_hit(self):
        member = self.ticker(self.app)
        parent = self.start(*self.inside(self.app), "sh", "-c", 'echo; read go; "$@"; true', "sh",
                            *self.inside(self.other), self.binary)
        parent.stdout.readline()
        recorder = self.start_recorder(*TICK, "--cgroup", self.app)
        print("go", file=parent.stdin, flush=True)
        fired = []
        wait_for(lambda: fired.append(tell(member, 10)) or tell(parent, 1) == "0 0", "the child to be disarmed")
        fired.append(tell(member, 10))
        self.finish(recorder)
        self.assertEqual(self.ticks(), [(member.pid, number) for number in range(10 * len(fired))])
        parent.communicate()

    def test_descriptors_do_not_grow_with_the_processes_that_have_entered(self):
        recorder = self.start_recorder(*TICK, "-b", self.binary, "--cgroup", self.app)
        descriptors = Path(f"/proc/{recorder.pid}/fd")
        self.end(self.await_covered(self.ticker(self.app)))
        before = len(os.listdir(descriptors))
        for _ in range(25):
            self.end(self.await_covered(self.ticker(self.app)))
        wait_for(lambda: len(os.listdir(descriptors)) < before + 20, "the descriptors to be closed")
        self.finish(recorder)


class Waits(CgroupCase):
    engine = "bpf"

    def test_only_members_have_waits(self):
        app = self.make("app")
        member, outsider = self.ticker(app), self.ticker()
        recorder = self.start_recorder(*TICK, "--off-cpu", "--cgroup", app)
        for process in [member, outsider] * 20:
            tell(process, 1)
        self.finish(recorder)
        self.assertEqual({event["pid"] for event in self.events() if event["type"] == "wait"}, {member.pid})
