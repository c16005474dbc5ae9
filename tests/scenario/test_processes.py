"""Who made each hit: process trees, namespaces, and code that is loaded late."""
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import programs
from harness import OWN_PID_NAMESPACE, SDT, KernelCase, both_engines, build, need, only_with, tell, wait_for

STEP = "lives:step(n,_)"
# Elsewhere the kernel does not tell how a process ended.
IN_FIRST_NAMESPACE = os.stat("/proc/self/ns/pid").st_ino == 0xEFFFFFFC


def announced(output):
    """What the fixture said of each hit."""
    rows = (line.split(" ", 3) for line in output.splitlines() if line[:1].isdigit())
    return sorted((int(n), int(pid), int(tid), name) for n, pid, tid, name in rows)


def changed_bytes(pid, program):
    """How much a process's code, and the mappings before it, differ from the file."""
    image, changed = program.read_bytes(), 0
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for span, rights, offset, *_ in (line.split() for line in maps if str(program) in line):
            start, end = (int(address, 16) for address in span.split("-"))
            memory.seek(start)
            changed += sum(a != b for a, b in zip(memory.read(end - start), image[int(offset, 16):]))
            if "x" in rights:
                return changed


@both_engines
class Processes(KernelCase):
    def recorded(self):
        return sorted((hit["args"]["n"], hit["pid"], hit["tid"], hit["comm"]) for hit in self.hits())

    def story(self, prefix=()):
        program = build("lives.c")
        steps = announced(self.sdt("record", "-e", STEP, "--", program, "story", status=3, prefix=prefix).stdout)
        self.assertEqual(len(steps), 6)
        self.assertEqual(self.recorded(), steps)
        main, first, second = steps[0][1], steps[2][1], steps[3][1]
        events = [event for event in self.events() if event["type"] in ("fork", "exec", "exit")]
        self.assertEqual([(event["type"], event["pid"]) for event in events],
                         [("exec", main), ("fork", main), ("exit", first), ("fork", main), ("exit", second),
                          ("exec", main), ("exit", main)])
        self.assertEqual([events[5]["path"], events[6]["status"]], [str(program), 3])
        return events

    def test_fork_exec_rename_and_exit(self):
        events = self.story()
        if IN_FIRST_NAMESPACE:
            self.assertEqual([events[2]["status"], events[4]["signal"]], [7, signal.SIGKILL])

    def test_inside_a_pid_namespace(self):
        self.story(OWN_PID_NAMESPACE)

    def test_inside_a_pid_namespace_without_its_proc(self):
        self.story(("unshare", "--pid", "--fork"))

    def test_processes_that_live_a_moment(self):
        for prefix in (), OWN_PID_NAMESPACE:
            done = self.sdt("record", "-e", STEP, "--", build("lives.c"), "swarm", 1000, prefix=prefix)
            self.assertEqual(self.recorded(), announced(done.stdout))
            self.assertEqual(sum(event["type"] == "exit" for event in self.events()), 1001)

    def test_pid_that_is_used_again(self):
        done = self.sdt("record", "-e", STEP, "--", build("lives.c"), "reuse", prefix=OWN_PID_NAMESPACE)
        self.assertEqual(self.recorded(), announced(done.stdout))
        self.assertEqual([name for _, _, _, name in self.recorded()], ["first", "second"])

    def test_set_uid_exec_is_not_an_exit(self):
        program = shutil.copy(build("lives.c"), self.folder)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        done = self.sdt("record", "-e", STEP, "--", "sh", "-c", f"{program} again; true")
        # BPF arms it again a moment after its exec, which may be too late for the hit.
        missed = [[]] if "ran unarmed for a moment" in done.stderr else []
        self.assertIn(self.recorded(), [announced(done.stdout), *missed])
        self.assertEqual(sum(event["type"] == "exit" for event in self.events()), 2)

    def serve(self, *command):
        server = self.start(*command, "serve")
        self.assertEqual(server.stdout.readline(), "ready\n")
        return server

    def test_pids_cover_threads_and_children_and_end_with_them(self):
        first, second, bystander = (self.serve(build("lives.c")) for _ in range(3))
        recorder = self.start_recorder("-e", STEP, "-p", f"{first.pid},{second.pid}")
        bystander.communicate("\n")
        output = first.communicate("\n")[0] + second.communicate("\n")[0]
        self.finish(recorder, sending=None)
        self.assertEqual(len(announced(output)), 8)
        self.assertEqual(self.recorded(), announced(output))

    def test_pid_from_inside_a_pid_namespace(self):
        script = (f"mkfifo in; {build('lives.c')} serve <in >out & exec 3>in; until [ -s out ]; do sleep 0.01; done;"
                  f"{SDT} record --engine {self.engine} -e '{STEP}' -p $! 2>log &"
                  "until grep -qs 'sdt: ' log; do sleep 0.01; done;"
                  "echo >&3; wait $!; cat out")
        steps = announced(self.execute(*OWN_PID_NAMESPACE, "sh", "-c", script).stdout)
        self.assertEqual(len(steps), 4)
        self.assertEqual(self.recorded(), steps)

    def test_exec_by_a_thread_that_outlived_the_first(self):
        process = self.start(build("lives.c"), "orphan")
        process.stdout.readline()
        wait_for(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text(), "the first thread's end")
        recorder = self.start_recorder("-e", STEP, "-p", process.pid)
        steps = announced(process.communicate("\n")[0])
        self.finish(recorder, sending=None)
        self.assertEqual(len(steps), 2)
        self.assertEqual(self.recorded(), steps)

    def test_status_is_that_of_the_process_whichever_thread_ends_last(self):
        self.sdt("record", "-e", STEP, "--", build("lives.c"), "racers", 2000)
        statuses = [event["status"] for event in self.events() if event["type"] == "exit"]
        self.assertEqual(statuses, [3 if IN_FIRST_NAMESPACE else None] * 2000 + [0])

    def test_whole_system_has_the_stack_of_a_child_that_is_gone(self):
        ticker = self.start(build("lives.c"), "later")
        ticker.stdout.readline()
        recorder = self.start_recorder("-g", "-e", STEP, "-b", build("lives.c"))
        ticker.communicate("\n")
        self.finish(recorder)
        self.assertIn("main", [frame["function"] for frame in self.hits()[0]["stack"]])

    def test_target_that_never_runs_the_binary_is_told_so(self):
        done = self.sdt("record", "-e", STEP, "-b", build("lives.c"), "--", "true")
        self.assertIn("no process of the target ran", done.stderr)
        self.assertNotIn("warning", self.sdt("record", "-e", STEP, "--", build("lives.c")).stderr)

    def test_daemon_is_recorded_after_the_command_ends(self):
        recorder = self.start_recorder("-e", "ticker:tick", "--", "sh", "-c", f"exec 3<&0; {build('ticker.c')} <&3 & exit 5")
        wait_for(lambda: "the target has ended" in recorder.log.read_text(), "the notice")
        tell(recorder, 4)
        recorder.stdin.close()
        self.finish(recorder, sending=None, status=5)
        self.assertEqual(self.info()["hits"], 4)

    def test_postgres_under_pgbench_agrees_with_its_log(self):
        server = programs.Postgres(self, log_statement="all").start()
        server.client("pgbench", "-i", "-q")
        logged_before = len(server.log.read_text())
        recorder = self.start_recorder("-e", "postgresql:query__start", "-p", server.pid, "--max-string", 1024)
        server.client("pgbench", "-c", 8, "-C", "-t", 40, "-n")
        server.stop()
        self.finish(recorder, sending=None)
        logged = re.findall(r"^(\d+) LOG:  statement: (.*)$", server.log.read_text()[logged_before:], re.M)
        self.assertGreater(len(logged), 8 * 40 * 7)
        self.assertEqual(sorted((str(hit["pid"]), hit["args"]["query"]) for hit in self.hits()), sorted(logged))
        self.assertEqual(self.info()["lost"], 0)


