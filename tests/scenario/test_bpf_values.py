"""The BPF engine's values, filters and stacks."""
import math
import platform
import random
import re
import signal
import struct

import programs
from harness import M32, KernelCase, build, tell

INTEGERS = {"s8": "int8_t", "u8": "uint8_t", "s16": "int16_t", "u16": "uint16_t", "s32": "int32_t",
            "u32": "uint32_t", "s64": "int64_t", "u64": "uint64_t"}
BUILDS = [["gcc", "-O0"], ["gcc", "-O2"], ["clang", "-O1", "-fno-pie", "-no-pie"]]
if platform.machine() == "x86_64":
    BUILDS.append(["gcc", "-O2", *M32])


class RandomProgram:
    """C source whose probes take random values from random places, and the values that they must give."""

    def __init__(self, seed, kinds):
        self.draw, self.kinds = random.Random(seed), kinds
        self.globals, self.functions, self.specs, self.expected = [], [], [], []
        for number in range(24):
            self.add_probe(number)

    def value(self, kind):
        if kind == "str":
            text = "".join(self.draw.choices("abc xyz", k=self.draw.choice([0, 1, 7, 60, 256])))
            return (None, "0") if self.draw.random() < 0.15 else (text, f'"{text}"')
        bits = int(kind[1:])
        low = -(1 << bits - 1) if kind[0] == "s" else 0
        number = self.draw.choice([low, low + (1 << bits) - 1, 0, self.draw.randrange(low, low + (1 << bits))])
        return number, f"({INTEGERS[kind]}){number % (1 << 64)}ULL"

    def operand(self, kind, literal):
        """Gives statements, and an expression for the value."""
        name, c_type = f"v{len(self.globals)}", INTEGERS.get(kind, "const char *")
        index = self.draw.choice([0, 5, 63, 64, 199])
        self.globals.append(f"{c_type} {name}[200] = {{ [{index}] = {literal} }}; volatile long {name}_at = {index};")
        return self.draw.choice([
            ("", f"({c_type})({literal})"),
            ("", f"{name}[{index}]"),
            (f"long {name}_i = {name}_at;", f"{name}[{name}_i]"),
            (f'{c_type} {name}_r = {name}[{index}]; __asm__ volatile("" : "+r"({name}_r));', f"{name}_r"),
            (f'{c_type} {name}_m = {name}[{index}]; __asm__ volatile("" : "+m"({name}_m));', f"{name}_m"),
            (f'{c_type} *{name}_p = {name} + 100; __asm__ volatile("" : "+r"({name}_p));',
             f"{name}_p[{index - 100}]")])

    def add_probe(self, number):
        kinds = self.draw.choices(self.kinds, k=self.draw.randint(1, 3))
        values = [self.value(kind) for kind in kinds]
        statements, operands = zip(*(self.operand(kind, literal) for kind, (_, literal) in zip(kinds, values)))
        self.functions.append(f"__attribute__((noinline)) void f{number}(void) {{ {' '.join(statements)} "
                              f"STAP_PROBE{len(kinds)}(random, p{number}, {', '.join(operands)}); }}")
        self.specs.append(f"random:p{number}({','.join(f'a{i}:{kind}' for i, kind in enumerate(kinds))})")
        self.expected.append([value for value, _ in values])

    def source(self):
        # tracefs cannot read a page that the program has not touched.
        return "\n".join(["#include <stdint.h>", "#include <sys/mman.h>", "#include <sys/sdt.h>", *self.globals,
                          *self.functions, "int main(void) { mlockall(MCL_CURRENT);",
                          *(f"f{number}();" for number in range(len(self.functions))), "}"])


class AcrossEngines(KernelCase):
    def test_random_operands_give_their_values_through_both(self):
        for seed, (cc, *flags) in enumerate(BUILDS):
            with self.subTest(seed=seed, cc=cc, flags=flags):
                kinds = [kind for kind in INTEGERS if "-m32" not in flags or kind[1:] != "64"]
                program = RandomProgram(seed, kinds + ["str"] * 3)
                self.execute(cc, *flags, "-w", "-xc", "-", "-o", "random", input=program.source())
                bpf, tracefs = (self.record(engine, program) for engine in ("bpf", "tracefs"))
                self.assertEqual([list(hit["args"].values()) for hit in bpf], program.expected)
                self.assertEqual([hit for hit in bpf if hit.get("unavailable")], [])
                self.assertEqual(len(tracefs), len(bpf))
                for ours, theirs in zip(bpf, tracefs):
                    fetched = set(theirs["args"]) - set(theirs.get("unavailable", ()))
                    self.assertEqual({name: theirs["args"][name] for name in fetched},
                                     {name: ours["args"][name] for name in fetched})

    def record(self, engine, program):
        self.sdt("record", "--engine", engine, "-e", ",".join(program.specs), "--", "./random")
        return self.hits()


