"""Names of values, arrays and long texts, from a trace to each of its readers."""
import struct

import evtr_rules
from harness import ROOT, build
from made_up import UNAVAILABLE, Cut, MadeUpCase, Script
from test_library import SHARED, STRICT

LARGE = ROOT / "tests/samples/version2.evtr"
MODE, LATCH = "mode:s32=1:Share,7:Exclusive", "mode:s32=0:Write,1:Read"


def script():
    made = Script(f"lock {MODE} error:s32=2:ENOENT,-2:ENOENT access:u8|1:R,2:W,0:none", f"latch {LATCH}",
                  "sample values:s16[] ratios:f64[]")
    made.hit(1, "lock", 7, -2, 3)
    made.hit(2, "lock", 1, 2, 0)
    made.hit(3, "lock", 9, 0, 0x12)
    made.hit(4, "lock", UNAVAILABLE, 0, 0x10)
    made.hit(5, "latch", 1)
    made.hit(6, "sample", struct.pack("<3h", 1, -2, 3), struct.pack("<2d", 0.5, float("inf")))
    made.hit(7, "sample", Cut("\1\0"), None)
    return made


class Labels(MadeUpCase):
    def setUp(self):
        super().setUp()
        self.write(script())

    def test_text_has_the_name_beside_the_number(self):
        self.assertEqual([line.split(None, 5)[5] for line in self.sdt("show").stdout.splitlines()], [
            "mode=7(Exclusive) error=-2(ENOENT) access=3(R|W)", "mode=1(Share) error=2(ENOENT) access=0(none)",
            "mode=9 error=0 access=18(W|0x10)", "mode=<unavailable> error=0 access=16", "mode=1(Read)",
            "values=[1,-2,3] ratios=[0.5,Infinity]", "values=[1]... ratios=NULL"])

    def test_json_keeps_the_numbers(self):
        hits = self.hits()
        self.assertEqual((hits[0]["args"], hits[0]["labels"]), (
            {"mode": 7, "error": -2, "access": 3}, {"mode": "Exclusive", "error": "ENOENT", "access": "R|W"}))
        self.assertNotIn("labels", hits[3])
        self.assertEqual(hits[5]["args"], {"values": [1, -2, 3], "ratios": [0.5, "Infinity"]})
        self.assertEqual((hits[6]["args"], hits[6]["truncated"]), ({"values": [1], "ratios": None}, ["values"]))
        evtr_rules.check(self.folder / "sdt.evtr")

    def test_filters(self):
        for test, times in (("mode == Share", [2]), ("mode == Read", [5]), ('mode != "Share"', [1, 3, 5]),
                            ("mode >= Exclusive", [1, 3]), ("error == ENOENT", [1, 2]), ("error != ENOENT", [3, 4]),
                            ("access & W", [1, 3]), ('access == "W|R"', [1]), ('mode ~ "*e"', [1, 2]),
                            ("values[1] == -2", [6, 7]), ("values[0] == 1 && values[3] == null", [6, 7]),
                            ("values[1] == 0", [7]), ("values[0] == 0", []),
                            ("ratios[0] < 1", [6]), ("values", [6, 7])):
            self.assertEqual([hit["time_ns"] for hit in self.sdt_json("show", "--filter", test)], times, test)

    def test_a_wrong_filter_is_explained(self):
        for test, message in (("mode == Shared", "(?s)no value of 'mode' has the name 'Shared'.*Share, Exclusive"),
                              ("values == 1", r"values\[0\]"), ("mode[0] == 1", "cannot be indexed"),
                              ("comm == app", "needs quotes")):
            self.assertRegex(self.sdt("show", "--filter", test, status=2).stderr, message)

    def test_keys(self):
        def keys(by):
            return [(row["key"], row.get("key_label")) for row in self.sdt_json("report", "--by", by)]

        self.assertLessEqual({(7, "Exclusive"), (1, "Share"), (1, "Read"), (9, None)}, set(keys("mode")))
        self.assertIn(([9, 18], [None, "W|0x10"]), keys("mode,access"))
        self.assertIn(([1, -2, 3], None), keys("values"))
        self.assertIn("Exclusive", self.sdt("report", "--by", "mode").stdout)

    def test_a_name_at_one_end_does_not_keep_a_call_from_matching(self):
        made = Script(f"start {MODE}", "done mode:s32")
        made.hit(1, "start", 7)
        made.hit(5, "done", 7, tid=11)
        self.write(made)
        [row] = self.sdt_json("report", "--latency", "start,done", "--match", "mode")
        self.assertEqual((row["count"], row["total_ns"]), (1, 4))

    def test_the_library(self):
        lines = self.execute(build("print_values.c", *STRICT, *SHARED), "sdt.evtr").stdout.splitlines()
        self.assertEqual(lines,
                         ["Exclusi+2 ENOENT R|W", "Share ENOENT none", "W|0x10", "", "Read", "1 -2 3 0.5 inf", "1"])

    def test_the_sample_of_version_2(self):
        self.assertEqual(self.info(LARGE)["format_version"], 2)
        [hit] = self.hits(LARGE)
        self.assertEqual(hit["args"], {"mode": 7, **{f"n{i}": i for i in range(11)}, "values": [1, -2, 3],
                                       "query": "".join(map(str, range(2000)))})
        self.assertEqual(hit["labels"], {"mode": "Exclusive"})
        self.assertEqual(self.sdt_json("show", "--filter", "arg11 == 10", LARGE), [hit])
        evtr_rules.check(LARGE)
