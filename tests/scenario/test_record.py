"""The recording's main path, its bad input, and the launched command."""
import os
import pty
import pwd
import shutil
import signal
import stat

import evtr_rules
import programs
from harness import OWN_PID_NAMESPACE, ROOT, SDT, TRACEFS, KernelCase, alone, both_engines, build, json_lines, need, only_with, tell, wait_for

SAMPLE = ROOT / "tests/samples/version1.evtr"


@both_engines
class MainPath(KernelCase):
    def test_two_threads_give_every_hit_in_order(self):
        done = self.sdt("record", "-e", "ticker:tick(index,number)", "--", build("ticker.c"), 2, 100000)
        who = {index: (pid, tid) for index, pid, tid in (map(int, line.split()) for line in done.stdout.splitlines())}
        hits = self.hits()
        self.assertEqual(len(hits), 200000)
        for index in 0, 1:
            own = [hit for hit in hits if hit["args"]["index"] == index]
            self.assertEqual([hit["args"]["number"] for hit in own], list(range(100000)))
            self.assertEqual({(hit["pid"], hit["tid"], hit["comm"]) for hit in own}, {(*who[index], "ticker")})
            times = [hit["time_ns"] for hit in own]
            self.assertEqual(times, sorted(times))
        self.assertRegex(done.stderr, r"sdt: 200,000 hits, 0 lost, [\d.]+ MiB in sdt.evtr; next: sdt show\n$")
        evtr_rules.check(self.folder / "sdt.evtr")

    def test_python_gives_every_audit_event(self):
        script = "import sys\nfor n in range(500): sys.audit(f'own.event.{n}')"
        self.sdt("record", "-e", "python:audit(event:str)", "--", programs.python(), "-c", script)
        raised = [hit["args"]["event"] for hit in self.hits() if hit["args"]["event"].startswith("own.")]
        self.assertEqual(raised, [f"own.event.{n}" for n in range(500)])

    def test_postgres_gives_the_text_of_every_query(self):
        server = programs.Postgres(self).start()
        recorder = self.start_recorder("-e", "postgresql:query__start(query:str)", "-p", server.pid)
        queries = ["create table t(a text)", "insert into t values ('grüße')", "select *\n\tfrom t", "select 'a\"b'"]
        server.psql(*queries)
        server.stop()
        self.finish(recorder, sending=None)
        self.assertEqual([hit["args"]["query"] for hit in self.hits()], queries)

    def test_each_signal_stops_it_and_lowers_the_semaphore(self):
        ticker = self.start(build("ticker.c"))
        self.assertEqual(tell(ticker, "sem"), "0 0")
        for round_, number in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGHUP)):
            recorder = self.start_recorder("-e", "ticker:tick", "-p", ticker.pid)
            self.assertEqual(tell(ticker, 1), "1 0")
            self.finish(recorder, sending=number)
            self.assertEqual([hit["args"]["arg1"] for hit in self.hits()], [round_])
            self.assertEqual(tell(ticker, "sem"), "0 0")
            self.assert_kernel_as_before()

    def test_whole_system_with_a_glob_and_a_duration(self):
        tickers = [self.start(build("ticker.c"))]
        recorder = self.start_recorder("-e", "tick*:p*", "-b", build("ticker.c"))
        tickers.append(self.start(build("ticker.c")))
        for ticker in tickers:
            tell(ticker, "both")
        self.finish(recorder)
        self.assertEqual([(hit["pid"], hit["args"]["arg0"]) for hit in self.hits()],
                         [(ticker.pid, site) for ticker in tickers for site in (1, 2)])
        self.sdt("record", "-e", "ticker:pair", "-b", build("ticker.c"), "-d", "0.1")
        self.assertEqual(self.info()["hits"], 0)

    @only_with("tracefs")
    def test_probe_is_found_among_running_processes(self):
        script = (f"mkfifo in; {build('ticker.c')} <in >out & exec 3>in; echo sem >&3;"
                  f"until [ -s out ]; do sleep 0.01; done; {SDT} record -e ticker:tick 2>log & "
                  "until grep -qs 'sdt: ' log; do sleep 0.01; done; echo 3 >&3;"
                  "until [ $(wc -l <out) = 2 ]; do sleep 0.01; done; kill $!; wait $!")
        self.execute(*OWN_PID_NAMESPACE, "sh", "-c", script)
        self.assertEqual([(hit["comm"], hit["args"]["arg1"]) for hit in self.hits()], [("ticker", n) for n in range(3)])

    @only_with("tracefs")
    def test_tracefs_is_mounted_where_nobody_sees_it(self):
        script = f"umount -l {TRACEFS}; exec {SDT} record -e ticker:tick -b {build('ticker.c')} -- sh -c '$0 1 5; ls {TRACEFS}' $0"
        done = self.execute("unshare", "--mount", "sh", "-c", script, build("ticker.c"))
        self.assertEqual(len(done.stdout.splitlines()), 1)
        self.assertEqual(self.info()["hits"], 5)

    def test_the_documented_capabilities_suffice(self):
        server = self.start(build("ticker.c"), **programs.NOBODY)
        tell(server, "sem")
        only = ("setpriv", "--bounding-set=-all,+sys_admin,+sys_ptrace,+dac_read_search,+ipc_lock", "--inh-caps=-all")
        recorder = self.start_recorder("-e", "ticker:tick", "-p", server.pid, prefix=only)
        tell(server, 3)
        self.finish(recorder)
        self.assertEqual(self.info()["hits"], 3)

    def test_terminal_gets_a_live_count(self):
        ticker, (master, slave) = self.start(build("ticker.c")), pty.openpty()
        self.addCleanup(os.close, master)
        recorder = self.start(SDT, "record", "-e", "ticker:tick", "-p", ticker.pid, stderr=slave, env={"TERM": "xterm"})
        os.close(slave)
        os.set_blocking(master, False)
        seen = bytearray()

        def shows(text):
            try:
                seen.extend(os.read(master, 4096))
            except BlockingIOError:
                pass
            return text in seen

        wait_for(lambda: shows(b"sdt: recording"), "arming")
        tell(ticker, 1234)
        wait_for(lambda: shows(b"\rsdt: 1,234 hits, 0 lost"), "the count")
        self.assertIsNone(recorder.poll())


