"""show and info, on the sample of format version 1. What they print here must hold in every release."""
import os
import pty
import re
import shutil
import subprocess

import evtr_rules
from harness import ROOT, SDT, Case, json_lines, need

SAMPLES = ROOT / "tests/samples"
SAMPLE = SAMPLES / "version1.evtr"

MAIN = {"pid": 100, "tid": 100, "comm": "shop"}
WORKER = {"pid": 100, "tid": 101, "comm": "pool worker"}
CHILD = {"pid": 200, "tid": 200, "comm": "tax"}
FRAMES = [{"function": "take_order", "offset": 16, "binary": "/opt/shop", "address": "0x1130"},
          {"function": None, "offset": None, "binary": "/lib/libc.so.6", "address": "0x2724a"},
          {"function": None, "offset": None, "binary": None, "address": "0x7f0000001000"}]
CUT_STACK = {"stack": FRAMES, "stack_cut": "no unwind information"}
PROBES = ["shop:order", "shop:order", "shop:integers", "shop:others", "tax:100%s", "tax:100%s"]


def at(milliseconds):
    return 5_000_000_000 + milliseconds * 1_000_000


def event(kind, milliseconds, **fields):
    return {"type": kind, "time_ns": at(milliseconds), **fields}


def hit(milliseconds, cpu, thread, site, args, **fields):
    return event("hit", milliseconds, cpu=cpu, **thread, probe=PROBES[site], site=site, args=args, **fields)


