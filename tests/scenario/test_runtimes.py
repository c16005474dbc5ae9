"""The names of functions that are in no binary: Python's, and those of a JIT."""
import os
import signal
import struct
from pathlib import Path

import programs
from harness import FIXTURES, OWN_PID_NAMESPACE, SLOWNESS, build, json_lines, need, tell, wait_for
from test_samples import FAST, SampleCase, names

JAVA = """class Main {
    static long mix(long x) { for (int i = 0; i < 100000; i++) x = x * 31 + (x >> 7) + i; return x; }
    public static void main(String[] a) throws Exception {
        long x = 0;
        do {
            for (int i = 0; i < 4000; i++) x += mix(x);
            System.out.println(x);
        } while (System.in.read() >= 0);
    }
}"""


def python_frames(event):
    return [[frame["function"], frame["binary"], frame["line"]] for frame in event["stack"] if "line" in frame]


class Python(SampleCase):
    def check(self, python):
        library = build("callback.c", "-shared", "-fPIC")
        target = self.start(python, "-I", "-Wignore", FIXTURES / "frames.py", library, 0.1 * SLOWNESS)
        wait_for(lambda: str(library) in Path(f"/proc/{target.pid}/maps").read_text(), "the library")
        recorder = self.start_recorder("-g", FAST, "-e", "callback:here", "-p", target.pid)
        expected = json_lines(target.communicate("\n")[0])
        self.finish(recorder, sending=None)
        hits = self.hits()
        self.assertEqual([python_frames(hit) for hit in hits], expected)
        self.assertEqual(len({hit["tid"] for hit in hits}), 3)
        for hit in hits:
            self.assertEqual([name for name in names(hit) if name in ("fire", "größe", "call_back", "数える")],
                             ["fire", "größe", "call_back", "数える"])
            self.assertFalse(hit.get("stack_cut"))
            # Before ARMv8.1, a page that a fork has not touched counts as not in memory.
            may_lack = hit["pid"] != target.pid and os.uname().machine == "aarch64"
            self.assert_most([sample for sample in self.samples() if sample["tid"] == hit["tid"]],
                             lambda sample: {"spin", "work"} <= set(names(sample)) or
                             (may_lack and "not in memory" in sample.get("stack_cut", "")), 0.6)

    def test_3_11(self):
        self.check(programs.python())

    def test_3_12(self):
        self.check(programs.newer_python("3.12"))

    def test_3_13(self):
        self.check(programs.newer_python("3.13"))

    def test_a_launched_interpreter_has_frames_however_late_sdt_looks(self):
        recorder = self.start_recorder("-g", "-e", "python:import__find__load__start", "--", "sh", "-c",
                                       f"echo; read go; {programs.python()} -S -c 'import colorsys'; echo")
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        tell(recorder, "go")
        self.finish(recorder, sending=signal.SIGCONT)
        [hit] = [hit for hit in self.hits() if hit["args"]["module"] == "colorsys"]
        self.assertEqual(python_frames(hit), [["<module>", "<string>", 1]])

    def test_stacks_from_before_an_interpreter_is_found_are_counted_and_its_next_process_has_frames(self):
        library = build("callback.c", "-shared", "-fPIC")
        (self.folder / "loop").write_text('while read python; do $python -Ic "import ctypes, os, sys; '
                                          'ctypes.CDLL(sys.argv[1]).fire(); '
                                          'print(os.getpid())" "$1"; done')
        shell = self.start("sh", "loop", library)
        recorder = self.start_recorder("-g", "-e", "callback:here", "-b", library, "-p", shell.pid)
        for count in 1, 2:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            tell(shell, programs.python())
            recorder.send_signal(signal.SIGCONT)
            wait_for(lambda: len(self.hits(status=None)) == count, "the hit")
        self.assertIn("1 stack has the interpreter's C functions", self.finish(recorder))
        self.assertEqual([*map(python_frames, self.hits())], [[], [["<module>", "<string>", 1]]])

    def test_an_interpreter_in_a_library_that_sdt_launches(self):
        need("/usr/lib/x86_64-linux-gnu/libpython3.11.so.1" if os.uname().machine == "x86_64" else
             "/usr/lib/aarch64-linux-gnu/libpython3.11.so.1")
        script = "import time\ndef spin():\n while time.thread_time() < 0.3: sum(range(9999))\nspin()"
        self.sdt("record", FAST, "--", build("embed.c", "-l:libpython3.11.so.1"), "-I", "-c", script)
        self.assert_most(self.samples(), lambda sample: python_frames(sample) == [
            ["spin", "<string>", 3], ["<module>", "<string>", 4]], 0.6)

    def test_another_version_has_native_frames_and_a_reason(self):
        data = programs.python().read_bytes()
        version = int(self.execute(programs.python(), "-c", "import sys; print(sys.hexversion)").stdout)
        (self.folder / "future").write_bytes(data.replace(struct.pack("<Q", version), struct.pack("<Q", 0x031400f0)))
        (self.folder / "future").chmod(0o755)
        done = self.sdt("record", FAST, "--", "./future", "-I", "-c", "for _ in range(3000000): pass")
        self.assertEqual(done.stderr.count("no Python ones: sdt reads those of Python 3.11 to 3.13"), 1)
        self.assert_most(self.samples(), lambda sample: "_PyEval_EvalFrameDefault" in names(sample), 0.5)
        self.assertFalse(any(map(python_frames, self.samples())))


