"""A random service that is played step by step. It writes its trace, and keeps the truth about each call as it goes."""
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Optional

from made_up import Cut, Script

# Each begin has the key `kind`. These are the arguments that a begin shares with its end.
SHARED = {"get": ["id:u64"], "txn": ["id:u64"], "sql": ["text:str"], "fn": [], "io": ["id:u64"],
          "job": ["id:u64"], "event": ["id:u64"], "step": ["id:u64"], "try": ["id:u64"]}
NESTING = "get", "txn", "sql", "fn"
KINDS = "a", "b", "long", Cut("long")
STATES = "futex", "read", "runnable"


@dataclass(eq=False)
class Call:
    pair: str
    kind: str
    values: list
    around: list["Call"]  # those that its thread was in when it began, the outermost first
    thread: "Thread"
    begin: int = 0
    end: Optional[int] = None
    failed: bool = False
    known: int = 0  # when the trace shows that it has failed
    has_caught: bool = False  # an error in it
    endless: bool = False  # the program will fire no end for it
    group: Optional[list["Call"]] = None  # it does not nest, and its parts depend on these calls
    has_twin: bool = False  # its probes do not tell it from another call that is open
    serves: Optional["Call"] = None  # the request whose id it carries
    parts: Counter = field(default_factory=Counter)  # nanoseconds by (part, state)
    own: int = 0  # its time in no call inside it
    unnested: int = 0  # its time in no call of its own pair
    timed: bool = False
    running: bool = False  # at the end of the trace, for certain
    may_run: bool = False  # the trace does not show that it is over

    @property
    def key(self) -> tuple[str, str]:
        return f"app:{self.pair}", self.kind + "..." * isinstance(self.kind, Cut)

    @property
    def follows_gap(self) -> bool:
        """A gap in the recording can leave begins open."""
        program = self.thread.program
        return not program.is_seen(program.origin, self.end or program.end)

    @property
    def may_be_guessed(self) -> bool:
        """After an end without a begin, in any program, a reader may suspect that its pair changes threads."""
        return self.has_twin or self.pair in ("fn", "sql") and (self.follows_gap or self.thread.program.follows_gap)

    @property
    def duration(self) -> int:
        return self.end - self.begin


