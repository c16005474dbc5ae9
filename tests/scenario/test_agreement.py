"""One random trace goes to every view, and each must give the numbers that the program which made it knows.

SDT_TEST_SEEDS=10000 makes the long run, and SDT_TEST_SEEDS=17:18 runs seed 17 alone.
"""
import csv
import functools
import gzip
import io
import itertools
import json
import os
import random
import re
import shutil
from collections import Counter, defaultdict

from harness import BUILD, ROOT, SANITIZED, SDT, build, json_lines
from made_up import MadeUpCase
from random_program import record
from test_export import protobuf

SEEDS = range(*map(int, os.environ.get("SDT_TEST_SEEDS", "200").split(":")))
# Starting the commands costs most, so a trace holds several programs. A single one is easier to read.
SEEDS_IN_A_TRACE = [1] if len(SEEDS) < 200 else [1, 1, 1, 2, 15, 80]
VIEWS = "csv report tree why diff top metrics slower_than page folded pprof".split()
BY = "--by", "kind"
WAIT_FRAMES = {"on_cpu": [], "runnable": ["[runnable]"], "futex": ["[blocked in futex]"], "read": ["[blocked in read]"]}


@functools.cache
def replayer():
    """An sdt whose recordings read their events from standard input."""
    objects = [BUILD / "obj" / source.relative_to(ROOT).with_suffix(".o") for source in ROOT.glob("src/cli/**/*.c")]
    libraries = re.findall(r"NEEDED +(\S+)", os.popen(f"objdump -p '{SDT}'").read())
    return build("replay.c", f"-I{ROOT}/src", f"-I{ROOT}", f"-I{ROOT}/include", "-Wl,--wrap=recorder_run", *objects,
                 *["-fsanitize=address,undefined"] * SANITIZED, BUILD / "core.a", "-liberty",
                 *(f"-l:{name}" for name in libraries))


