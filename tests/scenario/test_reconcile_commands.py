"""sdt add, remove, status, cleanup and doctor."""
import os
import platform
import re
import shutil
from pathlib import Path

from harness import OWN_PID_NAMESPACE, SDT, TRACEFS, build, capped, kernel_state
from neighbours import SharedCase, in_own_mounts, listing, recorders_entries
from programs import NOBODY

LEDGER = Path("/run/sdt/added")


def events(provider="ticker"):
    return [line.split()[0].partition("/")[2] for line in listing() if line.startswith(f"p:sdt_{provider}/")]


class Lasting(SharedCase):
    def test_perf_records_the_arguments_that_it_would_drop(self):
        program = build("odd_sites.c")
        self.add("odd:values", "-b", program)
        self.perf("record", "-B", "-N", "--no-bpf-event", "-o", "perf.data", "-e", "sdt_odd:values", "--", program)
        self.assertRegex(self.perf("script", "-i", "perf.data").stdout, r"sdt_odd:values: \(\w+\) arg1=-7 arg2=4242 arg3=99\n")

    def test_ftrace_sees_both_sites_and_the_semaphore_rises(self):
        done = self.add("ticker:pair", "-b", self.ticker)
        for site, name, line in zip(self.sites("pair"), ["pair", "pair_1"], done.stdout.splitlines(), strict=True):
            self.assertEqual(line, f"added sdt_ticker:{name} (ticker:pair at {self.ticker}:{site.offset:#x})")
        instance = self.enable_elsewhere("sdt_ticker/pair", "sdt_ticker/pair_1")
        self.assertEqual(self.tell(self.start_ticker(), "both"), (0, 2))
        self.assertEqual(re.findall(r"arg1=(\d) arg2=(\d)", (instance / "trace").read_text()), [("1", "0"), ("2", "0")])

    def test_adding_twice_and_removing_by_either_name(self):
        self.add("ticker:*", "-b", self.ticker)
        added = listing()
        self.assertEqual(self.add("ticker:pair", "-b", self.ticker).stdout.count("already added"), 2)
        self.assertIn("other arguments", self.add("ticker:text(s:str)", "-b", self.ticker, status=1).stderr)
        self.assertEqual(listing(), added)
        self.sdt("remove", "-e", "sdt_ticker:pair_1")
        self.assertEqual(sorted(events()), ["pair", "text", "tick"])
        self.assertIn("no added probe matches 'ticker:nope'",
                      self.sdt("remove", "-e", "ticker:tick,ticker:nope", status=1).stderr)
        self.assertEqual(self.sdt("remove", "-e", "ticker:t*,ticker:pair").stdout.count("removed "), 3)
        self.assertEqual(events(), [])

    def test_a_foreign_entry_keeps_its_name_and_outlives_remove(self):
        self.define("sdt_ticker/pair", self.sites("tick")[0])
        before = kernel_state()
        self.assertIn("sdt did not make", self.add("ticker:pair", "-b", self.ticker).stderr)
        self.assertEqual(events(), ["pair", "pair_1", "pair_2"])
        self.sdt("remove", "-e", "ticker:pair")
        self.assertEqual(kernel_state(), before)

    def test_an_entry_that_took_an_added_name_is_foreign(self):
        self.add("ticker:tick", "-b", self.ticker)
        self.undefine("sdt_ticker/tick")
        self.define("sdt_ticker/tick", self.sites("tick")[0])
        self.sdt("remove", "-e", "ticker:tick", status=1)
        self.sdt("cleanup", "--all")
        self.assertEqual(events(), ["tick"])

    def test_a_path_that_a_user_could_swap_is_not_given_to_the_kernel(self):
        def listed_path(binary):
            self.add("ticker:tick", "-b", binary)
            path = listing()[-1].split()[1].rpartition(":")[0]
            self.sdt("remove", "-e", "ticker:tick")
            return path

        os.symlink(self.ticker, self.folder / "link")
        self.assertEqual(listed_path("link"), str(self.ticker))
        shutil.chown(self.folder, NOBODY["user"])
        self.assertRegex(listed_path(self.ticker), r"^/proc/\d+/fd/\d+$")

    def test_a_failure_at_each_site_undoes_the_others(self):
        for at in range(1, 5):
            done = self.add("ticker:*", "-b", self.ticker, env=self.shim(at, "fail"), status=1)
            self.assertEqual((done.stdout, kernel_state()), ("", self.kernel_before))
            self.assertEqual(len(self.logged_changes()), 2 * at - 1)
            self.assertFalse(LEDGER.exists() and "sdt_ticker" in LEDGER.read_text())

    def test_what_a_killed_add_made_is_in_the_ledger(self):
        self.add("ticker:*", "-b", self.ticker, env=self.shim(3, "kill"), status=-9)
        self.assertEqual(self.sdt("cleanup", "--all").stdout.count("removed sdt_ticker:"), 2)

    def test_remove_takes_all_or_nothing(self):
        self.add("ticker:pair", "-b", self.ticker)
        added = kernel_state()
        instance = self.enable_elsewhere("sdt_ticker/pair")
        self.assertIn(instance.name, self.sdt("remove", "-e", "ticker:pair", env=self.shim(), status=1).stderr)
        self.assertEqual(self.logged_changes(), [])
        instance.rmdir()
        perf = self.hold_with_perf("sdt_ticker/pair")
        self.assertIn("perf", self.sdt("remove", "-e", "ticker:pair", status=1).stderr)
        self.assertEqual(kernel_state(), added)
        self.release_perf(perf)
        self.sdt("remove", "-e", "ticker:pair", env=self.shim(2, "fail"))
        self.assertEqual(events(), [])

    def test_a_ledger_that_others_could_write_is_not_believed(self):
        for setup in ["mkdir -m 777 /run/sdt", "ln -s /tmp /run/sdt", "mkdir /run/sdt && mkfifo /run/sdt/added",
                      "mkdir /run/sdt && ln -s /etc/passwd /run/sdt/added"]:
            done = self.sdt("add", "-e", "ticker:tick", "-b", self.ticker, status=1,
                            prefix=in_own_mounts(f"mount -t tmpfs none /run && {setup}"))
            self.assertIn("only root can write", done.stderr)

    def test_a_huge_ledger_is_refused_in_bounded_memory_and_stops_no_recording(self):
        prefix = in_own_mounts("mount -t tmpfs none /run && mkdir /run/sdt && truncate -s 1T /run/sdt/added")
        self.assertIn("over the limit", self.sdt("status", prefix=prefix, preexec_fn=capped(512), status=1).stderr)
        self.sdt("record", "-e", "ticker:tick", "--", self.ticker, 1, 1, prefix=prefix)
        self.assertEqual(self.values(), [(0, 0)])

    def test_bad_input(self):
        self.assertIn("-e", self.sdt("add", status=2).stderr)
        self.assertIn("-e", self.sdt("remove", status=2).stderr)
        self.assertIn("ticker:tick", self.sdt("add", "-e", "ticker:tock", "-b", self.ticker, status=1).stderr)
        self.assertIn("absent", self.sdt("add", "-e", "ticker:tick", "-b", "absent", status=1).stderr)


