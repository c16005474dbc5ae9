"""Requests that change threads or interleave, and who is blamed for a wait. The truth is the program's own clock."""
import re
import subprocess

import programs
from harness import KernelCase, build, json_lines, need, wait_for
from test_report import ReportCase

MS = 1_000_000
WITH_IDS = "--off-cpu", "-e", "s:request__*(id),s:work__*(id)"
QUERIES = "-e", "s:query__start(kind:str),s:query__done(status),s:work__*(id)"
MONITOR = """class Main {
    public static void main(String[] words) throws Exception {
        Object gate = new Object();
        Thread[] victims = new Thread[4];
        synchronized (gate) {
            for (int i = 0; i < 4; i++)
                (victims[i] = new Thread(() -> { synchronized (gate) { } }, "victim")).start();
            for (Thread victim : victims)
                while (victim.getState() != Thread.State.BLOCKED) Thread.sleep(5);
            Thread.sleep(1500);
        }
        for (Thread victim : victims) victim.join();
        System.out.println(java.nio.file.Files.readSymbolicLink(java.nio.file.Path.of("/proc/thread-self")));
    }
}
"""


def parts_of(call):
    return {part["name"]: part["total_ns"] for part in call["parts"]}


class ServerCase(KernelCase):
    def serve(self, mode, *flags, command="record"):
        """Runs the server, and keeps its clock's two readings for each hit."""
        done = self.sdt(command, *flags, "--", build("server.c"), mode, stdin=subprocess.DEVNULL)
        readings = re.findall(r"^(\w+__\w+) (\d+) (\d+) (\d+)$", done.stdout, re.M)
        self.clock = {(name, int(number)): (int(before), int(after)) for name, number, before, after in readings}
        return done

    def rows(self, *flags, mode):
        said = self.serve(mode, "--json", "-i", 600, *flags, command="top").stdout
        return json_lines("\n".join(line for line in said.splitlines() if line.startswith("{")))

    def assert_lasted(self, ns, first, last, number):
        begin, end = self.clock[first, number], self.clock[last, number]
        self.assertTrue(end[0] - begin[1] <= ns <= end[1] - begin[0], (ns, begin, end))

    def calls(self, *flags):
        return [call for line in self.sdt_json("why", "--slowest", 100, *flags) for call in line["slowest"]]


class Requests(ServerCase):
    def check_pooled(self, calls):
        for call in calls:
            number, parts = call["args"]["id"], parts_of(call)
            self.assert_lasted(call["duration_ns"], "request__start", "request__done", number)
            self.assert_lasted(parts["queued"], "request__start", "work__start", number)
            self.assert_lasted(parts["s:work"], "work__start", "work__done", number)
            self.assertEqual(sum(parts.values()), call["duration_ns"])
            self.assertNotIn("guessed", call)

    def test_a_request_that_a_pool_ends_is_one_call_of_queueing_and_work(self):
        self.serve("pool", *WITH_IDS)
        self.assertEqual([(line["pair"], line["count"], line["untimed"]) for line in self.sdt_json("why")],
                         [("s:request", 10, 0)])
        self.check_pooled(self.calls())

    def test_top_and_the_slow_filter_follow_it_too_and_take_match(self):
        probes = "--off-cpu", "-e", "s:request__*(job),s:work__*(job)", "--match", "job"
        [row] = self.rows(*probes, mode="pool")
        self.assertEqual((row["count"], row["failed"], row["guessed"], row["running"]), (10, 0, 0, 0))
        self.assertGreater(parts_of(row)["queued"], parts_of(row)["s:work"])

        said = self.serve("pool", *WITH_IDS, "--slower-than", "50ms").stderr
        calls = self.calls("--slower-than", "50ms")
        self.assertGreaterEqual(len(calls), 6, "two workers take 20 ms for each")
        self.assertIn(f"{len(calls)} of 10 calls were slow", said)
        self.check_pooled(calls)

        self.serve("pool", *probes)
        self.assertEqual([(line["count"], line["guessed"]) for line in self.sdt_json("why")], [(10, 0)])

    def test_in_an_event_loop_the_work_is_charged_to_the_request_whose_id_it_has(self):
        self.serve("loop", *WITH_IDS)
        calls = {call["args"]["id"]: call for call in self.calls()}
        self.assertEqual(calls.keys(), {1, 2, 3})
        self.assert_lasted(parts_of(calls[2])["s:work"], "work__start", "work__done", 2)
        for number in 1, 3:
            self.assert_lasted(calls[number]["duration_ns"], "request__start", "request__done", number)
            self.assertNotIn("s:work", parts_of(calls[number]))
            self.assertGreater(parts_of(calls[number])["shared"], 100 * MS)
            behind = calls[number]["woken_by"]
            self.assertEqual((behind["how"], behind["call"]["args"]), ("holds", {"id": 2}))
            self.assert_lasted(behind["wait_ns"], "work__start", "work__done", 2)
        self.assertEqual(parts_of(calls[3])["self"], 0)
        self.assertGreater(parts_of(calls[1])["self"], 30 * MS)

    def test_the_stack_pointer_tells_coroutines_apart(self):
        self.serve("coroutines", "-e", "s:task__*")
        for number, call in enumerate(sorted(self.calls(), key=lambda call: call["time_ns"])):
            self.assert_lasted(call["duration_ns"], "task__start", "task__done", number)
            self.assertNotIn("guessed", call)
        self.assertEqual(number, 1)

    def test_tasks_that_nothing_tells_apart_are_marked_as_guesses(self):
        self.serve("tasks", "-e", "s:task__*")
        self.assertGreater(self.sdt_json("why")[0]["guessed"], 0)
        self.assertRegex(self.sdt("why").stdout, r"(?s)calls +guessed.*times are guesses.*-e 'PROBE\(id\)'")


