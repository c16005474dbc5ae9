"""What a signature adds to a program's probes: sites at functions, offsets, derived arguments and the state."""
import re
import subprocess

from harness import ROOT, KernelCase, both_engines, build, wait_for

MANUAL = re.findall(r"```c\n(.*?)```", (ROOT / "docs/signatures.md").read_text(), re.S)[1]


class BankCase(KernelCase):
    def record(self, *lines, text=MANUAL, flags=(), status=0):
        (self.folder / "bank.d").write_text(text)
        return self.sdt("record", "--preset", "bank.d", *flags, "--", build("bank.c", "-rdynamic"),
                        input="".join(f"{line}\n" for line in lines), status=status).stderr

    def open_bank(self, *lines, prefix=()):
        (self.folder / "bank.d").write_text(MANUAL)
        bank = self.start(*prefix, build("bank.c", "-rdynamic"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True)
        bank.stdout.readline()
        self.ask(bank, *lines)
        return bank

    def ask(self, bank, *lines):
        for line in lines:
            print(line, file=bank.stdin, flush=True)
            bank.stdout.readline()

    def arguments(self, name):
        return [hit["args"] for hit in self.hits() if hit["probe"] == f"bank:{name}"]


@both_engines
class Rules(BankCase):
    def test_a_value_lasts_from_a_functions_entry_to_later_hits(self):
        self.record("one", "login ann", "two", "login bob", "three", "four")
        self.assertEqual([(args["request"], args["user"]) for args in self.arguments("request__start")],
                         [("one", None), ("two", "ann"), ("three", "bob"), ("four", "bob")])
        self.assertEqual({hit["probe"] for hit in self.hits()}, {"bank:request__start", "bank:request__done"})

    def test_the_first_line_with_a_value_counts_and_once_means_once(self):
        self.record("fail 2", "fail", "fail -7", "fail 1")
        self.assertEqual([args["error"] for args in self.arguments("request__failed")],
                         ["disk_full after 12.0 KiB", None, "error -7", "error 1"])

    def test_offsets_hold_only_for_their_version(self):
        said = self.record("login ann", "one", text=MANUAL.replace('"bank 2.', '"bank 9.'))
        self.assertIn("no signature has checked offsets for this version", said)
        self.assertEqual(self.arguments("request__start"), [{"request": "one", "user": None}])

    def test_a_filter_sees_derived_arguments(self):
        self.record("login ann", "one", "login bob", "two", flags=("--filter", 'user == "bob"'))
        self.assertEqual(self.arguments("request__start"), [{"request": "two", "user": "bob"}])


class Templates(BankCase):
    def test_each_hit_takes_the_next_statement(self):
        text = MANUAL + ('provider bank { probe step(); };\n#pragma sdt entry bank:step next_statement\n'
                         '#pragma sdt record bank:step\n#pragma sdt skip bank:step when text == null\n'
                         '#pragma sdt derive bank:step text "{request__start.request:statement}"\n')
        parts = ["select ';' /* ; */, $x$;$x$", "create rule r as on insert to t do (a; b)",
                 "create function f() begin atomic select case when a then b end; c; END", "end"]
        self.record("alone;", " ; ".join(parts) + ";; -- the end", text=text)
        self.assertEqual([args["text"] for args in self.arguments("step")], parts)

    def test_a_code_of_six_bit_characters(self):
        code = sum(ord(letter) - ord("0") << 6 * at for at, letter in enumerate("40P01"))
        self.record(f"fail {code}", text=MANUAL.replace("error {code}", "{code:sixbit}"))
        self.assertEqual(self.arguments("request__failed"), [{"error": "40P01"}])

    def test_a_pid_in_a_container_becomes_the_one_outside(self):
        (self.folder / "two.sh").write_text('exec 3<&0; mkfifo idle; "$1" <>idle >/dev/null & exec "$1" <&3')
        bank = self.open_bank(prefix=("unshare", "--pid", "--fork", "--kill-child", "sh", "two.sh"))

        def child(pid):
            return int(wait_for(lambda: open(f"/proc/{pid}/task/{pid}/children").read(), "a child"))
        other = child(child(bank.pid))
        wait_for(lambda: open(f"/proc/{other}/comm").read() == "bank\n", "its exec")
        inner = re.search(r"NSpid:.*\t(\d+)", open(f"/proc/{other}/status").read())[1]
        recorder = self.start_recorder("--preset", "bank.d", "-p", bank.pid)
        self.ask(bank, f"wait {inner}", "wait 1", "wait 999")
        self.finish(recorder)
        self.assertEqual([args["holder"] for args in self.arguments("waits")], [other, None, None])

    def test_a_mistake_names_its_line(self):
        for right, wrong, said in (
                ("+SESSION_USER", "+SESION_USER", "did you mean 'SESSION_USER'"), (":once", ":onec", "mean 'once'"),
                ("entry bank:login", "entry bank:logn", "mean 'bank:login'"), ("{code}", "{code", "'}' is missing"),
                ("{login.user}", "{login.usre}", "mean 'user'"), ("{login.user}", "{logni.user}", "mean 'bank:login'"),
                ("when request != null", "when request !=", "bad filter"), ("=8 if", "=x if", "expected #pragma")):
            with self.subTest(wrong):
                text = MANUAL.replace(right, wrong, 1)
                line = MANUAL[:MANUAL.index(right)].count("\n") + 1
                self.assertRegex(self.record(text=text, status=None), f"(?s)bank.d:{line}: .*{said}")


@both_engines
class State(BankCase):
    def test_a_call_under_way_and_its_session_are_read_at_the_start(self):
        busy, idle = self.open_bank("login ann", "hold on"), self.open_bank("login bob", "done before")
        recorder = self.start_recorder("--preset", "bank.d", "-p", f"{busy.pid},{idle.pid}")
        self.ask(busy, "")
        self.ask(idle, "later")
        self.finish(recorder)
        self.assertEqual([(hit["pid"], hit["args"]) for hit in self.hits() if hit["args"]], [
            (busy.pid, {"request": "hold on", "user": "ann"}), (idle.pid, {"request": "later", "user": "bob"})])


class Running(BankCase):
    def test_a_new_stamp_on_the_file_disarms_nothing(self):
        bank = self.open_bank()
        recorder = self.start_recorder("--preset", "bank.d", "-p", bank.pid)
        build("bank.c", "-rdynamic").chmod(0o755)
        self.ask(bank, "login ann", "one")
        self.assertNotIn("warning", self.finish(recorder))
        self.assertEqual(self.arguments("request__start"), [{"request": "one", "user": "ann"}])

    def test_the_system_call_that_a_thread_sleeps_in(self):
        bank = self.open_bank("hold on")
        wait_for(lambda: ") S " in open(f"/proc/{bank.pid}/stat").read(), "its sleep")
        self.finish(self.start_recorder("--preset", "bank.d", "-p", bank.pid, "--off-cpu"))
        self.assertIn((bank.pid, "read"), [(event.get("tid"), event.get("syscall")) for event in self.events()])
