"""What the page of `sdt export --format html` says of a trace."""
from harness import wait_for
from made_up import Cut, Script
from page_case import MS, US, PageCase, database

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>'\"&amp;"
RED, ORANGE, BLUE = [0xe0, 0x31, 0x31], [0xe6, 0x77, 0x00], [0x2f, 0x62, 0xc8]


class PageFigures(PageCase):
    def test_figures_tables_and_tips(self):
        script = Script("q__start text:str id:u64", "q__done", "note")
        script.hit(0, "q__start", "outer", 2**64 - 1)
        script.hit(100 * US, "q__start", "inner", 2)
        script.hit(200 * US, "q__done")
        script.hit(500 * US, "q__done")
        script.hit(MS, "note", tid=11)
        page = self.open(script, "--by", "text")
        self.assertEqual([page.texts(place) for place in (
            "#facts dd", ".latency dd", ".histogram td:nth-child(3)", ".slowest .code", ".wide .code")], [
            ["5", "0", "1.00 ms", "2"], ["2", "600 µs", "100 µs", "500 µs", "500 µs", "0"], ["1", "0", "1"],
            [f'q: text="outer" id={2**64 - 1}', 'q: text="inner" id=2'], ["outer", "inner"]])
        for time, row, tip in ((0.15, 1, 'app:q 100 µs at 0.000100 s\ntext="inner" id=2'), (0.3, 1, None),
                               (0.999, 2, "app:note at 0.001000 s\n")):
            self.assertEqual(self.tip(time, row), tip)

    def test_a_million_hits_are_drawn_with_work_that_the_screen_bounds(self):
        script = Script("q__start", "q__done")
        for time in range(0, 500 * MS, US):
            thread = f"10 {10 + time // US % 4} t"
            script.lines += f"hit {time} {thread} 0", f"hit {time + 500} {thread} 1"
        script.time = 500 * MS
        page = self.open(script)
        self.assertEqual((page.texts("#facts dd"), self.colour(250, 3)),
                         (["1,000,000", "0", "500 ms", "4"], [127, 168, 238]))
        self.assertLess(page.run("""(() => {
            let rectangles = 0;
            CanvasRenderingContext2D.prototype.fillRect = () => rectangles++;
            timeline.draw();
            return rectangles; })()"""), 10_000)

    def test_a_trace_without_hits(self):
        page = self.open(Script("q__start", "q__done"))
        self.assertEqual((page.texts("#facts dd"), page.texts("#counts th")),
                         (["0", "0", "0 ns", "0"], ["hits", "per second", "probe"]))

    def test_the_whole_recording_has_its_idle_ends(self):
        script = Script("q__start", "q__done")
        script.hit(40 * MS, "q__start")
        script.hit(50 * MS, "q__done")
        script.time = 100 * MS
        self.open(script)
        self.assertEqual(self.view(), [0, 100])
        self.open(script, "--since", "20ms", "--until", "70ms")
        self.assertEqual(self.view(), [20, 70])

    def test_failures_and_the_spike_stand_out_on_the_first_screen(self):
        script = Script()
        script.add("pair", "app:tx", "app:begin", "app:abort", "app:abort", "", "", 0)
        for site in "q__start text:str", "q__done", "begin", "abort":
            script.site(site)
        for i in range(4000):
            script.hit(i * 20 * US, "q__start", "abcdefgh"[i % 8])
            script.hit(i * 20 * US + 15 * US, "q__done")
        for time, *hit in ((80 * MS, "q__start", "bad"), (80 * MS + 15 * US, "abort"), (90 * MS, "q__start", "slow"),
                           (95 * MS, "q__done")):
            script.hit(time, *hit)
        script.time = 100 * MS
        page = self.open(script, "--by", "text", width=1280, height=720)
        for place in "#facts .alarm", "#overview", "#latency", "#why .alarm":
            self.assertLess(max(page.each(place, "it.getBoundingClientRect().bottom")), 720, place)
        self.assertEqual(page.texts("#facts .alarm") + page.texts("#why tr:has(.alarm) .code"), ["1", "bad"])
        crowd, failed, spike = self.dots(40), self.dots(80), self.dots(90)
        self.assertEqual((set(spike), len(spike) > len(crowd)), ({(*BLUE, 255)}, True))
        self.assertLess(max(alpha for *_, alpha in crowd), 255)
        self.assertIn((*RED, 255), failed)
        page.click("#facts .alarm")
        self.assertEqual((self.text("#found"), page.texts("#panel pre")), ("1 of 1 call", ["bad"]))

    def test_losses_and_open_calls(self):
        script = Script("q__start text:str", "q__done")
        script.hit(10 * MS, "q__start", "torn")
        script.add("lost", 20 * MS, 30 * MS, 3)
        script.hit(40 * MS, "q__done")
        script.hit(50 * MS, "q__start", Cut("stuck"))
        script.hit(60 * MS, "q__start", "whole", tid=11)
        script.hit(62 * MS, "q__done", tid=11)
        script.time = 100 * MS
        page = self.open(script, "--by", "text")
        self.assertIn("3 hits were lost", self.text("#warnings"))
        self.assertEqual(page.texts("#why .keys .code"), ["stuck...", "whole"])
        self.assertNotEqual(self.colour(25, 0), self.colour(35, 0))
        self.assertEqual(self.colour(75, 0, 15), ORANGE)
        self.assertIn((*ORANGE, 255), self.dots(50))
        page.click("#facts .alarm")
        self.assertEqual((self.text("#panel .took"), self.text("#panel .badge")), ("at least 50.0 ms", "running"))
        self.assertIn("cut short", self.text("#panel .argument h3"))
        self.assertEqual(page.run("caption(timeline.chosen)"), "running stuck...")
        page.click(".untimed button", "during a loss")
        self.assertEqual((self.text("#panel .took"), self.text("#panel .badge")), ("", "spans a loss"))