class AfterAnErrorReturn(ServerCase):
    def test_top_counts_every_later_call(self):
        counts = {row["key"]: row["count"] for row in self.rows(*QUERIES, "--by", "kind", mode="errors")}
        self.assertEqual(counts, {"fast": 8, "slow": 2, "lost": 0})

    def test_the_slow_filter_keeps_only_the_slow_ones(self):
        said = self.serve("errors", *QUERIES, "--slower-than", "300ms").stderr
        self.assertEqual(re.findall(r'slow: .* kind="(\w+)"', said), ["slow", "slow", "lost"])
        self.assertEqual([hit["args"]["kind"] for hit in self.hits() if "kind" in hit["args"]],
                         ["lost", "slow", "slow"])

    def test_a_filter_on_either_end_keeps_calls_whole(self):
        for engine in "tracefs", "bpf":
            for test, parts in ('kind == "slow"', {"self", "s:work"}), ("status == 500", {"self"}):
                with self.subTest(test, engine=engine):
                    self.serve("errors", *QUERIES, "--filter", test, "--engine", engine)
                    [line] = self.sdt_json("why")
                    self.assertEqual((line["count"], line["untimed"], parts_of(line).keys()), (2, 0, parts))
                    self.assertGreater(line["min_ns"], 400 * MS)
        [row] = self.rows(*QUERIES, "--filter", 'kind == "fast"', mode="errors")
        self.assertEqual((row["count"], row["failed"], row["untimed"]), (8, 0, 0))


class Blame(ServerCase):
    def test_the_holder_of_a_mutex_is_blamed_though_it_has_no_probes(self):
        for flags in (), ("--slower-than", "300ms"):
            self.serve("convoy", *WITH_IDS, *flags)
            [line] = self.sdt_json("why")
            first = line["blockers"][0]
            self.assertEqual((first["comm"], first["how"], first["call"]), ("holder", "woke", None))
            self.assertGreater(first["total_ns"], 0.8 * 4 * 500 * MS)
            self.assertGreater(first["idle_ns"], 400 * MS)

    def test_so_is_the_holder_of_a_java_monitor(self):
        need(programs.JAVA_HOME / "bin/javac")
        (self.folder / "Main.java").write_text(MONITOR)
        self.execute(programs.JAVA_HOME / "bin/javac", "Main.java")
        said = self.sdt("record", "--off-cpu", "-e", "hotspot:monitor__contended__enter*", "--", programs.java(),
                        "-XX:+DTraceMonitorProbes", "-Xint", "Main").stdout
        [line] = self.sdt_json("why", "--filter", 'class == "java/lang/Object"')
        self.assertEqual(line["blockers"][0]["tid"], int(said.split("/")[-1]))
        self.assertGreater(line["blockers"][0]["total_ns"], line["total_ns"] * 0.7)

    def test_a_client_is_linked_to_its_servers_call_over_tcp_and_a_sleep_to_a_timer(self):
        self.serve("tcp", *WITH_IDS)
        work, request = sorted(self.calls(), key=lambda call: call["args"]["id"] == 0)
        self.assertEqual((work["woken_by"], work["wake_source"]), (None, "timer"))
        waker = request["woken_by"]
        self.assertEqual((waker["pid"], waker["call"]["pair"]), (work["args"]["id"], "s:work"))

    def test_top_has_the_parts_of_a_wait_that_is_under_way(self):
        with open(self.folder / "rows", "w") as rows:
            top = self.start_recorder("--json", "-i", 0.2, *WITH_IDS, "--", build("server.c"), "convoy", command="top",
                                      stdout=rows)

        def stuck():
            lines = json_lines((self.folder / "rows").read_text().rpartition("\n")[0])
            return [line for line in lines if line["running"] == 4 and line["longest_running_ns"] > 1000 * MS]

        row = wait_for(stuck, "four stuck calls")[0]
        top.stdin.close()
        self.finish(top, sending=None)
        for call in row["open"]:
            [part] = call["parts"]
            self.assertTrue(call["still_waiting"])
            self.assertGreater({wait["syscall"]: wait["total_ns"] for wait in part["waits"]}["futex"],
                               call["open_ns"] / 2)


