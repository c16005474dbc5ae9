"""Random programs whose calls are known, against report, report --tree and why."""
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from made_up import MadeUpCase, Script

SYSCALLS = "futex", "read"
BY_KIND = "--by", "kind"


@dataclass(eq=False)
class Call:
    pair: str
    kind: int
    number: int
    begin: int = None
    end: int = None


class Program:
    """A step is (nanoseconds that it takes, what, a call or the state of a wait)."""

    def __init__(self, seed, missing_ends):
        self.draw, self.missing_ends, self.count = random.Random(seed), missing_ends, 0

    def hit(self, what, call):
        return self.draw.randint(1, 10**6), what, call

    def waits(self):
        return [(self.draw.randint(1, 10**6), "wait", self.draw.choice([*SYSCALLS, "runnable"]))
                for _ in range(self.draw.choice([0, 0, 1, 2]))]

    def new(self, pair):
        self.count += 1
        return Call(pair, self.draw.randrange(3), self.count)

    def overlapping(self):
        """They end in the order in which they began."""
        calls = [self.new(self.draw.choice(["io", "io", "b"])) for _ in range(self.draw.randint(2, 4))]
        return [step for what in ("start", "done") for call in calls for step in [self.hit(what, call), *self.waits()]]

    def call(self, depth=0):
        if self.draw.random() < 0.1:
            return self.overlapping()
        call = self.new(self.draw.choice("ab"))
        steps = [self.hit("start", call), *self.waits()]
        width = 50 if depth == 0 and self.draw.random() < 0.05 else self.draw.randint(0, max(3 - depth // 2, 0))
        for _ in range(width):
            steps += self.call(depth + (4 if width == 50 else 1)) + self.waits()
        return steps + [self.hit("done", call)] * (self.draw.random() >= self.missing_ends)


class Run:
    """Plays the steps of some threads side by side, and works out what is true of the calls that can be timed."""

    def __init__(self, threads, id_type, losses=()):
        self.script = Script(*(f"{pair}__{what} kind:u8 arg1:u8 id:{id_type}"
                               for pair in ("a", "b", "io") for what in ("start", "done")))
        self.calls, self.waits = defaultdict(list), defaultdict(list)
        events = [(since, 0, "lost", until) for since, until in losses]
        for tid, steps in threads.items():
            time = 0
            for length, what, subject in steps:
                events.append((time := time + length, tid, what, (length, subject)))
        for time, tid, what, details in sorted(events, key=lambda event: event[:2]):
            if what == "lost":
                self.script.add("lost", time, details, 1)
            elif what == "wait":
                self.put_wait(tid, time - details[0], time, details[1])
            elif not any(since <= time <= until for since, until in losses):
                self.put_hit(tid, time, what, details[1], str if id_type == "str" else int)
        self.script.time = max(event[0] for event in events)
        for calls in self.calls.values():
            calls[:] = [call for call in calls if call.begin is not None
                        and not any(call.begin <= until and since <= call.end for since, until in losses)]

    def put_wait(self, tid, since, until, state):
        self.waits[tid].append((since, until, state))
        if state == "runnable":
            self.script.add("runnable", until, 10, tid, since)
        else:
            self.script.add("blocked", until, 10, tid, since, state, -1, -1)

    def put_hit(self, tid, time, what, call, spell):
        # arg1 always differs, as the size that was asked for does from the size that was got.
        self.script.hit(time, f"{call.pair}__{what}", call.kind, int(what == "done"), spell(call.number), tid=tid)
        if what == "start":
            call.begin = time
        else:
            call.end = time
            self.calls[tid].append(call)

    def paths(self):
        """Each call's thread, the calls from the outermost down to it, and all the calls inside it."""
        for tid, calls in self.calls.items():
            paths, inside, path = [], defaultdict(list), []
            for call in sorted(calls, key=lambda call: call.begin):
                path = [outer for outer in path if outer.end > call.end] + [call]
                paths.append(path)
                for outer in path[:-1]:
                    inside[outer].append(call)
            yield from ((tid, path, inside[path[-1]]) for path in paths)

    def shares(self, tid, call, inside):
        """Each moment belongs to the newest call that is open. Gives the time by (part, state)."""
        edges = sorted(time for each in [call, *inside] for time in (each.begin, each.end))
        waits = [wait for wait in self.waits[tid] if call.begin <= wait[0] < call.end]
        shares = Counter()
        for since, until in zip(edges, edges[1:]):
            owner = max((each for each in [call, *inside] if each.begin <= since < each.end),
                        key=lambda each: each.begin)
            part = "self" if owner is call else f"app:{owner.pair}"
            shares[part, "on_cpu"] += until - since
            for start, end, state in waits:
                if since <= start < until:
                    shares[part, state] += end - start
                    shares[part, "on_cpu"] -= end - start
        return shares


def self_time(call, inside):
    covered, until = 0, call.begin
    for inner in inside:
        covered += max(inner.end - max(inner.begin, until), 0)
        until = max(until, inner.end)
    return call.end - call.begin - covered


def name(call):
    return f"app:{call.pair}", call.kind


def shares_of(parts):
    shares = Counter()
    for part in parts:
        shares.update({(part["name"], state): part[f"{state}_ns"] for state in ("on_cpu", "runnable")})
        shares.update({(part["name"], wait["syscall"]): wait["total_ns"] for wait in part["waits"]})
    return +shares


class RandomCalls(MadeUpCase):
    def check_report(self, run):
        expected = defaultdict(Counter)
        for _, (*outer, call), inside in run.paths():
            length = call.end - call.begin
            expected[name(call)].update(count=1, total_ns=length, self_ns=self_time(call, inside),
                                        outermost_ns=length * all(each.pair != call.pair for each in outer))
        lines = self.sdt_json("report", "--latency", "auto", *BY_KIND)
        self.assertEqual({(line["begin"].removesuffix("__start"), line["key"]):
                          {field: line[field] for field in ("count", "total_ns", "self_ns", "outermost_ns")}
                          for line in lines if line["count"]}, {key: dict(sums) for key, sums in expected.items()})
        self.assertEqual(sum(2 * (line["count"] + line["spanning_loss"]) + line["unmatched"] for line in lines),
                         self.info()["hits"])

    def check_tree(self, run):
        expected, found, paths = defaultdict(Counter), {}, {None: ()}
        for _, path, inside in run.paths():
            call = path[-1]
            expected[tuple(map(name, path))].update(count=1, total_ns=call.end - call.begin,
                                                    self_ns=self_time(call, inside))
        for line in self.sdt_json("report", "--tree", *BY_KIND):
            path = paths[line["id"]] = (*paths[line["parent"]], (line["pair"], line["key"]))
            self.assertNotIn(path, found)
            found[path] = {field: line[field] for field in ("count", "total_ns", "self_ns")}
        self.assertEqual(found, {path: dict(sums) for path, sums in expected.items()})

    def check_why(self, run):
        lengths, shares = defaultdict(list), defaultdict(Counter)
        for tid, (*outer, call), inside in run.paths():
            if not outer:
                lengths[name(call)].append(call.end - call.begin)
                shares[name(call)].update(run.shares(tid, call, inside))
        lines = {(line["pair"], line["key"]): line for line in self.sdt_json("why", *BY_KIND)}
        self.assertEqual(lines.keys(), lengths.keys())
        for key, line in lines.items():
            self.assertEqual((line["count"], line["total_ns"]), (len(lengths[key]), sum(lengths[key])))
            self.assertEqual(shares_of(line["parts"]), +shares[key])
            self.assertEqual([call["duration_ns"] for call in line["slowest"]], sorted(lengths[key], reverse=True)[:5])
            for whole, parts in [(line["total_ns"], line["parts"]),
                                 *((call["duration_ns"], call["parts"]) for call in line["slowest"])]:
                self.assertEqual(sum(part["total_ns"] for part in parts), whole)
                self.assertEqual(sum(shares_of(parts).values()), whole)

    def check(self, seeds, missing_ends, id_type, loss_count=0):
        for seed in seeds:
            program = Program(seed, missing_ends)
            threads = {tid: [step for _ in range(40) for step in program.call()] for tid in (10, 11, 12)}
            starts = [program.draw.randrange(10**9) for _ in range(loss_count)]
            run = Run(threads, id_type, [(start, start + 3 * 10**6) for start in starts])
            self.write(run.script, off_cpu=True)
            with self.subTest(seed=seed):
                self.check_report(run)
                self.check_tree(run)
                self.check_why(run)

    def test_calls_that_nest_recurse_and_overlap(self):
        self.check(range(3), 0, "u64")

    def test_with_missing_ends(self):
        self.check(range(10, 16), 0.1, "u64")

    def test_with_missing_ends_and_losses(self):
        self.check(range(20, 26), 0.1, "str", loss_count=6)

    def test_the_order_of_the_outermost_calls_changes_nothing(self):
        def without_times(value):
            if isinstance(value, dict):
                return {key: without_times(each) for key, each in value.items() if key != "time_ns"}
            return list(map(without_times, value)) if isinstance(value, list) else value

        for seed in range(30, 33):
            program, results = Program(seed, 0), []
            blocks = [program.call() for _ in range(60)]
            for _ in range(3):
                program.draw.shuffle(blocks)
                self.write(Run({10: [step for block in blocks for step in block]}, "u64").script, off_cpu=True)
                results.append([without_times(self.sdt_json(*words, *BY_KIND)) for words in
                                (["why"], ["report", "--tree"], ["report", "--latency", "auto"])])
            self.assertEqual(results[1:], results[:2], f"seed {seed}")