# What the sample was written from.
EVENTS = [
    event("warning", 1, text="count cannot always be fetched"),
    hit(2, 0, MAIN, 0, {"item": "tea", "count": -3}, **CUT_STACK),
    hit(3, 1, WORKER, 0, {"item": None, "count": None}, unavailable={"count": "it is in %xmm1"}, stack=FRAMES[:1]),
    hit(4, 1, WORKER, 1, {"item": "café", "count": 1}, truncated=["item"]),
    hit(5, 300, MAIN, 0, {"item": '\033[2J"\0\ufffd', "count": 2}, raw={"item": b'\033[2J"\0\xff'.hex()}, **CUT_STACK),
    hit(7, 0, MAIN, 2, {**{f"s{bits}": -2**(bits - 1) for bits in (8, 16, 32, 64)},
                        **{f"u{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)},
                        "x8": "0x0", "x16": "0xbeef", "x32": "0xdeadbeef", "x64": hex(2**64 - 1)}),
    hit(6, 0, MAIN, 0, {"item": "", "count": 0}),
    hit(8, 0, MAIN, 3, {"flag": True, "f32": 0.1, "f64": -2.0, "ptr": "0x7ffc1000", "blob": "0001fe"}),
    hit(9, 0, MAIN, 3, {"flag": False, "f32": "NaN", "f64": "-Infinity", "ptr": "0x0", "blob": None}),
    event("lost", 10, cpu=1, what="hits", count=1500, until_ns=at(12), reason="the buffer was full"),
    event("lost", 12, cpu=None, what="process_events", count=1, until_ns=at(12), reason="the buffer was full"),
    event("fork", 13, cpu=0, **MAIN, child_pid=200),
    event("exec", 14, cpu=1, **CHILD, path="/opt/tax"),
    event("armed", 15, binary="/opt/tax.so"),
    hit(16, 1, CHILD, 4, {}),
    hit(17, None, {"pid": None, "tid": None, "comm": ""}, 5, {}),
    event("rename", 18, cpu=1, pid=200, tid=200, comm="vat", old_comm="tax"),
    event("exit", 19, cpu=1, pid=200, tid=200, comm="vat", status=None, signal=9),
    event("exit", 20, cpu=1, pid=300, tid=300, comm="cron", status=None, signal=None),
    hit(21, 0, MAIN, 0, {"item": "tea", "count": 4}, stack=FRAMES[:1]),
    event("exit", 1500, cpu=0, **MAIN, status=3, signal=None),
]


class Show(Case):
    def test_json_of_the_sample_is_stable(self):
        for sample in SAMPLE, SAMPLES / "version1.evtr.zst":
            shown = self.events(sample)
            self.assertEqual(shown, EVENTS)
            self.assertEqual([list(one.get("args", ())) for one in shown],
                             [list(one.get("args", ())) for one in EVENTS])

    def test_the_samples_are_plain_evtr(self):
        need("zstd")
        self.assertEqual(evtr_rules.contents(SAMPLES / "version1.evtr.zst"), SAMPLE.read_bytes())
        orders = [(one.thread, one.values) for one in evtr_rules.events(SAMPLE)
                  if one.format == "shop:order item=%s count=%d"]
        self.assertEqual(orders[:3], [(b"shop", [b"tea", -3]), (b"pool_worker", [b"(null)", 0]),
                                      (b"pool_worker", ["café".encode(), 1])])

    def test_the_manual_has_every_format_and_the_sample_uses_each(self):
        listed = re.findall(r"(?m)^\| `((?:sdt_|sw |new_td)[^`]*)`", (ROOT / "docs/trace-format.md").read_text())
        self.assertEqual(set(listed), {one.format for one in evtr_rules.events(SAMPLE) if ":" not in one.format})

    def test_text_is_aligned_and_marks_what_is_missing(self):
        lines = self.sdt("show", SAMPLE).stdout.splitlines()
        self.assertEqual(lines[1:10], [
            '   0.002000 [000] shop                100/100     shop:order    item="tea" count=-3',
            "        take_order+0x10 (/opt/shop)",
            "        0x2724a (/lib/libc.so.6)",
            "        0x7f0000001000",
            "        ... (no unwind information)",
            "   0.003000 [001] pool worker         100/101     shop:order    item=NULL count=<unavailable>",
            "        take_order+0x10 (/opt/shop)",
            '   0.004000 [001] pool worker         100/101     shop:order    item="café"... count=1',
            r'   0.005000 [300] shop                100/100     shop:order    item="\x1b[2J\"\x00\xff" count=2'])
        what = [line[50:] for line in lines]
        for expected in ("warning: count cannot always be fetched", "fork child=200", 'exec path="/opt/tax"',
                         "LOST 1,500 hits in the next 2.00 ms: the buffer was full", 'armed binary="/opt/tax.so"',
                         'rename from="tax"', "exit signal=9", "exit", "exit status=3",
                         "shop:others   flag=true f32=0.1 f64=-2.0 ptr=0x7ffc1000 blob=[0001fe]"):
            self.assertEqual(what.count(expected), 1, expected)

    def test_wall_clock_is_local_time(self):
        lines = self.sdt("show", "--wall-clock", SAMPLE, env={"TZ": "XXX-2"}).stdout.splitlines()
        self.assertEqual([lines[0][:26], lines[-1][:26]], ["2023-11-15 00:13:20.001000", "2023-11-15 00:13:21.500000"])
        self.assertEqual(self.sdt_json("show", "-w", SAMPLE)[-1]["wall_ns"], 1_700_000_001_500_000_000)

    def test_colour_is_for_terminals_only(self):
        for refused, coloured in ("", True), ("1", False):
            ours, theirs = pty.openpty()
            self.addCleanup(os.close, ours)
            self.sdt("show", "-e", "tax:*", SAMPLE, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": refused})
            os.close(theirs)
            self.assertEqual(b"\033[" in os.read(ours, 4096), coloured)

    def test_the_default_file_and_standard_input(self):
        shutil.copy(SAMPLE, self.folder / "sdt.evtr")
        self.assertEqual(self.sdt_json("show"), EVENTS)
        for sample in SAMPLE, SAMPLES / "version1.evtr.zst":
            trickle = self.start("dd", f"if={sample}", "bs=1", "status=none")
            self.assertEqual(self.events("-", stdin=trickle.stdout), EVENTS)

    def test_a_pipe_is_printed_as_it_comes(self):
        first_hit = next(one for one in evtr_rules.events(SAMPLE) if one.format.startswith("shop:"))
        show = self.start("timeout", "60", SDT, "show", "--json", "-", stderr=subprocess.DEVNULL)
        os.write(show.stdin.fileno(), SAMPLE.read_bytes()[:first_hit.end])
        self.assertEqual(json_lines(show.stdout.readline() + show.stdout.readline()), EVENTS[:2])

    def test_a_closed_pipe_ends_it_cleanly_and_a_full_disk_does_not(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for words in ["show"], ["show", "--raw"], ["info"]:
            self.assertEqual(self.sdt(*words, SAMPLE, stdout=writer).stderr, "")
            with open("/dev/full", "w") as full:
                self.assertIn("No space left", self.sdt(*words, SAMPLE, stdout=full, status=1).stderr)


class ShowSelection(Case):
    def selected(self, *words):
        """The milliseconds of what is left, but for what is always shown."""
        shown = self.sdt_json("show", *words, SAMPLE)
        always = [one for one in EVENTS if one["type"] in ("lost", "warning", "armed")]
        self.assertEqual([one for one in shown if one in always], always)
        return [(one["time_ns"] - at(0)) // 10**6 for one in shown if one not in always]

    def test_each_flag(self):
        for words, expected in [
            (["-e", "shop:o*"], [2, 3, 4, 5, 6, 8, 9, 21]),
            (["-e", "sdt_shop:integers,tax:*"], [7, 16, 17]),
            (["-e", "shop:order(item:str,_,count)"], [2, 3, 4, 5, 6, 21]),
            (["--pid", "300,200"], [14, 16, 18, 19, 20]),
            (["--tid", "101"], [3, 4]),
            (["--cpu", "300"], [5]),
            (["--since", "5ms", "--until", "0.007"], [5, 7, 6]),
            (["--until", "0"], []),
            (["--filter", 'item == "tea" && count > 0'], [21]),
            (["--filter", "arg2 < 0", "-e", "shop:order"], [2]),
            (["-e", "shop:order", "--cpu", "0", "--cpu", "300", "--since", "3ms"], [5, 6, 21]),
        ]:
            with self.subTest(words):
                self.assertEqual(self.selected(*words), expected)

    def test_mistakes_are_not_silent(self):
        for words, status, message in [
            (["-e", "shop:odrer"], 1, "no probe matches 'shop:odrer'"),
            (["-e", "shop:order(item:u64)"], 2, "not recorded with the arguments"),
            (["--filter", "cuont > 1"], 2, "cuont"),
            (["--filter", "count > 1", "--filter", "count < 4"], 2, "&&"),
            (["--pid", "1,,2"], 2, "--pid"),
            (["--since", "2", "--until", "1"], 2, "earlier"),
            (["--raw", "--pid", "1"], 2, "--raw"),
            (["--raw", "--json"], 2, "--raw"),
            (["--count"], 2, "need --raw"),
        ]:
            with self.subTest(words):
                self.assertIn(message, self.sdt("show", *words, SAMPLE, status=status).stderr)


class ShowInfo(Case):
    def test_json_of_the_sample_is_stable(self):
        info = self.info(SAMPLE)
        probes = info.pop("probes")
        self.assertEqual(info, {
            "file": str(SAMPLE), "size": SAMPLE.stat().st_size, "compressed": False, "complete": True, "damage": None,
            "hits": 11, "lost": 1500, "lost_process_events": 1, "unavailable_values": 1, "truncated_values": 1,
            "recording": False, "engine": "tracefs", "off_cpu": False, "waits": 0, "restarts": 0, "omitted_calls": 0,
            "slower_than_ns": None, "sample_hz": 0, "samples": 0, "lost_samples": 0, "cut_samples": 0,
            "cut_stacks": 2, "format_version": 1, "sdt_version": "0.1.0", "host": "db1", "kernel": "6.1.0",
            "command_line": "sdt record -e shop:* -g -- shop " + "x" * 5000, "arch": "x86_64", "cpus": 384, "part": 0,
            "start_ns": at(0), "wall_ns": 1_700_000_000 * 10**9, "duration_ns": 1_501_000_000,
            "end_reason": "the command ended", "warning_count": 1, "warnings": ["count cannot always be fetched"],
            "losses": [{"what": "hits", "count": 1500, "reason": "the buffer was full"},
                       {"what": "process_events", "count": 1, "reason": "the buffer was full"}]})
        self.assertEqual([(one["probe"], one["hits"], [site["site"] for site in one["sites"]]) for one in probes],
                         [("shop:order", 6, [0, 1]), ("shop:integers", 1, [2]), ("shop:others", 2, [3]),
                          ("tax:100%s", 2, [4, 5])])
        self.assertEqual([probes[0]["sites"][0], probes[3]["sites"][0]], [
            {"site": 0, "hits": 5, "binary": "/opt/shop", "address": "0x1130", "function": "take_order",
             "file": "shop.c", "line": 42, "late": False, "armed_ns": at(0),
             "args": [{"name": "item", "type": "str"}, {"name": "count", "type": "s32"}]},
            {"site": 4, "hits": 1, "binary": "/opt/tax.so", "address": "0x900", "function": None, "file": None,
             "line": None, "late": True, "armed_ns": at(15), "args": []}])

    def test_text(self):
        text = self.sdt("info", SAMPLE, env={"TZ": "UTC"}).stdout
        for pattern in (r"^file .*, whole$", r"^host +db1: Linux 6.1.0, x86_64, 384 CPUs$", r"^duration +1.50 s$",
                        r"^started +2023-11-14 22:13:20 \+0000$", r"^lost +1,500 hits: the buffer was full$",
                        r"^binary +/opt/tax.so \(armed after 15.0 ms\)$",
                        r"PROBE\n +6 +2  shop:order\(item:str, count:s32\)$"):
            self.assertRegex(text, "(?m)" + pattern)

    def test_a_bad_file_does_not_stop_the_others(self):
        done = self.sdt("info", "--json", "missing", SAMPLES / "version1.evtr.zst", status=1)
        self.assertIn("cannot open 'missing'", done.stderr)
        self.assertEqual([(one["compressed"], one["hits"]) for one in json_lines(done.stdout)], [(True, 11)])

    def test_a_cut_trace_gives_what_it_holds(self):
        third = [one for one in evtr_rules.events(SAMPLE) if one.format.startswith("shop:")][2]
        for extra in 0, 5:
            (self.folder / "sdt.evtr").write_bytes(SAMPLE.read_bytes()[:third.end + extra])
            done = self.sdt("show", "--json", status=1)
            self.assertEqual(json_lines(done.stdout), EVENTS[:4])
            self.assertIn(f"'sdt.evtr' is cut short at offset {third.end}\n", done.stderr)
            info = self.info(status=1)
            self.assertEqual((info["complete"], info["hits"], info["end_reason"]), (False, 3, None))
            self.assertIn("NOT WHOLE", self.sdt("info", status=1).stdout)


class ShowRaw(Case):
    FILE = SAMPLES / "dragonfly.evtr"
    LINES = (SAMPLES / "dragonfly.txt").read_text().splitlines()

    def raw(self, *words, **options):
        return self.sdt("show", "--raw", *words, self.FILE, **options).stdout.splitlines()

    def test_it_agrees_with_dragonflys_library(self):
        self.assertEqual(self.raw(), self.LINES)
        self.assertEqual(evtr_rules.check(self.FILE), len(self.LINES))

    def test_queries(self):
        rows = [(line, line.split("\t")) for line in self.LINES]
        wanted = [line for line, row in rows if row[1] == "1" and row[4].startswith(("open ", "idle"))]
        query = "--cpu", "1", "--format", "open *", "--format", "idle"
        self.assertGreater(len(wanted), 100)
        self.assertEqual(self.raw(*query), wanted)
        self.assertEqual(self.raw(*query, "--count"), [str(len(wanted))])
        self.assertEqual(self.raw(*query, "--last"), wanted[-1:])
        self.assertEqual(self.raw("--last"), self.LINES[-1:])
        self.assertEqual(self.raw("--format", "nothing", "--last"), [])
        self.assertEqual(self.raw("--since", "1us", "--until", "2us"),
                         [line for line, row in rows if 1000 <= int(row[0]) - int(rows[0][1][0]) <= 2000])

    def test_the_last_event_of_a_cut_file_and_of_a_pipe(self):
        end = list(evtr_rules.events(self.FILE))[500].end
        (self.folder / "sdt.evtr").write_bytes(self.FILE.read_bytes()[:end + 3])
        self.assertEqual(self.sdt("show", "--raw", "--last", status=1).stdout.splitlines(), [self.LINES[500]])
        self.assertIn("save it to a file", self.sdt("show", "--raw", "--last", "-", input="", status=1).stderr)

    def test_other_commands_point_to_it(self):
        self.assertIn("show --raw", self.sdt("show", self.FILE, status=1).stderr)
