"""Values and hits from notes that are written by hand or drawn at random, on the real kernel."""
import random
import struct

from elf_notes import assemble, note, on_x86_64
from harness import KERNEL, both_engines, only_with
from value_case import ValueCase

SAVED = {8: "rbx rbp r12 r13 r14 r15".split(), 4: "ebx ebp esi edi".split()}
# Each register's parts, by size.
LEGACY = [{8: f"r{name}x", 4: f"e{name}x", 2: f"{name}x", 1: f"{name}l", "high": f"{name}h"} for name in "abcd"] + \
         [{8: f"r{name}", 4: f"e{name}", 2: name, 1: f"{name}l"} for name in ("si", "di", "bp")]
EXTENDED = [{8: f"r{n}", 4: f"r{n}d", 2: f"r{n}w", 1: f"r{n}b"} for n in range(8, 16)]
TABLE_SIZE = 4096
LONG_NOP = ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0"


def keeping_registers(body, word=8):
    return "".join(f"push %{name}\n" for name in SAVED[word]) + body + \
        "".join(f"pop %{name}\n" for name in reversed(SAVED[word]))


class RandomSite:
    """Fills the registers and the stack, and draws operands whose values follow from that."""

    def __init__(self, chance, table, word, movable):
        self.chance, self.table, self.word, self.movable = chance, table, word, movable
        registers = chance.sample(LEGACY + EXTENDED if word == 8 else LEGACY, 7)
        self.base, self.index = (f"%{parts[word]}" for parts in registers[:2])
        self.at, self.element = chance.randrange(1024, 2048), chance.randrange(64)
        self.numbers = [(parts, chance.randbytes(word)) for parts in registers[2:]]
        self.stack = chance.randbytes(4 * word)

    def around(self, site):
        lines = [f"mov ${int.from_bytes(self.stack[at:at + self.word], 'little')}, {self.base}\npush {self.base}"
                 for at in reversed(range(0, len(self.stack), self.word))]
        lines += [f"lea table+{self.at}{'(%rip)' * (self.word == 8)}, {self.base}", f"mov ${self.element}, {self.index}"]
        lines += [f"mov ${int.from_bytes(value, 'little')}, %{parts[self.word]}" for parts, value in self.numbers]
        return "\n".join(lines) + site + f"add ${len(self.stack)}, %{'rsp' if self.word == 8 else 'esp'}\n"

    def register(self, size):
        parts, value = self.chance.choice(self.numbers)
        if size > self.word:
            return f"%{parts[self.word]}", None
        if size == 1 and "high" in parts and self.chance.random() < 0.5:
            return f"%{parts['high']}", value[1:]
        return f"%{parts[self.chance.choice([size, self.word]) if self.word == 8 else 4]}", value

    def constant(self, size):
        value = self.chance.randbytes(size)
        signed, unsigned = (int.from_bytes(value, "little", signed=each) for each in (True, False))
        return self.chance.choice([f"${signed}", f"${unsigned}", f"${unsigned:#x}"]), value

    def memory(self, size):
        offset, scale = self.chance.randrange(-500, 500), self.chance.choice([1, 2, 4, 8])
        slot, rip = self.chance.randrange(len(self.stack) - size + 1), "(%rip)" * (self.word == 8)
        here, step, start = self.at + offset, self.element * scale, abs(offset)
        forms = [(f"({self.base})", self.at), (f"{offset}({self.base})", here), (f"{offset:#x}({self.base})", here),
                 (f"{offset}({self.base},{self.index},{scale})", here + step),
                 (f"({self.base},{self.index})", self.at + self.element),
                 (f"table+{start}{rip}", start), (f"{start}+table{rip}", start)]
        if not self.movable:
            forms += [(f"table+{start}(,{self.index},{scale})", start + step),
                      (f"table+{start}({self.index})", start + self.element)]
        forms = [(text, self.table[at:]) for text, at in forms]
        return self.chance.choice(forms + [(f"{slot}(%{'rsp' if self.word == 8 else 'esp'})", self.stack[slot:])])

    def operand(self):
        size, signed = self.chance.choice([1, 2, 4, 8]), self.chance.random() < 0.5
        text, value = self.chance.choice([self.register, self.constant, self.memory, self.memory])(size)
        return f"{'-' * signed}{size}@{text}", value and int.from_bytes(value[:size], "little", signed=signed)


@both_engines
@on_x86_64
class Random(ValueCase):
    def check(self, seed, word, *flags):
        chance = random.Random(seed)
        table, body, drawn = chance.randbytes(TABLE_SIZE), "", []
        for number in range(150):
            site = RandomSite(chance, table, word, "-no-pie" not in flags)
            drawn.append([site.operand() for _ in range(chance.randrange(13))])
            body += site.around(note(f"site{number}", " ".join(text for text, _ in drawn[-1]), word=f".{word}byte"))
        program = assemble(self, keeping_registers(body, word), *flags,
                           data=f"table: .byte {', '.join(map(str, table))}")
        for operands, values in zip(drawn, self.values("app:*", program), strict=True):
            self.assertEqual([(text, value) for (text, _), value in zip(operands, values, strict=True)], operands)

    def test_position_independent(self):
        self.check(1, 8)

    def test_at_fixed_addresses(self):
        self.check(2, 8, "-no-pie")

    def test_32_bit(self):
        self.check(3, 4, "-m32", "-no-pie")


