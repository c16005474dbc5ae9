"""What the exports say of hot functions, requests, errors and blockers."""
import csv
import io
import random
from collections import defaultdict

import test_export_calls
from made_up import Script
from page_case import MS, PageCase
from test_export import protobuf


def two_hot_queries():
    """Each sample stands for 10 ms. The query "stuck" never ends, and only an end tells the kind of a job."""
    script = Script("q__start text:str", "q__done", "sort__start", "sort__done", "job__start", "job__done text:str")

    def burn(count, *stack, **more):
        for _ in range(count):
            script.sample(script.time + 10 * MS, [*stack, "main"], **more)

    def hit(name, *values):
        script.hit(script.time + MS, name, *values)

    hit("q__start", "hash")
    burn(15, "md5")
    burn(5, "write", kernel=True)
    hit("q__done")
    burn(12, "collect")
    hit("q__start", "order")
    hit("sort__start")
    burn(3, "compare")
    hit("sort__done")
    hit("q__done")
    hit("job__start")
    burn(1, "copy")
    hit("job__done", "late")
    hit("q__start", "stuck")
    burn(4, "spin")
    return script


HOT_STACKS = {"app;q [hash];main;md5": 150 * MS, "app;q [hash];main;write;[kernel]": 50 * MS,
              "app;main;collect": 120 * MS, "app;q [order];app:sort;main;compare": 30 * MS,
              "app;job [late];main;copy": 10 * MS, "app;q [stuck];main;spin": 40 * MS}


def pool():
    """Request 1 is queued for 30 ms, works for 10 ms in thread 11, and fails there."""
    script = Script()
    script.add("pair", "app:request", "app:accept", "app:reply,app:refuse", "app:refuse", "id", "", 0, "", "",
               "error", "why")
    for site in "accept id:s32", "reply id:s32", "refuse id:s32 why:str", "work__start id:s32", "work__done id:s32":
        script.site(site)
    script.hit(10 * MS, "accept", 1)
    script.hit(40 * MS, "work__start", 1, tid=11)
    script.hit(50 * MS, "work__done", 1, tid=11)
    script.hit(50 * MS, "refuse", 1, "no /quota?key=hush", tid=11)
    return script


def event_loop():
    """Two calls of one thread have the time from 20 to 50 ms in common."""
    script = Script("task__start id:s32", "task__done id:s32")
    for time, side, number in (10, "start", 1), (20, "start", 2), (50, "done", 1), (55, "done", 2):
        script.hit(time * MS, f"task__{side}", number)
    return script


class ExportCauses(test_export_calls.ProfileCase):
    def test_samples_stand_under_the_keys_of_their_calls(self):
        self.write(two_hot_queries(), on_cpu=True)
        self.assertEqual(self.folded("--by", "text", weight="cpu"), HOT_STACKS)
        self.assertEqual(self.pprof("--by", "text", "--weight", "cpu"), HOT_STACKS)

    def test_samples_are_selected_with_their_calls(self):
        self.write(two_hot_queries(), on_cpu=True)
        for words, query in (["--slower-than", "100ms"], "[hash]"), (["--filter", 'text == "order"'], "[order]"):
            self.assertEqual(self.folded("--by", "text", *words, weight="cpu"),
                             {stack: time for stack, time in HOT_STACKS.items() if query in stack})

    def test_a_trace_without_samples_says_how_to_get_them(self):
        self.write(pool())
        self.assertIn("--on-cpu", self.sdt("export", "-f", "folded", "--weight", "cpu").stderr)

    def test_perfetto_gets_each_sample_with_its_stack(self):
        self.write(two_hot_queries(), on_cpu=True)
        names, frames, stacks, seen = {}, {}, {}, []
        for packet in map(protobuf, protobuf(self.export("perfetto", "--by", "text"))[1]):
            for data in map(protobuf, packet[12]):
                names.update((each[1][0], each[2][0].decode()) for each in map(protobuf, data[5]))
                frames.update((each[1][0], names[each[2][0]]) for each in map(protobuf, data[6]))
                stacks.update((each[1][0], ";".join(map(frames.get, each[2]))) for each in map(protobuf, data[7]))
            seen += [(packet[8][0], sample[3][0], stacks[sample[4][0]]) for sample in map(protobuf, packet[66])]
        self.assertEqual((seen[0], len(seen)), ((11 * MS, 10, "q [hash];main;md5"), 40))
        self.assertEqual([stack for *_, stack in seen[19:37:4]], [
            "q [hash];main;write;[kernel]", *["main;collect"] * 3, "app:job;main;copy"])
        self.assertEqual(seen[32][2], "q [order];main;compare")

    def test_queued_time_and_errors(self):
        self.write(pool())
        request, = (row for row in csv.DictReader(io.StringIO(self.export("csv", "--calls").decode()))
                    if row["pair"] == "app:request")
        self.assertEqual([request[name] for name in ("outcome", "error", "queued_ns", "shared_ns", "began_before")],
                         ["failed", "no /quota?key=hush", str(30 * MS), "0", "false"])
        self.assertLessEqual({"sdt.failed": True, "sdt.queued_ns": 30 * MS, "sdt.error": "no /quota?key=hush"}.items(),
                             self.chrome()[1][0][4].items())
        self.assertEqual(self.folded(), {"app;app:request;[queued]": 30 * MS, "app;app:work": 10 * MS})
        self.assertNotIn(b"hush", self.export("html"))

    def test_the_slices_of_a_thread_nest_whatever_it_fires(self):
        draw, script = random.Random(3), Script()
        script.add("pair", "app:tx", "app:begin", "app:commit,app:abort", "app:abort", "", "", 0)
        script.add("pair", "app:statement", "app:status", "", "", "", "", 0, "app:done", "app:other")
        plain = "begin", "commit", "abort", "done", "a__start", "a__done", "b__start", "b__done"
        for site in *plain, "status id:s32", "c__start id:s32", "c__done id:s32":
            script.site(site)
        for time in range(1, 20_000):
            name, pid = draw.choice(list(script.sites)), 10 + time // 60 * 2
            script.hit(time, name, *[draw.randrange(1, 3)] * (name not in plain), pid=pid, tid=pid + (time % 7 == 0))
        self.write(script)
        ends, slices = defaultdict(list), [mark for mark in self.chrome()[1] if mark[1] and mark[3]]
        self.assertGreater(len(slices), 1000)
        for time, duration, _, tid, _ in sorted(slices, key=lambda mark: (mark[0], -mark[1])):
            ends[tid] = [end for end in ends[tid] if end > time]
            self.assertLessEqual(time + duration, min(ends[tid], default=time + duration), (tid, time))
            ends[tid].append(time + duration)

    def test_shared_time(self):
        self.write(event_loop())
        self.assertEqual([mark[4]["sdt.shared_ns"] for mark in self.chrome()[1]], [30 * MS] * 2)
        self.assertEqual(self.folded(), {"app;app:task": 15 * MS, "app;app:task;[shared]": 60 * MS})


