"""sdt why, on made-up traces whose every time and waker is known."""
from harness import capped
from made_up import MadeUpCase, Script

MS = 1_000_000
SITES = "query__start query:str", "query__done query:str", "lock__wait__start relation:u32", "lock__wait__done"


class Server(Script):
    """Times are in milliseconds, and each process has one thread."""

    def __init__(self):
        super().__init__(*SITES)

    def at(self, time, pid, probe, *values):
        self.hit(time * MS, probe, *values, pid=pid)

    def query(self, time, pid, text):
        self.at(time, pid, "query__start", text)
        self.at(time + 1, pid, "query__done", text)

    def begin_waiting(self, time, pid, text):
        self.at(time, pid, "query__start", text)
        self.at(time + 1, pid, "lock__wait__start", 16393)

    def blocked(self, since, until, pid, waker, syscall="futex"):
        self.add("blocked", until * MS, pid, pid, since * MS, syscall, waker, waker)


def queue_for_a_lock(holder="lock table b"):
    """30 holds a lock between its statements. 20 waits for it, and 10 waits behind 20."""
    server = Server()
    server.query(1, 30, "begin")
    server.query(3, 30, holder)
    server.begin_waiting(10, 20, "update b set x = 1")
    server.begin_waiting(20, 10, "update b set x = 2")
    server.at(400, 30, "query__start", "commit")
    server.blocked(11, 401, 20, 30)
    server.at(402, 30, "query__done", "commit")
    server.at(402, 20, "lock__wait__done")
    server.blocked(21, 410, 10, 20)
    server.at(411, 20, "query__done", "update b set x = 1")
    server.add("runnable", 415 * MS, 10, 10, 410 * MS)
    server.at(415, 10, "lock__wait__done")
    server.at(430, 10, "query__done", "update b set x = 2")
    server.at(440, 10, "query__start", "end")
    server.blocked(441, 490, 10, 77, "fdatasync")
    server.at(495, 10, "query__done", "end")
    server.at(500, 10, "query__start", "select pg_sleep(9)")
    return server


