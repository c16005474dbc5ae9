"""The page of `sdt export --format html`, under a real mouse, keyboard and fingers."""
from browser import SHIFT, browser
from harness import wait_for
from made_up import MadeUpCase, Script

US, MS = 1000, 1000_000
UPDATE = 'update "branches"\n  set balance = balance + 1 where id = 7 and note = \'a\\b\' /* ' + "long " * 30 + "*/"
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>'\"&amp;"


def database():
    """Process 10 runs 40 selects, and an update that waits from 50 to 79 ms for a lock that process 20 holds."""
    script = Script("q__start text:str", "q__done rows:s32", "lock__start mode:s32=7:Exclusive", "lock__done")
    for i in range(40):
        script.hit(i * MS, "q__start", f"select {i}")
        script.hit(i * MS + (100 + i) * US, "q__done", 1000 + i)
    script.hit(45 * MS, "q__start", "lock table", pid=20)
    script.hit(46 * MS, "q__done", 0, pid=20)
    script.hit(49 * MS, "q__start", UPDATE)
    script.hit(50 * MS, "lock__start", 7)
    script.hit(78 * MS, "q__start", "commit", pid=20)
    script.add("blocked", 79 * MS, 10, 10, 50 * MS, "futex", 20, 20)
    script.hit(80 * MS, "lock__done")
    script.hit(81 * MS, "q__done", 0, pid=20)
    script.hit(89 * MS, "q__done", 1)
    script.hit(99 * MS, "q__start", "last")
    script.hit(100 * MS, "q__done", 0)
    return script


class PageCase(MadeUpCase):
    def open(self, script, *words, whole=True, **screen):
        self.write(script, off_cpu=True, whole=whole)
        self.sdt("export", "-o", "page.html", *words, status=0 if whole else 1)
        self.page = browser()
        self.page.open((self.folder / "page.html").as_uri(), **screen)
        return self.page

    def open_database(self, **screen):
        return self.open(database(), "--by", "text", "--normalize", **screen)

    def text(self, selector):
        return "|".join(self.page.texts(selector))

    def view(self):
        """In milliseconds."""
        return [round(time / MS, 1) for time in self.page.run("[timeline.from, timeline.to]")]

    def point(self, time, row=0, canvas="#tracks"):
        """Where a time in milliseconds is drawn."""
        box, (first, last) = self.page.box(canvas), self.view()
        gutter, width = self.page.run("[GUTTER, timeline.width]")
        first, last = (0, 100) if canvas == "#overview" else (first, last)
        return box["x"] + gutter + width * (time - first) / (last - first), box["y"] + 18 * row + 9

    def colour(self, time, row, below_top=9):
        x = self.point(time, row)[0] - self.page.box("#tracks")["x"]
        pixel = f"getImageData({x}, {18 * row + below_top}, 1, 1)"
        return self.page.run(f"[...timeline.canvas.getContext('2d').{pixel}.data].slice(0, 3)")

    def search(self, query):
        self.page.click("h1")
        self.page.press("/")
        self.page.send("Input.insertText", text=query)
        return self.text("#found")