class Owners(SharedCase):
    def test_status_names_each_owner_probe_and_count(self):
        orphan = self.make_orphan()
        self.define("hand/made", self.sites("text")[0])
        self.add("ticker:tick", "-b", self.ticker)
        ticker = self.start_ticker()
        self.start_recorder("-e", "ticker:tick", "-p", ticker.pid, "--no-reuse")
        self.tell(ticker, 7)
        self.tell(ticker, "both")
        rows = self.sdt_json("status", env=self.shim())
        self.assertEqual(([row["entry"] for row in rows], self.logged_changes()), (listing(), []))
        self.assertEqual([(row["owner"], row["probe"], row["enabled"], row["hits"]) for row in rows[-6:]],
                         [("orphan", None, True, 1), ("orphan", None, True, 1), ("foreign", "ticker:text", False, 0),
                          ("added", "ticker:tick", False, 0), ("recorder", None, True, 0),
                          ("recorder", "ticker:tick", True, 7)])
        self.assertEqual((rows[-6]["group"], rows[-1]["binary"]), (orphan, str(self.ticker)))
        done = self.sdt("status")
        self.assertRegex(done.stdout, rf"\nrecorder +sdtrec_\w+/e0 +ticker:tick +yes +7  {self.ticker}:0x")
        self.assertIn("sdt cleanup", done.stderr)

    def test_status_escapes_a_path(self):
        os.link(self.ticker, self.folder / "a\x1b[31m")
        self.define("hand/made", self.sites("tick")[0], path=self.folder / "a\x1b[31m")
        self.assertIn(r"a\x1b[31m", self.sdt("status").stdout)

    def test_cleanup_takes_orphans_alone(self):
        self.define("sdtrec_mine/e0", self.sites("text")[0])
        self.add("ticker:tick", "-b", self.ticker)
        ticker = self.start_ticker()
        recorder = self.start_recorder("-e", "ticker:pair", "-p", ticker.pid)
        others = kernel_state()
        orphan = self.make_orphan()
        what = f" the orphan {orphan}: its instance and 1 event with 2 sites\n"
        self.assertEqual(self.sdt("cleanup", "-n", env=self.shim()).stdout, "would remove" + what)
        self.assertIn("would remove sdt_ticker:tick", self.sdt("cleanup", "-n", "--all").stdout)
        self.assertEqual(self.logged_changes(), [])
        self.assertEqual(self.sdt("cleanup", prefix=OWN_PID_NAMESPACE).stdout, "removed" + what)
        self.assertEqual(kernel_state(), others)
        self.assertIn("removed sdt_ticker:tick", self.sdt("cleanup", "--all").stdout)
        self.assertEqual(events(), [])
        self.tell(ticker, "both")
        self.finish(recorder)
        self.assertEqual(self.values(), [(1, 0), (2, 0)])

    def check_orphan_stays(self, reason):
        entries = recorders_entries()
        self.assertIn(reason, self.sdt("cleanup", env=self.shim()).stderr)
        self.assertNotIn("-:", "".join(self.logged_changes()))
        self.assertEqual(recorders_entries(), entries)

    def test_cleanup_leaves_what_ftrace_has_enabled(self):
        instance = self.enable_elsewhere(f"{self.make_orphan()}/e0")
        self.assertIn(instance.name, self.sdt("cleanup", "-n").stderr)
        self.check_orphan_stays(instance.name)
        instance.rmdir()
        self.assertIn("1 event with 2 sites", self.sdt("cleanup").stdout)

    def test_cleanup_leaves_what_perf_holds(self):
        orphan = self.make_orphan()
        (TRACEFS / "instances" / orphan).rmdir()
        perf = self.hold_with_perf(f"{orphan}/e0")
        self.check_orphan_stays("perf is using")
        self.release_perf(perf)
        self.assertIn("1 event with 2 sites", self.sdt("cleanup").stdout)

    def test_cleanup_survives_a_failure_at_each_change(self):
        for at in range(1, 20):
            self.make_orphan()
            self.sdt("cleanup", env=self.shim(at, "fail"))
            self.assertEqual(kernel_state(), self.kernel_before)
            if len(self.logged_changes()) < at:
                break
        self.assertIn(at, range(4, 19))


