"""How hits become calls: the rule for partners, declared pairs, and what --by and --filter see."""
from made_up import Cut, Script
from test_report import QUERIES, ReportCase

TRANSACTION = "pair", "app:transaction", "begin", "commit,abort", "abort", "", "", 0
STATEMENT = "pair", "app:statement", "status", "abort", "abort", "", "query", 1, "executed", "app:prepare"


class Partners(ReportCase):
    def test_a_call_whose_end_differs_is_timed_wherever_it_comes(self):
        for odd in 0, 100:
            steps = [step for i in range(101) for step in
                     [(1000 * i, "read__start", 512 if i == odd else i),
                      (1000 * i + (500 if i == odd else 1), "read__done", 7 if i == odd else i)]]
            self.play(["read__start len:s64", "read__done len:s64"], *steps)
            self.assert_calls([500] + [1] * 100)
            self.assertEqual(self.latency()["app:read"]["guessed"], 1)
            self.assertIn("guessed: which begin belongs to the end, in 1 call", self.sdt("report").stdout)

    def test_unnamed_ids_are_compared_from_the_first_call(self):
        steps = []
        for i in range(100):
            steps += [(1000 * i, "op__start", i), (1000 * i + 1, "op__start", 1000 + i)]
            steps += [(1000 * i + 3, "op__done", 1000 + i), (1000 * i + 5, "op__done", i)] if i % 4 else [
                (1000 * i + 900, "op__done", i)]
        self.play(["op__start arg0:s64", "op__done arg0:s64"], *steps)
        self.assert_calls([900] * 25 + [2, 5] * 75, begins=25)

    def test_calls_that_overlap_are_all_timed_however_many(self):
        for count in 16, 5000:
            self.play(["read__start block:s64", "read__done block:s64"], *[(i, "read__start", i) for i in range(count)],
                      *[(count + i, "read__done", i) for i in range(count)])
            line = self.latency()["app:read"]
            self.assertEqual([line[name] for name in ("count", "min_ns", "max_ns", "unmatched", "guessed")],
                             [count, count, count, 0, 0])

    def test_a_new_thread_does_not_end_the_call_of_a_dead_one(self):
        thread = {"tid": 11}
        self.play(["a__start", "a__done"], (1, "a__start", thread), ("thread_end", 5, 10, 11), (9, "a__done", thread))
        self.assert_calls([], begins=1, ends=1)

    def test_the_site_of_an_end_may_come_after_the_first_hit(self):
        script = Script("a__start")
        script.hit(1, "a__start")
        script.site("a__done")
        for time, probe in (4, "a__done"), (10, "a__start"), (17, "a__done"):
            script.hit(time, probe)
        self.write(script)
        self.assert_calls([3, 7])

    def test_a_call_inside_one_of_its_pair_is_not_outermost(self):
        self.play(["a__start", "a__done", "b__start", "b__done"], (0, "a__start"), (10, "a__start"), (20, "b__start"),
                  (25, "b__done"), (40, "a__done"), (100, "a__done"))
        line = self.latency()["app:a"]
        self.assertEqual([line[name] for name in ("total_ns", "outermost_ns", "self_ns")], [130, 100, 95])
        self.assertIn("100 ns in the outermost, 95 ns of self time", self.sdt("report").stdout)


