"""Random programs, dense with sites and branches: patched they compute the same, and fire as under BPF."""
import os
import random
import re

from harness import KernelCase

BUILDS = [["gcc", "-O0"], ["gcc", "-O2"], ["gcc", "-Os", "-fno-pie", "-no-pie"], ["clang", "-O1"],
          ["clang", "-O2", "-fno-pie", "-no-pie"], ["clang", "-Os"]]
# Each round takes every build with another seed.
ROUNDS = int(os.environ.get("SDT_TEST_JUMP_ROUNDS", 1))


class Program:
    def __init__(self, seed):
        self.draw, self.sites, self.labels = random.Random(seed), 0, 0
        self.functions = []
        for number in range(10):
            self.functions.append(f"__attribute__((noinline)) unsigned long f{number}(unsigned long a, unsigned long b)"
                                  f"{{ double d = a; {self.block(2)} return a + b + (long)d; }}")

    def site(self):
        self.sites += 1
        operands = self.draw.sample(["a", "b", "(int)a", "total", "table[b & 7]", "-7"], self.draw.randint(0, 2))
        return f"STAP_PROBE{len(operands) or ''}({', '.join(['random', f'p{self.sites}', *operands])});"

    def branch_past_site(self):
        """To the instruction right after it: forwards, or as the head of a loop."""
        self.labels += 1
        label = f"l{self.labels}"
        return self.draw.choice([
            f"if (a & {self.draw.choice([1, 2, 4])}) goto {label}; {self.site()} {label}: {self.simple()}",
            f"{{ int n = 0; {self.site()} {label}: {self.simple()} if (n++ < (b & 3)) goto {label}; }}"])

    def simple(self):
        callee = f"f{self.draw.randrange(len(self.functions))}" if self.functions else "mix"
        return self.draw.choice([
            f"a += {self.draw.choice([1, 100, 1 << 20, 1 << 40])};", "b ^= a >> 3;", "a *= 31;", "b = 0;",
            "total += a;", "table[a & 7] += b;", "d = d / 3 + (b & 255);", "a /= b | 1;",
            "b = pointer(a, b);", "tick();",
            f"if (fuel-- > 0) a = {callee}(b, a);", "if (a % 11 == 0) return b;", "own += b; a ^= own;"])

    def block(self, depth):
        kinds = [self.simple, self.simple, self.site, self.branch_past_site, lambda: self.site() + self.site()]
        if depth:
            kinds += [lambda: f"if (a < b) {{ {self.block(depth - 1)} }} else {{ {self.block(depth - 1)} }}",
                      lambda: f"for (int i = b & 3; i; i--) {{ {self.block(depth - 1)} }}",
                      lambda: "switch (a % 6) {" + "".join(f"case {n}: {self.block(0)} {'break;' * (n % 2)}"
                                                           for n in range(5)) + "}"]
        return " ".join(self.draw.choice(kinds)() for _ in range(self.draw.randint(1, 4)))

    def source(self):
        return "\n".join([
            "#include <stdio.h>", "#include <sys/sdt.h>",
            "unsigned long total, table[8]; long fuel = 60; __thread unsigned long own;",
            "unsigned long mix(unsigned long a, unsigned long b) { return a * 5 + b; }",
            "unsigned long (*volatile pointer)(unsigned long, unsigned long) = mix;",
            "__attribute__((noinline)) void tick(void) { total++; }", *self.functions,
            "int main(void) { for (unsigned long i = 0; i < 12; i++) {",
            *(f'printf("%lu\\n", f{n}(i * 2654435761 % 1000, i * 83));' for n in range(len(self.functions))),
            '} printf("%lu %lu\\n", total, table[3]); }'])


class RandomPrograms(KernelCase):
    def record(self, engine):
        done = self.sdt("record", "--engine", engine, "--skip-unpatchable", "-e", "random:*", "--", "./random")
        return done, [(hit["probe"], hit["args"]) for hit in self.hits()]

    def test_output_and_hits_are_the_same(self):
        sites = refused = 0
        for seed, (cc, *flags) in enumerate(BUILDS * ROUNDS):
            with self.subTest(seed=seed, cc=cc, flags=flags):
                self.execute(cc, *flags, "-w", "-xc", "-", "-o", "random", input=Program(seed).source())
                done, hits = self.record("jump")
                self.assertEqual(done.stdout, self.execute("./random").stdout)
                unarmed = re.findall(r"a site of (\S+) is not armed, at", done.stderr)
                sites, refused = sites + len(self.sdt_json("list", "random")), refused + len(unarmed)
                self.assertGreater(len(hits), 100)
                self.assertEqual([hit for hit in hits if hit[0] not in unarmed],
                                 [hit for hit in self.record("bpf")[1] if hit[0] not in unarmed])
        self.assertLess(refused, sites / 4)