class Advice(ReportCase):
    def test_a_queued_request_names_the_one_that_held_the_worker(self):
        worker = {"tid": 11}
        self.play(["job__start id:u32 kind:str", "job__done id:u32", "work__start id:u32", "work__done id:u32"],
                  (1, "job__start", 1, "export"), (2, "work__start", 1, worker), (3, "job__start", 2, "ping"),
                  (90 * MS, "work__done", 1, worker), (90 * MS, "job__done", 1, worker),
                  (91 * MS, "work__start", 2, worker), (92 * MS, "work__done", 2, worker),
                  (92 * MS, "job__done", 2, worker))
        self.assertRegex(self.sdt("why").stdout, r'queued\n +90.0 ms of it behind pid 10 tid 11 .*in job: .*"export"')

    def test_texts_that_differ_are_named_with_the_argument_that_agrees(self):
        self.play(["t__start json:str name:str", "t__done json:str name:str"], (0, "t__start", "{1}", "a"),
                  (100, "t__start", "{2}", "b"), (110, "t__done", "{3}", "a"), (160, "t__done", "{4}", "b"))
        self.assertRegex(self.sdt("why").stdout, "texts named 'json' differ. Add --match name")
        self.assert_calls([110, 60], "--match", "name")

    def test_an_argument_named_id_decides_alone(self):
        self.play(["t__start json:str id:str", "t__done json:str id:str"], (0, "t__start", "{1}", "a"),
                  (100, "t__start", "{2}", "b"), (110, "t__done", "{3}", "a"), (160, "t__done", "{4}", "b"))
        self.assert_calls([110, 60])

    def test_ends_in_other_threads_with_nothing_to_pair_them_by(self):
        self.play(["t__start", "t__done"], *[step for i in range(3) for step in
                                             [(10 * i, "t__start"), (10 * i + 5, "t__done", {"tid": 11})]])
        self.assertIn("Its calls end in other threads", self.sdt("why").stdout)

    def test_an_end_from_before_the_recording_misleads_no_later_call(self):
        first, second = {"tid": 11}, {"tid": 12}
        self.play(["t__start kind:str", "t__done kind:str"],
                  (0, "t__start", "get", first), (1, "t__done", "get", second),
                  (2, "t__start", "get", second), (7, "t__done", "get", first), (8, "t__start", "get", first),
                  (12, "t__done", "get", second), (18, "t__done", "get", first))
        self.assert_calls([1, 10, 10], ends=1)
        self.assertEqual(self.latency()["app:t"]["guessed"], 1)

    def test_begins_that_a_signature_says_may_have_no_end_are_not_called_stuck(self):
        self.play(["enter", "entered"],
                  ("pair", "app:lock", "enter", "entered", "", "", "", 0, "", "", "hint", "fibers"),
                  (1, "enter"), (10, "enter"), (20, "enter", {"tid": 11}), ("warning", 9000, "later"))
        [line] = self.sdt_json("why")
        self.assertEqual([call["tid"] for call in line["open"]], [11])
        self.assertIn("Some calls have no end: fibers.", self.sdt("why").stdout)
