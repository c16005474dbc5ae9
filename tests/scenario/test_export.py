"""sdt export, read back by decoders that share no code with it."""
import csv
import io
import json
import os
import pty
import random
import re
import stat
import struct
from collections import defaultdict
from decimal import Decimal

from harness import need
from made_up import UNAVAILABLE, Cut, MadeUpCase, Script
from programs import FLAMEGRAPH

FORMATS = "perfetto", "chrome", "folded", "csv", "html", "pprof"


def protobuf(data):
    """The values of each field of a message."""
    stream, fields = io.BytesIO(data), defaultdict(list)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while stream.tell() < len(data):
        number, wire = divmod(varint(), 8)
        fields[number].append(varint() if wire == 0 else stream.read({1: lambda: 8, 2: varint}[wire]()))
    return fields


def annotations(event):
    readers = {2: bool, 3: int, 4: lambda bits: struct.unpack("q", struct.pack("Q", bits))[0],
               5: lambda raw: struct.unpack("<d", raw)[0], 6: bytes.decode, 7: hex}
    return {each[10][0].decode(): next(read(each[number][0]) for number, read in readers.items() if each[number])
            for each in map(protobuf, event[4])}


class ExportCase(MadeUpCase):
    def export(self, format_, *words, **options):
        return self.sdt("export", "--format", format_, *words, encoding=None, errors=None, **options).stdout

    def perfetto(self, *words):
        """Threads' names, and marks as (time, duration or None, name, tid or None, arguments)."""
        names, tids, events, marks, stacks = {}, {}, [], [], defaultdict(list)
        for packet in map(protobuf, protobuf(self.export("perfetto", *words))[1]):
            for track in map(protobuf, packet[60]):
                tids[track[1][0]] = None
                for thread in map(protobuf, track[4]):
                    tids[track[1][0]] = thread[2][0]
                    names[thread[2][0]] = thread[5][0].decode()
            events += [(packet[8][0], tids[event[11][0]], event) for event in map(protobuf, packet[11])]
        for time, tid, event in sorted(events, key=lambda each: each[0]):
            stack = stacks[event[11][0]]
            if event[9] == [1]:
                stack.append((time, event))
                continue
            began, first = stack.pop() if event[9] == [2] else (time, event)
            marks.append((began, time - began if event[9] == [2] else None, first[23][0].decode(), tid, annotations(first)))
        self.assertFalse(any(stacks.values()))
        return names, sorted(marks, key=lambda mark: mark[0])

    def chrome(self, *words):
        names, marks, begun = {}, [], {}
        for event in json.loads(self.export("chrome", *words), parse_float=Decimal)["traceEvents"]:
            phase, time = event["ph"], event.get("ts", 0) * 1000
            if event["name"] == "thread_name":
                names[event["tid"]] = event["args"]["name"]
            elif phase == "b":
                begun[event["cat"], event["id"]] = event
            elif phase == "e":
                first = begun.pop((event["cat"], event["id"]))
                marks.append((first["ts"] * 1000, time - first["ts"] * 1000, first["name"], None, first["args"]))
            elif phase != "M":
                marks.append((time, event["dur"] * 1000 if phase == "X" else None, event["name"],
                              None if event.get("s") == "g" else event["tid"], event["args"]))
        self.assertFalse(begun)
        return names, sorted(marks, key=lambda mark: mark[0])


