"""Random nested structs: every member has the value that the generator gave it."""
import os
import random
from dataclasses import dataclass

from harness import KernelCase, both_engines, need

SEED = int(os.environ.get("SDT_TEST_SEED", 1))
BUILDS = [("gcc", "-O2", "-gdwarf-5"), ("gcc", "-O0", "-gdwarf-4"), ("clang", "-O2", "-gdwarf-4"),
          ("clang", "-O0", "-gdwarf-5")]
INTEGERS = [("signed char", 8, True), ("short", 16, True), ("unsigned short", 16, False), ("int", 32, True),
            ("unsigned", 32, False), ("long", 64, True), ("unsigned long", 64, False)]
PER_PROBE = 15


@dataclass
class Member:
    declaration: str
    initializer: str
    values: dict  # from the path after the name of the struct around it, to what sdt should show


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.definitions = []
        self.count = 0

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def integer(self, bits, signed):
        low, high = (-2 ** (bits - 1) + 1, 2 ** (bits - 1) - 1) if signed else (0, 2 ** bits - 1)
        return self.random.choice([0, low, high] + [self.random.randint(low, high)] * 5)

    @staticmethod
    def literal(number):
        return f"{number}{'L' if number < 0 else 'UL'}"

    def number(self, name):
        kind, bits, signed = self.random.choice(INTEGERS)
        value = self.integer(bits, signed)
        return Member(f"{kind} {name}", f".{name} = {self.literal(value)}", {name: value})

    def bit_field(self, name):
        kind, bits, signed = self.random.choice(INTEGERS)
        width = self.random.randint(2, min(bits, 57))
        value = self.integer(width, signed)
        return Member(f"{kind} {name} : {width}", f".{name} = {self.literal(value)}", {name: value})

    def real(self, name):
        value = self.random.randint(-4000, 4000) / 8
        return Member(f"{self.random.choice(['float', 'const double'])} {name}", f".{name} = {value}", {name: value})

    def text(self, name):
        value = "".join(self.random.choices("abcdé", k=self.random.randint(1, 5)))
        declaration, prefix = self.random.choice([("const char *{}", ""), ("char {}[11]", ""),
                                                  ("const wchar_t *{}", "L"), ("char16_t {}[5]", "u")])
        return Member(declaration.format(name), f'.{name} = {prefix}"{value}"', {name: value})

    def grid(self, name):
        kind, bits, signed = self.random.choice(INTEGERS)
        rows = [[self.integer(bits, signed) for _ in range(3)] for _ in range(2)]
        text = ", ".join("{" + ", ".join(map(self.literal, row)) + "}" for row in rows)
        return Member(f"{kind} {name}[2][3]", f".{name} = {{{text}}}",
                      {f"{name}[1]": rows[1], f"{name}[0][2]": rows[0][2]})

    def nested(self, name, depth):
        form = self.random.choice(["member", "pointer", "pointer", "null", "array", "anonymous", "union"])
        body, initializer, values = self.struct(depth + 1)
        if form == "anonymous":
            return Member(body, initializer, values)
        if form == "union":
            return Member(f"union {{ char {name}[3]; {body}; }}", initializer, values)
        kind = self.name("type")
        self.definitions.append(f"typedef {body} {kind};")
        declaration, initializer, step = {
            "member": (f"{kind} {name}", f"{{{initializer}}}", "."),
            "pointer": (f"volatile {kind} *{name}", f"&({kind}){{{initializer}}}", "->"),
            "null": (f"{kind} *{name}", "0", "->"),
            "array": (f"{kind} {name}[3]", f"{{[2] = {{{initializer}}}}}", "[2]."),
        }[form]
        return Member(declaration, f".{name} = {initializer}",
                      {name + step + path: None if form == "null" else value for path, value in values.items()})

    def struct(self, depth):
        members = []
        for _ in range(self.random.randint(2, 6)):
            name = self.name("m")
            if depth < 3 and self.random.random() < 0.35:
                members.append(self.nested(name, depth))
            else:
                members.append(self.random.choice([self.number, self.bit_field, self.bit_field, self.real, self.text,
                                                   self.grid])(name))
        packed = "__attribute__((packed))" if self.random.random() < 0.3 else ""
        return (f"struct {packed} {{ {' '.join(member.declaration + ';' for member in members)} }}",
                ", ".join(member.initializer for member in members),
                {path: value for member in members for path, value in member.values.items()})

    def program(self, struct_count):
        """The source, and for each probe what its expressions should give."""
        probes, calls = {}, []
        for _ in range(struct_count):
            kind, variable = self.name("type"), self.name("variable")
            body, initializer, values = self.struct(0)
            self.definitions.append(f"typedef {body} {kind};\n{kind} {variable} = {{{initializer}}};")
            paths = list(values)
            for first in range(0, len(paths), PER_PROBE):
                probe = self.name("probe")
                probes[probe] = {f"arg0->{path}": values[path] for path in paths[first:first + PER_PROBE]}
                self.definitions.append(
                    f"__attribute__((noinline)) void {probe}({kind} *p) {{ STAP_PROBE1(random, {probe}, p); "
                    '__asm__ volatile("" :: "r"(p) : "memory"); }')
                calls.append(f"{probe}(&{variable});")
        headers = [f"#include <{name}.h>" for name in ("sys/sdt", "uchar", "wchar")]
        return "\n".join([*headers, *self.definitions, "int main(void) {", *calls, "}\n"]), probes


@both_engines
class RandomStructs(KernelCase):
    def check(self, hit, expected, cc):
        """tracefs may fail to read a value with a zero in it, and clang to describe a bit field."""
        for i, (path, value) in enumerate(expected.items()):
            got, reason = hit["args"][f"v{i}"], hit.get("unavailable", {}).get(f"v{i}")
            self.assertEqual(got is None, reason is not None, path)
            if got is None and "position of this bit field" in reason and cc == "clang":
                continue
            if not (self.engine == "tracefs" and got is None and "cannot tell" in reason and
                    0 in (value if isinstance(value, list) else [value])):
                self.assertEqual(got, value, f"{path}: {reason}")

    def test_every_member_has_its_value(self):
        for number, (cc, *flags) in enumerate(BUILDS):
            with self.subTest(cc=cc, flags=flags, seed=SEED):
                need(cc)
                source, probes = Generator(SEED * len(BUILDS) + number).program(12)
                (self.folder / "random.c").write_text(source)
                self.execute(cc, *flags, "-w", "random.c", "-o", "random")
                specs = [f"-e{probe}({','.join(f'v{i}={path}' for i, path in enumerate(expected))})"
                         for probe, expected in probes.items()]
                self.sdt("record", *specs, "--", "./random")
                hits = self.hits()
                self.assertEqual(len(hits), len(probes))
                for hit, expected in zip(hits, probes.values()):
                    self.check(hit, expected, cc)