def figures(calls):
    times = sorted(call.duration for call in calls)
    return {"count": len(times), "failed": sum(call.failed for call in calls), "total_ns": sum(times),
            "min_ns": times[0], "max_ns": times[-1],
            **{f"p{n}_ns": times[(len(times) * n - 1) // 100] for n in (50, 90, 99)}}


def key_of(line):
    return line.get("pair") or line["kind"], str(line["key"]) + "..." * ("key_truncated" in line)


def parts_of(line):
    parts = Counter()
    for part in line["parts"]:
        parts.update({(part["name"], state): part.get(f"{state}_ns", 0) for state in ("on_cpu", "runnable", "unknown")})
        parts.update({(part["name"], wait["syscall"]): wait["total_ns"] for wait in part["waits"]})
    return +parts


def row_of(call):
    return call.begin, call.thread.tid, *call.key, call.duration, call.failed


def is_outermost(call):
    """A begin of its own pair that has no end must not hide it. After a gap, any call may seem to be around it."""
    return not (call.serves or call.follows_gap) and all(it.endless and it.pair == call.pair for it in call.around)


def path_of(call):
    return *(outer.key for outer in call.around if outer.timed), call.key


class Agreement(MadeUpCase):
    def replay(self, *words):
        with open(self.folder / "sdt.evtr") as trace:
            return self.execute(replayer(), *words, "-p", 1, stdin=trace)

    def assert_same(self, found, true, about=""):
        wrong = [f"{key}: {found.get(key)}, but it is {true.get(key)}" for key in {**found, **true}
                 if found.get(key) != true.get(key)]
        self.assertFalse(len(wrong), "\n".join([str(about), *wrong]))

    def assert_rows(self, rows, fields=None, lists_all=False):
        """`rows` has the figures by key. A view may leave out the calls that it shows as parts of others."""
        rows = {key: row for key, row in rows.items() if row["count"]}
        shown = {key: figures(calls) for key, calls in self.truth.items()
                 if lists_all or key in rows or key not in self.enclosed}
        fields = fields or "count failed total_ns min_ns p50_ns p90_ns p99_ns max_ns".split()
        self.assert_same(*({key: {field: row[field] for field in fields} for key, row in each.items()}
                           for each in (rows, shown)))

    def assert_parts(self, found, calls):
        self.assertEqual(sum(found.values()), sum(call.duration for call in calls))
        if all(each.timed for call in calls for each in call.group or ()):
            self.assert_same(found, sum((call.parts for call in calls), Counter()), calls[0].key)

    def assert_lines(self, lines, lists_all=False):
        rows = {key_of(line): line for line in lines}
        self.assertEqual(len(rows), len(lines))
        self.assert_rows(rows, lists_all=lists_all)
        self.assert_running({key: line["running"] for key, line in rows.items()})
        for key in rows.keys() & self.truth.keys():
            line, calls = rows[key], self.truth[key]
            self.assertEqual(line["guessed"], self.guessed.setdefault(key, line["guessed"]), key)
            if not calls[0].group:
                self.assertEqual((line["self_ns"], line["outermost_ns"]),
                                 (sum(call.own for call in calls), sum(call.unnested for call in calls)), key)
            if "parts" in line:
                self.assert_parts(parts_of(line), calls)

    def assert_running(self, found):
        least, most = (Counter(call.key for call in self.calls if getattr(call, how)) for how in ("running", "may_run"))
        for key in found.keys() | (least.keys() - self.enclosed):
            running = found.get(key, 0)
            self.assertTrue(least[key] <= running <= most[key], f"{key}: {running} running, not {least[key]}")
            self.assertEqual(running, self.running.setdefault(key, running), f"{key}: running, as in the views before")

    def calls_in(self, trace):
        """Those that have a time."""
        rows = csv.DictReader(io.StringIO(self.sdt("export", "-f", "csv", "--calls", *BY, trace).stdout))
        return {(int(row["time_ns"]), int(row["tid"]), row["pair"], row["key"], int(row["duration_ns"]),
                 row["outcome"] == "failed") for row in rows if row["outcome"] in ("whole", "guessed", "failed")}

    def check_csv(self):
        self.assertEqual(self.calls_in("sdt.evtr"), set(map(row_of, self.timed)))

    def check_report(self):
        lines = self.sdt_json("report", "--latency", "auto", *BY)
        self.assert_lines(lines, lists_all=True)
        for key, guessed in self.guessed.items():
            self.assertLessEqual(guessed, sum(call.may_be_guessed for call in self.truth[key]), key)

    def check_tree(self):
        expected, found, paths = defaultdict(Counter), defaultdict(Counter), {None: ()}
        for call in self.timed:
            expected[path_of(call)].update(count=1, failed=int(call.failed), total_ns=call.duration)
        for line in self.sdt_json("report", "--tree", *BY):
            path = paths[line["id"]] = *paths[line["parent"]], key_of(line)
            self.assertNotIn(path, found)
            found[path].update({field: line[field] for field in ("count", "failed", "total_ns")})
        self.assert_same(found, expected)

    def check_why(self):
        lines = self.sdt_json("why", *BY)
        self.assert_lines(lines)
        for line in filter(lambda line: line["count"], lines):
            slowest = sorted(self.truth[key_of(line)], key=lambda call: -call.duration)[:5]
            self.assertEqual([call["duration_ns"] for call in line["slowest"]], [call.duration for call in slowest])

    def check_diff(self):
        lines = self.sdt_json("diff", *BY, "sdt.evtr", "sdt.evtr")
        for side in "before", "after":
            self.assert_lines([{**line, **line[side]} for line in lines])

    def check_top(self):
        lines = [line for line in json_lines(self.replay("top", "--json", *BY, "-i", "1h").stdout) if line["pair"]]
        self.assert_lines(lines)

    def check_metrics(self):
        """In a few intervals, so that calls last through several."""
        self.replay("top", *BY, "-i", f"{max(self.script.time // 4, 10**7)}ns", "--prometheus", "sdt.prom")
        rows = defaultdict(dict)
        for name, *key, bound, value in re.findall(r'(?m)^sdt_(\w+){pair="(.*?)",key="(.*?)"(?:,le="(.*?)")?} (.*)',
                                                   (self.folder / "sdt.prom").read_text()):
            rows[tuple(key)][float(bound) if bound else name] = float(value)
        self.assert_rows({key: {"count": row["call_duration_seconds_count"], "failed": row["calls_failed_total"],
                                "total_ns": round(row["call_duration_seconds_sum"] * 1e9)}
                          for key, row in rows.items()}, ("count", "failed", "total_ns"))
        self.assert_running({key: row["calls_running"] for key, row in rows.items()})
        for key, row in rows.items():
            buckets = {bound: count for bound, count in row.items() if isinstance(bound, float)}
            self.assert_same(buckets, {bound: sum(call.duration / 1e9 <= bound for call in self.truth.get(key, ()))
                                       for bound in buckets}, key)

    def check_slower_than(self):
        """What is kept has every slow call, and no call that the program did not make."""
        least = self.draw.choice([1000, *(call.duration for call in self.timed)])
        said = self.replay("record", "--slower-than", f"{least}ns", "-o", "slow.evtr").stderr
        slow = [call for call in self.timed if call.duration > least]
        kept = self.calls_in("slow.evtr")
        self.assertEqual(set(map(row_of, slow)) - kept, set(), f"slower than {least} ns, and not kept")
        self.assertEqual(kept - set(map(row_of, self.timed)), set(), f"made up, at {least} ns")
        told = Counter(re.findall(r"(?m)^sdt: slow: .*s(?:, a guess)?(, failed)?  pid (\d+)  (\S+)", said))

        def lines(calls):
            return Counter((", failed" * call.failed, str(call.thread.pid), call.key[0]) for call in calls)

        self.assertEqual(told - lines(slow), {}, f"told, and not slower than {least} ns")
        self.assertEqual(lines(filter(is_outermost, slow)) - told, {}, f"slower than {least} ns, and not told")

    def check_page(self):
        data = json.loads(re.search(r'id="trace">(.*?)</script>', self.sdt("export", "-f", "html", *BY).stdout)[1])
        self.assert_lines([{**row, "kind": pair["kind"]} for pair in data["pairs"] for row in pair["keys"]["rows"]],
                          lists_all=True)
        self.assert_lines(data["why"]["keys"]["rows"])

    def assert_profile(self, stacks):
        """Each call weighs its own time, by what it waited in. Calls that do not nest have no time of their own."""
        def frames(call):
            return "app", *(f"{pair.removeprefix('app:')} [{kind}]" for pair, kind in path_of(call))

        expected = Counter()
        for call in self.timed:
            for (part, state), time in call.parts.items():
                if part == "self" and not call.group:
                    expected[*frames(call), *WAIT_FRAMES[state]] += time
        found = Counter()
        for stack, weight in stacks:
            last = next(frame for frame in reversed(stack) if not frame.startswith("["))
            found[tuple(stack)] += weight * (last.split()[0] not in ("io", "event", "job", "try"))
        self.assert_same(+found, expected)

    def check_folded(self):
        lines = self.sdt("export", "-f", "folded", "--weight", "time", *BY).stdout.splitlines()
        self.assert_profile((line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in lines)

    def check_pprof(self):
        self.sdt("export", "--weight", "time", *BY, "-o", "sdt.pprof")
        profile = protobuf(gzip.decompress((self.folder / "sdt.pprof").read_bytes()))
        names = {each[1][0]: profile[6][each[2][0]].decode() for each in map(protobuf, profile[5])}
        frames = {each[1][0]: names[protobuf(each[4][0])[1][0]] for each in map(protobuf, profile[4])}
        self.assert_profile(([frames[number] for number in reversed(sample[1])], sample[2][-1])
                            for sample in map(protobuf, profile[2]))

    def disagreements(self, seeds):
        self.script, self.calls = record(seeds)
        self.draw, self.truth, self.guessed, self.running = random.Random(seeds[0]), defaultdict(list), {}, {}
        self.timed = [call for call in self.calls if call.timed]
        for call in self.timed:
            self.truth[call.key].append(call)
        self.enclosed = {call.key for call in self.calls if not is_outermost(call)}
        self.write(self.script, off_cpu=True)
        for view in VIEWS if self.timed else ():
            try:
                getattr(self, f"check_{view}")()
            except (AssertionError, KeyError) as failure:
                trace = shutil.copy(self.folder / "sdt.evtr", BUILD / f"seeds-{seeds.start}-{seeds.stop}.evtr")
                yield view, (len(self.calls), str(trace), failure)

    def test_seeds_whose_failing_end_was_kept_without_its_begin(self):
        for first in 2705, 6105, 9705:
            self.assertEqual(list(self.disagreements(range(first, first + 15))), [])

    def test_seeds_whose_endless_begin_was_kept_without_the_call_that_outlived_it(self):
        for seeds in range(3205, 3220), range(6020, 6100):
            self.assertEqual(list(self.disagreements(seeds)), [])

    def test_every_view_gives_the_numbers_that_the_program_knows(self):
        failures, seeds, sizes = defaultdict(list), SEEDS, itertools.cycle(SEEDS_IN_A_TRACE)
        while seeds:
            size = next(sizes)
            for view, failure in self.disagreements(seeds[:size]):
                failures[view].append(failure)
            seeds = seeds[size:]
        for view, found in failures.items():
            _, trace, failure = min(found)
            with self.subTest(view, traces_that_fail=len(found), the_smallest=trace):
                raise failure
