"""What 'make install' and 'make dist' give, used from outside the checkout."""
import re
import tarfile

from harness import BUILD, ROOT, SANITIZED, Case, KernelCase, need
from helptext import commands, flags, help_of
from programs import python


class Installing:
    def make(self, *words):
        """The build is taken as it is."""
        return self.execute("make", "-s", "-C", ROOT, f"BUILD={BUILD}", "--assume-old=all", "--assume-old=man",
                            "LDCONFIG=true", *words, env={"MAKEFLAGS": ""})

    def install(self):
        self.prefix = self.folder / "prefix"
        self.make("install", f"PREFIX={self.prefix}")


class Files(Installing, Case):
    def test_uninstall_takes_what_install_put_and_nothing_else(self):
        stage = self.folder / "a stage"
        other = stage / "opt/x/share/man/man1/sdt-other.1"
        other.parent.mkdir(parents=True)
        other.touch()
        self.make("install", f"DESTDIR={stage}", "PREFIX=/opt/x")
        for name in ("bin/sdt", "lib/libsdt.a", "lib/libsdt.so", "lib/libsdt.so.0", "share/doc/sdt/docs/install.md",
                     "share/bash-completion/completions/sdt", "share/zsh/site-functions/_sdt",
                     "share/fish/vendor_completions.d/sdt.fish", "share/man/man1/sdt-record.1"):
            self.assertTrue((stage / "opt/x" / name).is_file(), name)
        self.assertIn("libdir=/opt/x/lib\n", (stage / "opt/x/lib/pkgconfig/sdt.pc").read_text())
        self.assertIn("\nExecStart=/opt/x/bin/sdt record --unit %i ",
                      (stage / "opt/x/lib/systemd/system/sdt-record@.service").read_text())
        self.make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
        self.assertEqual([path for path in stage.rglob("*") if not path.is_dir()], [other])

    def test_the_jump_engine_finds_its_library(self):
        self.install()
        self.assertRegex(self.execute(self.prefix / "bin/sdt", "record", "--engine", "jump", "-e", "python:import*",
                                      "--", python(), "-c", "").stderr, r"sdt: [1-9]\d+ hits, 0 lost")

    def test_each_man_page_is_valid_and_says_all_that_the_help_says(self):
        need("mandoc")
        self.install()
        pages = self.prefix / "share/man/man1"
        self.assertEqual(self.execute("mandoc", "-Tlint", "-Wwarning", *pages.iterdir()).stdout, "")

        def text_of(name):
            return re.sub(".\b", "", self.execute("mandoc", "-Tascii", "-Owidth=500", pages / name).stdout)

        overview = text_of("sdt.1")
        for command in commands():
            self.assertIn(f"sdt-{command}(1)", overview)
            page = text_of(f"sdt-{command}.1")
            said = re.sub(r"^(Usage:|   or:|Options:|Examples:)", "", help_of(command), flags=re.M)
            shown = re.sub(r"^[A-Z]+$", "", page.split("SYNOPSIS")[1].split("SEE ALSO")[0], flags=re.M)
            self.assertEqual(shown.split(), said.split())
            self.assertEqual((pages / f"sdt-{command}.1").read_text().count(".TP\n"), len(flags(command)))

    def test_the_manual_names_every_variable_that_sdt_reads(self):
        sources = "".join(path.read_text() for folder in ("src", "probe-cache") for path in (ROOT / folder).rglob("*.c"))
        read = set(re.findall(r'getenv\("(\w+)"\)', sources))
        self.assertIn("SDT_CACHE_DIR", read)
        self.assertEqual(read - set(re.findall(r"\w+", (ROOT / "src/packaging/man/sdt.1.in").read_text())), set())

    def test_the_tarball_is_reproducible_and_holds_the_sources(self):
        release = self.sdt("--version").stdout.strip().replace(" ", "-")
        for name in "one", "two":
            self.make("dist", f"BUILD={self.folder / name}")
        one, two = (self.folder / name / f"{release}.tar.gz" for name in ("one", "two"))
        self.assertTrue(one.read_bytes() == two.read_bytes())
        with tarfile.open(one) as tar:
            tar.extractall(self.folder)
        self.execute("make", "--dry-run", "-C", release, "install", "test-programs", env={"MAKEFLAGS": ""})


class Installed(Installing, KernelCase):
    def test_it_records_imports_which_a_program_built_with_pkg_config_reads(self):
        self.install()
        self.execute(self.prefix / "bin/sdt", "record", "-e", "python:import__find__load__start", "--",
                     python(), "-I", "-c", "import colorsys")
        env = {"PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{self.prefix}/lib"}
        for kind in [], ["--static"]:
            found = self.execute("pkg-config", "--cflags", "--libs", *kind, "sdt", env=env).stdout.split()
            self.execute("cc", ROOT / "tests/fixtures/print_texts.c", *found,
                         *["-fsanitize=address,undefined"] * SANITIZED, "-o", "reader")
            self.assertIn("colorsys", self.execute("./reader", "sdt.evtr", env=env).stdout.splitlines())
            for shared in self.prefix.glob("lib/libsdt.so*"):
                shared.unlink()
