"""Headless Chromium, driven through its DevTools pipe, so that a page gets real input events."""
import atexit
import base64
import fcntl
import functools
import json
import os
import select
import subprocess

from harness import SLOWNESS, need, run_folder

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
SHIFT, CONTROL = 8, 2
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self):
        need("chromium")
        (its_input, self.commands), (self.answers, its_output) = os.pipe(), os.pipe()

        def connect():
            for number, moved in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD, 5) for fd in (its_input, its_output)], 3):
                os.dup2(moved, number)
                os.close(moved)

        self.process = subprocess.Popen(
            ["chromium", *FLAGS, *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={run_folder()}/chromium"],
            preexec_fn=connect, close_fds=False, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(its_input)
        os.close(its_output)
        self.received, self.events, self.serial, self.session = b"", [], 0, {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")
        self.send("Runtime.enable")

    def close(self):
        """Chromium ends when its pipe does."""
        os.close(self.commands)
        self.process.wait(60 * SLOWNESS)

    def receive(self):
        while b"\0" not in self.received:
            assert select.select([self.answers], [], [], 120 * SLOWNESS)[0], "Chromium does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.received += more
        message, self.received = self.received.split(b"\0", 1)
        message = json.loads(message)
        assert message.get("method") not in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening"), message
        self.events.append(message.get("method"))
        return message

    def send(self, method, **parameters):
        self.serial += 1
        command = {"id": self.serial, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url, width=1300, height=1000, touch=False, scheme="light"):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setTouchEmulationEnabled", enabled=touch, maxTouchPoints=2)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        for address in "about:blank", url:
            self.events.clear()
            self.send("Page.navigate", url=address)
            while "Page.loadEventFired" not in self.events:
                self.receive()

    def run(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((it) => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def box(self, selector, text=""):
        """Of the first such element that has the text, which is scrolled into sight."""
        return self.run(f"""(() => {{
            const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find((each) => each.textContent.includes({json.dumps(text)}));
            it.scrollIntoView({{block: "nearest"}});
            return it.getBoundingClientRect().toJSON(); }})()""")

    def middle(self, selector, text=""):
        box = self.box(selector, text)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def mouse(self, kind, point, **more):
        self.send("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **more)

    def drag(self, *points):
        self.mouse("mouseMoved", points[0])
        self.mouse("mousePressed", points[0], button="left", clickCount=1)
        for point in points[1:]:
            self.mouse("mouseMoved", point, button="left", buttons=1)
        self.mouse("mouseReleased", points[-1], button="left", clickCount=1)

    def click(self, selector, text=""):
        self.drag(self.middle(selector, text))

    def double_click(self, point):
        self.mouse("mouseMoved", point)
        for count in 1, 2:
            for kind in "mousePressed", "mouseReleased":
                self.mouse(kind, point, button="left", clickCount=count)

    def back(self):
        self.run("new Promise((done) => (addEventListener('popstate', done, { once: true }), history.back()))")

    def clipboard(self):
        """What Ctrl+V pastes."""
        self.run("document.body.appendChild(document.createElement('textarea')).focus({ preventScroll: true })")
        self.send("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.run("(() => { const it = document.activeElement; it.remove(); return it.value; })()")

    def touch(self, *steps):
        """Each step is the points of all fingers."""
        for kind, points in [("touchStart", steps[0]), *(("touchMove", step) for step in steps[1:]), ("touchEnd", [])]:
            self.send("Input.dispatchTouchEvent", type=kind,
                      touchPoints=[{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)])

    def press(self, *keys, modifiers=0):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 and modifiers != CONTROL else ""
            for kind in "keyDown", "keyUp":
                self.send("Input.dispatchKeyEvent", type=kind, key=key, text=text, modifiers=modifiers,
                          windowsVirtualKeyCode=KEY_CODES.get(key, ord(key.upper()[0]) if key.isalnum() else 0))

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


@functools.cache
def browser():
    """One for the whole run."""
    started = Browser()
    atexit.register(started.close)
    return started
