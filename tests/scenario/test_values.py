"""Recorded values against those in the fixtures' source, on the real kernel."""
import shutil
import struct

from elf_notes import LINKERS, link, on_x86_64, program_with_library, twins
from harness import M32, both_engines, build, only_with
from programs import NOBODY
from value_case import ValueCase

KNOWN = {
    "narrow": [-100, 200, -30000, 60000, -2000000000],
    "wide": [4000000000, -9000000000000000000, 18000000000000000000],
    "twelve": [1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 11, 6],
    "constants": [-1, 4000000000, 4294967296, -3],
    "fields": [-7, 60000, -5000000000, -500],
    "globals": [4242, -200],
    "text": ["known text"],
}


class KnownCase(ValueCase):
    def check_known(self, program, may_be_null=()):
        """An argument is null only for one of the reasons given, which sdt said before it began."""
        hits = self.record("known:*,known:text(text:str)", program)
        self.assertEqual([hit["probe"] for hit in hits], [f"known:{name}" for name in KNOWN], self.messages)
        for hit, expected in zip(hits, KNOWN.values()):
            for (name, value), right in zip(hit["args"].items(), expected, strict=True):
                reason = hit.get("unavailable", {}).get(name)
                if reason and any(allowed in reason for allowed in may_be_null):
                    self.assertIsNone(value)
                    self.assertRegex(self.messages, f"(?s){hit['probe']}: {name} (is|will be) null.*sdt: recording ")
                else:
                    self.assertEqual(value, right, hit)


@both_engines
class Portable(KnownCase):
    def test_known_values(self):
        self.check_known(build("values/known.c", "-fno-section-anchors"))


@both_engines
@on_x86_64
class Builds(KnownCase):
    def check_builds(self, *builds, linkers=LINKERS, cc="gcc", may_be_null=()):
        for flags in builds:
            for linker in linkers:
                with self.subTest(cc=cc, flags=flags, linker=linker):
                    code = build("values/known.c", "-c", *flags, cc=cc)
                    self.check_known(link(self, code, linker=linker, cc=cc, flags=flags), may_be_null)

    def test_gcc_with_four_linkers(self):
        self.check_builds(["-O0"], ["-O2"])

    def test_clang_with_four_linkers(self):
        self.check_builds(["-O0"], ["-O2"], cc="clang")

    def test_32_bit(self):
        unreachable = "two registers", "32-bit"
        self.check_builds([*M32, "-O2"], may_be_null=unreachable)
        self.check_builds([*M32, "-O0"], [*M32, "-fno-pie", "-no-pie"], linkers=["bfd"], may_be_null=unreachable)
        self.check_builds([*M32, "-static-pie"], linkers=["bfd"], may_be_null=unreachable)
        self.check_builds([*M32, "-O2"], cc="clang", linkers=["lld"], may_be_null=unreachable)

    def test_fixed_addresses_and_static(self):
        self.check_builds(["-fno-pie", "-no-pie"], ["-static"])
        self.check_builds(["-static-pie"], linkers=["bfd"])

    @only_with("tracefs")
    def test_garbage_collection(self):
        self.check_builds(["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"], linkers=["bfd", "lld", "mold"])

    def test_without_relro_and_with_large_pages(self):
        self.check_builds(["-Wl,-z,norelro"], linkers=["bfd", "lld"])
        self.check_builds(["-Wl,-z,now,-z,max-page-size=65536"], linkers=["lld", "mold"])

    def test_a_semaphore_that_stays_mapped_twice_works_or_has_a_warning(self):
        program = link(self, build("values/known.c", "-c"), linker="mold", flags=["-Wl,-z,norelro"])
        values = self.values("known:wide", program)
        self.assertEqual(values, [] if "maps its semaphore twice" in self.messages else [KNOWN["wide"]])

    @only_with("tracefs")
    def test_link_time_optimisation_and_intel_syntax(self):
        self.check_builds(["-flto"], ["-masm=intel"], linkers=["bfd"])
        self.check_builds(["-flto"], cc="clang", linkers=["lld"])

    @only_with("tracefs")
    def test_stripped_with_and_without_its_debug_file(self):
        program = shutil.copy(build("values/known.c", "-g"), self.folder)
        self.execute("objcopy", "--only-keep-debug", program, "known.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=known.debug", program)
        self.check_known(program)
        (self.folder / "known.debug").unlink()
        self.check_known(program, ["install its debug symbols"])

    @only_with("tracefs")
    def test_prelinked(self):
        """As prelink leaves a file: all has moved by 16 MiB since the notes and debug data were written."""
        before, after = (build("values/known.c", "-g", "-no-pie", "-Wl,--build-id=0x1234",
                               f"-Wl,-Ttext-segment={start:#x}") for start in (0x400000, 0x1400000))
        self.execute("objcopy", "--dump-section", ".note.stapsdt=notes", before, "unused")
        self.execute("objcopy", "--only-keep-debug", before, "known.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=known.debug", "--update-section",
                     ".note.stapsdt=notes", after, "known")
        self.assertLess(int(self.sdt_json("list", "known")[0]["address"], 16), 0x1400000)
        self.check_known("./known")


