"""The jump engine: the program behaves as untraced, losses are exact, and what cannot be done is refused."""
import os
import shutil
import signal

from elf_notes import on_x86_64
from harness import SDT, SLOWNESS, Case, KernelCase, build, need_namespaces, tell, wait_for
from unprivileged import JumpCase, need_jump, public_sdt

HIT = "state:hit(n,text:str)"


class Behaviour(JumpCase):
    def record_state(self, mode, *flags):
        done = self.sdt("record", *flags, "-e", HIT, "--", build("jump/state.c"), mode)
        self.assertEqual(self.info()["engine"], "jump")
        return done.stdout

    def losses(self):
        return [event for event in self.events() if event["type"] == "lost"]

    def test_a_leaf_keeps_its_vector_registers_flags_red_zone_and_errno(self):
        untraced = self.execute(build("jump/state.c"), "leaf").stdout
        self.assertEqual(untraced.count("1 1 "), 11)
        self.assertEqual(self.record_state("leaf"), untraced)
        self.assertEqual([hit["unavailable"] for hit in self.hits()], [{"text": "its memory cannot be read"}] * 11)

    def test_a_signal_handler_fires_in_the_middle_of_a_hit(self):
        in_loop, in_handler = map(int, self.record_state("signals").split())
        numbers = [hit["args"]["n"] for hit in self.hits()]
        self.assertEqual([n for n in numbers if n >= 0], list(range(in_loop)))
        self.assertEqual([-n for n in numbers if n < 0], list(range(1, in_handler + 1)))

    def test_handlers_that_jump_out_of_hits_do_not_use_up_the_buffer(self):
        self.record_state("escapes", "--buffer-size", "4M")
        self.assertEqual(sum(hit["args"]["text"] == "afterwards" for hit in self.hits()), 1000)
        self.assertLessEqual({loss["reason"] for loss in self.losses()}, {"a signal handler jumped out of the hit"})

    def test_a_text_that_is_being_taken_away_is_read_or_null(self):
        for mode, count in ("unmaps", 5000), ("truncates", 20000):
            self.record_state(mode)
            hits = self.hits()
            self.assertEqual(len(hits), count)
            self.assertLessEqual({hit["args"]["text"] for hit in hits}, {"", None})

    def test_a_child_of_vfork_has_its_own_pid(self):
        said = self.record_state("vfork").splitlines()
        self.assertEqual([f"{hit['args']['n']} {hit['pid']}" for hit in self.hits()], said)

    def test_a_program_that_confines_itself_lives_and_its_hits_are_counted(self):
        self.record_state("seccomp")
        self.assertEqual([hit["args"]["text"] for hit in self.hits()], ["free"])
        self.assertTrue(any("confines itself" in event.get("text", "") for event in self.events()))
        self.assertEqual([(loss["count"], "seccomp" in loss["reason"]) for loss in self.losses()], [(5, True)])

    def test_an_exception_passes_a_call_that_was_moved(self):
        program = build("jump/throws.cc", "-fno-pie", "-no-pie", cc="g++")
        done = self.sdt("record", "-e", "throws:*", "--", program)
        self.assertEqual(done.stdout, "0 1\n1 2\n2 3\n3 4\n")
        self.assertEqual([hit["probe"] for hit in self.hits()], ["throws:direct", "throws:indirect"] * 2)

    def test_the_first_instruction_of_a_function_still_does_its_work(self):
        (self.folder / "entries.d").write_text(
            "provider entries { probe start(); probe call(); };\n"
            "#pragma sdt preset entries\n#pragma sdt record entries:*\n"
            "#pragma sdt entry entries:call with_variable with_jump with_zero_test with_bit_test with_load\n")
        done = self.sdt("record", "--preset", "entries.d", "--", build("jump/entries.c", "-rdynamic"))
        self.assertEqual(done.stdout, "47 41 49 44 80\n")
        self.assertEqual(sum(hit["probe"] == "entries:call" for hit in self.hits()), 12, done.stderr)

    @on_x86_64
    def test_programs_with_sanitizers_run(self):
        for sanitizer in "address", "thread":
            self.sdt("record", "-e", "ticker:tick", "--", "setarch", "-R", build("ticker.c", f"-fsanitize={sanitizer}"),
                     2, 3)
            self.assertEqual(self.info()["hits"], 6, sanitizer)

    def test_the_program_runs_on_and_starts_others_after_sdt_is_killed(self):
        ticker = build("ticker.c")
        recorder = self.start_recorder("--buffer-size", "64K", "-e", "ticker:tick", "--", "sh", "-c",
                                       f"{ticker}; {ticker} 1 1; echo $?")
        self.assertEqual(tell(recorder, 1), "1 0")
        self.finish(recorder, signal.SIGKILL, -signal.SIGKILL)
        said = recorder.log.read_text()
        self.assertEqual(tell(recorder, 100000), "1 0")
        recorder.stdin.close()
        self.assertRegex(recorder.stdout.read(), r"^0 \d+ \d+\n0\n$")
        self.assertEqual(recorder.log.read_text(), said)


