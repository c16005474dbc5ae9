"""sdt report, on made-up traces whose every time and value is known."""
import fcntl
import math
import os
import pty
import random
import struct
import termios
from collections import defaultdict

from harness import capped
from made_up import UNAVAILABLE, Cut, MadeUpCase, Script

QUERIES = "query__start query:str", "query__done query:str"


def percentile(numbers, percent):
    return sorted(numbers)[math.ceil(len(numbers) * percent / 100) - 1]


class ReportCase(MadeUpCase):
    def latency(self, *words, pair="auto"):
        """The lines by their keys."""
        return {str(line["key"]): line for line in self.sdt_json("report", "--latency", pair, *words)}

    def assert_calls(self, durations, *words, begins=0, ends=0, lossy=0, pair="auto"):
        (line,) = self.latency("--slowest", 1000, *words, pair=pair).values()
        self.assertEqual([call["duration_ns"] for call in line["slowest"]], sorted(durations, reverse=True))
        self.assertEqual([line[name] for name in ("count", "unmatched_begins", "unmatched_ends", "unmatched", "spanning_loss")],
                         [len(durations), begins, ends, begins + ends, lossy])

    def play(self, sites, *steps):
        """A step is a hit, perhaps with a dict of its thread last, or another event's words."""
        script = Script(*sites)
        for step in steps:
            if isinstance(step[0], str):
                script.add(*step)
            elif isinstance(step[-1], dict):
                script.hit(*step[:-1], **step[-1])
            else:
                script.hit(*step)
        self.write(script)