class Finding(PageCase):
    def test_why_is_at_the_top(self):
        page = self.open_database()
        self.assertEqual(page.each("main > *", "it.id")[:2], ["why", "timeline"])
        self.assertEqual(page.texts("#why .keys tbody tr:first-child td")[:4],
                         ["1", "40.0 ms", "40.0 ms", "lock 75% (futex), on CPU 25%"])
        self.assertRegex(self.text("#why .blockers td"), r'^29.0 ms\|1\|app pid 20, in text="commit".*: lock table$')

    def test_search_counts_highlights_and_steps(self):
        page = self.open_database()
        plain = self.colour(85, 0), self.colour(99.5, 0)
        for query, found in (("SELECT", "40 calls"), ("rows=1007", "1 call"), ("exclusive", "1 call"),
                             (".*", "no match"), ("futex", "1 wait"), ("select >130us", "9 calls"),
                             ('"branches"', "2 calls")):
            self.assertEqual(self.search(query), found, query)
        self.assertEqual((self.colour(85, 0), self.colour(85, 0, 1)), (plain[0], [0xd9, 0x48, 0x0f]))
        self.assertNotEqual(self.colour(99.5, 0), plain[1])
        self.search("select 1")
        seen = []
        for act in (lambda: page.press("Enter"), lambda: page.click("#next"), lambda: page.click("#previous"),
                    lambda: page.press("p"), lambda: page.press("n")):
            act()
            seen.append((self.text("#found"), page.texts("#panel pre")[0]))
        self.assertEqual(seen, [(f"{place} of 11 calls", f"select {number}")
                                for place, number in ((1, 19), (2, 18), (1, 19), (11, 1), (1, 19))])
        self.assertEqual(self.view(), [19.0, 19.1])

    def test_a_row_selects_its_calls_unless_its_text_is_being_selected(self):
        page = self.open_database()
        for selector, text, found in (("#why .keys tr", "select ?", "1 of 40 calls"),
                                      (".wide tr", "commit", "1 of 1 call"),
                                      (".histogram tr", "131 µs262 µs", "1 of 8 calls"),
                                      ("#legend button", "app:lock", "1 of 1 call")):
            page.click(selector, text)
            self.assertEqual(self.text("#found"), found, selector)
        page.click("#chosen-row")
        box = page.box(".slowest .code", "update")
        before = page.run("scrollY"), self.view(), self.text("#panel")
        page.drag((box["x"] + 2, box["y"] + 8), (box["x"] + 60, box["y"] + 8), (box["x"] + 120, box["y"] + 8))
        self.assertIn("update", page.run("`${getSelection()}`"))
        self.assertEqual((page.run("scrollY"), self.view(), self.text("#panel")), before)

    def test_the_chosen_call_is_marked_and_its_panel_stays(self):
        page = self.open_database()
        unmarked = self.colour(60, 0, 1)
        page.drag(self.point(85))
        page.mouse("mouseMoved", (5, 5))
        self.assertEqual((self.colour(60, 0, 1), unmarked), ([0x1c, 0x23, 0x30], [127, 168, 238]))
        self.assertEqual((self.text("#panel .took"), page.texts("#panel pre")), ("40.0 ms", [UPDATE, "end.rows = 1"]))
        self.assertEqual(page.each("#panel .part", "it.innerText.replaceAll('\\n', '|')"), [
            "app:lock|30.0 ms · 75%|blocked in futex 29.0 ms, on CPU 1.00 ms", "self|10.0 ms · 25%|on CPU 10.0 ms"])
        page.run("addEventListener('copy', () => window.copied = `${getSelection()}`)")
        page.click("#panel .copy")
        self.assertEqual((page.run("copied"), page.texts("#panel .copy")[0]), (UPDATE, "copied"))
        page.click("#panel .part button")
        self.assertEqual(page.texts("#panel pre"), ["mode = 7(Exclusive)"])
        self.assertRegex(self.text("#panel .waker"),
                         r'woken by app pid 20, intext="commit".*before that1.00 ms lock table')
        page.click("#panel .waker button")
        self.assertEqual((self.text("#panel .took"), page.texts("#panel pre")[0]), ("3.00 ms", "commit"))

    def test_a_spike_is_found_in_the_latency_chart_and_the_flame_graph(self):
        page = self.open_database()
        x, box = self.point(49, canvas="#latency")[0], page.box("#latency")
        page.drag((x, box["y"] + 2 + 112 * 0.4 / 3))  # 40 ms is 0.4 of three decades under 100 ms.
        self.assertEqual(self.text("#panel .took"), "40.0 ms")
        page.drag(self.point(20, canvas="#latency"), self.point(60, canvas="#latency"))
        self.assertEqual([round(time) for time in self.view()], [20, 60])

        def share(text):
            return round(page.box("#flame button", text)["width"] / page.box("#flame")["width"], 2)

        self.assertEqual(share("app:lock"), round(30 / (40 + 4.78 + 5), 2))
        page.click("#flame button", "update")
        self.assertEqual((share("app:lock"), share("blocked in futex")), (0.75, 0.72))


