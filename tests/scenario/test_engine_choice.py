"""Which engine records, what sdt says of it, and what happens where BPF cannot run."""
import re
import shutil

from harness import OWN_PID_NAMESPACE, KernelCase, alone, build, need, tell, wait_for

TICK = "-e", "ticker:tick"
# As under a seccomp profile that forbids bpf().
WITHOUT_BPF = "strace", "-o", "/dev/null", "-e", "trace=bpf", "-e", "inject=bpf:error=EPERM"
UNDER_STRACE = {"ASAN_OPTIONS": "detect_leaks=0"}


class ChoiceCase(KernelCase):
    def setUp(self):
        super().setUp()
        self.ticker = shutil.copy(build("ticker.c"), self.folder)

    def start_ticker(self):
        ticker = self.start(self.ticker)
        tell(ticker, "sem")
        return ticker


class Choice(ChoiceCase):
    def planned(self, *words, prefix=OWN_PID_NAMESPACE):
        done = self.sdt("record", "-n", *words, prefix=prefix)
        self.assertRegex(done.stdout, r"(?m)^(create|reuse) +\w+:")
        return re.search(r"the engine would be (\w+), because ", done.stderr)[1]

    def test_the_first_line_and_the_trace_name_the_engine(self):
        for flags, engine in ((), "bpf"), (("--engine", "bpf"), "bpf"), (("-g", "--engine=tracefs"), "tracefs"):
            done = self.sdt("record", *TICK, *flags, "--", self.ticker, 1, 3, prefix=OWN_PID_NAMESPACE)
            self.assertRegex(done.stderr, f"^sdt: recording .*, with the {engine} engine\n")
            self.assertEqual((self.info()["engine"], self.info()["hits"]), (engine, 3))
            self.assertIn(engine, self.sdt("info").stdout)

    def test_a_request_that_tracefs_serves_badly_takes_bpf(self):
        for flags, engine in ((["--max-string", "2048"], "tracefs"), (["--max-string", "2049"], "bpf"), (["-g"], "bpf"),
                              (["--stack-size", "8K"], "bpf"), (["--off-cpu"], "bpf")):
            self.assertEqual(self.planned(*TICK, *flags, "-b", self.ticker), engine, flags)
        two_long_texts = "-e", "ticker:text(one:str,two:str)", "--max-string", "2048"
        self.assertEqual(self.planned(*two_long_texts, "-b", self.ticker), "bpf")

    @alone
    def test_a_running_target_takes_bpf_unless_an_event_is_reused(self):
        ticker = self.start_ticker()
        self.assertEqual(self.planned(*TICK, "-p", ticker.pid, prefix=()), "bpf")
        self.sdt("add", *TICK, "-b", self.ticker)
        self.addCleanup(self.sdt, "remove", *TICK)
        self.assertEqual(self.planned(*TICK, "-p", ticker.pid, prefix=()), "tracefs")
        self.assertRegex(self.sdt("record", *TICK, "--", self.ticker, 1, 3).stderr,
                         "tracefs engine\n.*slow every other process.*--no-reuse")
        self.assertEqual(self.planned(*TICK, "-p", ticker.pid, "--no-reuse", prefix=()), "bpf")

    def test_no_memory_is_fetched_with_tracefs_while_a_process_of_the_binary_has_a_userfaultfd(self):
        """Nothing is armed here. The guests' tests let the probe fire."""
        program = build("bpf/own_pager.c")
        script = f'mkfifo in out; {program} wait <>in >out & read _ <out; rm in out; "$@"'
        beside = *OWN_PID_NAMESPACE, "sh", "-c", script, "sh"
        text = "-e", "pager:hit(text:str)", "-b", program
        self.assertEqual(self.planned(*text), "tracefs")
        self.assertEqual(self.planned(*text, prefix=beside), "bpf")
        self.assertEqual(self.planned("-e", "pager:hit", "-b", program, prefix=beside), "tracefs")
        need("strace")
        done = self.sdt("record", "-n", *text, prefix=(*beside, *WITHOUT_BPF), env=UNDER_STRACE, status=1)
        self.assertRegex(done.stderr, "uses userfaultfd.* BPF engine cannot run.*\n.*--engine tracefs")

    def test_a_command_spares_a_process_that_starts_later(self):
        recorder = self.start_recorder(*TICK, "--", self.ticker)
        self.assertEqual((tell(self.start_ticker(), 5), tell(recorder, 2)), ("0 0", "1 0"))
        recorder.stdin.close()
        self.finish(recorder, sending=None)
        self.assertEqual(self.info()["hits"], 2)

    def test_a_binary_that_only_the_cache_names_is_armed_only_for_the_command(self):
        self.sdt("cache", "add", self.ticker)
        script = 'read it; exec "./$it"'
        for flags, first_line in ((), r"1 site in .*, with the bpf"), (("--engine=tracefs",), "0 sites so far"):
            recorder = self.start_recorder(*TICK, *flags, "--", "sh", "-c", script, prefix=OWN_PID_NAMESPACE)
            print("ticker", file=recorder.stdin, flush=True)
            wait_for(lambda: tell(recorder, "sem") != "0 0", "arming")
            tell(recorder, 2)
            recorder.stdin.close()
            self.assertRegex(self.finish(recorder, sending=None), first_line)
            self.assertEqual(self.info()["hits"], 2)

    def test_flags_that_contradict_the_engine_are_refused(self):
        for flags in ["--off-cpu"], ["--stack-size", "8K"], ["--max-string", "4K"]:
            done = self.sdt("record", *TICK, "-b", self.ticker, "--engine", "tracefs", *flags, status=2)
            self.assertRegex(done.stderr, f"{flags[0]}.* needs the BPF engine")
        self.assertIn("auto, tracefs, bpf or jump", self.sdt("record", *TICK, "--engine", "perf", status=2).stderr)


class WithoutBpf(ChoiceCase):
    def record(self, *words, status=0):
        need("strace")
        return self.sdt("record", *TICK, *words, prefix=WITHOUT_BPF, env=UNDER_STRACE, status=status).stderr

    def test_tracefs_stands_in_and_says_what_that_costs(self):
        lines = self.record("-p", self.start_ticker().pid, "-d", "0.01").splitlines()
        self.assertIn("with the tracefs engine", lines[0])
        self.assertRegex(lines[1], "the BPF engine cannot run .* slow every other process")
        self.assertIn("stacks are cut", self.record("-g", "--", self.ticker, 1, 3))
        self.assertEqual((self.info()["engine"], self.info()["hits"]), ("tracefs", 3))

    def test_what_only_bpf_can_do_is_refused(self):
        for flags in ["--engine", "bpf"], ["--off-cpu"], ["--max-string", "4K"]:
            self.assertRegex(self.record(*flags, "--", self.ticker, 1, 3, status=125), "BPF engine.* cannot run")
            self.assertFalse((self.folder / "sdt.evtr").exists())


class Cost(ChoiceCase):
    def test_it_is_told_only_where_it_matters(self):
        record = "record", "--engine", "tracefs", *TICK
        self.assertNotIn("cost", self.sdt(*record, "--", self.ticker, 1, 100).stderr)
        *_, cost, summary = self.sdt(*record, "-g", "--", self.ticker, 1, 2000).stderr.splitlines()
        self.assertRegex(cost, r"cost the target an estimated [\d.]+ ms, or \d+% of one core; .*leave out -g")
        self.assertIn("2,000 hits", summary)
