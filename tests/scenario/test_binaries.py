"""What sdt makes of odd notes, layouts, symbols and debug data, as sdt list shows it."""
import lzma
import os
import re
import shutil
import struct

import programs
from elf_notes import assemble, link, note, on_x86_64, readelf_sites, twins
from harness import FIXTURES, M32, Case, build, need

DESCRIBED = FIXTURES / "values/described.c"


class Sites(Case):
    def sites(self, binary, **options):
        return {site["name"]: site for site in self.sdt_json("list", binary, **options)}


@on_x86_64
class Notes(Sites):
    def test_sites_that_must_not_be_armed(self):
        data = '.balign 2\n.byte 0\nodd: .short 0\n.bss\nzeroed: .short 0\n.section .rodata\nfixed: .short 0\n' \
               '.section .data.rel.ro, "aw"\nrelro: .short 0\n'
        program = assemble(self, note("fine") + note("long", code=".byte 0x0f, 0x1f, 0x44, 0, 0") +
                           note("ret", code="ret") + note("zero", address="0") + note("header", address="0x15") +
                           note("data", address="odd") + note("thirteen", "4@$1 " * 13) +
                           "".join(note(name, semaphore=name) for name in ("odd", "zeroed", "fixed", "relro")),
                           "-fuse-ld=gold", data=data)
        sites = self.sites(program)
        for name, reason in {"ret": "not a nop", "zero": "outside the code", "header": "outside the code",
                             "data": "outside the code", "thirteen": "more than the 12", "odd": "kernel refuses",
                             "zeroed": ".bss", "fixed": "not in a writable", "relro": "not in a writable"}.items():
            self.assertIn(reason, sites.pop(name)["unsafe"], name)
        self.assertEqual({name: site.get("unsafe") for name, site in sites.items()}, {"fine": None, "long": None})
        self.assertIn("app:ret()  [1 site cannot be armed]", self.sdt("list", program).stdout)

    def test_two_notes_of_one_address(self):
        program = assemble(self, "one:" + note("same") + note("same", address="one") +
                           "two:" + note("first") + note("second", address="two"))
        faults = [site.get("unsafe", "none") for site in self.sdt_json("list", program)]
        for fault, expected in zip(faults, ("none", "repeats", "folded", "folded"), strict=True):
            self.assertIn(expected, fault)

    def test_a_function_that_the_linker_discarded(self):
        gone = '.pushsection .text.gone, "ax"\nnop\n' + note("gone") + ".popsection\n"
        need("ld.lld")
        sites = self.sites(assemble(self, note("kept") + gone, "-fuse-ld=lld", "-Wl,--gc-sections"))
        self.assertNotIn("unsafe", sites["kept"])
        self.assertIn("discards", sites["gone"]["unsafe"])

    def test_an_object_file_is_listed_and_cannot_be_armed(self):
        self.assertIn("not linked", self.sites(build("ticker.c", "-c"))["tick"]["unsafe"])

    def test_an_exported_variable_of_a_library_may_have_a_copy_elsewhere(self):
        library = assemble(self, note("hit", "4@seen(%rip) 4@hidden(%rip) 4@environ(%rip) 4@.LC0(%rip)"), "-shared",
                           data=".globl seen, hidden\n.hidden hidden\nseen: .long 1\nhidden: .long 2\n.quad environ")
        reasons = [each.get("unavailable", "none") for each in self.sites(library)["hit"]["args"]]
        for reason, expected in zip(reasons, ("is exported", "none", "another file", "label"), strict=True):
            self.assertIn(expected, reason)


class OtherArchitectures(Sites):
    def cross_build(self, target):
        need("clang", "ld.lld")
        source = self.folder / "cross.c"
        source.write_text("#include <sys/sdt.h>\nvoid _start(int a, long *p) { STAP_PROBE3(app, go, a, p[2], -7); }")
        header = self.execute("gcc", "-M", source).stdout
        self.execute("clang", f"--target={target}", "-O2", "-g", "-nostdlib", "-static", "-fuse-ld=lld", "-I",
                     re.search(r"(\S+)/sys/sdt\.h", header)[1], source, "-o", target)
        site, = self.sdt_json("list", target)
        (*_, address, _, operands), = readelf_sites(self.folder / target)
        self.assertEqual((site["address"], " ".join(each["operand"] for each in site["args"])), (address, operands))
        self.assertEqual(site["function"], "_start")
        return site

    def test_aarch64_is_parsed_on_any_host(self):
        site = self.cross_build("aarch64-linux-gnu")
        self.assertEqual((site["arch"], site.get("unsafe")), ("aarch64", None))
        self.assertEqual([(each["type"], each.get("unavailable")) for each in site["args"]],
                         [("s32", None), ("s64", None), ("s32", None)])

    def test_a_big_endian_file_lists_its_operands_as_text(self):
        site = self.cross_build("powerpc64-linux-gnu")
        self.assertEqual(site["arch"], "ppc64")
        self.assertIn("architecture", site["args"][0]["unavailable"])


