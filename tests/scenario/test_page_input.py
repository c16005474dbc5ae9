"""The page of `sdt export --format html`, under a real mouse, keyboard and fingers."""
from browser import SHIFT
from harness import wait_for
from made_up import Script
from page_case import MS, UPDATE, US, PageCase, database


class PageFinding(PageCase):
    def test_it_says_what_why_says(self):
        page = self.open_database()
        self.assertEqual(page.texts("#why .keys tbody tr:first-child td")[:4],
                         ["1", "40.0 ms", "40.0 ms", "lock 75% (futex), on CPU 25%"])
        self.assertRegex(self.text("#why .blockers td"), r"^29.0 ms\|1\|woken by pid 20 .*commit ← q: lock table")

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

    def test_search_finds_what_the_page_shows_and_says_what_it_does_not_understand(self):
        self.open_database()
        for query, found in (("lock wait", "no match"), ("lock start", "1 call"), ("mode = 7", "1 call"),
                             ("end.rows = 1007", "1 call"), ('text = "last', "1 call"), ("pid 20 (app)", "2 calls"),
                             ("PID 20 commit", "1 call"), (">10MS", "2 calls"), (">1ms table", "no match"),
                             (">= 1 ms table", "1 call"), ("<101µs", "1 call"), (UPDATE, "1 call"),
                             ("balance update", "2 calls with each word"),
                             (">10 mss", "“>10” is not understood: write a time as in >10ms or <1.5s")):
            self.assertEqual(self.search(query), found, query)

    def test_typing_leaves_the_page_where_it_is(self):
        for width in 1280, 420:
            page = self.open_database(width=width, height=600)
            page.run("scrollTo(0, 700)")
            page.drag(page.run("(({ x, y }) => [x + 20, y + 10])(byId('search').getBoundingClientRect())"))
            page.press("s")
            before = page.run("scrollY")
            page.press(*"elect")
            self.assertEqual((page.run("scrollY"), self.text("#found")), (before, "40 calls"))
            self.assertAlmostEqual(before, 700, delta=50)

    def test_the_place_among_the_matches_outlasts_a_link(self):
        page = self.open_database()
        self.assertEqual(self.search("pid 10"), "44 (43 calls, 1 wait)")
        page.press("Enter", "Enter")
        for place in "#panel .waker button", "#panel .held-up button":
            page.click(place)
            self.assertEqual(self.text("#found"), "2 of 44 (43 calls, 1 wait)")
        page.press("n")
        self.assertEqual((self.text("#found")[:7], self.text("#panel h2")), ("3 of 44", "blocked in futex"))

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
        self.assertEqual((self.colour(60, 0, 1), unmarked), ([0x10, 0x15, 0x1f], [127, 168, 238]))
        self.assertEqual((self.text("#panel .took"), page.texts("#panel pre")), ("40.0 ms", [UPDATE, "end.rows = 1"]))
        self.assertEqual(page.each("#panel .part", "it.innerText.replaceAll('\\n', '|')"), [
            "app:lock|30.0 ms · 75%|lock mode=7(Exclusive)|blocked in futex 29.0 ms, on CPU 1.00 ms",
            "self|10.0 ms · 25%|on CPU 10.0 ms"])
        page.click("#panel .copy")
        self.assertEqual((page.clipboard(), page.texts("#panel .copy")[0]), (UPDATE, "copied"))
        page.click("#panel .part button")
        self.assertEqual(page.texts("#panel pre"), ["mode = 7(Exclusive)"])
        self.assertRegex(self.text("#panel .waker"),
                         r"woken bypid 20 .* in q: commit.*before that1.00 ms lock table")
        page.click("#panel .waker button")
        self.assertEqual((self.text("#panel .took"), page.texts("#panel pre")[0]), ("3.00 ms", "commit"))

    def test_a_spike_is_found_in_the_latency_chart_and_the_flame_graph(self):
        page = self.open_database()
        page.drag(self.spike())
        self.assertEqual(self.text("#panel .took"), "40.0 ms")
        page.drag(self.point(20, canvas="#latency"), self.point(60, canvas="#latency"))
        self.assertEqual([round(time) for time in self.view()], [20, 60])

        def share(text):
            return round(page.box("#flame button", text)["width"] / page.box("#flame")["width"], 2)

        self.assertEqual(share("app:lock"), round(30 / (40 + 4.78 + 5), 2))
        page.click("#flame button", "update")
        self.assertEqual((share("app:lock"), share("blocked in futex")), (0.75, 0.72))


