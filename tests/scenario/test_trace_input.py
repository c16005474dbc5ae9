"""Traces from later versions, damaged ones, and ones that are past the limits."""
import ast
import os
import struct
import subprocess

import evtr_rules
from evtr_maker import FRAME, PIECE, SITE, STACK, Evtr, Trace
from harness import Case, capped, json_lines, need

MIB = 2**20


def one_hit():
    trace = Trace()
    trace.site("app", "get", ("key", "str", 0))
    trace.event("app:get key=%s", "first", cpu=0)
    return trace


class TraceCase(Case):
    def run_on(self, made, *words, **options):
        return self.sdt(*words, made.save(self.folder / "made.evtr"), **options)


class TraceVersions(TraceCase):
    def test_new_events_fields_and_types_are_passed_over(self):
        trace = Trace()
        trace.event(PIECE, 0, "not the note's")
        trace.event("sdt_weather sky=%s", "blue")
        trace.event("sdt_note warning=%u text=%s colour=%s", 1, "mind the gap", "red")
        trace.site("app", "get", ("when", "timestamp", 8), ("id", "uuid", 0))
        trace.event("app:get when=%lu id=%s extra=%d", 255, "ab", 7, cpu=0)
        warning, hit = json_lines(self.run_on(trace.end(1), "show", "--json").stdout)
        self.assertEqual((warning["text"], hit["args"]), ("mind the gap", {"when": "0xff", "id": "6162"}))

    def test_a_newer_major_version_is_refused(self):
        for command in "show", "info":
            done = self.run_on(Trace(version=3).end(), command, status=1)
            self.assertEqual(done.stdout, "")
            self.assertIn("format version 3, and this sdt reads versions 1 to 2", done.stderr)

    def test_records_that_only_dragonfly_writes_are_read(self):
        made = Evtr()
        made.record(struct.pack("<BdB", 5, 2.4e9, 0))
        made.raw_event(made.format("#x = %d"), struct.pack("<ii", 7, 0))
        made.raw_event(0)
        self.assertEqual(self.run_on(made, "show", "--raw").stdout.split("1000\t255\t-\t<unknown>:0\t"),
                         ["", "#x = 7\n", "\n"])