class Timelines(ExportCase):
    def test_slices_instants_and_losses(self):
        script = Script("q__start text:str", "q__done rows:s32", "note at:ptr ratio:f64 on:bool big:u64")
        long = "é" * 200
        script.hit(1001, "q__start", Cut(long), comm="before")
        script.hit(1500, "note", 0xabc, 0.5, 1, 2**64 - 1, tid=11, comm="worker")
        script.hit(2002, "q__done", -1, comm="after")
        script.hit(3000, "q__start", b"\xff\x1b", comm="after")
        script.add("lost", 3500, 3600, 2)
        script.hit(4000, "q__done", 0, comm="after")
        script.hit(5000, "q__done", 1, comm="after")
        self.write(script)
        lossy = {"sdt.unpaired": "hits were lost meanwhile"}
        for read in self.perfetto, self.chrome:
            self.assertEqual(read(), ({10: "after", 11: "worker"}, [
                (1001, 1001, "app:q", 10, {"text": long, "sdt.truncated.text": True, "end.rows": -1}),
                (1500, None, "app:note", 11, {"at": "0xabc", "ratio": 0.5, "on": True, "big": 2**64 - 1}),
                (3000, None, "app:q__start", 10, {"text": "\ufffd\x1b", **lossy}),
                (3500, None, "2 hits lost", None, {"until_ns": 3600, "reason": "made up"}),
                (4000, None, "app:q__done", 10, {"rows": 0, **lossy}),
                (5000, None, "app:q__done", 10, {"rows": 1, "sdt.unpaired": "no begin"})]))
            self.assertEqual([mark[2] for mark in read("--by", "rows", "--filter", "rows < 0")[1]], ["-1", "2 hits lost"])

    def test_calls_that_overlap_keep_their_own_times(self):
        draw, script = random.Random(1), Script("a__start id:u32", "a__done id:u32")
        waiting, expected = [], {}
        for time in range(1, 30_000):
            tid = draw.choice([10] * 20 + [11])
            if not waiting or draw.random() < 0.35:
                waiting.append(time)
                script.hit(time, "a__start", time, tid=tid)
            else:
                began = waiting.pop(draw.randrange(len(waiting)))
                script.hit(time, "a__done", began, tid=tid)
                expected[began] = time - began
        self.write(script)
        for read in self.perfetto, self.chrome:
            slices = [mark for mark in read("--match", "id")[1] if mark[1]]
            self.assertEqual({mark[4]["id"]: mark[1] for mark in slices}, expected)
            self.assertEqual({mark[3] for mark in slices} - {11}, {10, None})
            ends = []
            for time, duration, *_ in (mark for mark in slices if mark[3] == 10):
                ends = [end for end in ends if end > time]
                self.assertTrue(all(time + duration < end for end in ends))
                ends.append(time + duration)


class Tables(ExportCase):
    def test_csv_has_a_row_for_each_hit_and_text_stays_text(self):
        texts = {'a,"b"\r\nc\td': 'a,"b"\r\nc\td', "=1+1": "'=1+1", "+x": "'+x", "-x": "'-x", "@x": "'@x", "\tx": "'\tx",
                 "  =x": "'  =x", "\r=x": "'\\r=x", b"\x1b[0m\xff": "\\x1b[0m\\xff", "é": "é", "": "", None: ""}
        script = Script("say text:str n:s32")
        for text in texts:
            script.hit(1, "say", text, -3, comm="=cmd")
        script.site("late pid:u8 =f:f64 text:str n:s32")
        script.hit(2, "late", 7, 0.25, Cut("long"), UNAVAILABLE, stack=["inner", "outer"])
        self.write(script)
        heading, *rows = csv.reader(io.StringIO(self.export("csv").decode(), newline=""), strict=True)
        self.assertEqual(heading, "time_ns cpu pid tid comm probe text n args.pid '=f truncated unavailable stack".split())
        self.assertEqual(rows, [["1", "0", "10", "10", "'=cmd", "app:say", text, "-3", *[""] * 5] for text in texts.values()] +
                         [["2", "0", "10", "10", "app", "app:late", "long", "", "7", "0.25", "text", "n", "inner;outer"]])
        self.assertEqual(len(rows), self.info()["hits"])

    def test_flamegraph_takes_the_folded_stacks(self):
        need(FLAMEGRAPH)
        script = Script("throw what:str")
        for stack in [["leaf", "main"]] * 3 + [["f(a;b)\n<x> 7", "main"], []]:
            script.hit(1, "throw", "error 42", stack=stack)
        self.write(script)
        self.assertEqual(self.export("folded").decode().splitlines(),
                         ["app;main;leaf;app:throw 3", r"app;main;f(a:b)\n<x> 7;app:throw 1", "app;app:throw 1"])
        done = self.execute("perl", FLAMEGRAPH, input=self.export("folded", "--by", "what").decode())
        self.assertEqual(done.stderr, "")
        samples = dict(re.findall(r"<title>(all|main|leaf) \((\d+) samples", done.stdout))
        self.assertEqual(samples, {"all": str(self.info()["hits"]), "main": "4", "leaf": "3"})
        self.assertEqual(done.stdout.count("<title>[error 42] ("), 3)