@alone
class AddedProbes(KernelCase):
    def test_their_binary_is_found_wherever_it_lies(self):
        self.folder.chmod(0o777)  # so that the entry names a descriptor
        program = shutil.copy(build("ticker.c"), self.folder)
        self.sdt("add", "-e", "ticker:text(text:str,n)", "-b", program)
        self.addCleanup(self.sdt, "remove", "-e", "ticker:text")
        shutil.rmtree(self.folder / "cache")
        for spec, probes in ("ticker:*", {"ticker:text", "ticker:tick"}), ("sdt_ticker:text", {"ticker:text"}):
            plan = self.sdt("record", "-n", "-e", spec, prefix=OWN_PID_NAMESPACE).stdout
            self.assertLessEqual(probes, {line.split()[1] for line in plan.splitlines() if program in line})


class BadInput(KernelCase):
    def refuses(self, status, text, *words, **options):
        """The earlier trace stays, and a command does not run."""
        (self.folder / "sdt.evtr").write_bytes(SAMPLE.read_bytes())
        done = self.sdt("record", *words, status=status, **options)
        self.assertIn(text, done.stderr)
        self.assertEqual((self.folder / "sdt.evtr").read_bytes(), SAMPLE.read_bytes())
        self.assertFalse((self.folder / "sdt.evtr.old").exists())
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_bad_binaries(self):
        (self.folder / "text").write_text("plain text, long enough to hold the header of an ELF file\n" * 4)
        (self.folder / "cut").write_bytes(build("ticker.c").read_bytes()[:5000])
        os.mkfifo(self.folder / "fifo")
        for name, text in ("missing", "No such file"), ("text", "ELF"), ("cut", "cut"), ("fifo", "pipe"):
            self.refuses(1, text, "-e", "ticker:tick", "-b", name)

    def test_unknown_probe_names_the_nearest(self):
        message = self.refuses(125, "ticker:tick'", "-e", "ticker:tock", "--", build("ticker.c"), 1, 1)
        self.assertIn("--follow-libs", message)
        self.refuses(1, "no probe matches", "-e", "no:such", prefix=OWN_PID_NAMESPACE)

    def test_bad_usage(self):
        for text, *words in (("-e provider:name",), ("ticker:tick(", "-e", "ticker:tick("),
                             ("only one", "-e", "a:b", "-a", "-p", "1"), ("--max-string", "-e", "a:b", "--max-string", "65K"),
                             ("--keep", "-e", "a:b", "--keep", "2"), ("-u", "-e", "a:b", "-u", "nobody"),
                             ("its own -e", "-e", "a:b", "a:c"), ("'-o' for sdt", "-e", "a:b", "true", "-o", "x"),
                             ("--pid", "-e", "a:b", "-p", "1,x"), ("--duration", "-e", "a:b", "-d", "0"),
                             ("nonsense", "-e", "ticker:tick", "-b", build("ticker.c"), "--filter", "nonsense > 1")):
            self.refuses(2, text, *words)

    def test_process_that_is_gone(self):
        zombie = self.start("true")
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        self.refuses(1, f"no process {zombie.pid}", "-e", "ticker:tick", "-p", zombie.pid)
        zombie.wait()
        self.refuses(1, f"no process {zombie.pid}", "-e", "ticker:tick", "-p", zombie.pid)

    def test_kernel_without_uprobes(self):
        hidden = ("strace", "-o", "/dev/null", "-P", "uprobe_events", "-e", "inject=openat:error=ENOENT")
        need("strace")
        self.refuses(1, "CONFIG_UPROBE_EVENTS", "-e", "ticker:tick", "-b", build("ticker.c"), prefix=hidden,
                     env={"ASAN_OPTIONS": "detect_leaks=0"})

    def test_shifted_clock(self):
        self.refuses(1, "time namespace", "-e", "ticker:tick", "-b", build("ticker.c"),
                     prefix=("unshare", "--time", "--monotonic=100", "--fork"))

    def test_output_that_cannot_be_written(self):
        (self.folder / "precious").write_text("precious")
        (self.folder / "link").symlink_to("precious")
        os.mkfifo(self.folder / "fifo")
        for path, text in (("no/folder", "No such file"), ("link", "symbolic link"), ("fifo", "pipe"), (".", "folder"),
                           ("/proc/trace", "cannot write"), ("/dev/fd/77", "Bad file"), ("/dev/fd/3", "Bad file")):
            self.refuses(125, text, "-e", "ticker:tick", "-o", path, "--", build("ticker.c"), 1, 1)
        self.assertEqual((self.folder / "precious").read_text(), "precious")

    def test_buffer_that_is_too_large(self):
        self.refuses(1, "smaller --buffer-size", "-e", "ticker:tick", "-b", build("ticker.c"), "--buffer-size", "500G")

    def test_command_that_cannot_run(self):
        (self.folder / "plain").write_text("")
        (self.folder / "script").write_text("#!/no/such/interpreter\n")
        (self.folder / "script").chmod(0o755)
        for status, command in (127, "no-such-program"), (126, "./plain"), (126, "/"), (127, "./script"):
            self.refuses(status, "cannot run", "-e", "ticker:tick", "-b", build("ticker.c"), "--", command)
        self.refuses(125, "no user", "-e", "ticker:tick", "-u", "no-such-user", "--", build("ticker.c"), 1, 1)


