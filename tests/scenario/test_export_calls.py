"""The exports of calls and time, each read by the tool that it is for."""
import csv
import io
import json
import random
import re
from collections import Counter

import test_export
from harness import need, run_folder
from made_up import Script
from programs import FLAMEGRAPH
from test_export import annotations, protobuf


def queries(stacks=False):
    """Two queries of 1,000 ns, the first with a lock in which it is blocked and then runnable."""
    script = Script("q__start text:str", "q__done rows:s32", "lock__start mode:s32=7:Exclusive", "lock__done", "note")
    script.hit(1000, "q__start", "a; 1", stack=["run", "main"] * stacks)
    script.hit(1100, "lock__start", 7, stack=["take", "run", "main"] * stacks)
    script.add("blocked", 1600, 10, 10, 1100, "futex", 20, 21)
    script.add("runnable", 1650, 10, 10, 1600)
    script.hit(1700, "note")
    script.hit(1800, "lock__done")
    script.hit(2000, "q__done", 5)
    script.hit(3000, "q__start", "=b", stack=["run", "main"] * stacks)
    script.hit(4000, "q__done", 6)
    script.hit(5000, "q__start", "never ends")
    return script


class ProfileCase(test_export.ExportCase):
    def folded(self, *words, weight="time"):
        lines = self.export("folded", "--weight", weight, *words).decode().splitlines()
        return {stack: int(weight) for stack, _, weight in (line.rpartition(" ") for line in lines)}

    def pprof(self, *words):
        """Each sample's value by its stack, as `go tool pprof` prints them."""
        need("go")
        self.sdt("export", "-o", "out.pb.gz", *words)
        done = self.execute("go", "tool", "pprof", "-traces", *["-unit=ns"] * ("--weight" in words), "out.pb.gz",
                            env={"GOCACHE": f"{run_folder()}/go", "HOME": str(self.folder), "GOTOOLCHAIN": "local"})
        self.assertEqual(done.stderr.replace("Main binary filename not available.\n", ""), "")
        samples = re.findall(r"^-+\+-+\n *(\d+)(?:ns)? +([^-]+)", done.stdout, re.M)
        return {";".join(reversed([frame.strip() for frame in frames.splitlines()])): int(value)
                for value, frames in samples}


class Profiles(ProfileCase):
    def test_time_goes_by_the_nesting_of_calls(self):
        need(FLAMEGRAPH)
        self.write(queries(), off_cpu=True)
        lock = "app;q [a: 1];app:lock"
        expected = {"app;q [a: 1]": 300, lock: 150, f"{lock};[blocked in futex]": 500, f"{lock};[runnable]": 50,
                    "app;q [=b]": 1000}
        self.assertEqual(self.folded("--by", "text"), expected)
        self.assertEqual(self.pprof("--weight", "time", "--by", "text"),
                         {stack.replace("a: 1", "a; 1"): time for stack, time in expected.items()})
        self.sdt("export", "--weight", "time", "--by", "text", "-o", "time.folded")
        done = self.execute("perl", FLAMEGRAPH, "time.folded")
        self.assertEqual((done.stderr, dict(re.findall(r"<title>(all|app:lock) \(([\d,]+) ", done.stdout))),
                         ("", {"all": "2,000", "app:lock": "700"}))
        self.assertEqual(self.pprof(), {"app;app:q__start": 3, "app;app:q__done": 2, "app;app:q;app:lock__start": 1,
                                        "app;app:q;app:lock__done": 1, "app;app:q;app:lock;app:note": 1})

    def test_time_goes_by_the_stack_where_there_is_one(self):
        self.write(queries(stacks=True))
        expected = {"app;main;run;app:q": 1300, "app;main;run;take;app:lock": 700}
        self.assertEqual((self.folded(), self.pprof("--weight", "time")), (expected, expected))
        self.assertEqual(self.folded("--by", "mode", "-e", "app:lock*"),
                         {"app;main;run;take;app:lock;[Exclusive]": 700})

    def test_random_calls_give_the_true_stacks_though_some_never_end(self):
        draw, expected = random.Random(7), Counter()
        script = Script("f__entry name:str", "f__return name:str", "g__start", "g__done")

        def spend(path):
            time = draw.randrange(1, 50)
            script.time += time
            expected[path] += time

        def call(path, depth):
            name = draw.choice("abc")
            path += f";f [{name}]"
            script.hit(script.time, "f__entry", name)
            spend(path)
            if draw.random() < 0.2:
                script.hit(script.time, "g__start")
            for _ in range(draw.randrange(3) * (depth < 6)):
                call(path, depth + 1)
                spend(path)
            script.hit(script.time, "f__return", name)

        for _ in range(200):
            call("app", 0)
        self.write(script)
        self.assertEqual(self.folded("--by", "name"), dict(expected))

    def test_what_is_too_deep_is_summed(self):
        script = Script("f__entry", "f__return")
        for time in range(100_000):
            script.hit(time, "f__entry" if time < 50_000 else "f__return")
        self.write(script)
        stacks = self.folded()
        self.assertEqual((len(stacks), sum(stacks.values())), (999, 99_999))
        self.assertEqual(stacks["app;" + "app:f;" * 998 + "[deeper]"], 99_999 - 2 * 998)