class Output(ExportCase):
    def setUp(self):
        super().setUp()
        self.script = Script("a__start", "a__done")
        self.script.hit(1, "a__start")
        self.script.hit(3, "a__done")
        self.write(self.script)

    def test_the_file_is_private_and_its_ending_gives_the_format(self):
        for format_, ending in zip(FORMATS, [".pftrace", ".json", ".folded", ".csv", ".html", ".pb.gz"], strict=True):
            path = self.folder / f"out{ending}"
            path.write_text("earlier")
            self.sdt("export", "-o", path, env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
            self.assertEqual(path.read_bytes(), self.export(format_))
            self.assertEqual((stat.S_IMODE(path.stat().st_mode), path.stat().st_uid), (0o600, os.geteuid() or 65534))

    def test_it_is_not_led_elsewhere_and_loses_nothing(self):
        (self.folder / "precious").write_text("precious")
        (self.folder / "link").symlink_to("precious")
        (self.folder / "dangling").symlink_to("nothing")
        os.mkfifo(self.folder / "fifo")
        os.link(self.folder / "sdt.evtr", self.folder / "twin")
        names, trace = sorted(os.listdir(self.folder)), (self.folder / "sdt.evtr").read_bytes()
        for words, message in (("link", "symbolic link"), ("dangling", "symbolic link"), ("fifo", "a pipe"),
                               (".", "a folder"), ("./sdt.evtr", "the trace itself"), ("twin", "the trace itself"),
                               ("twin -", "the trace itself"), ("no/where", "No such file"), ("precious gone.evtr", "gone.evtr"),
                               ("precious -e app:none", "app:none"), ("sdt.evtr precious", "is a trace")):
            with self.subTest(words), open(self.folder / "sdt.evtr") as source:
                self.assertIn(message, self.sdt("export", "-f", "csv", "-o", *words.split(), stdin=source, status=1).stderr)
        with open(self.folder / "sdt.evtr", "a") as itself:
            self.assertIn("the trace itself", self.sdt("export", "-f", "csv", stdout=itself, status=1).stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), names)
        self.assertEqual((self.folder / "precious").read_text(), "precious")
        self.assertEqual((self.folder / "sdt.evtr").read_bytes(), trace)

    def test_binary_does_not_go_to_a_terminal(self):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        self.assertIn("terminal", self.sdt("export", "-f", "perfetto", stdout=slave, status=2).stderr)

    def test_a_full_disk_is_an_error(self):
        for format_ in FORMATS:
            with open("/dev/full", "w") as full:
                self.assertIn("No space", self.sdt("export", "-f", format_, stdout=full, status=1).stderr)

    def test_a_cut_trace_gives_a_whole_export_and_status_1(self):
        whole = {format_: self.export(format_) for format_ in FORMATS}
        self.write(self.script, whole=False)
        for format_ in FORMATS:
            self.export(format_, "-o", "out", status=1)
            self.assertEqual((self.folder / "out").read_bytes(), whole[format_].replace(b'"complete":true', b'"complete":false'))

    def test_limits_are_refused_by_name(self):
        script = Script(*[f"p{i} name{i}:u8" for i in range(1025)], "plain")
        for i in range(1025):
            script.hit(1, f"p{i}", 0)
        script.lines += (f"hit 1 10 {tid} t 1025" for tid in range(11, 1_000_011))
        self.write(script)
        self.assertIn("limit of 1024 columns", self.sdt("export", "-o", "out.csv", status=1).stderr)
        self.assertIn("limit of 1,000,000 tracks", self.sdt("export", "-f", "perfetto", "-o", "/dev/null", status=1).stderr)

    def test_mistakes_are_named(self):
        for words, message in (("", "choose a --format"), ("-f xml", "'xml' is not"), ("-f csv --by pid", "takes no --by"),
                               ("-f folded --latency auto", "has no calls"), ("-f html --by size", "no probe has")):
            self.assertIn(message, self.sdt("export", *words.split(), status=2).stderr)