@both_engines
@on_x86_64
class Operands(ValueCase):
    def test_those_that_other_tracers_get_wrong(self):
        prepare = f"""push $77
            lea tbl(%rip), %rax
            mov %rax, %rdi
            mov $2, %ebx
            mov $0x1234, %ecx
            mov ${struct.unpack("<Q", struct.pack("<d", 2.5))[0]}, %rdx"""
        expected = {"8@(%rsp)": 77, "-4@tbl+8(%rip)": -3, "-4@8(%rax,%rbx,4)": -5, "8@$4294967296": 4294967296,
                    "1@%ch": 0x12, "8f@%rdx": 2.5, "8@%xmm1": None, "4@%fs:own@tpoff": None, "%ecx": 0x1234,
                    "24@(%rdi)": struct.pack("<6i", -1, -2, -3, -4, -5, -6).hex(), "4f@$0x3fc00000": 1.5, "-1@$255": -1}
        program = assemble(self, keeping_registers(prepare + note("hit", " ".join(expected)) + "pop %rax\n"),
                           data="tbl: .long -1, -2, -3, -4, -5, -6")
        hit, = self.record("app:hit", program)
        self.assertEqual(dict(zip(expected, hit["args"].values())), expected)
        self.assertEqual(list(hit["unavailable"]), ["arg6", "arg7"])
        self.assertRegex(self.messages, "(?s)vector registers.*thread-local.*sdt: recording ")

    @only_with("tracefs")
    def test_an_index_outside_the_window_is_null(self):
        body = "lea tbl(%rip), %rax\n" + "".join(f"mov ${index}, %rcx" + note("hit", "-4@(%rax,%rcx,4)")
                                                 for index in (0, 63, 64, -1, 2**32))
        hits = self.record("app:hit", assemble(self, body, data="tbl: .long 5\n.fill 62, 4, 6\n.long 7, 8"))
        self.assertEqual([(hit["args"]["arg0"], bool(hit.get("unavailable"))) for hit in hits],
                         [(5, False), (7, False), (None, True), (None, True), (None, True)])

    def test_a_window_that_starts_before_its_mapping(self):
        body = "lea first(%rip), %rax\nmov $1, %ecx" + note("hit", "4@-4(%rax,%rcx,4) 1@-1(%rax,%rcx)")
        program = assemble(self, body, "-no-pie", "-Wl,--section-start=.alone=0x900000",
                           data='.section .alone, "aw"\nfirst: .long 0x1234')
        self.assertEqual(self.values("app:hit", program), [[0x1234, 0x34]])

    def test_an_operand_behind_a_null_pointer_is_null_and_a_true_zero_is_not(self):
        site = note("hit", "4@8(%rax) 8@16(%rax) 8@16(%rax) 4@(%rax,%rcx,4) 16@(%rax)")
        body = "mov $1, %ecx\n" + "".join(f"{load}, %rax" + site for load in ("lea zeros(%rip)", "mov $0", "mov $-64"))
        program = assemble(self, body, data=".zero 256\nzeros: .zero 256")
        zeros, *bad = self.record("app:hit(number,wide,text:str,element,whole:bytes)", program)
        self.assertEqual(zeros["args"], {"number": 0, "wide": 0, "text": None, "element": 0, "whole": "00" * 16})
        self.assertNotIn("unavailable", zeros)
        self.assertEqual([(set(hit["args"].values()), len(hit["unavailable"])) for hit in bad], [({None}, 5)] * 2)
        for test, count in ("!(arg0 == 0)", 2), ("arg0 == 0", 1), ("arg0 > 0", 0):
            self.assertEqual(len(self.record("app:hit", program, flags=["--filter", test])), count, test)

    @only_with("tracefs")
    def test_a_32_bit_address_that_wraps_is_null(self):
        body = "".join(f"mov ${index}, %eax" + note("hit", "4@tbl+4(%eax)", word=".4byte") for index in (4, -4))
        ahead, wrapped = self.record("app:hit", assemble(self, body, "-m32", "-no-pie", data="tbl: .long 1, 2, 3"))
        self.assertEqual(ahead["args"], {"arg0": 3})
        self.assertEqual(wrapped["args"], {"arg0": None})
        self.assertIn("wraps", wrapped["unavailable"]["arg0"])

    @only_with("tracefs")
    def test_text_wherever_its_pointer_is(self):
        body = "lea words(%rip), %rax\nmov $1, %ecx\n" + note("hit", "8@$first 8@words(%rip) 8@8(%rax) 8@$0") + \
            note("indexed", "8@(%rax,%rcx,8)")
        program = assemble(self, body, "-no-pie", data='words: .quad first, second\nfirst: .asciz "one"\n'
                                                       'second: .asciz "two"')
        plain, indexed = self.record("app:hit(a:str,b:str,c:str,d:str),app:indexed(a:str)", program)
        self.assertEqual(list(plain["args"].values()), ["one", "one", "two", None])
        self.assertEqual(indexed["args"], {"a": None})
        self.assertIn("index register", indexed["unavailable"]["a"])