class TraceDamage(TraceCase):
    def test_each_fault_is_named_after_the_events_before_it(self):
        def go_back(trace):
            trace.time -= 1
            trace.event("app:get key=%s", "first")

        argument = "sdt_argument name=%s type=%s size=%u operand=%u"
        for cause, spoil in [
            ("unknown type", lambda t: t.record(b"\x09")),
            ("padding is not zero", lambda t: t.record(b"\0\0\0\1")),
            ("block of zeros", lambda t: t.data.extend(bytes(40000))),
            ("string is redefined", lambda t: t.define(1, b"other")),
            ("bad namespace", lambda t: t.define(1, b"other", space=4)),
            ("format is not defined", lambda t: t.raw_event(999)),
            ("less data", lambda t: t.raw_event(t.format("app:get key=%s"), b"1234")),
            ("too much data", lambda t: t.raw_event(t.format("idle"), bytes(1025))),
            ("string is not defined", lambda t: t.event("app:get key=%s", 999)),
            ("string is not defined", lambda t: t.event("app:get key=%s", 2**32 + 1)),
            ("string is not defined", lambda t: t.event("idle", file=5)),
            ("string is not defined", lambda t: (t.event("sdt_forget"), t.event("app:get key=%s", "first"))),
            ("CPU that does not exist", lambda t: t.event("idle", cpu=2)),
            ("time goes back", go_back),
            ("site is not defined", lambda t: t.event("app:get key=%s", "x", tag=1)),
            ("does not match its schema", lambda t: t.event("app:get key=%lu", 1)),
            ("text is too long", lambda t: t.event("app:get key=%s", "x" * 2049)),
            ("text is too long", lambda t: [t.event(PIECE, 0, "x" * 4096) for _ in range(17)]),
            ("checksum", lambda t: t.site("app", "put", checksum=1)),
            ("too many arguments", lambda t: [t.event(argument, "a", "u8", 1, 0) for _ in range(13)]),
            ("has no schema", lambda t: t.event(SITE, 1, 1, 1, "", 0, "", "", 0, 0)),
            ("too many frames", lambda t: [t.event(FRAME, 0, "", 0, "") for _ in range(129)]),
            ("stack is not defined", lambda t: t.event("sdt_with_stack id=%lu", 1)),
            ("name is not defined", lambda t: t.event("sw  %p > %p", 0, 1, cpu=0)),
            ("totals", lambda t: t.end(hits=2)),
            ("follows the end", lambda t: t.end(hits=1).event("idle")),
        ]:
            with self.subTest(cause):
                trace = one_hit()
                spoil(trace)
                done = self.run_on(trace, "show", "--json", status=1)
                self.assertEqual([hit["args"] for hit in json_lines(done.stdout)], [{"key": "first"}])
                self.assertRegex(done.stderr, r"is damaged at offset \d+: .*" + cause)

    def test_the_tests_own_checker_finds_faults(self):
        for spoil in (lambda t: t.define(1, b"other"), lambda t: t.event("idle", cpu=2), lambda t: t.data.pop(),
                      lambda t: t.event("new_td %p %s", 1, "two words"), lambda t: t.format("100%% sure")):
            trace = one_hit()
            self.assertEqual(evtr_rules.check(trace.save(self.folder / "good")), 6)
            spoil(trace)
            self.assertRaises(AssertionError, evtr_rules.check, trace.save(self.folder / "bad"))

    def test_what_is_no_trace_at_all(self):
        os.mkfifo(self.folder / "fifo")
        (self.folder / "empty").touch()
        (self.folder / "text").write_text("hello\n")
        (self.folder / "perf.data").write_text("PERFILE2" * 9)
        for name, message in [("fifo", "is a pipe"), (".", "is a folder"), ("empty", "is empty"),
                              ("text", "not an evtr file"), ("perf.data", "not an evtr file")]:
            self.assertIn(message, self.sdt("show", name, status=1).stderr)
        with open("/dev/zero") as zeros:
            self.assertIn("not an evtr file", self.sdt("info", "-", stdin=zeros, status=1).stderr)

    def test_formats_never_reach_printf(self):
        made = Evtr()
        for text in "a %d %n %s", "100%% of %d", "%999999999999d|", "%*d", "end %":
            made.raw_event(made.format(text), struct.pack("<i", 7))
        lines = self.run_on(made, "show", "--raw").stdout.splitlines()
        self.assertEqual([line.split("\t")[4] for line in lines],
                         ["a 7 %n %s", "100%% of %d", "7|".rjust(256), "%*d", "end %"])

    def test_no_text_of_a_trace_reaches_the_terminal_unescaped(self):
        evil = "\033]0;x\a\n\u009b\u202e"
        trace = Trace(host=evil)
        trace.site(evil, evil, (evil, "str", 0), binary=evil)
        trace.event("new_td %p %s", 1, evil)
        trace.event("sw  %p > %p", 0, 1, cpu=0, tag=trace.string(evil))
        trace.event(FRAME, 0, evil, 0, evil)
        trace.event(STACK, 1, 1, evil)
        trace.event("sdt_with_stack id=%lu", 1)
        trace.event("a:b\033 %s", evil, cpu=0)
        trace.event("sdt_note warning=%u text=%s", 1, evil)
        trace.event("sdt_lost cpu=%d what=%s count=%lu until=%lu reason=%s", 0, "hits", 1, 0, evil)
        trace.event("sdt_exec cpu=%d pid=%d tid=%d comm=%s path=%s", 0, 1, 1, evil, evil)
        for words, status in ("show", 1), ("show --json", 1), ("show --raw", 0), ("info", 1), ("info --json", 1):
            text = self.run_on(trace, *words.split(), status=status).stdout
            self.assertGreater(text.count("]0;x"), 5)
            self.assertRegex(text, r"\A[ -~\n\t]*\Z")
            self.assertNotRegex(text, r"(x07|0007)\n")

    def test_each_byte_is_escaped_at_each_place_in_a_long_text(self):
        texts = [b"a" * place + bytes([byte]) + b"z" * (33 - place) for byte in range(256) for place in range(34)]
        trace = Trace()
        trace.site("app", "get", ("key", "str", 0))
        for text in texts:
            trace.event("app:get key=%s", text, cpu=0)
        trace.end(len(texts))
        hits = json_lines(self.run_on(trace, "show", "--json").stdout)
        self.assertEqual([hit["args"]["key"] for hit in hits], [text.decode(errors="replace") for text in texts])
        lines = self.run_on(trace, "show").stdout
        self.assertRegex(lines, r"\A[ -~\n]*\Z")
        self.assertEqual([ast.literal_eval("b" + line.split("key=", 1)[1]) for line in lines.splitlines()], texts)