class PerfMap(SampleCase):
    """The target is process 1 of a container with its own /tmp, and runs as nobody."""

    def setUp(self):
        super().setUp()
        (self.folder / "tmp").mkdir(0o755)
        self.map = self.folder / "tmp/perf-1.map"
        program = programs.private_copy(build("hot.c"), self.folder / "tmp")
        self.target = self.start(*OWN_PID_NAMESPACE, "sh", "-c", "mount --bind tmp /tmp && exec setpriv --reuid 65534 "
                                 "/tmp/hot jit 0")
        self.addCleanup(self.target.stdin.close)
        self.assertEqual(self.target.stdout.readline(), "done\n")
        self.recorder = self.start_recorder("-g", "--json", "-b", program, "-e", "hot:here", "-p", self.target.pid,
                                            command="trace")

    def name(self):
        """Of the compiled function, in the next hit."""
        tell(self.target, "")
        while (event := json_lines(self.recorder.stdout.readline())[0])["type"] != "hit":
            pass
        self.assertEqual(names(event)[:1] + names(event)[2:4], ["callback", "run_compiled", "main"])
        self.assertEqual((event["stack"][1]["binary"], event.get("stack_cut")), (None, None))
        return names(event)[1]

    def test_names_follow_the_file(self):
        self.assertIsNone(self.name())
        self.map.write_text("junk\n70000000 2 too short\n6fffffff 1 neighbour\n")
        self.assertIsNone(self.name())
        with open(self.map, "a") as file:
            file.write("0x70000000 0x20 LazyCompile:*first app.js:1\r\n")
        self.assertEqual(self.name(), "LazyCompile:*first app.js:1")
        with open(self.map, "a") as file:
            file.write("70000000 18 in its place")
        self.assertEqual(self.name(), "in its place")
        self.map.write_text("70000000 18 written anew\n" + "10 1 other\n" * 100)
        os.chown(self.map, 65534, 65534)
        self.assertEqual(self.name(), "written anew")

    def test_a_file_that_the_process_cannot_have_written_is_not_read(self):
        (self.folder / "tmp/real").write_text("70000000 20 forged\n")
        for name, make in {
            "a link": lambda: self.map.symlink_to("real"),
            "a hard link": lambda: os.link(self.folder / "tmp/real", self.map),
            "a FIFO": lambda: os.mkfifo(self.map),
            "another user's": lambda: (self.map.write_text("70000000 20 forged\n"), os.chown(self.map, 1, 1)),
            "an earlier process's": lambda: (self.map.write_text("70000000 20 stale\n"), os.utime(self.map, (1, 1))),
        }.items():
            with self.subTest(name):
                make()
                self.assertIsNone(self.name())
                self.map.unlink()

    def test_a_file_without_end_does_not_hold_the_recording_up(self):
        self.map.write_text("70000000 20 first\n")
        os.truncate(self.map, 1 << 40)
        self.assertEqual([self.name(), self.name()], ["first"] * 2)
        self.finish(self.recorder)


class JavaCase(SampleCase):
    def compile_java(self):
        """Gives the command that runs it."""
        need(programs.JAVA_HOME / "bin/javac")
        (self.folder / "Main.java").write_text(JAVA)
        self.execute(programs.JAVA_HOME / "bin/javac", "Main.java")
        return programs.java(), "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Main::mix", "Main"


class HotSpot(JavaCase):
    def test_with_frame_pointers_a_stack_goes_through_compiled_methods(self):
        java, *words = self.compile_java()
        self.sdt("record", "--", java, "-XX:+PreserveFramePointer", *words, input="")
        self.assert_most([sample for sample in self.samples() if names(sample)[:1] == ["Main.mix"]],
                         lambda sample: "JavaMain" in names(sample) and not sample.get("stack_cut"))

    def test_for_a_running_jvm_sdt_says_how_to_make_the_map(self):
        target = self.start(*self.compile_java())
        path = Path(f"/tmp/perf-{target.pid}.map")
        path.unlink(missing_ok=True)
        self.addCleanup(path.unlink, missing_ok=True)
        target.stdout.readline()
        recorder = self.start_recorder("-p", target.pid)
        [line] = [line for line in recorder.log.read_text().splitlines() if "jcmd" in line]
        self.assertFalse(path.exists())
        program, *words = line[line.index("jcmd"):].split()
        self.execute(programs.JAVA_HOME / "bin" / program, *words)
        tell(target, "")
        self.finish(recorder)
        self.assert_most(self.samples(), lambda sample: names(sample)[:1] == ["long Main.mix(long)"], 0.5)
