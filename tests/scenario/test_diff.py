"""sdt diff, on traces whose times are chosen."""
from made_up import MadeUpCase, Script

US, MS, S = 1000, 1000_000, 1000_000_000


def queries(*kinds):
    """Each kind is a text, its number of calls, their own time, and their time in a lock."""
    script = Script("q__start text:str", "q__done", "lock__start", "lock__done")
    for text, calls, own, locked in kinds:
        for _ in range(calls):
            script.hit(script.time, "q__start", text)
            if locked:
                script.hit(script.time, "lock__start")
                script.hit(script.time + locked, "lock__done")
            script.hit(script.time + own, "q__done")
    return script


class Diff(MadeUpCase):
    def save(self, name, script, **options):
        self.write(script, **options)
        (self.folder / "sdt.evtr").rename(self.folder / name)

    def diff(self, *words, **options):
        return self.sdt_json("diff", "--latency", "q__start,q__done", "--by", "text", *words, "a", "b", **options)

    def test_the_greatest_change_comes_first_though_the_traces_differ_in_length(self):
        self.save("a", queries(("same", 200, 2 * MS, 0), ("slower", 100, 100 * US, 100 * US), ("gone", 30, MS, 0)),
                  end=S)
        self.save("b", queries(("same", 400, 2 * MS, 0), ("slower", 200, 100 * US, 3 * MS), ("new", 2, 5 * MS, 0)),
                  end=2 * S)
        lines = self.diff()
        self.assertEqual([(line["pair"], line["key"], line["status"], line["change_ns"], line["few_calls"],
                           line["few_calls_for_p99"]) for line in lines],
                         [("app:q", "slower", "both", 290 * MS, False, False),
                          ("app:q", "gone", "vanished", 30 * MS, False, True),
                          ("app:q", "new", "new", 5 * MS, True, True),
                          ("app:q", "same", "both", 0, False, False)])
        self.assertEqual((lines[1]["after"], lines[2]["before"]), (None, None))
        for side, name, locked in ("before", "a", 10 * MS), ("after", "b", 600 * MS):
            calls = lines[0][side]
            self.assertEqual(calls.pop("per_second"), 100)
            self.assertEqual({part["name"]: part["total_ns"] for part in calls.pop("parts")},
                             {"app:lock": locked, "self": calls["count"] * 100 * US})
            reported = self.sdt_json("report", "--latency", "q__start,q__done", "--by", "text", name)
            self.assertEqual([{**calls, "self_ns": 0}], [{**each, "self_ns": 0} for each in reported
                                                         if each["key"] == "slower"])
        text = self.sdt("diff", "--latency", "q__start,q__done", "--by", "text", "--top", "3", "a", "b").stdout
        blocks = [[" ".join(line.split()) for line in block.splitlines()] for block in text.split("\n\n")]
        self.assertEqual(blocks[1], [
            "app:q slower", "before after change", "100 200 x2 calls", "100 100 +0% calls a second",
            "200 us 3.10 ms x15.5 p50", "200 us 3.10 ms x15.5 p99", "200 us 3.10 ms +2.90 ms mean, of which",
            "100 us 3.00 ms +2.90 ms lock", "100 us 100 us +0 ns self"])
        self.assertEqual([block[0] for block in blocks[2:]], [
            "vanished: app:q gone", "new?: app:q new", "and 1 more; --top 0 shows all",
            "? may be chance: a trace has fewer than 20 calls of the key, or 100 for p99"])

    def test_a_slower_call_ranks_above_the_one_whose_rate_it_lowers(self):
        self.save("a", queries(("heavy", 50, 100 * MS, 0), ("light", 50, MS, 0)))
        self.save("b", queries(("heavy", 50, 100 * MS, 0), ("light", 50, 10 * MS, 0)))
        self.assertEqual([line["key"] for line in self.diff()], ["light", "heavy"])

    def test_the_mark_of_too_few_calls_follows_its_rule(self):
        counts = [(19, 500), (500, 19), (20, 20), (99, 100), (100, 100)]
        for side, name in enumerate("ab"):
            self.save(name, queries(*[(str(pair), pair[side], (1 + side) * US, 0) for pair in counts]))
        marks = {line["key"]: (line["few_calls"], line["few_calls_for_p99"]) for line in self.diff()}
        self.assertEqual([marks[str(pair)] for pair in counts],
                         [(True, True), (True, True), (False, True), (False, True), (False, False)])
        text = self.sdt("diff", "--by", "text", "--filter", 'text == "(20, 20)"', "a", "b").stdout
        self.assertRegex(text, r"x2  p50\n.* x2\?  p99")

    def test_waits_split_a_calls_own_time(self):
        for name, blocked in ("a", 100), ("b", 900):
            script = Script("q__start", "q__done")
            script.hit(0, "q__start")
            script.add("blocked", blocked, 10, 10, 0, "fdatasync", -1, -1)
            script.hit(blocked + 50, "q__done")
            self.save(name, script, off_cpu=True)
        self.assertRegex(self.sdt("diff", "a", "b").stdout, r"100 ns +900 ns +\+800 ns\? +fdatasync\n.*on CPU")

    def test_traced_text_stays_text(self):
        for name in "ab":
            self.save(name, queries((b"\x1b[2J\n\xff", 1, US, 0), (b"\x1b[2J\n\xfe", 1, US, 0)))
        self.assertEqual([line["status"] for line in self.diff()], ["both", "both"])
        self.assertIn(r"app:q  \x1b[2J\n\xff", self.sdt("diff", "--by", "text", "a", "b").stdout)

    def test_what_a_trace_lacks_is_said(self):
        lossy = queries(("x", 1, US, 0))
        lossy.add("lost", 2 * US, 3 * US, 7)
        lossy.add("omitted", 3 * US, "app:q", 500, 12, 900)
        self.save("a", lossy)
        self.save("b", queries(("x", 1, US, 0)), whole=False)
        done = self.sdt("diff", "a", "b", status=1)
        self.assertRegex(done.stdout, r"before  a: .* 7 lost\n.*leaves out 12 calls.*\nafter   b: .*none lost")
        self.assertRegex(done.stderr, r"\bb\b.*cut short")
        self.assertIn("lost 7 hits", self.sdt("diff", "--json", "a", "b", status=1).stderr)

    def test_mistakes_are_named(self):
        keyed = Script()
        keyed.add("pair", "app:q", "app:q__start", "app:q__done", "", "", "text", 0)
        keyed.lines += queries(("x", 1, US, 0)).lines
        self.save("keyed", keyed, end=US)
        self.save("a", queries(("x", 1, US, 0)))
        self.save("lone", Script("note"))
        for words, status, message in (
                ("a", 2, "name two traces"), ("a a a", 2, "'a'"), ("a nowhere", 1, "nowhere"),
                ("lone lone", 1, "no two probes"), ("--by text a lone", 2, "lone: --by"),
                ("a keyed", 1, "by different keys")):
            self.assertIn(message, self.sdt("diff", *words.split(), status=status).stderr)

    def test_fail_over_needs_a_rise_of_a_key_with_enough_calls(self):
        self.save("a", queries(("many", 100, 100 * US, 0), ("some", 20, 100 * US, 0), ("few", 19, US, 0)))
        for many, some, status, said in ((0, 120, 0, "^$"), (0, 121, 3, "p50 .* 20%, from 100 us to 121 us.* some"),
                                         (2, 100, 3, "p99 .* many"), (1, 50, 0, "^$")):
            self.save("b", queries(("many", 100 - many, 100 * US, 0), ("many", many, S, 0), ("some", 20, some * US, 0),
                                   ("few", 19, S, 0), ("new", 50, S, 0)))
            done = self.sdt("diff", "--by", "text", "--fail-over", "20%", "a", "b", status=status)
            self.assertRegex(done.stderr, said)
        self.assertIn("compared nothing", self.sdt("diff", "--fail-over", 0, "--until", "1ms", "a", "b").stderr)
        self.assertIn("not a percentage", self.sdt("diff", "--fail-over", "-1", "a", "b", status=2).stderr)