class Calls(test_export.ExportCase):
    def test_sqlite_reads_a_row_for_each_call(self):
        need("sqlite3")
        self.write(queries(stacks=True), off_cpu=True)
        self.sdt("export", "--calls", "--by", "text", "-o", "calls.csv")
        done = self.execute("sqlite3", "-json", ":memory:", ".import --csv calls.csv calls",
                            "select *, unixepoch(wall_time) as second from calls order by time_ns + 0")
        first, lock, second, stuck = json.loads(done.stdout)
        self.assertEqual((done.stderr, first), ("", {
            "time_ns": "1000", "wall_ns": "1000", "wall_time": "1970-01-01T00:00:00.000001000Z", "second": 0,
            "duration_ns": "1000", "self_ns": "300", "on_cpu_ns": "450", "runnable_ns": "50", "blocked_ns": "500",
            "pid": "10", "tid": "10", "comm": "app", "pair": "app:q", "outcome": "whole", "key": "a; 1", "text": "a; 1",
            "error": "", "began_before": "false", "unknown_ns": "0", "queued_ns": "0", "shared_ns": "0",
            "end.rows": "5", "mode": "", "mode.label": "", "truncated": "", "unavailable": "", "stack": "run;main"}))
        self.assertEqual([lock[name] for name in ("self_ns", "key", "mode", "mode.label")],
                         ["700", "a; 1", "7", "Exclusive"])
        self.assertEqual((second["key"], stuck["outcome"], stuck["duration_ns"]), ("'=b", "running", ""))
        self.assertEqual(len(self.sdt("export", "--calls", "--slower-than", "800ns").stdout.splitlines()), 3)

    def test_perfetto_gets_stacks_waits_wakers_and_its_clock(self):
        self.write(queries(stacks=True), off_cpu=True)
        packets = [protobuf(packet) for packet in protobuf(self.export("perfetto"))[1]]
        snapshot, monotonic = protobuf(packets[0][6][0]), 3
        self.assertEqual((snapshot[2], [protobuf(clock)[1] for clock in snapshot[1]]),
                         ([monotonic], [[monotonic], [1]]))
        self.assertEqual({tuple(packet[58]) for packet in packets if packet[11]}, {(monotonic,)})
        flows = [(event[23], event[47], event[48]) for packet in packets for event in map(protobuf, packet[11])
                 if event[47] or event[48]]
        self.assertEqual(flows, [([b"wakes"], flows[0][1], []), ([b"woken"], [], flows[0][1])])
        self.assertEqual(self.perfetto("--by", "text")[1][:7], [
            (1000, 1000, "a; 1", 10, {"text": "a; 1", "end.rows": 5, "sdt.stack": "run\nmain"}),
            (1100, 500, "blocked in futex", None, {}),
            (1100, 700, "app:lock", 10, {"mode": 7, "sdt.label.mode": "Exclusive", "sdt.stack": "take\nrun\nmain"}),
            (1600, None, "wakes", 21, {"tid": 10}), (1600, None, "woken", 10, {"waker_tid": 21}),
            (1600, 50, "runnable", None, {}), (1700, None, "app:note", 10, {})])

    def test_each_format_shows_arrays_and_names_of_values(self):
        script = Script("a v:s16[] mode:u8=1:One")
        script.hit(1, "a", b"\x01\x00\xfe\xff", 1)
        self.write(script)
        row, = csv.DictReader(io.StringIO(self.export("csv").decode()))
        self.assertEqual((json.loads(row["v"]), row["mode"], row["mode.label"]), ([1, -2], "1", "One"))
        self.assertEqual(self.chrome()[1][0][4], {"v": [1, -2], "mode": 1, "sdt.label.mode": "One"})
        event, = [protobuf(event) for packet in protobuf(self.export("perfetto"))[1] for event in protobuf(packet)[11]]
        self.assertEqual([protobuf(item)[4] for item in protobuf(event[4].pop(0))[12]], [[1], [2**64 - 2]])
        self.assertEqual(annotations(event), {"mode": 1, "sdt.label.mode": "One"})
        self.assertRegex(self.export("folded", "--by", "mode,v").decode(), r"^app;app:a;\[One, \[1, ?-2\]\] 1\n$")

    def test_a_failed_call_is_a_slice_that_says_so(self):
        script = Script()
        script.add("pair", "app:tx", "app:begin", "app:commit,app:abort", "app:abort", "", "", 0)
        for site in "q__start", "q__done", "begin", "commit", "abort code:s32":
            script.site(site)
        for time, name, *values in (1, "begin"), (2, "q__start"), (5, "abort", 9):
            script.hit(time, name, *values)
        self.write(script)
        self.assertEqual(self.chrome()[1],
                         [(1, 4, "app:tx", 10, {"end.code": 9, "sdt.failed": True}),
                          (2, 3, "app:q", 10, {"sdt.failed": True})])

    def test_the_hit_that_begins_the_next_call_gives_this_one_no_arguments(self):
        script = Script()
        script.add("pair", "app:statement", "app:status", "", "", "", "text", 0, "app:done", "app:other")
        script.site("status text:str")
        script.site("done")
        for time, name, *values in (1, "status", "one"), (2, "done"), (4, "status", "two"):
            script.hit(time, name, *values)
        self.write(script)
        self.assertEqual(self.chrome()[1][0], (1, 3, "one", 10, {"text": "one"}))

    def test_a_selection_without_calls_says_so(self):
        self.write(queries())
        for words in ["--calls"], ["-f", "folded", "--weight", "time"]:
            self.assertIn("no call is selected", self.sdt("export", *words, "--pid", "99").stderr)

    def test_mistakes_are_named(self):
        self.write(queries())
        for words, message in (("-f csv --weight time", "only for folded and pprof"),
                               ("-f html --calls", "only for csv"),
                               ("-f folded --weight size", "'size' is not hits, time or cpu"),
                               ("-f csv --slower-than 1ms", "add --calls"), ("--calls --by size", "no probe has")):
            self.assertIn(message, self.sdt("export", *words.split(), status=2).stderr)