class LateLibraries(JumpCase):
    def record_loads(self, *words):
        library = build("plugin_work.c", "-shared", "-fPIC", "-DAT_LOAD", "-fstack-protector-all")
        done = self.sdt("record", "-e", "plugin:work", *words[:-1], "--", build("jump/reloader.c"), library, 20,
                        *words[-1].split())
        self.assertNotIn("warning", done.stderr)
        self.assertEqual([hit["args"]["arg0"] for hit in self.hits()], [-1] * 20)
        self.assertEqual(done.stdout, "0\n")

    def test_the_constructor_of_an_unknown_library_fires_at_each_load(self):
        self.record_loads("--follow-libs", "")

    def test_stubs_find_room_in_a_crowded_process(self):
        self.record_loads("--follow-libs", "crowded")

    def test_a_library_that_cannot_be_seen_in_time_is_named(self):
        for library_flags, host_flags in (["-nostartfiles"], []), ([], ["-pg", "-rdynamic"]):
            library = build("plugin_work.c", "-shared", "-fPIC", *library_flags)
            done = self.sdt("record", "-e", "plugin:work", "-b", library, "--", build("plugin_host.c", *host_flags),
                            library, input="\n")
            self.assertRegex(done.stderr, f"the hits of {library} are missed .* the compiler's start files, .* -pg")


class OtherWaysToStart(JumpCase):
    WAYS = "execl", "execle", "execlp", "fexecve", "execveat", "system", "popen"

    def record(self, *words):
        """Gives what was printed, and the names that the trace says are not recorded."""
        done = self.sdt("record", "-e", "ticker:tick", "-b", build("ticker.c"), "--", build("jump/starter.c"), *words)
        notes = [event.get("text", "") for event in self.events()]
        return done.stdout, [note.split("'")[1] for note in notes if "is not recorded" in note]

    def test_a_child_is_recorded_or_named(self):
        ticker = str(build("ticker.c"))
        for way in self.WAYS:
            with self.subTest(way):
                self.assertEqual((self.record(way, ticker)[1], self.info()["hits"]), ([], 2))
                said, missed = self.record(way, ticker, "cleared")
                self.assertRegex(said, r"^0 \d+ \d+\n$")
                self.assertEqual((missed, self.info()["hits"]), ([ticker], 0))

    def test_a_child_of_a_bare_system_call_is_recorded_or_named(self):
        ticker = build("ticker.c")
        for cleared, hits in ([], 2), (["cleared"], 0):
            recorder = self.start_recorder("-e", "ticker:tick", "-b", ticker, "--", build("jump/starter.c"), "bare",
                                           ticker, *cleared)
            tell(recorder, 2)
            wait_for(lambda: not cleared or f"'{ticker}' (pid " in recorder.log.read_text(), "the warning")
            recorder.stdin.close()
            self.assertEqual(("is not recorded" in self.finish(recorder, sending=None), self.info()["hits"]),
                             (bool(cleared), hits))

    def test_a_start_that_fails_is_no_miss(self):
        for way in self.WAYS:
            self.assertEqual(self.record(way, "/absent"), ("failed\n", []), way)

    def test_a_library_in_another_namespace_of_the_loader_is_named(self):
        library = str(build("plugin_work.c", "-shared", "-fPIC", "-DAT_LOAD"))
        self.assertEqual(self.record("dlmopen", library), ("", [library]))