class Memory(KernelCase):
    engine = "bpf"

    def test_absent_pages_are_read_and_bad_addresses_are_null(self):
        self.sdt("record", "-e", "memory:text(_,text:str),memory:run(_,text:str[size],size)", "--",
                 build("bpf/memory.c"), "texts")
        found = [(hit["args"]["text"], hit.get("unavailable")) for hit in self.hits()]
        bad = (None, {"text": "its memory cannot be read"})
        self.assertEqual(found[0::2], [("|after", None), ("before|after", None), bad, bad, ("before", None)])
        self.assertEqual(found[1::2], [("|after", None), ("before|after", None), bad, bad, bad])

    def test_text_is_whole_up_to_64_kib(self):
        for size in 65536, 65537:
            self.sdt("record", "--max-string", "64K", "-e", "memory:text(_,text:str)", "--", build("bpf/memory.c"),
                     "long", size)
            [hit] = self.hits()
            self.assertEqual(hit["args"]["text"], "".join(chr(ord("a") + i % 23) for i in range(65536)))
            self.assertEqual(bool(hit.get("truncated")), size > 65536)

    def test_the_default_limit_is_16_kib(self):
        for size in 16384, 16385:
            self.sdt("record", "-e", "memory:text(_,text:str)", "--", build("bpf/memory.c"), "long", size)
            [hit] = self.hits()
            self.assertEqual(hit["args"]["text"], "".join(chr(ord("a") + i % 23) for i in range(16384)))
            self.assertEqual(bool(hit.get("truncated")), size > 16384)

    def test_several_texts_in_a_small_buffer_bring_no_warning(self):
        said = self.sdt("record", "--buffer-size", "16K", "-e", "memory:many(a:str,b:str,c:str,d:str,e:str,f:str)",
                        "--", build("bpf/memory.c"), "long", 3000).stderr
        self.assertNotIn("cut", said)
        self.assertEqual([len(text) for text in self.hits()[0]["args"].values()], [3000] * 6)

    def test_a_record_is_cut_to_fit_a_small_buffer(self):
        said = self.sdt("record", "--buffer-size", "16K", "--max-string", 256, "-e", "memory:text(_,text:bytes[20000])",
                        "--", build("bpf/memory.c"), "long", 20000).stderr
        size = int(re.search(r"is cut at (\d+) bytes, because --buffer-size allows no more", said)[1])
        self.assertGreater(size, 7000)
        [hit] = self.hits()
        self.assertEqual(bytes.fromhex(hit["args"]["text"]), bytes(ord("a") + i % 23 for i in range(size)))
        self.assertTrue(hit["truncated"])


class WholeStacks(KernelCase):
    engine = "bpf"

    def assert_nearly_all_whole(self, least_hits):
        hits = self.hits()
        whole = [hit for hit in hits if not hit.get("stack_cut")]
        self.assertGreaterEqual(len(hits), least_hits)
        self.assertGreaterEqual(len(whole), 0.95 * len(hits))
        return whole

    def test_a_large_frame_in_the_first_thread_and_in_another(self):
        command = "-g", "-e", "memory:deep", "--", build("bpf/memory.c"), "stack", 100
        self.sdt("record", *command)
        first, other = self.hits()
        self.assertEqual([frame["function"] for frame in first["stack"]][:3], ["under_frame", "with_frame", "main"])
        self.assertEqual((first.get("stack_cut"), other.get("stack_cut")), (None, None))
        self.sdt("record", "--stack-size", "64K", *command)
        for hit in self.hits():
            self.assertEqual([frame["function"] for frame in hit["stack"]], ["under_frame", "with_frame"])
            self.assertIn("deeper than", hit["stack_cut"])

    def test_python_imports(self):
        self.sdt("record", "-g", "-e", "python:import__find__load__start", "--", programs.python(), "-c",
                 "import json, asyncio")
        for hit in self.assert_nearly_all_whole(100):
            self.assertIn("__libc_start_main", [frame["function"] for frame in hit["stack"]])

    def test_postgres_locks(self):
        server = programs.Postgres(self).start()
        recorder = self.start_recorder("-g", "-e", "postgresql:lwlock__acquire", "-p", server.pid)
        server.psql("create table t as select generate_series(1, 100) n", "update t set n = n + 1")
        self.finish(recorder)
        for hit in self.assert_nearly_all_whole(500):
            self.assertIn("PostmasterMain", [frame["function"] for frame in hit["stack"]])