class Thread:
    def __init__(self, program: "Program", process: int) -> None:
        self.program, self.draw, self.pid = program, program.draw, 100 * program.seed + 10 * process
        self.tid = self.pid + len(program.threads) + 1
        self.now = program.origin + self.draw.randrange(10**6)
        self.stack, self.left, self.ended, self.may_fail = [], [], False, True
        program.threads.append(self)

    def emit(self, *words: object) -> None:
        self.program.events.append((self.now, self, words))

    def spend(self, *others: tuple[Call, str], inside: Optional[str] = None) -> None:
        """Computes and waits for a while. That is charged to the calls that it is in, and to a part of each other."""
        stack = [call for call in self.stack if not call.endless]
        innermost = f"app:{inside or stack[-1].pair}" if stack else ""
        accounts = [*others, *((call, "self" if call is stack[-1] and not inside else innermost) for call in stack),
                    *((call.serves, innermost) for call in stack if call.serves)]
        for state in ["on_cpu", *self.draw.choice([[], [], [self.draw.choice(STATES), "on_cpu"]])]:
            since, self.now = self.now, self.now + self.draw.randint(1, self.draw.choice([10**4, 10**6]))
            if state != "on_cpu":
                self.emit("wait", since, state)
            for call, part in accounts:
                call.parts[part, state] += self.now - since
                call.own += (self.now - since) * (part == "self")
            for call in {call.pair: call for call in stack}.values():
                call.unnested += self.now - since

    def begin(self, pair: str, serves: Optional[Call] = None, **facts: object) -> Call:
        number = 10_000 * self.program.seed + len(self.program.calls) + 1
        values = {"fn": [], "sql": [self.draw.choice([f"select {number}", Cut("insert")])]}.get(pair, [number])
        call = Call(pair, self.draw.choice(KINDS), serves.values if serves else values, [*self.stack], self, self.now,
                    serves=serves, **facts)
        for other in self.stack + self.left:
            if (other.pair, other.values) == (pair, call.values):
                other.has_twin = call.has_twin = True
        if serves:
            serves.group.append(call)
        self.program.calls.append(call)
        self.emit("hit", f"{pair}__start", call.kind, *call.values)
        return call

    def end(self, call: Call, probe: str = "done") -> None:
        call.end = self.now
        self.emit("hit", f"{call.pair}__{probe}", *call.values)

    def work(self, may_fail: bool = True) -> None:
        """What a function does: it makes some calls, and spends time between them."""
        self.spend()
        for _ in range(self.draw.randint(0, max(3 - len(self.stack), 1 if len(self.stack) < 6 else 0))):
            act = self.draw.choices([self.call, self.overlapping, self.retry, self.failure], [8, 1, 0.3, may_fail])[0]
            act()
            self.spend()

    def call(self, pair: Optional[str] = None, serves: Optional[Call] = None) -> None:
        call = self.begin(pair or self.draw.choice(self.free_pairs()), serves)
        depth = len(self.stack)
        self.stack.append(call)
        self.work()
        if not serves and self.draw.random() < 0.15:
            self.endless()
        del self.stack[depth:]
        self.end(call)

    def endless(self) -> None:
        """A call that never ends, or leaves by a path without a probe. Nothing tells the two apart.

        So it stays on the stack. It has no twin, which would take its end, and it is not the innermost call around a
        failure, which would be its own. For one inside a call of its own pair, see retry().
        """
        taken = {call.pair for call in self.stack if not call.endless or call.pair in ("fn", "sql")}
        if pairs := [pair for pair in self.free_pairs() if pair not in taken]:
            self.stack.append(self.begin(self.draw.choice(pairs), endless=True))
            self.left.append(self.stack[-1])
            self.work()

    def retry(self) -> None:
        """A call outlasts one of its own pair that never ends. That looks like an event loop."""
        outer = self.begin("try", group=[])
        self.stack.append(outer)
        self.spend()
        outer.group.append(self.begin("try", endless=True))
        self.spend()
        self.end(self.stack.pop())

    def overlapping(self) -> None:
        """An event loop, or reads that are issued together. The first two end in the order in which they began."""
        if any(call.serves for call in self.stack):
            return
        pair, group, waiting, begun = self.draw.choice(["io", "event"]), [], [], 0
        while waiting or not begun:
            if begun < 2 or (begun < 5 and self.draw.random() < 0.3):
                waiting.append(self.begin(pair, group=group))
                group.append(waiting[-1])
                begun += 1
            else:
                self.end(waiting.pop(0 if begun - len(waiting) < 2 else self.draw.randrange(len(waiting))))
            if waiting:
                self.spend(*((call, "shared" if len(waiting) > 1 else "self") for call in waiting), inside=pair)
            if waiting and pair == "event" and self.draw.random() < 0.5:
                step = self.begin("step", self.draw.choice(waiting))
                self.stack.append(step)
                self.spend(*((call, "shared") for call in waiting if call is not step.serves))
                self.end(self.stack.pop())

    def failure(self) -> None:
        """An error deep in a transaction ends it and all the calls in between. The call around it may catch that."""
        around = [call for call in self.stack if call.pair != "txn"]
        escapes_from = [pair for pair in [self.draw.choice(NESTING)] if pair != "txn" and not around]
        if not self.may_fail or around and (around[-1].endless or around[-1].failed):
            return
        depth = len(self.stack)
        for pair in [*escapes_from, "txn", *self.draw.choices(self.free_pairs(), k=self.draw.randrange(3))]:
            if pair in self.free_pairs() and (pair != "txn" or len(self.stack) == depth + len(escapes_from)):
                self.stack.append(self.begin(pair, failed=True))
                self.work(may_fail=False)
        self.end(self.stack[depth + len(escapes_from)], "abort")
        failed, self.stack[depth:] = self.stack[depth:], []
        for call in failed:
            call.end = call.known = self.now
        for call in self.stack:
            call.has_caught = call.pair != "txn"
        if escapes_from:
            self.spend()
            failed[0].known = self.now
            self.call(*escapes_from)

    def free_pairs(self) -> list[str]:
        """After an error, a begin of the same pair is how a reader learns that a call did not catch it."""
        return [pair for pair in NESTING if not any(call.has_caught and call.pair == pair for call in self.stack)]

    def run(self) -> None:
        for _ in range(self.draw.randint(1, 4)):
            self.work()
            if self.draw.random() < 0.2:
                self.endless()
        self.ended = self.draw.random() < 0.3
        if self.ended:
            self.emit("thread_end")


