"""libsdt as a program sees it: its symbols, its headers and the examples in its documents."""
import re
import textwrap

from harness import BUILD, ROOT, SANITIZED, Case, build, need

HEADERS = sorted((ROOT / "include/sdt").glob("*.h"))
SAMPLE = ROOT / "tests/samples/version1.evtr"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include"]
STRICT += ["-fsanitize=address,undefined"] * SANITIZED
SHARED = [f"-L{BUILD}", "-lsdt", f"-Wl,-rpath,{BUILD}"]
STATIC = [BUILD / "libsdt.a", "-ldw", "-lelf", "-lzstd", "-lz"]


class Library(Case):
    def compile(self, source, linking=SHARED, cc=("gcc", "-std=c99")):
        need(cc[0])
        self.execute(*cc, *STRICT, "-xc++" if cc[0] == "g++" else "-xc", "-", "-xnone", *linking, "-o", "example",
                     input=source)
        return "./example"

    def symbols(self, *words):
        return {line.split()[2] for line in self.execute("nm", "--defined-only", *words).stdout.splitlines()
                if len(line.split()) == 3 and line.split()[1] != "A"}

    def sites(self, program):
        notes = self.execute("readelf", "-n", program).stdout
        found = re.findall(r"Provider: (.*)\n\s*Name: (.*)\n\s*Location: (\w+),.*\n\s*Arguments: (.*)", notes)
        self.assertEqual(len(found), 4)
        return [f"{provider}:{name} {int(address, 16):#x} {operands}" for provider, name, address, operands in found]

    def test_it_exports_what_was_released_and_only_what_the_headers_declare(self):
        declared = {name for header in HEADERS
                    for name in re.findall(r"^SDT_API [^(]*?(sdt_\w+)\(", header.read_text(), re.M)}
        exported = self.symbols("-D", BUILD / "libsdt.so.0")
        self.assertLessEqual(set((ROOT / "tests/samples/symbols.txt").read_text().split()), exported)
        self.assertEqual({symbol.split("@")[0] for symbol in exported}, declared)
        self.assertEqual(self.symbols("-g", BUILD / "libsdt.a"), declared)

    def test_it_can_neither_print_nor_exit_nor_record(self):
        used = set(self.execute("nm", "-uj", BUILD / "libsdt.a").stdout.split())
        self.assertIn("malloc", used)
        self.assertEqual(used & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "abort",
                                 "__assert_fail", "fork", "mount", "ZSTD_compressStream2"}, set())

    def test_the_examples_in_the_headers_as_c_and_as_cxx(self):
        examples = [textwrap.dedent(re.sub(r"(?m)^ \*", "", text)) for header in HEADERS
                    for text in re.findall(r"Example: [^\n]*\n(.*?)\n \*/", header.read_text(), re.S)]
        self.assertEqual(len(examples), 2)
        for cc in ("gcc", "-std=c99"), ("g++", "-std=c++11"):
            self.assertEqual(self.execute(self.compile(examples[0], cc=cc), build("ticker.c")).stdout, "4 sites\n")
            self.assertEqual(self.execute(self.compile(examples[1], cc=cc), SAMPLE).stdout, "11 hits\n")

    def test_the_examples_in_the_manual_shared_and_static(self):
        lister, reader = re.findall(r"```c\n(.*?)```", (ROOT / "docs/scripting.md").read_text(), re.S)
        expected = ["shop:order tea", "shop:order café...", 'shop:order \033[2J"', "shop:order ", "lost 1500",
                    "shop:order tea"]
        (self.folder / "cut").write_bytes(SAMPLE.read_bytes()[:-1])
        for linking in SHARED, STATIC:
            program = self.compile(lister, linking)
            self.assertEqual(self.execute(program, build("ticker.c")).stdout.splitlines(),
                             self.sites(build("ticker.c")))
            self.assertIn("cannot open 'missing'", self.execute(program, "missing", status=1).stderr)
            program = self.compile(reader, linking)
            self.assertEqual(self.execute(program, SAMPLE).stdout.splitlines(), expected)
            cut = self.execute(program, "cut", status=1)
            self.assertEqual(cut.stdout.splitlines(), expected)
            self.assertIn("cut short", cut.stderr)