@on_x86_64
class DebugData(Sites):
    def check_described(self, binary, **options):
        lines = DESCRIBED.read_text().splitlines()
        sites = self.sites(binary, **options)
        for name, site in sites.items():
            line = next(n for n, text in enumerate(lines, 1) if f"(described, {name}," in text)
            self.assertEqual((site["file"], site["line"], site["function"]),
                             (str(DESCRIBED), line, "log_size" if name == "inlined" else "serve"))
        return {name: [f"{each['name']}:{each['type']}" for each in site["args"]] for name, site in sites.items()}

    def check_gcc(self, binary, **options):
        self.assertEqual(self.check_described(binary, **options), {
            "plain": ["path:str", "flags:u32", "cached:bool", "peer:ptr"], "global": ["requests:s32"],
            "computed": ["arg0:u32", "arg1:s32", "arg2:s32"], "inlined": ["size:s64"]})

    def split(self, *flags):
        """Leaves a stripped `program` and `program.debug` in the test's folder."""
        shutil.copy(build("values/described.c", "-g", *flags), self.folder / "program")
        self.execute("objcopy", "--only-keep-debug", "--compress-debug-sections", "program", "program.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program")

    def test_gcc_settles_names_and_types(self):
        for flags in ["-g"], ["-gdwarf-4"], ["-g", "-no-pie"], ["-g", "-gz"]:
            self.check_gcc(build("values/described.c", *flags))

    def test_variables_on_the_stack(self):
        for flags in ["-O0"], ["-O0", "-fomit-frame-pointer"], ["-O0", "-m32", "-I/usr/include/x86_64-linux-gnu"]:
            named = self.check_described(build("values/described.c", "-g", *flags))
            self.assertEqual(named["plain"], ["path:str", "flags:u32", "cached:bool", "peer:ptr"], flags)

    def test_the_copies_that_clang_makes_get_no_name(self):
        named = self.check_described(build("values/described.c", "-g", cc="clang"))
        self.assertEqual(named["computed"], ["arg0:u32", "arg1:s32", "arg2:s32"])

    def test_without_dwarf_the_function_comes_from_symbols(self):
        site = self.sites(build("values/described.c"))["inlined"]
        self.assertEqual((site["function"], site["file"], site["line"]), ("serve", None, None))

    def test_a_debug_file_by_debuglink(self):
        for flags in [], ["-Wl,--build-id=none"]:
            self.split(*flags)
            self.check_gcc("program")
            (self.folder / ".debug").mkdir(exist_ok=True)
            (self.folder / "program.debug").rename(self.folder / ".debug/program.debug")
            self.check_gcc("program")

    def test_a_debug_file_by_build_id_that_is_installed_after_caching(self):
        self.split("-Wl,--build-id=0xabcdef01")
        (self.folder / "program.debug").rename(self.folder / "away")
        env = {"SDT_DEBUG_DIR": str(self.folder / "debug")}
        site = self.sites("program", env=env)["global"]
        self.assertIsNone(site["function"])
        self.assertIn("install its debug symbols", site["args"][0]["unavailable"])
        os.renames(self.folder / "away", self.folder / "debug/.build-id/ab/cdef01.debug")
        self.check_gcc("program", env=env)

    def test_a_debug_file_of_another_build_or_a_pipe_is_passed_over(self):
        for flags in [], ["-Wl,--build-id=none"]:
            self.split(*flags)
            self.execute("objcopy", "--only-keep-debug", build("values/described.c", "-g", "-O0", *flags),
                         "program.debug")
            self.assertIsNone(self.sites("program")["plain"]["function"])
        (self.folder / "program.debug").unlink()
        os.mkfifo(self.folder / "program.debug")
        self.assertIsNone(self.sites("program")["plain"]["function"])

    def test_dwarf_that_dwz_shared(self):
        need("dwz")
        for name in "program", "other":
            shutil.copy(build("values/described.c", "-g"), self.folder / name)
        self.execute("dwz", "-m", "common.debug", "program", "other")
        self.check_gcc("program")
        os.mkfifo(self.folder / "fifo")
        (self.folder / "link").write_bytes(bytes(self.folder / "fifo") + b"\0" + b"i" * 20)
        self.execute("objcopy", "-I", "elf64-little", "--add-section", ".gnu_debugaltlink=link", "common.debug")
        self.assertIn("names yet another file", self.sdt("list", "-v", "program").stderr)
        (self.folder / "common.debug").unlink()
        os.mkfifo(self.folder / "common.debug")
        self.assertIn("shared part of its debug data is missing", self.sdt("list", "-v", "program").stderr)

    def test_dwarf_that_dwz_shared_in_the_manner_of_dwarf_5(self):
        need("dwz")
        for debug, packing in ("-g", "none"), ("-gdwarf-4", "zlib"), ("-g", "zstd"):
            for name in "program", "other":
                shutil.copy(build("values/described.c", debug), self.folder / name)
            self.execute("dwz", "-5", "-m", "common.debug", "program", "other")
            self.execute("objcopy", f"--compress-debug-sections={packing}", "program")
            self.assertIn(".debug_sup", self.execute("readelf", "-SW", "program").stdout)
            self.check_gcc("program")
        for name in "stranger", "other":
            shutil.copy(build("ticker.c", "-g"), self.folder / name)
        self.execute("dwz", "-5", "-m", "common.debug", "stranger", "other")
        self.assertIn("shared part of its debug data is missing", self.sdt("list", "-v", "program").stderr)

    def test_dwarf_that_zstd_compressed(self):
        for flags in [], M32:
            original = build("values/described.c", "-g", *flags)
            self.execute("objcopy", "--compress-debug-sections=zstd", original, "program")
            self.assertIn("ZSTD", self.execute("readelf", "-tW", "program").stdout)
            self.assertEqual(self.check_described("program")["computed"], ["arg0:u32", "arg1:s32", "arg2:s32"])
            self.assertEqual(self.sdt("list", "-v", "program").stderr, "")
        self.split()
        self.execute("objcopy", "--compress-debug-sections=zstd", "program.debug")
        self.execute("objcopy", "--remove-section=.gnu_debuglink", "--add-gnu-debuglink=program.debug", "program")
        self.check_gcc("program")

    def test_a_zstd_frame_that_is_damaged(self):
        self.execute("objcopy", "--compress-debug-sections=zstd", build("values/described.c", "-g"), "program")
        program = self.folder / "program"
        program.write_bytes(program.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops"))
        done = self.sdt("list", "-v", "program")
        self.assertIn("debug data is damaged", done.stderr)
        self.assertIn(" in serve", done.stdout)

    def test_functions_from_gnu_debugdata(self):
        program = programs.with_mini_debug_info(self, build("values/described.c"))
        self.assertEqual(self.sites(program)["plain"]["function"], "serve")
        for damaged in b"not xz", lzma.compress(b"not ELF"), (self.folder / "mini.xz").read_bytes()[:-40]:
            (self.folder / "damaged").write_bytes(damaged)
            self.execute("objcopy", "--update-section", ".gnu_debugdata=damaged", program)
            self.assertIsNone(self.sites(program)["plain"]["function"])

    def test_dwarf_that_unpacks_past_the_limit(self):
        program = bytearray(build("values/described.c", "-g", "-gz").read_bytes())
        sections = self.execute("readelf", "-SW", build("values/described.c", "-g", "-gz")).stdout
        struct.pack_into("<Q", program, int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", sections)[1], 16) + 8, 1 << 32)
        (self.folder / "program").write_bytes(program)
        done = self.sdt("list", "-v", "program")
        self.assertIn("limit of 256 MiB", done.stderr)
        self.assertIn(" in serve", done.stdout)


@on_x86_64
class Namesakes(Sites):
    def reasons(self, program):
        return [(site["name"], "several variables" in site["args"][1].get("unavailable", ""))
                for site in self.sdt_json("list", program)]

    def test_a_global_function_does_not_show_which_static_it_means(self):
        for linker in "bfd", "gold", "lld":  # mold lists every function under its file
            self.assertEqual(sorted(self.reasons(twins(self, linker=linker))),
                             [("from_global", True)] * 2 + [("from_static", False)] * 2, linker)

    def test_another_files_static_is_not_taken_for_a_variable_that_is_gone(self):
        source = self.folder / "user.c"
        source.write_text("#include <sys/sdt.h>\nextern int count;\n"
                          "__attribute__((used)) static void fire(void) { STAP_PROBE1(app, lost, count); }\n"
                          "int main(void) { return 0; }\n")
        program = link(self, source, build("values/twin.c", "-c", "-DTWIN=2"), flags=["-O2"])
        self.assertIn("another file's static", self.sites(program)["lost"]["args"][0]["unavailable"])