class Losses(JumpCase):
    def start_ticker(self, *flags):
        recorder = self.start_recorder(*flags, "-e", "ticker:tick", "--", build("ticker.c"))
        tell(recorder, "sem")
        return recorder

    def end_ticker(self, recorder):
        recorder.stdin.close()
        return self.finish(recorder, sending=None)

    def test_each_loss_is_exact_and_stands_at_its_gap(self):
        recorder = self.start_ticker("--buffer-size", "16K")
        for _ in range(3):
            recorder.send_signal(signal.SIGSTOP)
            tell(recorder, 20000)
            recorder.send_signal(signal.SIGCONT)
            tell(recorder, 20000)
        last_line = self.end_ticker(recorder).splitlines()[-1]
        expected = 0
        for event in self.events():
            if event["type"] == "hit":
                self.assertLessEqual(event["args"]["arg1"], expected, "a gap without a loss before it")
                expected += 1
            expected += event.get("count", 0)
        self.assertEqual(expected, 120000)
        self.assertIn(f"{self.info()['lost']:,} lost (raise --buffer-size", last_line)

    def test_many_threads_keep_their_order_and_their_count(self):
        each = int(4000 / SLOWNESS)
        done = self.sdt("record", "-e", "ticker:tick", "--", build("ticker.c"), 16, each)
        numbers = {tuple(map(int, line.split())): [] for line in done.stdout.splitlines()}
        for hit in self.hits():
            numbers[hit["args"]["arg0"], hit["pid"], hit["tid"]].append(hit["args"]["arg1"])
        self.assertEqual(list(numbers.values()), [list(range(each))] * 16)

    def test_a_filter_selects(self):
        self.sdt("record", "-e", "ticker:tick", "--filter", "arg1 >= 97", "--", build("ticker.c"), 1, 100)
        self.assertEqual([hit["args"]["arg1"] for hit in self.hits()], [97, 98, 99])

    def test_after_the_recording_the_program_goes_on(self):
        recorder = self.start_ticker("--max-rate", 1000)
        tell(recorder, 2000)
        wait_for(lambda: "waiting for the command" in recorder.log.read_text(), "the end")
        tell(recorder, 5)
        self.assertIn("--max-rate", self.end_ticker(recorder))
        self.assertEqual(self.info()["hits"], 2000)