@both_engines
@on_x86_64
class Symbols(ValueCase):
    @only_with("tracefs")
    def test_two_variables_of_one_name_are_right_or_null(self):
        for linker in LINKERS:
            for second in [], ["-DLINKAGE="]:
                for hit in self.record("twin:*", twins(self, second=second, linker=linker)):
                    twin, count = hit["args"].values()
                    certain = hit["probe"] == "twin:from_static"
                    self.assertIn(count, [twin * 111] if certain else [twin * 111, None], (linker, second, hit))
                self.assertEqual(self.info()["hits"], 4)

    @only_with("tracefs")
    def test_dwarf_tells_them_apart(self):
        for second in [], ["-DLINKAGE="]:
            self.assertEqual(self.values("twin:*", twins(self, "-g", second=second)),
                             [[2, 222], [2, 222], [1, 111], [1, 111]])

    def test_a_global_of_another_file(self):
        (self.folder / "user.c").write_text(
            "#include <sys/sdt.h>\nextern int count;\nvoid run2(int value);\n"
            "__attribute__((noinline)) static void fire(void) { STAP_PROBE1(app, go, count); }\n"
            "int main(void) { run2(77); fire(); return 0; }\n")
        for linker in LINKERS:
            program = link(self, "user.c", build("values/twin.c", "-c", "-DTWIN=2", "-DLINKAGE="), linker=linker,
                           flags=["-O2"])
            self.assertEqual(self.values("app:go", program), [[77]], linker)

    def test_one_probe_in_a_program_and_its_library_with_a_copy_relocation(self):
        for linker in LINKERS:
            program, _ = program_with_library(self, linker)
            self.messages = self.sdt("record", "-e", "shared:hit", "--", program, input="").stderr
            self.assertEqual([list(hit["args"].values()) for hit in self.hits()], [[1, 11], [2, 20]], linker)

    def test_the_cache_finds_the_binary_even_if_it_is_another_users(self):
        program = shutil.copy(build("values/known.c"), self.folder)
        self.sdt("cache", "add", self.folder)
        for owner in 0, NOBODY["user"]:
            self.execute("chown", "-R", owner, "cache")
            recorder = self.start_recorder("-e", "known:wide")
            self.execute(program)
            self.finish(recorder)
            self.assertEqual([list(hit["args"].values()) for hit in self.hits()], [KNOWN["wide"]])


def letters(count):
    return "".join(chr(ord("a") + i % 26) for i in range(count))


@both_engines
class Types(ValueCase):
    def test_integers_booleans_and_pointers(self):
        expected = {"s8": -0x7f, "s16": 0x3281, "s32": 0x76543281, "s64": 0xfedcba9876543281 - 2**64, "u8": 0x81,
                    "u16": 0x3281, "u32": 0x76543281, "u64": 0xfedcba9876543281, "x8": "0x81", "x16": "0x3281",
                    "x32": "0x76543281", "x64": "0xfedcba9876543281", "ptr": "0xfedcba9876543281", "bool": True,
                    "f64": struct.unpack("<d", struct.pack("<Q", 0xfedcba9876543281))[0]}
        for name, value in expected.items():
            first, second = self.values(f"types:number(n:{name})", build("values/types.c"))
            self.assertEqual(first, [value], name)
            self.assertIs(isinstance(first[0], bool), name == "bool")
            self.assertIn(second[0], (0, "0x0"), name)

    def test_floats_and_a_struct_by_value(self):
        reals, triple = self.values("types:reals,types:triple", build("values/types.c"))
        self.assertEqual(reals, [1.5, -2.25e100])
        self.assertEqual(triple, [struct.pack("=3Q", 1, 2, 0x0102030405060708).hex()])

    def test_buffers_with_a_length(self):
        self.assertEqual(self.values("types:buffer(data:bytes[size],size)", build("values/types.c")),
                         [["6162", 2], ["616200ff65", 5], ["", 0], [None, 3]])
        texts = self.values("types:buffer(data:str[arg1],_)", build("values/types.c"))
        self.assertEqual([texts[0], *texts[2:]], [["ab"], [""], [None]])

    def test_null_and_empty_differ(self):
        null, empty = self.record("types:text(text:str)", build("values/types.c"))
        self.assertEqual((null["args"], empty["args"]), ({"text": None}, {"text": ""}))
        self.assertFalse(null.get("unavailable"))

    def test_text_that_cannot_be_read_is_null_with_a_reason(self):
        for type_ in "str", "str[size]", "bytes[size]":
            hit, = self.record(f"types:unreadable(data:{type_},size)", build("values/types.c"))
            self.assertEqual(hit["args"], {"data": None, "size": 5})
            self.assertIn("cannot be read", hit["unavailable"]["data"])

    def test_text_at_the_end_of_a_mapping_is_whole_up_to_the_limit_and_then_cut(self):
        default = 256 if self.engine == "tracefs" else 16384
        for limit, flags in (default, []), (1, ["--max-string", "1"]), (61, ["--max-string", "61"]), \
                (512, ["--max-string", "512"]), (2048, ["--max-string", "2048"]):
            # To tracefs, an empty text in a page of zeros looks like one that cannot be read.
            lengths = [*range(self.engine == "tracefs", 18), max(limit - 1, 1), limit, limit + 1, 511, 512, 513, 4095, 4096, 5000, 1000000]
            hits = self.record("types:text(text:str)", build("values/types.c"), *lengths, flags=flags)
            self.assertEqual([(hit["args"]["text"], hit.get("truncated", [])) for hit in hits],
                             [(letters(min(length, limit)), ["text"] * (length > limit)) for length in lengths], limit)