class PageHonesty(PageCase):
    def test_nothing_is_left_out_in_silence(self):
        script = Script()
        script.add("pair", "app:tx", "app:begin", "app:commit,app:abort", "app:abort", "", "", 0)
        for site in "q__start text:str", "q__done", "begin", "commit", "abort", *(f"note{i}" for i in range(30)):
            script.site(site)
        for i in range(1030):
            script.hit(10 * i, "q__start", f"key {i}")
            script.hit(10 * i + 5, "q__done")
        for i in range(30):
            script.hit(11_000, f"note{i}")
        script.hit(12_000, "q__done")
        script.add("lost", 13_000, 14_000, 5)
        script.add("lost", 15_000, 16_000, 0)
        script.add("restart", 17_000, "db.service")
        script.add("omitted", 17_000, "app:q", 3, 99, 200)
        script.add("warning", 17_000, "careful")
        for time, name, *values in (20_000, "begin"), (21_000, "q__start", "bad"), (22_000, "abort"):
            script.hit(time, name, *values)
        script.hit(23_000, "q__start", "stuck")
        script.hit(30_000, "note0")
        page = self.open(script, "--by", "text", "--pid", "10", "--until", "1s", whole=False)
        for words in ("selection: sdt export --pid 10 --until 1s", "slower than 3 ns. It left out 99 calls",
                      "db.service restarted", "cut short", "5 hits were lost", "1 gap", "careful"):
            self.assertIn(words, self.text("#warnings"))
        self.assertEqual(page.texts(".latency[open] .untimed button"),
                         ["1 failed", "1 still running", "1 without a begin"])
        for button, took in ("failed", "1.00 µs"), ("running", "at least 7.00 µs"):
            page.click(".untimed button", button)
            self.assertEqual((self.text("#panel .badge"), self.text("#panel .took")), (button, took))
        page.click("#legend + .more button", "and 8 more")
        self.assertEqual(len(page.texts("#legend .swatch")), 32)
        self.assertEqual(page.texts(".wide + .more")[0], "and 1,013 more")
        for _ in range(10):
            page.click(".wide + .more button")
        self.assertEqual(page.texts(".wide + .more")[0], "33 more are not listed; search finds their calls.")
        self.assertEqual(self.search("key 1029"), "no match among these")
        page.click("#chosen-row")
        self.assertEqual(self.text("#found"), "1 call")
        self.open(database(), "--pid", "99")
        self.assertIn("No hit is in this selection", self.text("#warnings"))

    def test_hostile_text_stays_text_in_each_place(self):
        name = "<img/src>"
        script = Script(f"{name}__start {name}:str kind:s32=1:{name}", f"{name}__done")
        script.hit(0, f"{name}__start", HOSTILE, 1, comm=name, stack=[HOSTILE])
        script.hit(10, f"{name}__start", HOSTILE, 1, comm=name, pid=20)
        script.add("blocked", 800, 10, 10, 100, name, 20, 20)
        script.hit(900, f"{name}__done", comm=name, pid=20)
        script.hit(1000, f"{name}__done", comm=name)
        script.add("restart", 1000, name)
        script.add("warning", 1000, name)
        page = self.open(script, "--by", name, "--filter", f'kind == 1 || comm == "{name}"',
                         "--literals", "keep", width=420)
        self.assertEqual(self.search(HOSTILE), "2 calls")
        page.click("#why .keys tr.link")
        self.assertEqual(page.texts("#panel pre"), [HOSTILE, f"kind = 1({name})", HOSTILE])
        wait_for(lambda: "key=" in page.run("location.hash"), "the URL")
        for place in (".notice", ".warning", "#why .keys", "#why .calls", "#why .blockers", "#chosen-row", "#legend",
                      "#flame", "#panel h2", "#panel .part", "#panel .waker", ".latency h2", ".wide", "#counts"):
            self.assertIn("<img", self.text(place), place)
        page.open(page.run("location.href") + "&flame=hits", width=420)
        self.assertIn(HOSTILE, self.text("#chosen-row"))
        self.assertIn(HOSTILE, page.texts("#flame span"))
        self.assertEqual(page.run("[document.images.length, document.scripts.length]"), [0, 3])
        self.assertEqual(page.run("document.documentElement.scrollWidth - document.documentElement.clientWidth"), 0)