class Program:
    """It runs from `origin` to `end`, and is recorded from `start`. Those with an even seed lose hits."""

    def __init__(self, seed: int, origin: int) -> None:
        self.seed, self.draw, self.origin = seed, random.Random(seed), origin
        self.threads: list[Thread] = []
        self.calls: list[Call] = []
        self.events: list[tuple[int, Thread, tuple]] = []
        for _ in range(self.draw.randint(1, 3)):
            Thread(self, self.draw.randint(1, 2)).run()
        if self.draw.random() < 0.4:
            self.run_pool()
        self.end = max(thread.now for thread in self.threads) + 1
        self.start = origin + self.draw.choice([0, 0, self.draw.randint(0, (self.end - origin) // 4)])
        if self.hides_a_cause(origin, self.start):
            self.start = origin
        starts = [self.draw.randrange(self.start, self.end) for _ in range(self.draw.randint(1, 2) * (1 - seed % 2))]
        losses = [(since, min(since + self.draw.randrange(10**6), self.end)) for since in starts]
        self.losses = [loss for loss in losses if not self.hides_a_cause(*loss)]

    def run_pool(self) -> None:
        """One thread accepts jobs. Each goes through one worker or two, and ends in the last."""
        acceptor, *workers = (Thread(self, 3) for _ in range(3))
        for worker in workers:
            worker.may_fail = False
        for _ in range(self.draw.randint(1, 5)):
            acceptor.spend()
            job, since = acceptor.begin("job", group=[]), acceptor.now
            job.group.append(job)
            for worker in self.draw.sample(workers, self.draw.randint(1, 2)):
                worker.now = max(worker.now, since)
                worker.spend()
                job.parts["queued", "runnable"] += worker.now - since
                worker.call("step", job)
                since = worker.now
            worker.spend((job, "self"))
            worker.end(job)

    def hides_a_cause(self, since: int, until: int) -> bool:
        """Whether no reader could know, after this gap, which calls a failure ends, or that calls were interleaved."""
        failing = {call.thread for call in self.calls if call.failed}
        spans = [(call.begin, call.known) for call in self.calls if call.failed]
        spans += [(call.begin, call.end) for call in self.calls if call.pair == "event"]
        spans += [(outer.begin, outer.end or outer.begin) for call in self.calls for outer in call.around
                  if call.endless and call.thread in failing]
        return any(first <= until and since <= last for first, last in spans)

    def is_seen(self, since: int, until: int) -> bool:
        return since >= self.start and not any(first <= until and since <= last for first, last in self.losses)

    def settle(self, earlier: list["Program"], later: list["Program"]) -> None:
        self.follows_gap = any(program.losses or program.start > program.origin for program in earlier)
        is_lost_later = any(program.losses for program in later)
        for call in self.calls:
            call.timed = not call.endless and self.is_seen(call.begin, call.end)
            is_open = call.endless and self.is_seen(call.begin, self.end) and not is_lost_later
            is_over = call.thread.ended or any(outer.timed for outer in call.around)
            call.running = is_open and not is_over and all(outer.endless for outer in call.around)
            call.may_run = is_open and (not is_over or SHARED[call.pair] == ["id:u64"])

    def write(self, script: Script) -> None:
        losses = [(since, None, ("lost", until)) for since, until in self.losses]
        for time, thread, (what, *words) in sorted(losses + self.events, key=lambda event: event[0]):
            if what == "lost":
                script.add("lost", time, *words, 1)
            elif time < self.start:
                continue
            elif what == "thread_end":
                script.add(what, time, thread.pid, thread.tid)
            elif what == "wait" and words[1] == "runnable":
                script.add("runnable", time, thread.pid, thread.tid, words[0])
            elif what == "wait":
                script.add("blocked", time, thread.pid, thread.tid, *words, -1, -1)
            elif self.is_seen(time, time):
                script.hit(time, *words, pid=thread.pid, tid=thread.tid)
        script.time = self.end


def record(seeds: Iterable[int]) -> tuple[Script, list[Call]]:
    """One program runs after the other. Those that lose hits come first, since a loss hides what is running."""
    script = Script(*(" ".join([f"{pair}__start kind:str", *shared]) for pair, shared in SHARED.items()),
                    *(" ".join([f"{pair}__done", *shared]) for pair, shared in SHARED.items()), "txn__abort id:u64")
    script.add("pair", "app:txn", "txn__start", "txn__done,txn__abort", "txn__abort", "id", "", 0)
    programs = []
    for seed in sorted(seeds, key=lambda seed: seed % 2):
        programs.append(Program(seed, script.time + 1))
        programs[-1].write(script)
    for index, program in enumerate(programs):
        program.settle(programs[:index], programs[index + 1:])
    return script, [call for program in programs for call in program.calls]