@both_engines
@on_x86_64
class Notes(ValueCase):
    def test_sites_of_one_probe_with_different_semaphores_and_sizes(self):
        body = "mov $-2, %rax" + note("hit", "2@inside(%rip) -1@%al", "inside") + \
            note("hit", "2@outside(%rip) 8@%rax", "outside") + note("hit", "4@$9")
        data = '.balign 2\noutside: .short 0\n.section .probes, "aw"\n.balign 2\ninside: .short 0'
        self.assertEqual(self.values("app:hit", assemble(self, body, data=data)), [[1, -2], [1, 2**64 - 2], [9]])

    def test_a_base_that_is_0_or_whose_section_is_gone(self):
        program = assemble(self, note("hit", "4@$1", base="0") + note("hit", "4@$2"))
        self.assertEqual(self.values("app:hit", program), [[1], [2]])
        self.execute("objcopy", "--rename-section", ".stapsdt.base=.other", program)
        self.assertEqual(self.values("app:hit", program), [[1], [2]])

    def test_unsafe_sites_are_left_out_with_a_warning(self):
        body = note("hit", "4@$1") + note("hit", "4@$2", address="0") + note("hit", "4@$3", code="cld") + \
            note("hit", "4@$4", "zeroed")
        self.assertEqual(self.values("app:hit", assemble(self, body, data=".bss\nzeroed: .short 0")), [[1]])
        for reason in "discards", "not a nop", ".bss":
            self.assertIn(reason, self.messages)

    def test_a_long_nop(self):
        program = assemble(self, note("hit", "4@$1", code=".byte 0x0f, 0x1f, 0x44, 0, 0"))
        self.assertEqual(self.values("app:hit", program), [[1]])

    def test_a_nop_with_prefixes_gives_its_hit_where_the_kernel_can_probe_it(self):
        """Linux takes the prefix 0x2e from 7.3 on."""
        program = assemble(self, note("hit", "4@$1", code=LONG_NOP))
        done = self.sdt("record", "-e", "app:hit", "--", program, status=125 if KERNEL < (7, 3) else 0)
        if KERNEL < (7, 3):
            self.assertIn("cannot arm app:hit: this kernel refuses its long nop", done.stderr)
        else:
            self.assertEqual([hit["args"] for hit in self.hits()], [{"arg0": 1}])

    def test_the_second_nop_of_libbpfs_header_is_armed_where_that_is_cheaper(self):
        """The program prints the first two bytes of its site, in which an armed one is no longer 90 66."""
        site = note("hit", "8@number(%rip)", code=f"site: nop; {LONG_NOP}")
        show = "push %rax\nmov $1, %edi\nlea site(%rip), %rsi\nmov $2, %edx\ncall write@plt\npop %rax"
        program = assemble(self, f".balign 16\nmov $3, %ecx\nagain: dec %ecx\n{site}\njnz again\n{show}",
                           data="number: .8byte 1234567")
        shown = self.sdt("record", "-e", "app:hit", "--", program, encoding=None, errors=None).stdout
        self.assertEqual((shown[0] == 0x90, shown[1] == 0x66), (KERNEL >= (7, 3), KERNEL < (7, 3)))
        self.assertEqual([hit["args"] for hit in self.hits()], [{"arg0": 1234567}] * 3)

    def test_a_branch_to_the_padding_after_a_site_is_no_hit(self):
        for before, more in (3, ""), (0, ".byte 0x0f, 0x1f, 0"):
            program = assemble(self, f"xor %eax, %eax\n.balign 16\n.fill {before}, 1, 0x90\njz padding\n"
                                     f"{note('hit')}\npadding: {LONG_NOP}\n{more}\nxor %eax, %eax")
            self.sdt("record", "-e", "app:hit", "--", program)
            self.assertEqual(self.hits(), [])

    def test_names_that_the_kernel_would_refuse(self):
        names = ["Class::method", "a&b", "100%s%n", "9lives", "n" * 100, "n" * 99 + "m"]
        program = assemble(self, "".join(note(name, f"4@${number}") for number, name in enumerate(names)))
        self.assertEqual([(hit["probe"], hit["args"]["arg0"]) for hit in self.record("app:*", program)],
                         [(f"app:{name}", number) for number, name in enumerate(names)])
        self.assertEqual(self.values(",".join(f"app:{name}" for name in names[:5]), program), [[n] for n in range(5)])
