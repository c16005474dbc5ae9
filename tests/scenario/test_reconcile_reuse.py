"""Reuse what exists, create what is missing, remove only what was made."""
import os
import shutil
import signal

from harness import OWN_PID_NAMESPACE, TRACEFS, build, kernel_state, only_with
from neighbours import SharedCase, children, in_own_mounts, listing, recorders_entries
from programs import postgres_bin

THREE_PAIRS = [(1, 0), (2, 0), (1, 1), (2, 1), (1, 2), (2, 2)]


class Reuse(SharedCase):
    def record_pairs(self, *words, reused, created):
        """Records both sites of a probe, and checks every hit and what was enabled meanwhile."""
        before, ticker = kernel_state(), self.start_ticker()
        semaphores = self.tell(ticker, "sem")
        recorder = self.start_recorder("-e", "ticker:pair", "-p", ticker.pid, *words)
        enabled = [f"{switch.parts[-3]}/{switch.parts[-2]}"
                   for group in {line[2:].partition("/")[0] for line in listing() if "sdtrec_" not in line}
                   for switch in TRACEFS.glob(f"instances/sdtrec_*/events/{group}/*/enable")
                   if switch.read_text() != "0\n"]
        self.assertEqual((sorted(enabled), len(recorders_entries())), (reused, created))
        for _ in range(3):
            self.tell(ticker, "both")
        messages = self.finish(recorder)
        self.assertEqual(self.values(), THREE_PAIRS)
        self.assertEqual(self.tell(ticker, "sem"), semaphores)
        self.assertEqual(kernel_state(), before)
        return messages

    def plan(self, *words):
        before = kernel_state()
        done = self.sdt("record", "-n", "-e", "ticker:pair", "-b", self.ticker, *words, env=self.shim())
        self.assertEqual((kernel_state(), self.logged_changes()), (before, []))
        return done.stdout

    def test_one_site_is_reused_and_the_other_created(self):
        self.define("hand/made", self.sites("pair")[1])
        self.assertRegex(self.plan(), r"(?s)create.*no entry is at this site.*reuse.*hand/made")
        self.assertIn("reusing the entry hand/made", self.record_pairs(reused=["hand/made"], created=1))

    def perf_probe(self, prefix=()):
        self.perf("buildid-cache", "--add", self.ticker)
        for event in "pair", "pair_1":
            self.addCleanup(self.undefine, f"sdt_ticker/{event}")
        self.perf("probe", "-x", self.ticker, "sdt_ticker:pair", prefix=prefix)

    def test_the_event_of_perf_probe(self):
        self.perf_probe()
        self.assertIn("has several sites", self.record_pairs(reused=["sdt_ticker/pair"], created=0))

    def test_only_the_second_entry_of_perf_probe(self):
        """perf numbers its events only if the kernel's README does not say that one can have several sites."""
        readme = self.folder / "README"
        readme.write_text((TRACEFS / "README").read_text().replace("Create/append/", "Add/"))
        self.perf_probe(in_own_mounts(f"mount --bind {readme} {TRACEFS}/README"))
        self.record_pairs(reused=["sdt_ticker/pair", "sdt_ticker/pair_1"], created=0)
        self.perf("probe", "-d", "sdt_ticker:pair")
        self.record_pairs(reused=["sdt_ticker/pair_1"], created=1)

    def test_any_path_to_the_same_file(self):
        first, second = self.sites("pair")
        os.link(self.ticker, self.folder / "hard")
        os.symlink(self.ticker, self.folder / "soft")
        self.define("hand/hard", first, path=self.folder / "hard")
        self.define("hand/soft", second, path=self.folder / "soft")
        self.record_pairs(reused=["hand/hard", "hand/soft"], created=0)

    def test_an_event_of_both_sites_gives_each_its_own_constant(self):
        self.define("hand/both", *self.sites("pair"))
        self.record_pairs(reused=["hand/both"], created=0)

    def test_never_an_entry_whose_file_was_replaced(self):
        self.define("hand/stale", self.sites("pair")[0])
        self.ticker.unlink()
        shutil.copy(build("ticker.c"), self.ticker)
        self.assertIn("has since been replaced", self.record_pairs(reused=[], created=2))

    def test_a_stale_entry_gives_way_to_a_good_one(self):
        self.define("hand/stale", self.sites("pair")[0])
        self.ticker.unlink()
        shutil.copy(build("ticker.c"), self.ticker)
        self.define("hand/fresh", self.sites("pair")[0])
        self.record_pairs(reused=["hand/fresh"], created=1)

    @only_with("tracefs")
    def test_unfit_entries_are_left_alone(self):
        first, second = self.sites("pair")
        self.define("sdt_ticker/pair", self.sites("tick")[0])
        self.define("hand/narrow", first, fields=first.fields.replace("s64", "u8"))
        self.define("hand/wide", second, self.sites("text")[0], fields=second.fields)
        self.assertRegex(self.plan(), r"(?s)hand/narrow does not fetch.*hand/wide also has a site that is not wanted")
        self.record_pairs(reused=[], created=2)

    @only_with("tracefs")
    def test_an_entry_with_a_string_is_never_enabled(self):
        first = self.sites("pair")[0]
        self.define("sdt_ticker/pair", first, fields=f"{first.fields} name=$comm")
        self.assertIn("fetches a string", self.plan())
        self.record_pairs(reused=[], created=2)

    @only_with("tracefs")
    def test_no_reuse(self):
        self.define("hand/made", self.sites("pair")[0])
        self.assertIn("hand/made is left alone because of --no-reuse", self.plan("--no-reuse"))
        self.record_pairs("--no-reuse", reused=[], created=2)

    @only_with("tracefs")
    def test_an_entry_that_ftrace_is_using_keeps_its_hits(self):
        self.define("hand/busy", self.sites("pair")[0])
        instance = self.enable_elsewhere("hand/busy")
        self.assertIn("cannot be proven", self.plan())
        self.record_pairs(reused=[], created=2)
        self.assertEqual((instance / "trace").read_text().count(" busy: "), 3)

    def test_an_entry_that_perf_is_using(self):
        self.define("hand/held", self.sites("pair")[0])
        self.hold_with_perf("hand/held")
        self.assertIn("in use by perf", self.record_pairs(reused=[], created=2))

    def test_deleting_a_refused_entry_costs_no_hit(self):
        self.define("hand/stale", self.sites("pair")[0])
        self.ticker.unlink()
        shutil.copy(build("ticker.c"), self.ticker)
        ticker = self.start_ticker()
        recorder = self.start_recorder("-e", "ticker:pair", "-p", ticker.pid)
        for _ in range(3):
            self.tell(ticker, "both")
        self.undefine("hand/stale")
        self.finish(recorder)
        self.assertEqual(self.values(), THREE_PAIRS)

    def test_an_entry_without_the_semaphore_is_named_with_its_removal(self):
        self.define("hand/bare", self.sites("pair")[1]._replace(semaphore=0))
        before = kernel_state()
        self.assertIn("hand/bare", self.plan())
        messages = self.sdt("record", "-e", "ticker:pair", "-b", self.ticker, "-d", "1", status=1).stderr
        self.assertIn("the entry hand/bare is at that site with no semaphore", messages)
        self.assertIn("echo '-:hand/bare' >> /sys/kernel/tracing/uprobe_events", messages)
        self.assertEqual(kernel_state(), before)

    def test_what_add_made_also_through_a_path_with_a_space(self):
        self.ticker = self.ticker.rename(self.folder / "my ticker")
        self.add("ticker:pair", "-b", self.ticker)
        self.record_pairs(reused=["sdt_ticker/pair", "sdt_ticker/pair_1"], created=0)

    def test_what_add_made_serves_a_text(self):
        spec, text = "ticker:text(words:str,n)", "x" * 600
        self.add(spec, "-b", self.ticker, "--max-string", "1K")
        done = self.sdt("record", "-e", spec, "--max-string", "1K", "--", self.ticker, input=f"say {text}\n")
        self.assertIn("reusing the entry sdt_ticker/text", done.stderr)
        self.assertEqual(self.values(), [(text, 0)])

    def test_sites_of_one_probe_with_different_semaphores(self):
        self.sdt("record", "-e", "odd:split", "--", build("odd_sites.c"))
        self.assertEqual(self.values(), [(3,), (4,)])

    def test_at_most_8_events_are_tried(self):
        postgres = postgres_bin() / "postgres"
        added = len(self.add("postgresql:*", "-b", postgres).stdout.splitlines())
        plan = self.sdt("record", "-n", "-e", "postgresql:*", "-b", postgres).stdout
        self.assertEqual(added, self.execute("readelf", "-n", postgres).stdout.count("Provider: postgresql"))
        self.assertEqual((plan.count("fetches all that is needed"), plan.count("one too many")), (8, added - 8))
        self.start_recorder("-e", "postgresql:*", "-b", postgres, "--no-reuse", "-o", "other.evtr")
        messages = self.sdt("record", "-e", "postgresql:*", "-b", postgres, "-d", "0.01").stderr
        self.assertEqual(messages.count("not reusing"), 8)


