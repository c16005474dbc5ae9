"""sdt top: in a pipe, as metrics, and on a terminal."""
import os
import re
import shlex
import signal
import subprocess
from collections import Counter

from harness import SDT, KernelCase, build, json_lines, need, tell, wait_for

FLAGS = "-e", "app:request__*(path:str),app:disk__*,app:note(path:str)", "--by", "path"


class TopCase(KernelCase):
    def setUp(self):
        super().setUp()
        self.service = self.start(build("requests.c"))
        tell(self.service, "call 0 0 ready")

    def top(self, *flags, interval=0.1):
        self.output = self.folder / "output"
        with open(self.output, "w") as output:
            return self.start_recorder(*FLAGS, "-i", interval, *flags, "-p", self.service.pid, command="top",
                                       stdout=output)

    def rows(self):
        return json_lines(self.output.read_text().rpartition("\n")[0])


class InAPipe(TopCase):
    def test_json_counts_every_call_once_and_shows_one_that_is_stuck(self):
        recorder = self.top("--json")
        for line in "call 40 0 /a", "call 3 20000 /b", "note 7 0 /n", "stick 0 0 /stuck":
            tell(self.service, line)
        wait_for(lambda: sum(row["key"] == "/stuck" for row in self.rows()) >= 2, "two intervals with the stuck call")
        self.finish(recorder)
        counts = Counter()
        for row in self.rows():
            counts[row.get("pair") or row["probe"], row["key"]] += row["count"]
            self.assertEqual(row["lost"], 0)
            self.assertEqual(sum(part["total_ns"] for part in row["parts"]), row["total_ns"] or 0)
            if row["key"] == "/b" and row["count"]:
                self.assertTrue(20e6 <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"], row)
                self.assertEqual(row["parts"][0]["name"], "app:disk")
        self.assertEqual(+counts, {("app:request", "/a"): 40, ("app:request", "/b"): 3, ("app:note", "/n"): 7})
        first, second, *_ = (row for row in self.rows() if row["key"] == "/stuck")
        self.assertEqual((first["running"], first["p50_ns"]), (1, None))
        self.assertEqual(second["longest_running_ns"] - first["longest_running_ns"], 10**8)

    def test_text_has_a_table_for_each_interval_and_escapes_keys(self):
        recorder = self.top()
        tell(self.service, "call 1 1000 /a\033[2J|b")
        wait_for(lambda: self.output.read_text().count("0 lost") >= 3, "three intervals")
        self.finish(recorder)
        self.assertRegex(self.output.read_text(), r"CALLS/S .*\n +10.0 .*disk.* /a\\x1b\[2J\\nb\n")
        self.assertNotIn("\033", self.output.read_text())
        self.assertIn("0 running (calls begun earlier cannot be seen)", self.output.read_text())

    def test_keys_past_the_limit_share_a_row_unless_they_are_slow(self):
        recorder = self.top("--json", interval=3600)
        tell(self.service, "keys 1500 0 /")
        tell(self.service, "call 1 50000 /slow")
        self.finish(recorder)
        counts = {row["key"]: row["count"] for row in self.rows()}
        self.assertEqual((sum(counts.values()), counts["/slow"]), (1501, 1))
        self.assertEqual([row["key"] for row in self.rows() if row.get("other_keys")], [None])

    def test_losses_are_shown(self):
        recorder = self.top("--json", "--buffer-size", "64K", interval=3600)
        recorder.send_signal(signal.SIGSTOP)
        tell(self.service, "call 5000 0 /a")
        recorder.send_signal(signal.SIGCONT)
        lost = int(re.search(r"([\d,]+) lost", self.finish(recorder))[1].replace(",", ""))
        self.assertGreater(lost, 0)
        self.assertEqual({row["lost"] for row in self.rows()}, {lost})

    def test_a_key_that_no_probe_has_is_refused_at_once(self):
        done = self.sdt("top", "-e", "app:request__*(path:str)", "--by", "pth", "-p", self.service.pid, status=2)
        self.assertIn("path", done.stderr)


class Metrics(TopCase):
    def counts(self):
        file = self.folder / "sdt.prom"
        return {key: int(count) for key, count in re.findall(
            r'(?m)^sdt_call_duration_seconds_count{pair="app:request",key="(.*)"} (\d+)$',
            file.read_text() if file.exists() else "")}

    def test_a_slow_key_takes_the_series_of_a_light_one(self):
        recorder = self.top("--prometheus", "sdt.prom", "--off-cpu")
        tell(self.service, "keys 300 0 /")
        wait_for(lambda: len(self.counts()) == 201, "all series to be taken")
        tell(self.service, "call 2 50000 /incident")
        self.finish(recorder)
        self.assertEqual((len(self.counts()), self.counts()["/incident"]), (201, 2))
        parts = set(re.findall(r'part="(.*?)"', (self.folder / "sdt.prom").read_text()))
        self.assertEqual(parts - {"runnable"}, {"app:disk", "on CPU"})

    def test_long_keys_that_differ_in_the_middle_stay_apart(self):
        recorder = self.top("--prometheus", "sdt.prom", "--max-string", "1K")
        for count in 1, 2:
            tell(self.service, f"call {count} 0 {'x' * 200}{count}{'y' * 200}")
        self.finish(recorder)
        self.assertEqual(sorted(self.counts().values()), [1, 2])
        self.assertLessEqual(max(map(len, self.counts())), 256)

    def test_the_file_obeys_the_umask_and_keeps_the_mode_that_it_has(self):
        file = self.folder / "sdt.prom"
        for umask, mode in (0o027, 0o640), (0o077, 0o604):
            self.sdt("top", *FLAGS, "--prometheus", file, "--", build("requests.c"), input="", umask=umask)
            self.assertEqual(file.stat().st_mode & 0o777, mode)
            file.chmod(0o604)

    def test_promtool_accepts_the_file(self):
        need("promtool")
        recorder = self.top("--prometheus", "sdt.prom")
        file = self.folder / "sdt.prom"
        wait_for(file.exists, "the first file")
        with open(file) as first:
            before = first.read()
            for line in 'call 5 3000 say "hi"|\\there\udcff', "note 2 0 /n":
                tell(self.service, line)
            self.finish(recorder)
            first.seek(0)
            self.assertEqual(first.read(), before, "it is replaced, not rewritten")
        text = file.read_text()
        self.execute("promtool", "check", "metrics", input=text)
        odd = r'say \"hi\"\n\\there\\xff'
        self.assertEqual(self.counts(), {odd: 5})
        self.assertIn(f'key="{odd}",le="0.0025"}} 0\n', text)
        self.assertIn('sdt_probe_hits_total{probe="app:note",key="/n"} 2\n', text)
        self.assertIn("sdt_hits_total 22\n", text)
        self.assertEqual([path.name for path in self.folder.glob(".sdt*")], [])

    def test_a_file_that_cannot_be_written_stops_it_before_arming(self):
        done = self.sdt("top", *FLAGS, "--prometheus", "no/such", "-p", self.service.pid, status=1)
        self.assertIn("no/such", done.stderr)


class OnATerminal(TopCase):
    def tmux(self, *words):
        return self.execute("tmux", "-S", "socket", "-u", "-f", "/dev/null", *words, env={"LANG": "C.UTF-8"}).stdout

    def see(self, pattern):
        """Waits until the screen matches, and gives it."""
        def matching():
            self.screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.screen) and self.screen

        try:
            return wait_for(matching, pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen}") from None

    def open(self):
        """The shell notes the terminal's modes before and after, and sdt's pid and status."""
        need("tmux")
        top = shlex.join(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", str(SDT), "top", *FLAGS, "-i", "0.3", "-p",
                          str(self.service.pid)])
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c",
                  f"trap : INT; stty -g >before; echo the old screen; {top}; echo status $?; "
                  "read _; stty -g >after; read _")
        self.addCleanup(self.wait_for_guardians)
        self.addCleanup(subprocess.run, ["tmux", "-S", self.folder / "socket", "kill-server"])
        self.see("CALLS/S")

    def assert_restored(self, status):
        self.see(f"(?s)the old screen.*status {status}")
        wait_for(lambda: self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n", "the cursor")
        self.tmux("send-keys", "Enter")
        after = self.folder / "after"
        modes = wait_for(lambda: after.exists() and after.read_text(), "stty")
        self.assertEqual(modes, (self.folder / "before").read_text())

    def test_keys_sort_pause_open_and_quit_and_it_follows_a_resize(self):
        self.open()
        long_path = "/many/" + "é漢x" * 20
        tell(self.service, "stick 0 0 /stuck")
        self.see(r"RUNNING +TID +BEHIND +TIME GOES TO +CALL\n.* disk \d+%.* /stuck")

        def both_in_one_interval():
            tell(self.service, "call 1 30000 /slow")
            tell(self.service, f"call 20 0 {long_path}")
            if not re.search(r"(?s)/slow\n.*/many/", self.tmux("capture-pane", "-p")):
                return False
            self.tmux("send-keys", "p")
            if re.search(r"(?s)/slow\n.*/many/", self.see("PAUSED")):
                return True
            self.tmux("send-keys", "p")

        wait_for(both_in_one_interval, "both rows")
        self.assertRegex(self.screen, r"^\S+  0 lost")
        self.assertRegex(self.screen, r"/many/.*\.\.\.\n")
        self.tmux("send-keys", "s")
        self.see(r"(?s)/many/.*/slow\n.*by count")
        self.tmux("send-keys", "Down", "Enter")
        self.see(r"SLOWEST CALLS\n.*ms  pid \d+ .* request: /slow\n.*ms  disk")
        self.tmux("send-keys", "Enter")
        self.tmux("resize-window", "-x", 200, "-y", 12)
        self.assertIn("q quit", self.see(long_path).splitlines()[11])
        self.tmux("resize-window", "-x", 5, "-y", 2)
        self.tmux("resize-window", "-x", 80, "-y", 24)
        self.tmux("send-keys", "q")
        self.assert_restored(0)

    def test_the_terminal_is_restored_after_a_signal(self):
        self.open()
        os.kill(int((self.folder / "pid").read_text()), signal.SIGTERM)
        self.assert_restored(0)

    def test_the_terminal_is_restored_after_a_kill(self):
        self.open()
        os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
        self.assert_restored(137)

    def test_the_terminal_is_restored_when_the_target_ends(self):
        self.open()
        self.service.stdin.close()
        self.assert_restored(0)
        self.assertIn("the target has ended", self.screen)