class Command(KernelCase):
    def shell(self, script, *flags, **options):
        return self.sdt("record", "-e", "ticker:tick", "-b", build("ticker.c"), *flags, "--", "sh", "-c", script, **options)

    def test_status_and_signal_are_passed_on_and_recorded(self):
        for script, status, field in ("exit 42", 42, {"status": 42}), ("kill -USR1 $$", 138, {"signal": 10}):
            self.shell(script, status=status)
            ended, = (event for event in self.events() if event["type"] == "exit")
            self.assertLessEqual(field.items(), ended.items())

    def test_it_has_its_own_streams_signals_and_limits(self):
        script = "cat; ls /proc/$$/fd; ulimit -n; env | sort | cksum; exec grep '^Sig[BI]' /proc/self/status"
        limited = ("prlimit", "--nofile=100:1000", "env", "--ignore-signal=HUP,CHLD")
        untraced = self.execute(*limited, "sh", "-c", script, input="typed\n").stdout
        self.assertEqual(self.shell(script, input="typed\n", prefix=limited).stdout, untraced)

    def test_it_runs_as_the_given_user(self):
        user = pwd.getpwuid(65534)
        done = self.shell(f"id -u; id -G; echo $HOME; {build('ticker.c')} 1 3", "-u", user.pw_name)
        self.assertEqual(done.stdout.splitlines()[:3], ["65534", str(user.pw_gid), user.pw_dir])
        self.assertEqual(self.info()["hits"], 3)

    def test_signal_reaches_the_command(self):
        recorder = self.start_recorder("-e", "ticker:tick", "--", build("ticker.c"))
        tell(recorder, 2)
        self.finish(recorder, sending=signal.SIGTERM, status=128 + signal.SIGTERM)
        self.assertEqual([event["type"] for event in self.events()], ["exec", "hit", "hit", "exit"])

    def test_duration_ends_the_recording_and_not_the_command(self):
        recorder = self.start_recorder("-e", "ticker:tick", "-d", "0.1", "--", build("ticker.c"))
        wait_for(lambda: "next: sdt show" in recorder.log.read_text(), "the end")
        self.assert_kernel_as_before()
        self.assertTrue(self.info()["complete"])
        self.assertEqual(tell(recorder, 1), "0 0")
        recorder.stdin.close()
        self.finish(recorder, sending=None)

    def test_trace_is_private_and_the_earlier_one_is_kept(self):
        self.shell("true")
        earlier = (self.folder / "sdt.evtr").read_bytes()
        self.shell("true", env={"SUDO_UID": "65534", "SUDO_GID": "65533"}, umask=0)
        status = (self.folder / "sdt.evtr").stat()
        self.assertEqual((stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid), (0o600, 65534, 65533))
        self.assertEqual((self.folder / "sdt.evtr.old").read_bytes(), earlier)


class Live(KernelCase):
    def test_hits_are_printed_while_the_target_runs(self):
        ticker = self.start(build("ticker.c"))
        tracer = self.start_recorder("-e", "ticker:text(text:str,n)", "--json", "-p", ticker.pid, command="trace")
        for number, text in enumerate(("first", "\x1b[2Jsecond")):
            tell(ticker, f"say {text}")
            self.assertEqual(json_lines(tracer.stdout.readline())[0]["args"], {"text": text, "n": number})
        self.finish(tracer)

    def test_head_ends_it(self):
        pipeline = f"{SDT} trace -e ticker:tick -- {build('ticker.c')} 1 1000000000 | head -n 3"
        done = self.execute("bash", "-o", "pipefail", "-c", pipeline)
        self.assertIn("ticker:tick arg0=0 arg1=1\n", done.stdout)
        self.assertNotIn("pipe", done.stderr)

    def test_reader_that_leaves_ends_an_idle_trace(self):
        ticker = self.start(build("ticker.c"))
        tracer = self.start_recorder("-e", "ticker:tick", "-p", ticker.pid, command="trace")
        tracer.stdout.close()
        self.finish(tracer, sending=None)
        self.assertEqual(tell(ticker, "sem"), "0 0")