class PageCauses(PageCase):
    def test_hot_functions_and_the_flame_graph_of_samples(self):
        page = self.open(two_hot_queries(), "--by", "text", on_cpu=True)
        self.assertEqual(page.texts("#why .keys .hot"), ["hot: md5 75%, the kernel, under write 25%"])
        self.assertEqual(page.texts("#why .threads td"), ["12", "pid 10 (app)", "collect 100%"])
        self.assertEqual(self.search("md5"), "1 call")
        page.press("Enter")
        self.assertRegex(self.text("#panel .note"), "^hot, of 20 samplesmd5 75%")
        page.open(page.run("location.href").split("#")[0] + "#flame=cpu")
        self.assertEqual([page.each("#flame button", "it.title").count(title) for title in (
            "150 ms (38% of all), 150 ms its own: md5", "40.0 ms (10% of all), 0 ns its own: q [stuck]")], [1, 1])

    def test_queued_time_and_errors(self):
        page = self.open(pool())
        self.assertRegex(self.text("#why .keys td"), r"^1\|1\|40.0 ms\|40.0 ms\|queued 75%")
        self.assertRegex(self.text("#why .errors td"), r"^1\|40.0 ms\|no /quota\?key=\?, in request")
        page.click("#why .errors tr.link")
        self.assertEqual((self.text("#found"), self.text("#panel .note")), ("1 of 1 call", "errorno /quota?key=?"))
        self.assertEqual(page.texts("#panel .part")[0], "queued30.0 ms · 75%")
        page.click("#panel .part button", "app:work")
        self.assertEqual((self.text("#panel .took"), page.texts("#panel .quiet")[0]),
                         ("10.0 ms", "pid 10 tid 11 (app)"))
        page.press("Escape", "Escape")
        self.assertEqual((bool(self.dots(10)), self.dots(40.1)), (True, []))

    def test_shared_time(self):
        self.open(event_loop())
        self.assertIn("shared 80%", self.text("#why .keys td"))

    def test_a_call_that_began_before_the_recording(self):
        script = Script("q__start text:str", "q__done", "=q__start text:str")
        script.hit(0, "=q__start", "old")
        script.hit(30 * MS, "q__done")
        page = self.open(script)
        page.click("#why .calls tr.link", "began before")
        self.assertEqual(self.text("#panel .took"), "at least 30.0 ms")
        self.assertIn("1 call that began before the recording", self.text("#why .help"))
        self.assertIn(",true,", self.sdt("export", "--calls").stdout)

    def test_a_wait_that_goes_on_names_its_holder(self):
        script = Script()
        script.add("pair", "app:lock", "app:wait", "app:got", "", "", "", 0, "", "", "holder", "owner")
        for site in "q__start text:str", "q__done", "wait owner:s32", "got":
            script.site(site)
        script.hit(MS, "q__start", "lock table", pid=20)
        script.hit(2 * MS, "q__done", pid=20)
        script.hit(10 * MS, "q__start", "victim")
        script.hit(10 * MS, "wait", 20)
        script.time = 100 * MS
        page = self.open(script, "--by", "text")
        self.assertRegex(self.text("#why .blockers td"), r"^90.0 ms\|1\|held by pid 20 .*in no call.*lock table$")
        page.click("#why .running tr.link", "victim")
        self.assertEqual(self.text("#panel .took"), "at least 90.0 ms")
        page.click("#panel .waker button")
        self.assertEqual((page.texts("#panel pre"), page.texts("#panel .held-up button")[0]),
                         (["lock table"], "90.0 ms running victim"))

    def test_lost_samples_are_said(self):
        script = two_hot_queries()
        script.add("lost_samples", script.time, script.time, 3)
        self.open(script, on_cpu=True)
        self.assertEqual(self.text("#warnings"), "3 samples lost.")

    def test_long_keys_show_where_they_differ(self):
        script = Script("q__start text:str", "q__done")
        for time, table in enumerate(["orders", "people"]):
            script.hit(10 * time, "q__start", "select " + "column, " * 100 + f"id from {table}")
            script.hit(10 * time + 5, "q__done")
        page = self.open(script, "--by", "text")
        for table in "#why .keys", ".wide":
            self.assertRegex(self.text(f"{table} .code"), r"^select.{14} … .{20}orders\|select.{14} … .{20}people$")
            self.assertEqual(set(page.each(f"{table} .code", "it.scrollHeight <= it.clientHeight")), {True})