class Moving(PageCase):
    def test_keys_move_the_view_and_reach_each_call(self):
        page = self.open_database()
        for key, view in (("+", [25, 75]), ("ArrowRight", [35, 85]), ("ArrowLeft", [25, 75]), ("-", [0, 100])):
            page.press(key)
            self.assertEqual(self.view(), view, key)
        for _ in range(40):
            if page.run("document.activeElement.id") != "scroller":
                page.press("Tab")
        seen = []
        for key, modifiers in (("ArrowDown", 0), ("ArrowRight", SHIFT), ("ArrowDown", 0), ("ArrowUp", 0),
                               ("ArrowRight", SHIFT)):
            page.press(key, modifiers=modifiers)
            seen.append(page.texts("#panel pre")[0])
        self.assertEqual(seen, ["select 0", "select 1", "mode = 7(Exclusive)", UPDATE, "last"])
        page.press("Enter")
        self.assertEqual(self.view(), [98.6, 100])
        page.press("Escape", "0", "/", *"was-")
        self.assertEqual((self.text("#panel pre"), self.view(), self.text("#found")), ("", [0, 100], "no match"))

    def test_the_tip_follows_a_zoom_by_key(self):
        page = self.open_database()
        page.mouse("mouseMoved", self.point(99.5))
        self.assertIn('"last"', self.text("#tip"))
        page.press("+")
        self.assertIn("update", self.text("#tip"))

    def test_a_click_on_the_overview_moves_the_view(self):
        page = self.open_database()
        for time in 30, 70:
            page.drag(self.point(time, canvas="#overview"))
            self.assertEqual([round(edge) for edge in self.view()], [time - 5, time + 5])

    def test_the_url_keeps_the_view(self):
        page = self.open_database()
        page.click("#flame button", "select")
        page.click("#why .keys tr", "select")
        self.search("select 3")
        page.press("Enter")

        def state():
            return self.view(), *map(self.text, ("#found", "#panel", "#chosen-row", "#flame"))

        wait_for(lambda: page.run("location.hash === `#${viewParameters()}`"), "the URL")
        before, url = state(), page.run("location.href")
        self.assertEqual(before[:2], ([38.0, 38.2], "2 of 11 calls"))
        page.open(url)
        self.assertEqual(state(), before)
        page.open(url.split("#")[0] + "#from=9e99&to=x&call=99999&frame=-4&flame=7&y=NaN&state=1")
        self.assertEqual((self.view(), self.text("#panel pre")), ([0, 100], ""))

    def test_a_phone_shows_the_queries_and_takes_fingers(self):
        page = self.open_database(width=420, height=800, touch=True, scheme="dark")
        query = page.box("#why .keys .code", "update")
        self.assertGreater(query["width"], 330)
        self.assertEqual(set(page.each("td .code", "it.scrollHeight <= it.clientHeight")), {True})
        page.touch([self.point(85)])
        self.assertEqual(page.texts("#panel pre")[0], UPDATE)
        self.assertLessEqual(page.box("#panel")["bottom"], 800)
        page.run("document.querySelectorAll('details').forEach((each) => each.open = true)")
        self.assertEqual(page.run("document.documentElement.scrollWidth - document.documentElement.clientWidth"), 0)
        page.touch([self.point(50), self.point(70)], [self.point(50), self.point(80)], [self.point(50), self.point(90)])
        self.assertEqual([round(edge) for edge in self.view()], [25, 75])
        page.touch([self.point(50)], [self.point(45)], [self.point(40)])
        self.assertEqual([round(edge) for edge in self.view()], [35, 85])


class Honesty(PageCase):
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
        for words in ("selection: --pid 10 --until 1s", "slower than 3 ns. It left out 99 calls",
                      "db.service restarted", "cut short", "5 hits were lost", "1 gap", "careful"):
            self.assertIn(words, self.text("#warnings"))
        self.assertEqual(page.texts(".untimed button"), ["1 failed", "1 open, without an end", "1 without a begin"])
        for button, took in ("failed", "1.00 µs"), ("open", "at least 7.00 µs"):
            page.click(".untimed button", button)
            self.assertEqual((self.text("#panel .badge"), self.text("#panel .took")), (button, took))
        page.click("#legend button", "and 8 more")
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
        page = self.open(script, "--by", name, "--filter", f'kind == 1 || comm == "{name}"', width=420)
        self.assertEqual(self.search(HOSTILE), "2 calls")
        page.click("#why .keys tr.link")
        self.assertEqual(page.texts("#panel pre"), [HOSTILE, f"kind = 1({name})", HOSTILE])
        wait_for(lambda: "key=" in page.run("location.hash"), "the URL")
        for place in (".notice", ".warning", "#why .keys", "#why .calls", "#why .blockers", "#chosen-row", "#legend",
                      "#flame", "#panel h2", "#panel .part", "#panel .waker", ".latency h2", ".wide", "#counts"):
            self.assertIn("<img", self.text(place), place)
        page.open(page.run("location.href") + "&flame=1", width=420)
        self.assertIn(HOSTILE, self.text("#chosen-row"))
        self.assertIn(HOSTILE, page.texts("#flame button"))
        self.assertEqual(page.run("[document.images.length, document.scripts.length]"), [0, 3])
        self.assertEqual(page.run("document.documentElement.scrollWidth - document.documentElement.clientWidth"), 0)