class Refusals(JumpCase):
    def refused(self, *words, status=125, **options):
        done = self.sdt("record", "-e", "ticker:tick", *words, status=status, **options)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_programs_that_the_library_cannot_enter(self):
        self.assertRegex(self.refused("--", build("ticker.c", "-static"), 1, 1), "linked statically\n.* as root")
        self.assertIn("shadow stack", self.refused("--", build("ticker.c"), 1, 1,
                                                   env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=SHSTK"}))
        program = shutil.copy(build("ticker.c"), self.folder)
        os.chmod(program, 0o4755)
        if os.geteuid() == 0:
            self.assertIn("set-uid", self.refused("--", program, 1, 1))

    def test_what_needs_uprobes(self):
        self.assertRegex(self.refused("--off-cpu", "--", build("ticker.c"), 1, 1), "--off-cpu .*root")
        self.assertRegex(self.refused("-g", "--", build("ticker.c"), 1, 1), "--stacks .*root")
        self.assertIn("sudo", self.refused("-p", os.getpid(), status=1))
        self.assertIn("only a command", self.refused("--engine", "jump", "-p", os.getpid(), status=2))

    def test_a_child_that_loses_the_library_is_named(self):
        ticker, static = build("ticker.c"), build("ticker.c", "-static")
        done = self.sdt("record", "-e", "ticker:tick", "--", "sh", "-c",
                        f"env -i {ticker} 1 1; {static} 1 1; ./absent 2>&-; {ticker} 1 2")
        self.assertEqual([line.split("'")[1] for line in done.stderr.splitlines() if "is not recorded" in line],
                         [str(ticker), str(static)])
        self.assertEqual(self.info()["hits"], 2)

    @on_x86_64
    def test_a_program_with_little_address_space_keeps_all_of_it(self):
        done = self.sdt("record", "-e", "ticker:tick", "-b", build("ticker.c"), "--", "sh", "-c",
                        "ulimit -v 500000; grep -c SYSV /proc/self/maps; true")
        self.assertEqual(done.stdout, "0\n")
        self.assertRegex(done.stderr, "grep' .* is not recorded: .*ulimit -v")

    def test_a_site_without_a_safe_patch_is_refused_by_name(self):
        (self.folder / "stuck.c").write_text(
            "#include <sys/sdt.h>\nint main(void) { STAP_PROBE(app, free); __asm__(\".nops 32\");"
            '__asm__ volatile(STAP_PROBE_ASM(app, stuck,) "ret; .long 0" :::); }\n')
        self.execute("gcc", "-O2", "stuck.c", "-o", "stuck")
        done = self.sdt("record", "-e", "app:*", "--", "./stuck", status=125)
        self.assertRegex(done.stderr, r"a site of app:stuck is not armed, at 0x\w+ in \S+/stuck: no jump.*\n"
                                      r".*cannot patch 1 selected site\n.*--skip-unpatchable.* as root")
        self.assertFalse((self.folder / "sdt.evtr").exists())
        for words in ("app:free",), ("app:*", "--skip-unpatchable"):
            done = self.sdt("record", "-n", "-e", *words, "--", "./stuck")
            self.assertRegex(done.stdout, r"^\w+ +app:free .* a jump.*\n$")
        self.assertNotIn("--skip", self.sdt("record", "-e", "app:stuck", "--", "./stuck", status=125).stderr)

    def test_hits_in_another_pid_namespace_are_counted(self):
        need_namespaces()
        self.execute(public_sdt(), "record", "--engine", "jump", "-e", "ticker:tick", "-b", build("ticker.c"), "--",
                     "unshare", "--pid", "--fork", build("ticker.c"), 2, 5)
        self.assertEqual((self.info()["hits"], self.info()["lost"]), (0, 10))

    def test_doctor_says_that_this_engine_works(self):
        self.assertRegex(self.sdt("doctor", status=1).stdout, r"(?m)^ok +jump ")


class BesideUprobes(KernelCase):
    def test_no_uprobe_is_put_on_a_patch(self):
        need_jump(self)
        ticker = build("ticker.c")
        jumper = self.start_recorder("--engine", "jump", "-e", "ticker:tick", "--", ticker)
        tell(jumper, 1)
        for words in ("tracefs", "-b", ticker), ("bpf", "-b", ticker), ("bpf", "-b", ticker, "-p", jumper.pid):
            done = self.sdt("record", "-o", "other.evtr", "-d", 1, "-e", "ticker:tick", "--engine", *words, status=1)
            self.assertRegex(done.stderr, r"could crash process \d+, in which the jump engine has patched ticker:tick")
        self.sdt("record", "-o", "other.evtr", "-d", 0.01, "-e", "ticker:pair", "--engine", "tracefs", "-b", ticker)
        tell(jumper, 2)
        jumper.stdin.close()
        self.finish(jumper, sending=None)
        self.assertEqual(self.info()["hits"], 3)


class AsRoot(Case):
    def test_the_command_may_be_another_users(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        need_jump(self)
        words = "record", "--engine", "jump", "-u", "nobody", "-e", "ticker:tick", "--", build("ticker.c"), 2, 5
        self.execute(public_sdt(), *words)
        self.assertEqual(self.info()["hits"], 10)
        private = self.folder / "private"
        private.mkdir(0o700)
        alone = shutil.copy(SDT, private)
        self.assertIn("there is no libsdt-jump.so", self.execute(alone, *words, status=125).stderr)
        shutil.copy(SDT.with_name("libsdt-jump.so"), private)
        self.assertIn("cannot read sdt's library", self.execute(alone, *words, status=125).stderr)