class Why(MadeUpCase):
    def test_text(self):
        self.write(queue_for_a_lock(), end=600 * MS, off_cpu=True)
        self.assertEqual(self.sdt("why", "--by", "query", "--normalize", "--top", 3, "--slowest", 3).stdout, """\
17 hits in 600 ms, none lost

app:query
  calls  running    total      p50      max  where the time went               query
      2        0   811 ms   401 ms   410 ms  lock wait 97% (futex), on CPU 3%  update b set x = ?
      0        1        -        -        -  on CPU 100%                       select pg_sleep(?)
      1        0  55.0 ms  55.0 ms  55.0 ms  fdatasync 89%, on CPU 11%         end
  and 3 more; --top 0 shows all

slowest calls
   410 ms  pid 10 at 0.020 s  query: update b set x = 2
     394 ms  lock wait: relation=16393
             389 ms blocked in futex, 5.00 ms runnable but without a CPU
             woken after 389 ms by pid 20 (app), in query: update b set x = 1
             which waited for pid 30 (app), in no call for 389 ms, then in query: commit
                398 ms earlier, query: lock table b
                400 ms earlier, query: begin
    16.0 ms  on CPU
   401 ms  pid 20 at 0.010 s  query: update b set x = 1
     391 ms  lock wait: relation=16393
             390 ms blocked in futex
             woken after 390 ms by pid 30 (app), in no call for 389 ms, then in query: commit
               after the same calls as above
    10.0 ms  on CPU
  55.0 ms  pid 10 at 0.440 s  query: end
    49.0 ms  blocked in fdatasync
             woken after 49.0 ms by pid 77 (app), in no call for 49.0 ms
    6.00 ms  on CPU

calls that were still running at the end
   100 ms  pid 10 at 0.500 s  query: select pg_sleep(9)
     100 ms  on CPU

blockers, by the time that others waited for them
   779 ms  2 waits (the longest in lock wait) ended by pid 30 (app), in no call for 389 ms, then in query: commit
             after the same calls as above
  49.0 ms  1 wait (in query) ended by pid 77 (app), in no call for 49.0 ms

Calls that began before the recording cannot be seen.
""")

    def test_json_follows_a_queue_to_its_head(self):
        self.write(queue_for_a_lock(), off_cpu=True)
        line = self.sdt_json("why", "--by", "query", "--normalize")[0]
        self.assertEqual([line[name] for name in ("pair", "key", "count", "total_ns")],
                         ["app:query", "update b set x = ?", 2, 811 * MS])
        self.assertEqual(line["parts"], [
            {"name": "app:lock__wait", "total_ns": 785 * MS, "count": 2, "on_cpu_ns": MS, "runnable_ns": 5 * MS,
             "blocked_ns": 779 * MS, "unknown_ns": 0, "waits": [{"syscall": "futex", "total_ns": 779 * MS}],
             "longest": {"duration_ns": 394 * MS, "args": {"relation": 16393}}},
            {"name": "self", "total_ns": 26 * MS, "on_cpu_ns": 26 * MS, "runnable_ns": 0, "blocked_ns": 0,
             "unknown_ns": 0, "waits": []}])
        waker = line["slowest"][0]["woken_by"]
        (head,) = waker["chain"]
        self.assertEqual((waker["pid"], waker["call"]["args"]), (20, {"query": "update b set x = 1"}))
        self.assertEqual((head["pid"], [call["args"]["query"] for call in [head["call"], *head["before"]]]),
                         (30, ["commit", "lock table b", "begin"]))
        self.assertEqual([(blocker["pid"], blocker["waits"], blocker["total_ns"]) for blocker in line["blockers"]],
                         [(30, 2, 779 * MS)])

    def test_a_long_queue_keeps_its_head(self):
        server, waiters = Server(), range(101, 121)
        server.query(0, 100, "lock")
        for pid in waiters:
            server.begin_waiting(2 * (pid - 100), pid, f"wait {pid}")
        for pid in waiters:
            server.blocked(2 * (pid - 100) + 1, 1000 + pid, pid, pid - 1)
        for pid in waiters:
            server.at(2000 + 3 * pid, pid, "lock__wait__done")
            server.at(2000 + 3 * pid, pid, "query__done", f"wait {pid}")
        self.write(server, off_cpu=True)
        (line,) = self.sdt_json("why")
        waker = line["slowest"][0]["woken_by"]
        self.assertEqual(([each["pid"] for each in [waker, *waker["chain"]]], waker["chain_left_out"]),
                         ([119, 118, 117, 116, 115, 114, 113, 100], 12))
        self.assertEqual([(blocker["pid"], blocker["waits"]) for blocker in line["blockers"]], [(100, 20)])
        self.assertIn("which waited, behind 12 more, for pid 100 (app), in no call", self.sdt("why").stdout)

    def test_a_wait_that_a_timer_broke_is_one_and_a_sleep_has_no_waker(self):
        server = Server()
        server.begin_waiting(0, 10, "update")
        server.blocked(1, 1001, 10, -1)
        server.add("runnable", 1301 * MS, 10, 10, 1001 * MS)
        server.blocked(1302, 1400, 10, 30)
        server.at(1400, 10, "lock__wait__done")
        server.at(1400, 10, "query__done", "update")
        server.at(2000, 10, "query__start", "sleep")
        server.blocked(2000, 2500, 10, -1)
        server.at(2500, 10, "query__done", "sleep")
        self.write(server, off_cpu=True)
        update, sleep = self.sdt_json("why")[0]["slowest"]
        self.assertEqual((update["woken_by"]["pid"], update["woken_by"]["wait_ns"], sleep["woken_by"]),
                         (30, 1098 * MS, None))

    def test_only_the_last_thread_to_wake_a_wait_for_a_lock_is_blamed_and_none_that_cancels_it(self):
        script = Script()
        script.add("pair", "app:lock", "app:wait", "app:got", "app:cancelled", "", "", 0, "", "", "holder", "owner")
        for site in "wait owner:s32", "got", "cancelled":
            script.site(site)
        # 20 holds the lock. 40 sends a signal, 50 reads the log, and 30 shares the lock with 20.
        interrupted = (0, 100, "futex", -1), (150, 600, "futex", 40), (600, 610, "write", 50)
        for start, waits, end in ((1000, [*interrupted, (610, 700, "futex", 20), (700, 705, "write", 50)], "got"),
                                  (2000, [*interrupted, (610, 800, "futex", 30)], "got"),
                                  (3000, [(0, 900, "futex", 40)], "cancelled")):
            script.hit(start * MS, "wait", 20)
            for since, until, syscall, waker in waits:
                script.add("blocked", (start + until) * MS, 10, 10, (start + since) * MS, syscall, waker, waker)
            script.hit((start + until) * MS, end)
        self.write(script, off_cpu=True)
        line, = self.sdt_json("why")
        self.assertEqual([[call["woken_by"][name] for name in ("pid", "how", "wait_ns", "idle_ns")]
                          for call in line["slowest"]],
                         [[20, "holds", 900 * MS, 900 * MS], [30, "woke", 800 * MS, 800 * MS],
                          [20, "holds", 700 * MS, 700 * MS]])
        self.assertEqual({each["pid"]: each["total_ns"] for each in line["blockers"]}, {20: 1600 * MS, 30: 800 * MS})

    def test_a_great_blocker_is_named_after_many_small_ones(self):
        server = Server()
        for pid in range(1000, 1400):
            length = 9 if pid == 1399 else 1
            server.at(10 * pid, 10, "query__start", "q")
            server.blocked(10 * pid, 10 * pid + length, 10, pid)
            server.at(10 * pid + length, 10, "query__done", "q")
        self.write(server, off_cpu=True)
        blockers = self.sdt_json("why")[0]["blockers"]
        self.assertEqual((len(blockers), sum(each["total_ns"] for each in blockers)), (256, 408 * MS))
        self.assertEqual([each["pid"] for each in blockers[:2]], [None, 1399])

    def test_a_sort_that_outlives_the_execution_keeps_its_time(self):
        script = Script(*(f"{pair}__{what}" for pair in ("query", "execute", "sort") for what in ("start", "done")))
        for time, probe in (0, "query__start"), (10, "execute__start"), (30, "sort__start"):
            script.hit(time, probe)
        script.add("blocked", 500, 10, 10, 100, "pwrite64", -1, -1)
        for time, probe in (900, "execute__done"), (950, "sort__done"), (1000, "query__done"):
            script.hit(time, probe)
        self.write(script, off_cpu=True)
        (line,) = self.sdt_json("why")
        self.assertEqual([(part["name"], part["total_ns"], len(part["waits"])) for part in line["parts"]],
                         [("app:sort", 920, 1), ("self", 60, 0), ("app:execute", 20, 0)])

    def test_a_blockers_older_calls_may_come_after_a_newer_one(self):
        server = Server()
        server.begin_waiting(0, 10, "update")
        server.query(50, 30, "sleep")
        server.query(10, 30, "begin")
        server.at(20, 30, "query__start", "lock")
        server.blocked(21, 24, 30, -1)
        server.at(25, 30, "query__done", "lock")
        server.blocked(1, 100, 10, 30)
        server.at(100, 10, "lock__wait__done")
        server.at(100, 10, "query__done", "update")
        self.write(server, off_cpu=True)
        lines = {line["key"]: line for line in self.sdt_json("why", "--by", "query")}
        self.assertEqual([call["args"]["query"] for call in lines["update"]["slowest"][0]["woken_by"]["before"]],
                         ["sleep", "lock", "begin"])
        self.assertEqual(lines["lock"]["parts"][0]["blocked_ns"], 3 * MS)

    def test_an_inner_call_shows_its_key_and_what_its_end_adds(self):
        script = Script("q__start", "q__done", "sort__start keys:u8 kind:u8", "sort__done external:bool")
        script.add("pair", "app:sort", "sort__start", "sort__done", "", "", "kind", 0)
        for step in (0, "q__start"), (1, "sort__start", 2, 7), (9, "sort__done", 1), (10, "q__done"):
            script.hit(*step)
        self.write(script)
        self.assertIn("8 ns  sort: kind=7 -> external=true\n", self.sdt("why").stdout)

    def test_it_says_what_would_explain_more(self):
        server = Server()
        server.query(0, 10, "select 1")
        self.write(server)
        text = self.sdt("why").stdout
        for hint in "--by query --normalize", "with --off-cpu":
            self.assertIn(hint, text)
        (line,) = self.sdt_json("why")
        self.assertEqual(line["parts"], [{"name": "self", "total_ns": MS}])
        self.assertNotIn("woken_by", line["slowest"][0])

    def test_time_whose_waits_the_recorder_left_out_is_unknown(self):
        server = Server()
        server.query(0, 10, "a")
        server.query(5, 10, "b")
        self.write(server, off_cpu=True)
        for pair, unknown in ("query__done,query__start", 4 * MS), ("query__start,query__done", 0):
            (line,) = self.sdt_json("why", "--latency", pair, "--match", "tid")
            self.assertEqual(sum(part["unknown_ns"] for part in line["parts"]), unknown)

    def test_traced_text_stays_text(self):
        self.write(queue_for_a_lock("\033[2J\n\u202e"), off_cpu=True)
        text = self.sdt("why", "--by", "query").stdout
        self.assertEqual(text.count(r"\x1b[2J\n\xe2\x80\xae"), 2)
        self.assertNotIn("\033", text + self.sdt("why", "--json").stdout)

    def test_a_trace_without_a_pair_and_one_that_is_cut(self):
        self.write(Script("one", "two"))
        self.assertIn("--latency BEGIN,END", self.sdt("why", status=1).stderr)
        self.write(queue_for_a_lock(), whole=False, off_cpu=True)
        self.assertEqual(self.sdt_json("why", status=1)[0]["count"], 6)

    def test_memory_does_not_grow_with_the_calls(self):
        script = Script("tick", "a__start", "a__done")
        script.hit(0, "a__start")
        script.hit(1, "tick")
        script.add("again", 1_000_000)
        self.write(script, off_cpu=True)
        (line,) = self.sdt_json("why", "--latency", "tick,tick", preexec_fn=capped(64))
        self.assertEqual(line["count"], 1_000_000)