class Doctor(SharedCase):
    def verdicts(self, done):
        return dict(line.split()[1::-1] for line in done.stdout.splitlines() if not line.startswith(" "))

    def test_a_healthy_machine_also_without_a_mounted_tracefs(self):
        healthy = dict.fromkeys(["kernel", "privileges", "lockdown", "tracefs", "leftovers", "probe", "jump"], "ok")
        done = self.sdt("doctor")
        self.assertEqual(self.verdicts(done), healthy)
        self.assertIn(platform.release(), done.stdout)
        done = self.sdt("doctor", prefix=in_own_mounts(f"mount -t tmpfs none {TRACEFS}"))
        self.assertEqual(self.verdicts(done), healthy)
        self.assertIn("for sdt alone", done.stdout)

    def test_leftovers_are_a_warning(self):
        self.make_orphan()
        done = self.sdt("doctor")
        self.assertEqual(self.verdicts(done)["leftovers"], "warning")
        self.assertIn("sdt cleanup", done.stdout)

    def test_a_probe_that_cannot_be_armed(self):
        done = self.sdt("doctor", env=self.shim(3, "fail"), status=1)
        self.assertEqual(self.verdicts(done)["probe"], "FAILED")

    def test_lockdown(self):
        done = self.sdt("doctor", status=1, prefix=in_own_mounts(
            "mount -t tmpfs none /sys/kernel/security && "
            "echo 'none integrity [confidentiality]' > /sys/kernel/security/lockdown"))
        self.assertEqual(self.verdicts(done)["lockdown"], "FAILED")
        self.assertIn("lockdown=integrity", done.stdout)

    def test_without_root(self):
        copy = shutil.copy(SDT, self.folder)
        verdicts = self.verdicts(self.execute(copy, "doctor", status=1, **NOBODY))
        self.assertEqual((verdicts["kernel"], verdicts["privileges"], verdicts["probe"]), ("ok", "FAILED", "skipped"))
        for words in ["status"], ["cleanup"], ["add", "-e", "a:b"], ["remove", "-e", "a:b"]:
            self.assertIn("sudo", self.execute(copy, *words, status=1, **NOBODY).stderr)