class ByName(SharedCase):
    """`sdt record -e sdt_provider:name`, with no binary."""

    def record(self, ticker):
        recorder = self.start_recorder("-e", "sdt_ticker:pair", prefix=OWN_PID_NAMESPACE)
        self.tell(ticker, "both")
        os.kill(children(recorder.pid)[0], signal.SIGINT)
        return self.finish(recorder, None)

    def test_every_added_site_is_recorded_with_its_fields(self):
        self.add("ticker:pair", "-b", self.ticker)
        self.record(self.start_ticker())
        self.assertEqual([hit["args"] for hit in self.hits()], [{"arg1": 1, "arg2": 0}, {"arg1": 2, "arg2": 0}])

    def test_the_binary_may_be_gone(self):
        self.define("sdt_ticker/pair_1", self.sites("pair")[1])
        ticker = self.start_ticker()
        self.tell(ticker, "both")
        self.ticker.unlink()
        self.assertIn("sdt_ticker/pair_1", self.record(ticker))
        self.assertEqual(self.values(), [(1,)])

    def refusal(self):
        return self.sdt("record", "-e", "sdt_ticker:pair", "-d", "1", prefix=OWN_PID_NAMESPACE, status=1).stderr

    def test_not_with_a_string(self):
        self.define("sdt_ticker/pair", self.sites("pair")[0], fields="name=$comm")
        self.assertIn("string", self.refusal())

    def test_not_while_perf_uses_it(self):
        self.define("sdt_ticker/pair", self.sites("pair")[0])
        self.hold_with_perf("sdt_ticker/pair")
        self.assertIn("in use by perf", self.refusal())