class TraceLimits(TraceCase):
    def capped(self, *words, megabytes=256, **options):
        return self.sdt(*words, preexec_fn=capped(megabytes), **options)

    def compress(self, data, *flags):
        need("zstd")
        return subprocess.run(["zstd", "-1c", *flags], input=data, stdout=subprocess.PIPE, check=True).stdout

    def test_a_compression_bomb(self):
        trace = one_hit()
        trace.data += bytes(-len(trace.data) % 16384)
        start = len(trace.data)
        while len(trace.data) < start + 16384 - 40:
            trace.event("app:get key=%s", "first")
        block = trace.data[start:].ljust(16384, b"\0")
        bomb = self.compress(trace.data[:start]) + self.compress(block * 1024) * 1000
        (self.folder / "sdt.evtr").write_bytes(bomb)
        self.assertIn("1,024 times its size", self.capped("info", status=1).stderr)

    def test_a_huge_window(self):
        (self.folder / "sdt.evtr").write_bytes(self.compress(one_hit().end(1).data, "--long=30"))
        self.assertIn("window over the limit", self.capped("info", status=1).stderr)

    def strings(self, count, forget):
        trace = Trace()
        for number in range(count):
            trace.define(1000 + number, b"%4000d" % number)
            if forget and number % 100 == 0:
                trace.event("sdt_forget")
        trace.strings = {} if forget else trace.strings
        trace.end().save(self.folder / "sdt.evtr")

    def test_strings_are_limited_unless_they_are_forgotten(self):
        self.strings(34000, forget=False)
        self.assertIn("over the limit of 128 MiB", self.capped("info", status=1).stderr)
        self.strings(34000, forget=True)
        self.capped("info", megabytes=32)
        self.capped("show", "--raw", megabytes=32)

    def test_sites_that_share_one_long_name(self):
        trace = Trace()
        trace.site("p" * 4096, "n" * 4096)
        for number in range(1, 20000):
            trace.event(SITE, number, 0, number + 1, "", 0, "", "", 0, 0)
        trace.save(self.folder / "sdt.evtr")
        for command in "info", "show":
            self.assertIn("over the limit of 128 MiB", self.capped(command, status=1).stderr)

    def test_info_counts_reasons_and_warnings_past_its_lists(self):
        trace = Trace()
        for number in range(1200):
            trace.event("sdt_lost cpu=%d what=%s count=%lu until=%lu reason=%s", 0, "hits", 2, 0, str(number))
            trace.event("sdt_note warning=%u text=%s", 1, str(number))
        info = self.info(trace.end(lost=2400).save(self.folder / "sdt.evtr"))
        self.assertEqual((len(info["losses"]), sum(loss["count"] for loss in info["losses"])), (65, 2400))
        self.assertEqual((len(info["warnings"]), info["warning_count"]), (1000, 1200))
