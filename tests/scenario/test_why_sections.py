"""What `why` says beside its table: hot functions, errors, running calls, and keys that are alike."""
import fcntl
import os
import pty
import struct
import termios

from made_up import Cut, MadeUpCase, Script

MS = 1_000_000


def sampled(*calls):
    """Each call is a text, and the function of each of its samples."""
    script = Script("q__start text:str", "q__done")
    for text, functions in calls:
        script.hit(script.time, "q__start", text)
        for function in functions:
            script.sample(script.time + 10 * MS, [function, "main"])
        script.hit(script.time + 1, "q__done")
    return script


class Hot(MadeUpCase):
    def test_each_key_names_its_own_and_a_handful_of_samples_names_none(self):
        script = sampled(("hash", ["md5"] * 15 + ["copy"] * 5), ("sort", ["qsort"] * 12), ("tiny", ["rare"] * 3))
        for _ in range(11):
            script.sample(script.time + MS, ["spin"], tid=12)
        self.write(script, on_cpu=True)
        lines = self.sdt_json("why", "--by", "text")
        self.assertEqual([(line.get("key", line.get("tid")), [(hot["function"], hot["samples"]) for hot in line["hot"]])
                          for line in lines],
                         [("hash", [("md5", 15), ("copy", 5)]), ("sort", [("qsort", 12)]), ("tiny", [("rare", 3)]),
                          (12, [("spin", 11)])])
        self.assertEqual(lines[0]["slowest"][0]["hot"], lines[0]["hot"])
        text = self.sdt("why", "--by", "text").stdout
        self.assertRegex(text, r"20  q: hash\n +md5 75%, copy 25%\n +12  q: sort\n +qsort 100%\n"
                               r" +11  in no call: pid 10 tid 12.*\n +spin 100%\n")
        self.assertNotIn("rare", text)

    def test_samples_need_no_pair(self):
        script = Script("note")
        for _ in range(10):
            script.sample(script.time + MS, ["spin"])
        self.write(script, on_cpu=True)
        self.assertIn("spin 100%", self.sdt("why").stdout)

    def test_diff_names_the_function_that_grew(self):
        for name, md5 in ("a", 5), ("b", 30):
            self.write(sampled(("q", ["md5"] * md5 + ["copy"] * 10 + ["rare"] * (md5 // 10))), on_cpu=True)
            (self.folder / "sdt.evtr").rename(self.folder / name)
        self.assertRegex(self.sdt("diff", "a", "b").stdout, r"functions that grew\n.* \+25\d ms\? +md5\n\n")


class Trouble(MadeUpCase):
    def test_failures_are_counted_by_their_error(self):
        script = Script("q__start text:str", "q__done", "q__abort why:str")
        script.add("pair", "app:q", "q__start", "q__done,q__abort", "q__abort", "", "text", 0, "", "", "error", "why")
        for text, error in ("a", "full"), ("a", "full"), ("a", None), ("b", "denied"):
            script.hit(script.time, "q__start", text)
            script.hit(script.time + 5, *(("q__abort", error) if error else ("q__done",)))
        self.write(script)
        lines = self.sdt_json("why")
        self.assertEqual([(line["key"], line["count"], line["failed"], line["errors"]) for line in lines],
                         [("a", 3, 2, [{"error": "full", "count": 2}]), ("b", 1, 1, [{"error": "denied", "count": 1}])])
        self.assertRegex(self.sdt("why").stdout, r"by their error\n +2  full, such as q: a\n +1  denied, in q: b\n")

    def test_a_call_that_still_runs_has_a_row_and_its_parts_so_far(self):
        script = Script("q__start text:str", "q__done", "lock__start class:str class_length:u32", "lock__done")
        script.hit(0, "q__start", "stuck")
        script.hit(MS, "lock__start", "Big", 3)
        self.write(script, end=100 * MS)
        (line,) = self.sdt_json("why", "--by", "text")
        self.assertEqual((line["count"], line["running"], line["open"][0]["open_ns"]), (0, 1, 100 * MS))
        self.assertEqual([(part["name"], part["total_ns"]) for part in line["open"][0]["parts"]],
                         [("app:lock", 99 * MS), ("self", MS)])
        text = self.sdt("why", "--by", "text").stdout
        self.assertRegex(text, r"lock 99%, self 1% +stuck\n")
        self.assertIn("began before the recording cannot be seen", text)
        self.assertNotIn("class_length", text)

    def test_why_hits_do_not_pair_is_said_beside_json_too(self):
        script = Script("q__start text:str", "q__done text:str")
        for time, probe in enumerate(["q__start", "q__done"] * 2):
            script.hit(time, probe, probe)
        self.write(script)
        self.assertRegex(self.sdt("why").stdout, r"(?s)app:q\n.*\n  Ends find no begin.* --match tid")
        self.assertRegex(self.sdt("why", "--json").stderr, r"warning: app:q: Ends find no begin.* --match tid")

    def test_the_first_line_tells_of_all_losses(self):
        script = sampled(("q", ["f"]))
        script.add("lost_samples", script.time, script.time, 7)
        self.write(script, on_cpu=True)
        self.assertIn("none lost, 7 samples lost\n", self.sdt("why").stdout)


class Choice(MadeUpCase):
    def test_the_slowest_calls_are_of_different_keys_unless_those_are_trifles(self):
        script = Script("q__start text:str", "q__done")
        for text, times in {"export": [900, 1000, 800, 700], "lookup": [1, 30, 20], "ping": [9]}.items():
            for time in times:
                script.hit(script.time, "q__start", text)
                script.hit(script.time + time * MS, "q__done")
        self.write(script)
        self.assertRegex(self.sdt("why", "--by", "text", "--slowest", 3).stdout,
                         r"slowest calls\n +1.00 s .*export\n +900 ms .*export\n +30.0 ms .*lookup\n\n")

    def test_a_pair_that_lacks_the_key_has_no_column_for_it(self):
        script = Script("a__start text:str", "a__done", "b__start arg0:u32 arg1:u64", "b__done")
        for step in (0, "a__start", "x"), (1, "a__done"), (2, "b__start", 1, 0x7f0012345678), (9, "b__done"):
            script.hit(*step)
        self.write(script)
        self.assertNotIn("(none)", self.sdt("why", "--by", "text").stdout)
        self.assertIn("-e 'app:b__start(arg0,text:str)'", self.sdt("why").stdout)


class KeysThatAreAlike(MadeUpCase):
    COLUMNS = "SELECT " + "é, " * 200

    def on_a_terminal(self, *words):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        self.sdt(*words, stdout=slave, env={"NO_COLOR": "1"})
        os.write(slave, b"\0")
        os.close(slave)
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(master, 65536)
        return shown.decode().replace("\r", "")

    def test_their_difference_is_shown(self):
        self.write(sampled(*[(f"{self.COLUMNS}FROM t WHERE {name} = 1 {self.COLUMNS}", ()) for name in ("id", "mail")]))
        for words in ("why", "--slowest", 0), ("report", "--latency", "auto", "--slowest", 0), ("report", "--tree"):
            for text in self.on_a_terminal(*words, "--by", "text"), self.sdt(*words, "--by", "text").stdout:
                self.assertRegex(text, r"SELECT é.* \[\.\.\.\] .{0,20}WHERE id = 1.*\n.*WHERE mail = 1")

    def test_a_long_line_is_broken_and_keeps_its_end(self):
        self.write(sampled((f"{self.COLUMNS}FROM t WHERE id = 1", ())))
        text = self.on_a_terminal("why")
        self.assertRegex(text, r"q: SELECT é.*,\n {15}é.* \[\.\.\.\] .*WHERE id = 1\n")
        self.assertLessEqual(max(map(len, text.split("\n"))), 100)

    def test_a_text_that_was_cut_is_not_taken_for_a_whole_one(self):
        self.write(sampled((Cut("a"), ()), ("a", ()), ("a...", ())))
        text = self.sdt("why", "--by", "text", "--slowest", 0).stdout
        self.assertRegex(text, r' a\.\.\.\n.* a\n.* "a\.\.\."\n  cut: 1 key ends in .* --max-string\n')
