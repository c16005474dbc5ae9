"""Rotated recordings, begins that stay open, and flags that cannot do what they say."""
import itertools

from made_up import MadeUpCase, Script


class Parts(MadeUpCase):
    FILES = "sdt.evtr", "second", "third"

    def setUp(self):
        super().setUp()
        script = Script("a__start n:u32", "a__done n:u32")
        script.add("warning", 1, "beware")
        script.hit(10, "a__start", 1)
        script.add("rotate", self.folder / "second")
        script.hit(25, "a__done", 1)
        script.site("late text:str")
        script.hit(30, "a__start", 2)
        script.add("rotate", self.folder / "third")
        script.hit(70, "a__done", 2)
        script.hit(80, "late", "x")
        self.write(script)

    def test_parts_are_one_trace_in_any_order(self):
        for files in itertools.permutations(self.FILES):
            (line,) = self.sdt_json("report", "--latency", "auto", *files)
            self.assertEqual([line["count"], line["total_ns"], line["unmatched"]], [2, 55, 0])
        shown = self.sdt("show", *reversed(self.FILES)).stdout
        self.assertEqual([shown.count("beware"), shown.count("app:")], [1, 5])
        self.assertEqual(len(self.sdt("export", "-f", "csv", *self.FILES).stdout.splitlines()), 6)

    def test_a_missing_part_is_a_loss(self):
        (line,) = self.sdt_json("report", "--latency", "auto", "--match", "tid", "third", "sdt.evtr")
        self.assertEqual([line["count"], line["spanning_loss"]], [0, 1])
        result = self.sdt("report", "third", "sdt.evtr")
        self.assertIn("warning: 1 part is missing between 'sdt.evtr' and 'third'", result.stderr)
        self.assertIn("parts are missing", result.stdout)
        self.assertIn("LOST uncounted hits", self.sdt("show", "third", "sdt.evtr").stdout)

    def test_a_later_part_says_what_it_leaves_out(self):
        self.assertIn("leaves out the first 2 parts", self.sdt("report", "third").stderr)

    def test_files_that_make_no_whole_are_refused(self):
        self.assertIn("the same part", self.sdt("report", "second", "second", status=1).stderr)
        self.assertIn("standard input", self.sdt("show", "second", "-", status=2).stderr)
        self.assertIn("one file", self.sdt("show", "--raw", "second", "third", status=2).stderr)
        self.write(Script("other"))
        self.assertIn("sites are not those", self.sdt("show", *self.FILES, status=1).stderr)

    def test_an_export_replaces_no_trace(self):
        before = (self.folder / "third").read_bytes()
        self.assertIn("is a trace", self.sdt("export", "-f", "csv", "-o", "third", status=1).stderr)
        self.assertEqual((self.folder / "third").read_bytes(), before)


class OpenBegins(MadeUpCase):
    def test_the_longest_open_come_first_unless_their_end_may_be_lost(self):
        script = Script("wait__start lock:u32", "wait__done")
        script.hit(1, "wait__start", 1, pid=11)
        script.add("lost", 2, 3, 1)
        script.hit(100, "wait__start", 2, pid=12)
        script.hit(200, "wait__start", 3, pid=13)
        script.add("exit", 250, 12)
        self.write(script, end=1000)
        (line,) = self.sdt_json("report", "--latency", "auto")
        self.assertEqual([(call["open_ns"], call["tid"], call["args"]) for call in line["open"]],
                         [(800, 13, {"lock": 3}), (150, 12, {"lock": 2})])
        self.assertRegex(self.sdt("report").stdout, r"open for at least.*\n +800 ?ns .* 13 +lock=3\n")


class Slips(MadeUpCase):
    def test_match_needs_its_argument_at_both_ends(self):
        self.write(Script("a__start id:u32", "a__done"))
        self.assertIn("app:a__done has no argument 'id'", self.sdt("report", "--match", "id", status=2).stderr)
        self.write(Script("a__start id:u32", "a__done", "b__start id:u32", "b__done id:u32"))
        self.assertEqual(self.sdt("report", "--match", "id").stderr, "")

    def test_counts_have_no_maximum(self):
        self.write(Script("a item:u32"))
        self.assertIn("--latency", self.sdt("report", "--by", "item", "--sort", "max", status=2).stderr)

    def test_a_text_is_not_taken_for_a_null_pointer(self):
        script = Script("a item:str")
        for time, item in enumerate([None, None, "NULL"]):
            script.hit(time, "a", item)
        self.write(script)
        self.assertRegex(self.sdt("report", "--by", "item").stdout, r'66.7% +NULL\n.*33.3% +"NULL"\n')