class PageMoving(PageCase):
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
        page.press("f")
        self.assertEqual(self.view(), [98.6, 100])
        page.press("Escape", "0", "/", *"was-")
        self.assertEqual((self.text("#panel pre"), self.view(), self.text("#found")), ("", [0, 100], "no match"))

    def test_the_tip_follows_a_zoom_by_key(self):
        page = self.open_database()
        self.assertIn('"last"', self.tip(99.5, 0))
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
        page.press("Enter", "Enter")

        def state():
            return self.view(), *map(self.text, ("#found", "#panel", "#chosen-row", "#flame"))

        wait_for(lambda: page.run("location.hash === `#${currentView()}`"), "the URL")
        before, url = state(), page.run("location.href")
        self.assertEqual(before[:2], ([38.0, 38.2], "2 of 11 calls"))
        page.open(url)
        self.assertEqual(state(), before)
        page.open(url.split("#")[0] + "#from=9e99&to=x&call=99999&frame=-4&flame=7&y=NaN&state=x")
        self.assertEqual((self.view(), self.text("#panel pre")), ([0, 100], ""))

    def test_a_blocker_lists_those_it_held_up_and_back_returns(self):
        page = self.open_database()
        page.click("#why .calls tr.link")
        page.click("#panel .waker button", "lock table")
        self.assertEqual(page.texts("#panel pre")[0], "lock table")
        self.assertRegex(self.text("#panel .held-up button"), r"^40.0 ms update[^|]*$")
        page.back()
        self.assertEqual(page.texts("#panel pre")[0], UPDATE)
        page.back()
        self.assertEqual((page.texts("#panel pre"), page.run("location.protocol")), ([], "file:"))

    def test_what_a_blocker_did_before_goes_on(self):
        script = Script("q__start text:str", "q__done")
        for i in range(9):
            script.hit(10 * i, "q__start", f"step {i}", pid=20)
            script.hit(10 * i + 5, "q__done", pid=20)
        script.hit(100, "q__start", "victim")
        script.hit(800, "q__start", "commit", pid=20)
        script.add("blocked", 900, 10, 10, 110, "futex", 20, 20)
        script.hit(950, "q__done", pid=20)
        script.hit(1000, "q__done")
        page = self.open(script)
        page.click("#why .calls tr.link")
        page.click("#panel .waker button", "and 4 more")
        self.assertEqual(page.texts("#panel .waker button")[1:], [f"5 ns step {i}" for i in reversed(range(9))])

    def test_a_double_click_zooms_to_what_its_first_click_chose(self):
        for width in 1280, 420:
            for place in lambda: self.page.middle(".slowest tr.link"), self.spike, lambda: self.point(85):
                page = self.open_database(width=width, height=600)
                page.double_click(place())
                self.assertEqual((page.texts("#panel pre")[0], self.view()), (UPDATE, [41, 97]))
                self.assertTrue(self.is_in_sight(self.chosen_point()))

    def test_a_tap_low_on_a_phone_presses_nothing_else_and_stays_in_sight(self):
        for from_bottom in range(60, 330, 45):
            page = self.open_database(width=420, height=800, touch=True)
            x, y = self.point(85)
            page.run(f"scrollBy(0, {y - 800 + from_bottom}), new Promise(requestAnimationFrame)")
            page.touch([(x, 800 - from_bottom)])
            wait_for(lambda: page.texts("#panel pre"), "the panel")
            self.assertEqual((page.texts("#panel pre")[0], self.view(), self.text("#found")), (UPDATE, [0, 100], ""))
            self.assertTrue(self.is_in_sight(self.chosen_point()), from_bottom)

    def test_a_link_leads_to_its_call_in_any_export_or_says_why_not(self):
        page = self.open_database()
        page.drag(self.point(85))
        page.click("#panel button", "Copy link")
        link = page.clipboard()
        self.open(database(), "--since", "42ms")
        page.open(link, height=600)
        self.assertEqual((page.texts("#panel pre")[0], self.text("#link-note")), (UPDATE, ""))
        self.assertTrue(self.is_in_sight(self.chosen_point()))
        self.open(database(), "--pid", "20")
        page.open(link)
        self.assertEqual(page.texts("#panel pre"), [])
        self.assertIn("not in this page", self.text("#link-note"))

    def test_a_dot_leaves_with_the_start_of_its_call(self):
        page = self.open_database()
        page.drag(self.spike())
        self.assertTrue(self.dots(49))
        page.drag(self.point(60, canvas="#latency"), self.point(70, canvas="#latency"))
        self.assertEqual(self.dots(self.view()[0] + 0.07), [])

    def test_the_flame_graph_names_and_times_its_frames_and_escape_goes_back(self):
        script = Script("gc__start generation:s32", "gc__done")
        for time, generation, length in (0, 2, 3 * MS), (5 * MS, 0, MS):
            script.hit(time, "gc__start", generation)
            script.add("blocked", time + 500 * US, 10, 10, time, "read", -1, -1)
            script.hit(time + length, "gc__done")
        page = self.open(script, "--by", "generation")
        self.assertEqual(page.texts("#flame span")[4:8], ["gc 2", "3.00 ms", "gc 0", "1.00 ms"])
        self.assertEqual((self.search("gc 0"), self.search("")), ("1 call", ""))
        page.click("#flame button", "gc 2")
        page.click("#flame button", "blocked")
        for top in "gc 2", "all":
            page.press("Escape")
            self.assertEqual(page.texts("#flame .top span")[0], top)

    def test_enter_leads_to_the_panel_and_escape_back(self):
        page = self.open_database()
        for place, keys in ("#why .calls tr.link", ["Enter"]), ("#scroller", ["ArrowDown", "Enter"]):
            page.run(f"document.querySelector('{place}').focus()")
            page.press(*keys, "Tab")
            self.assertTrue(page.run("byId('panel').contains(document.activeElement)"), place)
            page.press("Escape")
            self.assertTrue(page.run(f"document.activeElement.matches('{place}')"), place)

    def test_the_chosen_call_has_a_white_frame_in_the_dark(self):
        page = self.open_database(scheme="dark")
        page.drag(self.point(60, 1))
        self.assertEqual((self.colour(60, 1, -1), self.colour(60, 1, 1)), ([255] * 3, [0x10, 0x15, 0x1f]))

    def test_a_phone_shows_the_queries_and_takes_fingers(self):
        page = self.open_database(width=420, height=800, touch=True, scheme="dark")
        query = page.box("#why .keys .code", "update")
        self.assertGreater(query["width"], 330)
        self.assertEqual(set(page.each("td .code", "it.scrollHeight <= it.clientHeight")), {True})
        page.touch([self.point(85)])
        wait_for(lambda: page.texts("#panel pre"), "the panel")
        self.assertEqual(page.texts("#panel pre")[0], UPDATE)
        self.assertLessEqual(page.box("#panel")["bottom"], 800)
        page.run("document.querySelectorAll('details').forEach((each) => each.open = true)")
        self.assertEqual(page.run("document.documentElement.scrollWidth - document.documentElement.clientWidth"), 0)
        page.touch([self.point(50), self.point(70)], [self.point(50), self.point(80)], [self.point(50), self.point(90)])
        self.assertEqual([round(edge) for edge in self.view()], [25, 75])
        page.touch([self.point(50)], [self.point(45)], [self.point(40)])
        self.assertEqual([round(edge) for edge in self.view()], [35, 85])
