"""The sample with the optional events of format version 1. It must read the same in every release."""
import re

import evtr_rules
from harness import ROOT, Case

SAMPLE = ROOT / "tests/samples/version1-optional.evtr"


class OptionalEvents(Case):
    def test_the_manual_has_every_format_that_the_sample_uses(self):
        listed = re.findall(r"`(sdt_[^`]*)` \|", (ROOT / "docs/trace-format.md").read_text())
        used = {event.format for event in evtr_rules.events(SAMPLE) if event.format.startswith("sdt_")}
        self.assertGreaterEqual(used, {"sdt_late time=%lu", "sdt_restart target=%s"})
        self.assertEqual(used - set(listed), set())

    def test_its_events(self):
        who = {"cpu": 0, "pid": 11, "tid": 11, "comm": "app"}
        self.assertEqual([event for event in self.events(SAMPLE) if event["type"] != "hit"], [
            {"type": "wait", "time_ns": 5000, **who, "state": "blocked", "since_ns": 1500, "syscall": "futex",
             "waker_pid": 10, "waker_tid": 10},
            {"type": "wait", "time_ns": 5200, **who, "state": "runnable", "since_ns": 5000, "syscall": None,
             "waker_pid": None, "waker_tid": None},
            {"type": "omitted", "time_ns": 6500, "pair": "app:statement", "slower_than_ns": 2000, "count": 7,
             "total_ns": 700},
            {"type": "restart", "time_ns": 7000, "target": "shop.service"}])
        info = self.info(SAMPLE)
        self.assertEqual([info[name] for name in ("engine", "off_cpu", "restarts", "omitted_calls", "complete")],
                         ["tracefs", True, 1, 7, True])

    def test_its_declared_pair_makes_the_calls(self):
        self.assertEqual([(row["pair"], row["key"], row["total_ns"]) for row in self.sdt_json("why", SAMPLE)],
                         [("app:statement", "update t set n = ?", 5000), ("app:statement", "commit", 3400)])
