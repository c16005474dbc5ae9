"""record --slower-than and --before."""
import re

import evtr_rules
from harness import SLOWNESS, KernelCase, build, json_lines, tell, wait_for

PROBES = "-e", "app:request__*(path:str),app:disk__*,app:note(path:str)"
# No call that does nothing takes this long, also on a busy machine.
THRESHOLD_MS = int(300 * SLOWNESS)
SLOW_US = THRESHOLD_MS * 1200


class SlowerThan(KernelCase):
    def attach(self, *flags, **options):
        service = self.start(build("requests.c"))
        tell(service, "call 0 0 ready")
        return service, self.start_recorder(*PROBES, "--slower-than", f"{THRESHOLD_MS}ms", *flags, "-p", service.pid,
                                            **options)

    def story(self, hits=None):
        return [(hit["probe"].removeprefix("app:"), hit["args"].get("path")) for hit in hits or self.hits()]

    @staticmethod
    def call(path):
        return [("request__start", path), ("disk__start", None), ("disk__done", None), ("request__done", path)]

    def test_only_slow_calls_are_kept_whole_and_all_are_counted(self):
        service, recorder = self.attach()
        for line in "call 500 0 /fast", f"call 1 {SLOW_US} /slow", "note 3 0 /between", "call 700 0 /fast":
            tell(service, line)
        wait_for(lambda: re.search(r'slow: .* pid \d+  app:request path="/slow"', recorder.log.read_text()), "its line")
        self.assertIn("1 of 1,201 calls were slow, 4 hits kept", self.finish(recorder))
        self.assertEqual(self.story(), self.call("/slow"))
        self.assertEqual([self.info()[name] for name in ("omitted_calls", "slower_than_ns", "complete")],
                         [1200, THRESHOLD_MS * 10**6, True])
        evtr_rules.check(self.folder / "sdt.evtr")
        for reader in ["show"], ["info"], ["report"], ["why"], ["export", "-f", "csv"]:
            done = self.sdt(*reader)
            self.assertIn("selection", done.stdout + done.stderr, reader)

    def test_the_threshold_is_said_and_so_is_the_lack_of_a_pair(self):
        service = self.start(build("requests.c"))
        tell(service, "call 0 0 ready")
        for probes, warns in ("app:note", True), ("app:note,app:disk__*", False):
            recorder = self.start_recorder("-e", probes, "--slower-than", 20, "-p", service.pid)
            wait_for(lambda log=recorder.log: "keeping the calls that take over 20" in log.read_text(), "the threshold")
            tell(service, "note 1 0 /note")
            self.assertEqual("keeps nothing" in self.finish(recorder), warns)
        self.assertIn("no call is selected that took over 30", self.sdt("why", "--slower-than", 30).stdout)

    def test_mistyped_words_get_a_hint(self):
        self.assertIn("did you mean '--slower-than'?", self.sdt("record", "--slowerthan=1s", status=2).stderr)
        self.assertIn("give -p 4321", self.sdt("record", 4321, "-d", 1, status=2).stderr)

    def test_a_stuck_call_reaches_the_file_while_it_is_stuck(self):
        service, recorder = self.attach()
        tell(service, "stick 0 0 /stuck")
        wait_for(lambda: len(self.hits(status=1)) == 2, "the begins")
        self.assertRegex(self.finish(recorder), 'slow: .* and still running .* path="/stuck"')
        self.assertEqual(self.story(), self.call("/stuck")[:2])

    def test_before_adds_what_came_just_before(self):
        service, recorder = self.attach("--before", "1h")
        for line in "call 2 0 /early", "note 1 0 /note", f"call 1 {SLOW_US} /slow", "call 5 0 /late":
            tell(service, line)
        self.finish(recorder)
        self.assertEqual(self.story(), self.call("/early") * 2 + [("note", "/note")] + self.call("/slow"))
        self.assertEqual(self.info()["omitted_calls"], 5)

    def test_trace_prints_only_slow_calls(self):
        service, recorder = self.attach("--json", command="trace")
        for line in "call 9 0 /fast", f"call 1 {SLOW_US} /slow":
            tell(service, line)
        self.finish(recorder)
        hits = [event for event in json_lines(recorder.stdout.read()) if event["type"] == "hit"]
        self.assertEqual(self.story(hits), self.call("/slow"))

    def test_a_full_trace_counts_what_it_should_have_kept(self):
        service, recorder = self.attach("--before", "1h", "--max-size", "16K")
        tell(service, "keys 1000 0 /key")
        tell(service, f"call 1 {SLOW_US} /slow")
        self.finish(recorder)
        self.assertLessEqual((self.folder / "sdt.evtr").stat().st_size, 16 * 1024)
        self.assertEqual(self.info()["hits"] + self.info()["lost"], 4004)

    def test_mistakes_are_named(self):
        program = build("requests.c")
        self.assertIn("--before needs --slower-than",
                      self.sdt("record", *PROBES, "--before", "1s", "--", program, status=2).stderr)
        self.assertIn("no two of the probes make a call",
                      self.sdt("record", "-e", "app:note", "--slower-than", "1s", "--", program, input="").stderr)