@both_engines
class Places(KernelCase):
    def record_ticks(self, ticker, pid, bystander=None):
        self.assertEqual(tell(ticker, "sem"), "0 0")
        recorder = self.start_recorder("-e", "ticker:tick", "-p", pid)
        if bystander:
            self.assertEqual(tell(bystander, 7), "1 0")
        tell(ticker, 3)
        self.finish(recorder)
        self.assertEqual([hit["args"]["arg1"] for hit in self.hits()], [0, 1, 2])
        self.assertEqual(tell(ticker, "sem"), "0 0")

    @only_with("tracefs")
    def test_container_with_a_deleted_binary_beside_a_bystander(self):
        program = shutil.copy(build("ticker.c"), self.folder / "a name with spaces")
        container, bystander = self.start(*OWN_PID_NAMESPACE, program), self.start(program)
        tell(container, "sem")
        tell(bystander, "sem")
        os.unlink(program)
        pid = int(self.execute("pgrep", "-P", container.pid).stdout)
        self.record_ticks(container, pid, bystander)
        self.assertEqual({hit["pid"] for hit in self.hits()}, {pid})
        container.stdin.close()

    def test_overlayfs_in_another_mount_namespace(self):
        script = ("mount -t tmpfs none layers; cd layers; mkdir lower upper work merged; cp $0 lower;"
                  "mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged && exec merged/ticker")
        (self.folder / "layers").mkdir()
        ticker = self.start("unshare", "--mount", "sh", "-c", script, build("ticker.c"))
        self.record_ticks(ticker, ticker.pid)

    def test_memfd(self):
        script = ("import os, sys; fd = os.memfd_create('ticker'); os.write(fd, open(sys.argv[1], 'rb').read());"
                  "os.execve(fd, ['ticker'], {})")
        ticker = self.start(sys.executable, "-c", script, build("ticker.c"))
        self.record_ticks(ticker, ticker.pid)

    def test_binary_that_is_replaced(self):
        program = shutil.copy(build("ticker.c"), self.folder)
        ticker = self.start(program)
        recorder = self.start_recorder("-e", "ticker:tick", "-b", program)
        os.rename(shutil.copy(program, self.folder / "new"), program)
        wait_for(lambda: "was replaced" in recorder.log.read_text(), "the warning")
        tell(ticker, 2)
        self.finish(recorder)
        self.assertEqual(self.info()["hits"], 2)
        self.assertTrue(any("was replaced" in event.get("text", "") for event in self.events()))