class Filters(KernelCase):
    """One recording tries many filters: each applies to the hits of one round."""

    engine = "bpf"
    SPEC = "rows:row(round,small:s16,wide:u64,single:f32,real:f64,text:str)"
    INTEGERS = [0, 1, -1, 7, 300, -32768, 32767]
    WIDE = [0, 1, 7, 1 << 32, 1 << 63, (1 << 64) - 1]
    REALS = [0.0, -0.0, 0.1, -0.1, 1.5, -2.25, 1e30]
    TEXTS = ["", "a", "ab", "abc", "abd", "b", "abcabcab", "abcabcabc", "abcabcaé", "é"]
    GLOBS = ["*", "a*", "*c", "*b*", "a?c", "[ab]*[!c]", "*a*a*a*", "abcabca", "?"]
    ROUNDS = 40

    def comparison(self, draw):
        relation = draw.choice(["==", "!=", "<", "<=", ">", ">="])
        return draw.choice([
            f"small {relation} {draw.choice(self.INTEGERS + [2.5, 70000])}",
            f"wide {relation} {draw.choice(self.WIDE + [-1])}",
            f"{draw.choice(['small', 'wide'])} & {draw.choice([1, 6, 1 << 63])}",
            *[f"{draw.choice(['single', 'real'])} {relation} {draw.choice(self.REALS)}", "real"] * self.with_floats,
            f'text {relation} "{draw.choice(self.TEXTS)}"',
            f'text {draw.choice(["~", "!~"])} "{draw.choice(self.GLOBS)}"',
            draw.choice(["text == null", "text != null", "text", "small", 'comm ~ "ro*"', 'comm == "row"',
                         "cpu == 0", "pid > 0"])])

    def expression(self, draw, depth):
        if not depth or draw.random() < 0.4:
            return self.comparison(draw)
        parts = (self.expression(draw, depth - 1) for _ in range(2))
        return f"{draw.choice(['', '!'])}({draw.choice([' && ', ' || ']).join(parts)})"

    def start_rows(self, draw):
        def bits(code, number):
            return struct.pack(f">{code}", number).hex()

        reals = self.REALS + [math.inf, -math.inf, math.nan]
        (self.folder / "rows.txt").write_text("".join(
            f"{bits('h', draw.choice(self.INTEGERS))} {draw.choice(self.WIDE):x} {bits('f', draw.choice(reals))} "
            f"{bits('d', draw.choice(reals))} {draw.choice(self.TEXTS + ['-'])}\n" for _ in range(60)), "utf-8")
        rows = self.start("taskset", "-c", "0", build("bpf/rows.c"), self.ROUNDS, "rows.txt")
        tell(rows, "")
        return rows

    def test_the_kernel_keeps_exactly_what_sdt_does(self):
        """With a limit of 8 some texts are cut. The kernel leaves those to sdt, and floats too."""
        for seed, limit, self.with_floats in (0, 8, True), (1, 9, False):
            draw = random.Random(seed)
            rows = self.start_rows(draw)
            text = " || ".join(f"round == {number} && {self.expression(draw, 2)}" for number in range(self.ROUNDS))
            common = "-e", self.SPEC, "--max-string", limit, "-p", rows.pid
            whole = self.start_recorder(*common, "-o", "whole.evtr")
            filtered = self.start_recorder(*common, "--filter", text)
            # What does not fit this one's buffer is counted as it leaves the kernel's filter.
            counting = self.start_recorder(*common, "--filter", text, "--buffer-size", "1K", "-o", "count.evtr")
            counting.send_signal(signal.SIGSTOP)
            tell(rows, "")
            counting.send_signal(signal.SIGCONT)
            for recorder in whole, filtered, counting:
                self.finish(recorder)
            expected = [event["args"] for event in self.sdt_json("show", "--filter", text, "whole.evtr")
                        if event["type"] == "hit"]
            self.assertEqual(repr([hit["args"] for hit in self.hits()]), repr(expected))
            counts = self.info("count.evtr")
            self.assertGreater(counts["lost"], len(expected) / 2)
            if limit == 9:
                self.assertEqual(counts["hits"] + counts["lost"], len(expected))