class Declared(ReportCase):
    def explained(self, *words):
        return {(line["pair"], line["key"]): (line["count"], line["failed"], line["total_ns"])
                for line in self.sdt_json("why", *words)}

    def test_a_pair_has_several_ends_an_identity_and_a_key(self):
        self.play(["put id:u32 name:str", "got id:u32 name:str", "gone id:u32"],
                  ("pair", "app:job", "put", "got,gone", "", "id", "name", 1), (1, "put", 1, "mail 7"),
                  (2, "put", 2, "mail 8"), (11, "got", 1, "other"), (22, "gone", 2), (30, "put", 3, "x"),
                  (40, "gone", 4))
        self.assertEqual({key: (line["count"], line["total_ns"], line["unmatched"])
                          for key, line in self.latency().items()},
                         {"mail ?": (2, 30, 0), "x": (0, 0, 1), "None": (0, 0, 1)})

    def test_an_identity_with_the_pid_crosses_threads(self):
        self.play(["put id:u32", "got id:u32"], ("pair", "app:job", "put", "got", "", "pid,id", "", 0),
                  (1, "put", 1), (5, "got", 1, {"pid": 20}), (9, "got", 1, {"tid": 11}))
        self.assert_calls([8], ends=1)

    def test_a_failed_query_ends_with_its_transaction(self):
        self.play([*QUERIES, "begin", "commit", "abort", "sort__start", "sort__done"], TRANSACTION,
                  (0, "query__start", "bad"), (1, "begin"), (2, "sort__start"), (10, "abort"),
                  (3000, "query__start", "ROLLBACK"), (3001, "begin"), (3002, "abort"),
                  (3005, "query__done", "ROLLBACK"),
                  (4000, "query__start", "last"), (4001, "begin"), (4020, "abort"), ("warning", 9000, "later"))
        lines = self.latency()
        self.assertEqual({key: (line["count"], line["failed"], line["open"]) for key, line in lines.items()},
                         {"app:query": (3, 2, []), "app:transaction": (3, 3, []), "app:sort": (1, 1, [])})
        self.assertEqual(self.explained("--by", "query"), {
            ("app:query", "bad"): (1, 1, 10), ("app:query", "ROLLBACK"): (1, 0, 5), ("app:query", "last"): (1, 1, 20)})
        self.assertEqual({part["name"]: part["total_ns"]
                          for part in self.sdt_json("why", "--until", "1ns")[0]["parts"]},
                         {"self": 1, "app:transaction": 1, "app:sort": 8})

    def statuses(self, *steps):
        self.play(["status query:str", "executed", "abort", "lock__start", "lock__done"], STATEMENT, *steps)
        return self.explained()

    def test_a_status_lasts_until_the_next_after_its_work_is_done(self):
        # Parse, bind and execute each repeat the status. The second statement follows without a pause.
        self.assertEqual(self.statuses((0, "status", None), (10, "status", "a 1"), (12, "status", "a 1"),
                                       (20, "executed"),
                                       (30, "status", "b"), (35, "executed"), (37, "status", None),
                                       (50, "status", "a 2"), (51, "executed"), (53, "status", None)),
                         {("app:statement", "a ?"): (2, 0, 23), ("app:statement", "b"): (1, 0, 7)})
        text = self.sdt("report").stdout
        self.assertIn("\napp:statement\n", text)
        self.assertNotIn("->", text)

    def test_a_status_that_goes_idle_undone_is_of_the_other_pair(self):
        self.assertEqual(self.statuses((10, "status", "a"), (14, "status", None)),
                         {("app:prepare", "app:prepare"): (1, 0, 4)})

    def test_a_status_fails_unless_its_work_was_done(self):
        self.assertEqual(self.statuses((10, "status", "bad"), (11, "lock__start"), (20, "abort"), (25, "status", None),
                                       (30, "status", "rollback"), (31, "executed"), (32, "abort"),
                                       (35, "status", None)),
                         {("app:statement", "bad"): (1, 1, 10), ("app:statement", "rollback"): (1, 0, 5)})

    def test_a_process_that_exits_goes_idle_and_one_that_is_killed_does_not(self):
        worker = (10, "status", "a"), ("thread_end", 15, 10, 10)
        self.assertEqual(self.statuses(*worker, ("exit", 17, 10)), {("app:prepare", "app:prepare"): (1, 0, 7)})
        self.assertEqual(self.statuses(*worker, ("exit", 17, 10, 9)), {})
        self.assertEqual([call["open_ns"] for call in self.latency()["a"]["open"]], [7])

    def test_a_call_that_the_recorder_left_out_is_forgotten(self):
        self.assertEqual(self.statuses((10, "status", "slow"), (20, "executed"), (900, "status", "fast"),
                                       ("omitted", 900, "app:statement", 500, 3, 60, 10, 10), (2000, "status", "slow"),
                                       (2001, "executed"), (2600, "status", None)),
                         {("app:statement", "slow"): (2, 0, 1490)})
        notice = "selection of calls slower than 500 ns: it leaves out 3 calls of 60 ns in all"
        for words in ["report"], ["report", "--tree"], ["why"]:
            text = self.sdt(*words).stdout
            self.assertIn(notice, text)
            self.assertNotIn("not timed", text)
            self.assertIn(notice, self.sdt(*words, "--json").stderr)