class Pairing(ReportCase):
    def test_calls_nest_in_each_thread(self):
        other = {"tid": 11}
        self.play(["f__entry", "f__return"], (1, "f__entry"), (10, "f__entry"), (15, "f__entry", other),
                  (30, "f__return"), (115, "f__return", other), (1001, "f__return"), (1100, "f__return"))
        self.assert_calls([20, 100, 1000], ends=1)

    def test_a_failed_query_shifts_nothing(self):
        self.play(QUERIES, (1, "query__start", "bad"), (100, "query__start", "a"), (110, "query__done", "a"),
                  (200, "query__start", "a"), (300, "query__start", "a"), (305, "query__done", "a"),
                  (400, "query__done", "never begun"))
        self.assert_calls([10, 5], begins=2, ends=1)
        rows = self.latency("--by", "query")
        self.assertEqual({key: (row["count"], row["max_ns"], row["unmatched"]) for key, row in rows.items()},
                         {"a": (2, 10, 1), "bad": (0, None, 1), "never begun": (0, None, 1)})

    def test_an_end_skips_an_inner_begin_that_failed(self):
        for type_, outer, inner in ("str", "outer", "inner"), ("u32", 1, 2):
            self.play([f"op__begin id:{type_}", f"op__end id:{type_}"],
                      (1, "op__begin", outer), (50, "op__begin", inner), (101, "op__end", outer))
            self.assert_calls([100], begins=1)
            self.assert_calls([51], "--match", "tid", begins=1)

    def test_arguments_that_differ_from_begin_to_end_do_not_part_them(self):
        steps = []
        for i in range(100):
            # At first they happen to agree, as the lines of Python's lambdas do.
            steps += [(100 * i, "f__entry", "f", i, i), (100 * i + 7, "f__return", "f", i + (i > 50), i + (i > 60))]
        self.play(["f__entry function:str line:s32 arg2:u32", "f__return function:str line:s32 arg2:u32"], *steps)
        self.assert_calls([7] * 100)
        self.play(["f__entry arg0:u32", "f__return arg0:u32"], *[(step[0], step[1], step[4]) for step in steps])
        self.assert_calls([7] * 100)

    def test_an_unnamed_id_tells_begins_apart(self):
        steps = [(10 * i + end, name, i) for i in range(1, 21) for end, name in enumerate(["op__start", "op__done"])]
        self.play(["op__start arg0:u64", "op__done arg0:u64"], *steps,
                  (1000, "op__start", 77), (1010, "op__start", 78), (1100, "op__done", 77))
        self.assert_calls([1] * 20 + [100], begins=1)

    def test_a_value_that_is_missing_rules_nothing_out(self):
        self.play(QUERIES, (1, "query__start", "a"), (3, "query__done", UNAVAILABLE), (10, "query__start", ""),
                  (13, "query__done", "b"))
        self.assert_calls([2, 3])

    def test_no_call_outlives_its_process(self):
        for between, thread in (("exit", 5, 10), {}), (("exec", 5, 10), {}), (("exit", 5, 99), {"pid": 20, "tid": 10}):
            self.play(["a__start", "a__done"], (1, "a__start"), between, (9, "a__done", thread))
            self.assert_calls([], begins=1, ends=1)

    def test_threads_that_are_not_known_are_not_taken_for_one(self):
        self.play(["a__start", "a__done"], (1, "a__start", {"pid": -1}), (9, "a__done", {"pid": -1}))
        self.assert_calls([], begins=1, ends=1)

    def test_pairs_that_overlap_a_loss_are_counted_apart(self):
        self.play(["a__start", "a__done"], (1, "a__start"), (2, "a__done"), (90, "a__start"), ("lost", 100, 200, 5),
                  (110, "a__start"), (120, "a__done"), (200, "a__start"), (210, "a__done"),
                  (220, "a__start"), (223, "a__done"), (300, "a__done"))
        self.assert_calls([1, 3], lossy=3)
        self.assertIn("lost 5 hits", self.sdt("report", "--json").stderr)
        self.assertIn("3 calls during a loss", self.sdt("report").stdout)

    def test_match_pairs_across_threads(self):
        worker = {"tid": 11}
        self.play(["submit id:u32", "complete status:s8 id:s64"], (1, "submit", 1), (2, "submit", 2), (3, "submit", 3),
                  (11, "complete", 0, 1, worker), (22, "complete", 0, 2, worker), (30, "complete", 0, 4, worker),
                  (40, "submit", 3), (45, "complete", 0, 3, worker), (50, "submit", UNAVAILABLE),
                  (60, "complete", 0, UNAVAILABLE))
        self.assert_calls([10, 20, 5], "--match", "id", pair="submit,complete", begins=2, ends=2)

    def test_match_keeps_the_ids_of_processes_apart(self):
        second, consumer = {"pid": 20}, {"pid": 30}
        self.play(["a__start id:u32", "a__done id:u32"], (1, "a__start", 1), (2, "a__start", 1, second),
                  (11, "a__done", 1), (12, "a__done", 1), (102, "a__done", 1, second),
                  (200, "a__start", 7), ("exit", 201, 10), (1200, "a__done", 7, consumer))
        self.assert_calls([10, 100, 1000], "--match", "id", ends=1)

    def test_several_ends_and_the_time_between_hits(self):
        self.play(["begin", "commit", "abort"], (1, "begin"), (3, "commit"), (11, "begin"), (16, "abort"), (31, "begin"))
        self.assert_calls([2, 5], pair="begin,commit,app:abort", begins=1)
        self.assert_calls([10, 20], pair="begin,begin", begins=1, ends=1)

    def test_pairs_are_found_by_name(self):
        names = "a__start a__done b_entry b_return c-begin c-end restart redone d__enter d__exit d__entered e__start".split()
        self.play(names, *enumerate(names))
        lines = self.sdt_json("report")
        self.assertEqual({(line["key"], line["begin"], line["end"]) for line in lines if line["type"] == "latency"},
                         {("app:a", "app:a__start", "app:a__done"), ("app:b", "app:b_entry", "app:b_return"),
                          ("app:c", "app:c-begin", "app:c-end"), ("app:d", "app:d__enter", "app:d__entered")})
        self.assertEqual([line["key"] for line in lines if line["type"] == "count"], [f"app:{name}" for name in names])

    def test_selection_chooses_whole_calls(self):
        self.play(["q__start text:str", "q__done status:s32"], (100, "q__start", "outer"), (110, "q__start", "inner"),
                  (120, "q__done", 1), (200, "q__done", 0))
        for words, durations in ((["--filter", 'text == "outer"'], [100]), (["--filter", '!(text == "outer")'], [10]),
                                 (["--filter", "status == 1"], [10]), (["--filter", 'status == 1 && text ~ "o*"'], []),
                                 (["--until", "105ns"], [100]), (["--since", "105ns"], [10]), (["--tid", 11], [])):
            with self.subTest(words):
                self.assert_calls(durations, *words, pair="q__start,q__done")
        self.assertEqual(self.latency("--by", "text,status").keys(), {"['outer', 0]", "['inner', 1]"})

    def test_random_programs_with_failures_and_losses(self):
        for seed in range(8):
            draw, script = random.Random(seed), Script(*QUERIES)
            stacks, expected, lost_until = defaultdict(list), defaultdict(list), -1
            time = 0
            for number in range(3000):
                time += draw.randint(1, 1000)
                stack = stacks[tid := draw.randint(10, 14)]
                if draw.random() < 0.003:
                    script.add("lost", time, lost_until := max(lost_until, time + 5000), 1)
                seen = time > lost_until or draw.random() < 0.5
                if not stack or draw.random() < 0.48:
                    stack.append((time, text := f"q{len(stack)} {number}"))
                    seen and script.hit(time, "query__start", text, tid=tid)
                    continue
                began, text = stack.pop()
                if draw.random() < 0.9 and seen:
                    script.hit(time, "query__done", text, tid=tid)
                    if began > lost_until:
                        expected[text.split()[0] + " ?"].append(time - began)
            self.write(script, end=time)
            rows = self.latency("--by", "query", "--normalize")
            self.assertEqual({key: [row[name] for name in ("count", "total_ns", "p50_ns", "p99_ns", "max_ns")]
                              for key, row in rows.items() if row["count"]},
                             {key: [len(times), sum(times), percentile(times, 50), percentile(times, 99), max(times)]
                              for key, times in expected.items()})
            rest = self.info()["hits"] - sum(2 * row["count"] + row["unmatched"] for row in rows.values())
            spanning = sum(row["spanning_loss"] for row in rows.values())
            self.assertTrue(spanning <= rest <= 2 * spanning, "each of those has one hit or two")

    def test_a_long_call_survives_many_short_lived_threads(self):
        steps = [(2 * tid + end, name, {"tid": tid}) for tid in range(11, 10_011) for end, name in enumerate(["a__start", "a__done"])]
        self.play(["a__start", "a__done"], (1, "a__start"), *steps, (100_001, "a__done"), ("exit", 100_002, 10))
        line = self.latency()["app:a"]
        self.assertEqual((line["count"], line["total_ns"], line["unmatched"]), (10_001, 110_000, 0))

    def test_begins_that_never_end_stay_within_their_memory(self):
        script = Script(*QUERIES)
        script.hit(1, "query__start", "x" * 2000)
        script.add("again", 99_999)
        script.hit(5, "query__start", "last")
        script.hit(9, "query__done", "last")
        self.write(script)
        done = self.sdt("report", preexec_fn=capped(180))
        self.assertIn("100,000 begins without an end", done.stdout)
        self.assertRegex(done.stdout, r"\n +1 +4 ns ")
        self.assertIn("filled 128.0 MiB", done.stderr)