@both_engines
class LateCode(KernelCase):
    def test_plugin_is_armed_when_it_is_loaded(self):
        for linker in "bfd", "lld":
            need(f"ld.{linker}")
            plugin = build("plugin_work.c", "-shared", "-fPIC", f"-fuse-ld={linker}")
            recorder = self.start_recorder("-e", "plugin:work", "--follow-libs", "--", "sh", "-c",
                                           f'read it; exec {build("plugin_host.c")} "$it"', env={"SDT_CACHE_DIR": linker})
            print(plugin, file=recorder.stdin, flush=True)
            wait_for(lambda: "armed 1 site" in recorder.log.read_text(), "arming")
            wait_for(lambda: self.sdt("show", status=None).stdout.count(plugin.name), "the site in the trace")
            recorder.communicate("\n\n\n")
            self.assertEqual(recorder.returncode, 0)
            events = [event for event in self.events() if event["type"] in ("armed", "hit")]
            self.assertEqual([event.get("args", {}).get("arg0") for event in events], [None, 0, 1, 2])
            self.assertRegex(self.sdt("report").stderr, "while recording: armed 1 site .* were not seen")

    def test_library_of_lld_has_its_semaphore_from_its_first_instruction(self):
        need("ld.lld")
        library = build("plugin_work.c", "-shared", "-fPIC", "-fuse-ld=lld", "-DAT_LOAD")
        host = build("plugin_host.c", "-Wl,--no-as-needed", str(library))
        done = self.sdt("record", "-e", "plugin:work", "--", host, library, input="\n")
        self.assertEqual([hit["args"]["arg0"] for hit in self.hits()], [-1, 0])
        self.assertNotIn("warning", done.stderr)

    def test_later_process_of_lld_gets_its_semaphore_and_loses_every_breakpoint(self):
        need("ld.lld")
        # The first shares the page of the semaphore, and both that of the site.
        for flags, misses_hits in (("-fuse-ld=lld",), True), (("-fuse-ld=lld", "-Wl,-z,norelro"), False):
            program = build("ticker.c", *flags)
            recorder = self.start_recorder("-e", "ticker:tick", "-b", program)
            ticker = self.start(program)
            wait_for(lambda: tell(ticker, "sem") != "0 0", "the semaphore")
            self.assertGreater(changed_bytes(ticker.pid, program), 0)
            tell(ticker, 2)
            self.assertEqual("1 process may have missed hits" in self.finish(recorder), misses_hits)
            self.assertEqual(self.info()["hits"], 2)
            self.assertEqual(tell(ticker, "sem"), "0 0")
            self.assertEqual(changed_bytes(ticker.pid, program), 0)

    def test_jvm_collections_agree_with_its_log(self):
        need("javac")
        (self.folder / "Collect.java").write_text(
            "class Collect { public static void main(String[] a) { for (int i = 0; i < 9; i++) System.gc(); } }")
        self.execute("javac", "Collect.java")
        self.sdt("record", "-e", "hotspot:gc__*", "--", "java", "-XX:+UseSerialGC", "-Xlog:gc:file=gc.log", "Collect",
                 env={"PATH": f"{programs.java().parent}:{os.environ['PATH']}"})
        pauses = (self.folder / "gc.log").read_text().count("Pause")
        self.assertEqual(pauses, 9)
        self.assertEqual([hit["probe"] for hit in self.hits()], ["hotspot:gc__begin", "hotspot:gc__end"] * pauses)

    def test_known_probe_that_never_turns_up_is_a_failure(self):
        done = self.sdt("record", "-e", "hotspot:gc__begin", "--", "true", status=125)
        self.assertIn("no probe matches 'hotspot:gc__begin'", done.stderr)
