"""The samples with the optional events of each format version. They must read the same in every release."""
import re

import evtr_rules
from harness import ROOT, Case

SAMPLE = ROOT / "tests/samples/version1-optional.evtr"
SECOND = ROOT / "tests/samples/version2-optional.evtr"


class OptionalEvents(Case):
    def test_the_manual_has_every_format_that_the_samples_use(self):
        listed = re.findall(r"`(sdt_[^`]*)` \|", (ROOT / "docs/trace-format.md").read_text())
        used = {event.format for sample in (SAMPLE, SECOND) for event in evtr_rules.events(sample)
                if event.format.startswith("sdt_")}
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


class SecondVersion(Case):
    """Job 1 was under way at 1 ms, read from a disk until 5 ms and ended at 7. Job 2 ran from 2 ms and failed at 4."""

    def test_its_events(self):
        events = self.events(SECOND)
        self.assertEqual([(event["state"], event.get("goes_on"), event.get("woken_by")) for event in events
                          if event["type"] == "wait"],
                         [("blocked", True, None), ("blocked", None, "disk"), ("unknown", None, None)])
        stacks = [[(frame["function"], frame.get("line")) for frame in event["stack"]] for event in events
                  if "stack" in event]
        self.assertEqual(stacks, [[("render", 12), ("main", None)]] * 2)
        info = self.info(SECOND)
        self.assertEqual([info[name] for name in ("format_version", "sample_hz", "samples", "lost_samples")],
                         [2, 1000, 1, 4])

    def test_its_calls(self):
        rows = [row for row in self.sdt_json("why", SECOND) if row["type"] == "why"]
        self.assertEqual([(row["key"], row["total_ns"], row["slowest"][0].get("began_before"),
                           row["slowest"][0].get("error")) for row in rows],
                         [("backup", 6_000_000, True, None), ("page", 2_000_000, None, "timeout")])