class Tables(ReportCase):
    def test_counts_and_rates_by_any_key(self):
        script = Script("get key:str size:u32", "put size:s16")
        for time, key in enumerate(["a", "a", "", None, UNAVAILABLE, Cut("a")]):
            script.hit(time, "get", key, 5, tid=11, comm="reader")
        script.hit(10, "put", 5)
        self.write(script, end=2_000_000_000)

        def counts(*words):
            return [(line["key"], line["count"]) for line in self.sdt_json("report", *words)]

        self.assertEqual([line["per_second"] for line in self.sdt_json("report")], [3, 0.5])
        self.assertEqual([line["per_second"] for line in self.sdt_json("report", "--until", "0.5")], [12, 2])
        self.assertEqual(counts("--by", "size"), [(5, 7)])
        self.assertEqual(counts("--by", "arg1", "-e", "app:get"), [(5, 6)])
        self.assertEqual(counts("--by", "comm,pid,tid,cpu"), [(["reader", 10, 11, 0], 6), (["app", 10, 10, 0], 1)])
        self.assertEqual(counts("--by", "site", "--top", 1), [("app:get at /opt/app:0x1000", 6)])
        self.assertEqual([(line["key"], line.get("key_unavailable"), line.get("key_truncated"))
                          for line in self.sdt_json("report", "--by", "key")],
                         [("a", None, None), ("", None, None), (None, None, None), (None, True, None), ("a", None, True),
                          (None, True, None)])

    def test_histogram_of_an_argument(self):
        values = [-5, 0, 0, 1, 2, 3, 1000, UNAVAILABLE]
        self.play(["io size:s64", "other"], (0, "other"), *[(1, "io", value) for value in values])
        (line,) = self.sdt_json("report", "--hist", "size")
        self.assertEqual([line[name] for name in ("key", "count", "missing", "total", "min", "p50", "max")],
                         ["app:io", 7, 1, 1001, -5, 1, 1000])
        self.assertEqual([(bar["from"], bar["to"], bar["count"]) for bar in line["histogram"]],
                         [(-4, -8, 1), (0, 0, 2), (1, 2, 1), (2, 4, 2), (512, 1024, 1)])
        self.assertRegex(self.sdt("report", "--hist", "size", env={"LC_ALL": "C"}).stdout, r"\n +2  to +4  2  #{40}\n")

    def test_text_report(self):
        self.play(QUERIES, (0, "query__start", "SELECT 1"), (1000, "query__done", "SELECT 1"),
                  (2000, "query__start", "SELECT 22"), (7000, "query__done", "SELECT 22"),
                  (8000, "query__start", "BEGIN"), (9000, "query__done", "BEGIN"), (10_000, "query__start", "oops"))
        self.assertEqual(self.sdt("report", "--latency", "query-start,query-done", "--by", "query", "--normalize", "--top", 2,
                                  "--slowest", 1, env={"LC_ALL": "C"}).stdout, """\
7 hits in 10.0 us, none lost

app:query__start to app:query__done
  count    total      p50      p99      max  unmatched  query
      3  7.00 us  1.00 us  5.00 us  5.00 us          1  (all)
      2  6.00 us  1.00 us  5.00 us  5.00 us          0  SELECT ?
      1  1.00 us  1.00 us  1.00 us  1.00 us          0  BEGIN
  and 1 more; --top 0 shows all
  not timed: 1 begin without an end

   512 ns  to  1.02 us  2  ########################################
  1.02 us  to  2.05 us  0
  2.05 us  to  4.10 us  0
  4.10 us  to  8.19 us  1  ####################

  slowest  at second  tid  arguments
  5.00 us   0.000002   10  query="SELECT 22"
""")

    def test_keys_are_sorted_by_any_column(self):
        script, time = Script("a__start key:str", "a__done"), 0
        for key, durations in {"total": [50] * 4, "count": [1] * 9, "p50": [60], "max": [2, 2, 90]}.items():
            for duration in durations:
                script.hit(time, "a__start", key)
                script.hit(time := time + duration, "a__done")
        self.write(script)
        for column in "total", "count", "p50", "max":
            self.assertEqual(list(self.latency("--by", "key", "--sort", column, "--top", 1)), [column])

    def test_traced_text_stays_text_and_fits_the_terminal(self):
        text = b"\x1b[2J\xff\n\xe2\x80\xae" + "表".encode() * 100
        self.play(QUERIES, (1, "query__start", text), (2, "query__done", text))
        self.assertEqual(list(self.latency("--by", "query")), [text.decode(errors="replace")])
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 90, 0, 0))
        self.sdt("report", "--latency", "auto", "--by", "query", stdout=slave, env={"NO_COLOR": "1"})
        os.write(slave, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(master, 65536)
        shown = shown.decode()
        self.assertEqual(shown.count(r"\x1b[2J\xff\n\xe2\x80\xae表"), 2)
        self.assertNotIn("\x1b", shown)
        self.assertIn(max(len(line) + line.count("表") for line in shown.split("\r\n")), (89, 90))

    def test_a_cut_trace_is_reported_with_status_1(self):
        script = Script(*QUERIES)
        script.hit(1, "query__start", "a")
        script.hit(8, "query__done", "a")
        self.write(script, whole=False)
        with open(self.folder / "sdt.evtr") as trace:
            (line,) = self.sdt_json("report", "--latency", "auto", "-", stdin=trace, status=1)
        self.assertEqual(line["max_ns"], 7)

    def test_mistakes_are_named(self):
        self.play(["one text:str id:u8", "two"], (1, "one", "a", 1))
        for words, status, message in (
            ("--by txet", 2, "no probe has an argument 'txet'\n     the trace has text, id"),
            ("--by a,,b", 2, "not a name"), ("--by a,b,c,d,e", 2, "at most 4"), ("--hist text", 2, "not a numeric"),
            ("--latency one", 2, "not two probes"), ("--latency one,three", 2, "no probe 'three'\n     it has app:one, app:two"),
            ("--latency one,two --match id", 2, "app:two has no argument 'id'"), ("--latency auto", 1, "names of a pair"),
            ("--normalize", 2, "needs --by"), ("--sort size", 2, "not total"), ("nowhere.evtr", 1, "nowhere.evtr"),
        ):
            with self.subTest(words):
                done = self.sdt("report", *words.split(), status=status)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")
