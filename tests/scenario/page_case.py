"""What the tests of the page share: a trace with a lock, and the way to a place on the page."""
from browser import browser
from made_up import MadeUpCase, Script

US, MS = 1000, 1000_000
UPDATE = 'update "branches"\n  set balance = balance + 1 where id = 7 and note = \'a\\b\' /* ' + "long " * 30 + "*/"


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
    def open(self, script, *words, whole=True, on_cpu=False, **screen):
        self.write(script, off_cpu=True, on_cpu=on_cpu, whole=whole)
        self.sdt("export", "-o", "page.html", *words, status=0 if whole else 1)
        self.page = browser()
        self.page.open((self.folder / "page.html").as_uri(), **screen)
        return self.page

    def open_database(self, **screen):
        return self.open(database(), "--by", "text", "--normalize", "--literals", "keep", **screen)

    def spike(self):
        """The dot of the update: 40 ms is 0.4 of three decades under 100 ms."""
        return self.point(49, canvas="#latency")[0], self.page.box("#latency")["y"] + 2 + 112 * 0.4 / 3

    def pixel(self, canvas, point):
        box = self.page.box(canvas)
        return self.page.run(f"""[...document.querySelector("{canvas}").getContext("2d")
            .getImageData({point[0] - box["x"]}, {point[1] - box["y"]}, 1, 1).data]""")

    def is_in_sight(self, point, canvas="#tracks"):
        return self.page.run(f"document.elementFromPoint({point[0]}, {point[1]})?.matches('{canvas}')")

    def chosen_point(self):
        """Where the chosen call is drawn, with no scrolling to it."""
        return self.page.run("""(({ chosen, scale, canvas, scroller }, box = canvas.getBoundingClientRect()) => [
            box.x + scale.x(marks.start[chosen] + marks.length[chosen] / 2),
            box.y + (rowOf[chosen] + 0.5) * ROW - scroller.scrollTop])(timeline)""")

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
        x, y = self.point(time, row)
        return self.pixel("#tracks", (x, y - 9 + below_top))[:3]

    def dots(self, time):
        """The colours of the latency chart's pixels at a time, but for its grid and its axis."""
        x = self.point(time, canvas="#latency")[0] - self.page.box("#latency")["x"]
        data = self.page.run(f"[...byId('latency').getContext('2d').getImageData({x}, 0, 1, 114).data]")
        return [tuple(data[at:at + 4]) for at in range(0, len(data), 4) if data[at + 3] > 200 > min(data[at:at + 3])
                or 90 < data[at + 3] <= 200]

    def tip(self, time, row):
        point = self.point(time, row)
        self.page.run("new Promise(requestAnimationFrame)")
        self.page.mouse("mouseMoved", point)
        return self.page.run("byId('tip').hidden ? null : byId('tip').textContent")

    def search(self, query):
        self.page.click("h1")
        self.page.press("/")
        self.page.send("Input.insertText", text=query)
        return self.text("#found")