class Selection(ReportCase):
    def setUp(self):
        super().setUp()
        self.play([*QUERIES, "lock__start mode:u8", "lock__done", "row size:u32", "idle reason:str"],
                  (0, "query__start", "UPDATE 1"), (10, "lock__start", 5), (11, "row", 3), (40, "lock__done"),
                  (50, "query__done", "UPDATE 1"), (100, "query__start", "SELECT 2"), (101, "lock__start", 1),
                  (103, "lock__done"), (104, "row", 4), (105, "row", 4), (110, "query__done", "SELECT 2"),
                  (2_000_000_000, "lock__start", 5), (2_000_000_007, "lock__done"), (2_000_000_008, "idle", "x"))

    def test_by_and_filter_see_the_calls_around(self):
        locks = "lock__start,lock__done"
        self.assertEqual({key: line["total_ns"] for key, line in self.latency("--by", "query", pair=locks).items()},
                         {"UPDATE 1": 30, "SELECT 2": 2, "None": 7})
        self.assert_calls([30], "--filter", 'query ~ "UPDATE*" && mode == 5', pair=locks)
        self.assertEqual({line["key"]: line["count"]
                          for line in self.sdt_json("report", "-e", "app:row", "--by", "query")},
                         {"UPDATE 1": 1, "SELECT 2": 2})
        for words in ["--latency", locks], ["-e", "app:lock__start"], ["--filter", "mode > 0"]:
            self.assertEqual({line["key"]: line["total_ns"] for line in self.sdt_json("why", "--by", "query", *words)},
                             {"UPDATE 1": 30, "SELECT 2": 2, None: 7}, words)

    def test_slower_than_selects_calls(self):
        self.assertEqual({line["key"]: line["total_ns"] for line in self.sdt_json("report", "--slower-than", "7ns")},
                         {"app:query": 60, "app:lock": 30})
        self.assertEqual([(line["key"], line["total_ns"]) for line in self.sdt_json("why", "--slower-than", "20ns")],
                         [("app:query", 50)])

    def test_a_time_of_day_is_local(self):
        # The made-up recording began at midnight of 1970, UTC.
        for since in "01:00:01", "01:00:01.5", "1970-01-01 01:00:02":
            lines = self.sdt_json("why", "--since", since, "--until", "01:01", env={"TZ": "CET-1"})
            self.assertEqual([line["total_ns"] for line in lines], [7], since)
        self.assertIn("not a time of day", self.sdt("why", "--since", "25:00", status=2).stderr)
        self.assertIn("before the recording", self.sdt("why", "--until", "23:30", env={"TZ": "UTC"}, status=2).stderr)

    def test_a_message_takes_the_place_of_an_empty_table(self):
        for words, message in (("report --pid 99", "no hit is selected"),
                               ("report --latency auto -e app:row", "no call is"),
                               ("report --hist size -e app:idle", "has the argument of --hist"),
                               ("report --tree -e app:row", "no call is"), ("why --slower-than 1s", "no call is")):
            with self.subTest(words):
                text = self.sdt(*words.split()).stdout
                self.assertIn(message, text)
                self.assertNotIn("total", text)
                done = self.sdt(*words.split(), "--json")
                self.assertEqual(done.stdout, "")
                self.assertIn(message, done.stderr)
        self.assertIn("no call is", self.sdt("report", "--latency", "lock__start,lock__done", "--pid", 99).stdout)
        for words in ["why"], ["report", "--latency", "auto"], ["report", "-e", "app:row"]:
            self.assertIn("nothing that is selected has an argument 'reason'",
                          self.sdt(*words, "--by", "reason").stderr)
            self.assertNotIn("warning", self.sdt(*words, "--by", "query").stderr)


class Keys(ReportCase):
    def test_one_key_for_each_shape_and_no_literal_in_any(self):
        columns = "".join(f"col_{chr(97 + i % 26)}, " for i in range(52))
        texts = ["select /* don't */ 5, 'alice'", "select /* trace=4f2a */ 5, 'bob'", "select 1 in (1,2)",
                 "select 1 in (1,2,3)", Cut(f"select 1, {columns}"[:255]), Cut(f"select 22, {columns}"[:255])]
        self.play(["sql query:str"], *[(1, "sql", text) for text in texts])
        self.assertEqual({line["key"]: line["count"]
                          for line in self.sdt_json("report", "--by", "query", "--normalize")},
                         {"select ?, ?": 2, "select ? in (?)": 2, f"select ?, {columns}"[:128]: 2})


class Tree(ReportCase):
    SITES = "function__entry file:str function:str line:s32", "function__return file:str function:str line:s32"

    def test_calls_are_named_by_their_texts(self):
        def call(time, length, name, *inner):
            return [(time, "function__entry", "a.py", name, 1), *inner,
                    (time + length, "function__return", "a.py", name, 2)]

        self.play(self.SITES, *call(0, 900, "main", *call(10, 100, "load", *call(20, 30, "read")),
                                    *call(200, 300, "load"), *call(600, 20, "\033[2Jsave"), *call(700, 10, "read")))
        self.assertEqual(self.sdt("report", "--tree", "--top", 2).stdout, """\
12 hits in 900 ns, none lost

  count   total    self  call
      1  900 ns  470 ns  a.py, main
      2  400 ns  370 ns    a.py, load
      1   30 ns   30 ns      a.py, read
      1   20 ns   20 ns    a.py, \\x1b[2Jsave
      1   10 ns   10 ns    and 1 more; --top 0 shows all
""")
        lines = self.sdt_json("report", "--tree", "--by", "function", "--slower-than", "25ns")
        self.assertEqual([(line["key"], line["depth"], line["self_ns"]) for line in lines],
                         [("main", 0, 470), ("load", 1, 370), ("read", 2, 30)])

    def test_any_depth_is_shown(self):
        depth = 50_000
        self.play(["f__entry", "f__return"],
                  *[(i, "f__return" if i // depth % 2 else "f__entry") for i in range(4 * depth)])
        self.assertRegex(self.sdt("report", "--tree").stdout[-200:], rf"\n +2 +2 ns +2 ns +\[{depth - 1}\] app:f\n$")
        self.assertEqual([line["outermost_ns"] for line in self.sdt_json("why")], [2 * (2 * depth - 1)])
