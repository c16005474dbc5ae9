"""The cache gives right answers whatever happens to it, and sdt cache manages it."""
import functools
import os
import shutil
import struct
import subprocess
import time
import unittest
import zlib

from elf_notes import readelf_sites
from harness import SDT, Case, build, json_lines, need_namespaces
from programs import NOBODY

as_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


@functools.cache
def settled_ticker():
    """An entry stands in for a scan only if its binary was older than a tick of the file's clock."""
    ticker = build("ticker.c")
    time.sleep(0.1 if ticker.stat().st_ctime_ns % 10**9 else 2.1)
    return ticker


class CacheCase(Case):
    def entries(self, folder="cache"):
        return sorted((self.folder / folder).glob("*"))

    def names(self, binary, **options):
        return [site["name"] for site in self.sdt_json("list", binary, **options)]

    def assert_right(self, binary, **options):
        self.assertEqual(self.names(binary, **options), [site[1] for site in readelf_sites(binary)])

    def forge(self, entry):
        """Renames a probe in an entry and mends its checksum, so that a use of it shows."""
        body = entry.read_bytes()[12:].replace(b"\0tick\0", b"\0fake\0")
        entry.write_bytes(entry.read_bytes()[:8] + struct.pack("<I", zlib.crc32(body)) + body)

    def forged_entry(self):
        self.sdt("list", settled_ticker())
        entry, = self.entries()
        self.forge(entry)
        self.assertIn("fake", self.names(settled_ticker()))
        return entry


class Answers(CacheCase):
    def test_a_damaged_entry_is_replaced(self):
        self.sdt("list", settled_ticker())
        entry, = self.entries()
        whole = entry.read_bytes()
        for damaged in b"", whole[:-1], whole.replace(b"\0tick\0", b"\0fake\0"), whole + b"x":
            entry.write_bytes(damaged)
            self.assert_right(settled_ticker())
            self.assertEqual(entry.read_bytes(), whole)

    def test_a_pipe_or_a_link_in_place_of_an_entry_is_not_followed(self):
        entry = self.forged_entry()
        target = entry.rename(self.folder / "target")
        forged = target.read_bytes()
        for plant in os.mkfifo, lambda path: path.symlink_to(target):
            plant(entry)
            self.assert_right(settled_ticker())
            entry.unlink()
        self.assertEqual(target.read_bytes(), forged)

    def test_a_rebuilt_binary_replaces_its_entry(self):
        program = self.folder / "program"
        for source in "ticker.c", "values/described.c":
            shutil.copy(build(source), program)
            self.assert_right(program)
        self.assertEqual(len(self.entries()), 1)

    def test_a_change_that_keeps_build_id_size_and_time_is_seen(self):
        program = self.folder / "program"
        shutil.copy(build("ticker.c"), program)
        for wait, old, new in (0, b"tick", b"tock"), (0.1, b"tock", b"tack"):
            time.sleep(wait)
            self.assert_right(program)
            before = program.stat()
            program.write_bytes(program.read_bytes().replace(b"ticker\0" + old, b"ticker\0" + new))
            os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
            self.assertIn(new.decode(), self.names(program))

    def test_concurrent_writers_and_clearings(self):
        expected = [site[1] for site in readelf_sites(settled_ticker())]
        commands = [("cache", "clear") if n % 4 == 3 else ("list", "--json", *[settled_ticker()] * 10)
                    for n in range(16)]
        for words, process in [(words, self.start(SDT, *words, stderr=subprocess.PIPE)) for words in commands]:
            output, messages = process.communicate()
            self.assertEqual(process.returncode, 0, messages)
            if words[0] == "list":
                self.assertEqual([site["name"] for site in json_lines(output)], expected * 10)
        self.assert_right(settled_ticker())
        self.assertEqual(len(self.entries()), 1)

    def test_a_cache_that_cannot_be_written_costs_only_a_scan(self):
        (self.folder / "file").touch()
        env = {"SDT_CACHE_DIR": str(self.folder / "file/cache")}
        self.assert_right(build("ticker.c"), env=env)
        self.assertIn("SDT_CACHE_DIR", self.sdt("cache", "add", build("ticker.c"), env=env, status=1).stderr)

    def test_a_binary_without_probes_leaves_nothing(self):
        self.sdt("list", "/bin/true")
        self.assertFalse((self.folder / "cache").exists())


class Trust(CacheCase):
    def test_what_others_can_write_is_not_used(self):
        for loosen in lambda entry: entry.chmod(0o620), lambda entry: entry.parent.chmod(0o777):
            loosen(self.forged_entry())
            self.assert_right(settled_ticker())

    @as_root
    def test_another_users_entry_is_not_used(self):
        os.chown(self.forged_entry(), NOBODY["user"], -1)
        self.assert_right(settled_ticker())

    @as_root
    def test_a_read_only_cache_is_read(self):
        sdt = shutil.copy(SDT, self.folder)
        (self.folder / "cache").mkdir()
        os.chown(self.folder / "cache", NOBODY["user"], -1)
        self.execute(sdt, "list", settled_ticker(), **NOBODY)
        self.forge(self.entries()[0])
        (self.folder / "cache").chmod(0o500)
        done = self.execute(sdt, "list", settled_ticker(), build("values/described.c"), **NOBODY)
        self.assertRegex(done.stdout, "(?s)ticker:fake.*described:plain")
        self.assertEqual((done.stderr, len(self.entries())), ("", 1))

    @as_root
    def test_root_writes_nothing_into_a_users_folder(self):
        home = self.folder / "home"
        home.mkdir()
        os.chown(home, NOBODY["user"], -1)
        for cache in home, home / ".cache/sdt":
            self.assert_right(build("ticker.c"), env={"SDT_CACHE_DIR": str(cache), "SUDO_UID": "65534"})
        self.assertEqual(self.entries("home"), [])

    @as_root
    def test_sudo_with_the_users_home_takes_only_hints_from_it(self):
        need_namespaces()
        home, roots_home = self.folder / "home", self.folder / "root"
        home.mkdir()
        roots_home.mkdir()
        os.chown(home, NOBODY["user"], -1)
        (self.folder / "passwd").write_text(f"root:x:0:0::{roots_home}:/bin/sh\n")
        del self.env["SDT_CACHE_DIR"]
        self.env.update(HOME=str(home), XDG_CACHE_HOME="")
        self.execute(shutil.copy(SDT, self.folder), "list", settled_ticker(), **NOBODY)
        entry, = self.entries("home/.cache/sdt")
        self.forge(entry)
        sudo = ["unshare", "--mount", "sh", "-c", 'mount --bind passwd /etc/passwd && SUDO_UID=65534 exec "$@"', "sh"]
        self.assert_right(settled_ticker(), prefix=sudo)
        self.assertEqual((self.entries("home/.cache/sdt"), entry.stat().st_uid), ([entry], NOBODY["user"]))
        self.assertEqual(len(self.entries("root/.cache/sdt")), 1)


class Command(CacheCase):
    def test_add_walks_folders_and_list_and_clear_follow(self):
        tree = self.folder / "tree"
        (tree / "a/b").mkdir(parents=True)
        first, second = shutil.copy(build("ticker.c"), tree / "a/b"), shutil.copy(build("ticker.c"), tree)
        shutil.copy("/bin/true", tree)
        (tree / "notes.txt").write_text("text")
        (tree / "cut").write_bytes(build("ticker.c").read_bytes()[:500])
        (tree / "loop").symlink_to(tree)
        (tree / "outside").symlink_to(build("values/described.c"))
        os.mkfifo(tree / "fifo")
        messages = self.sdt("cache", "add", "tree").stderr
        self.assertIn("cached 8 sites of 2 binaries; 1 more had no probes", messages)
        self.assertIn(f"'{tree}/cut' is cut short", messages)
        os.unlink(second)
        listed = json_lines(self.sdt("cache", "list", "--json").stdout)
        self.assertEqual([(each["binary"], each["sites"], each["current"]) for each in listed],
                         [(first, 4, True), (second, 4, False)])
        self.assertIn(f"4  {second}  (changed or gone)", self.sdt("cache", "list").stdout)
        (self.folder / "cache/other").touch()
        self.assertIn("removed 2 entries", self.sdt("cache", "clear").stderr)
        self.assertEqual([entry.name for entry in self.entries()], ["other"])

    def test_an_empty_cache(self):
        self.assertIn("is empty", self.sdt("cache", "list").stderr)
        self.assertIn("removed 0", self.sdt("cache", "clear").stderr)

    def test_bad_input(self):
        for words in [], ["add"], ["fill"], ["clear", "all"], ["clear", "--json"]:
            self.sdt("cache", *words, status=2)
        self.assertIn("No such file", self.sdt("cache", "add", "missing", build("ticker.c"), status=1).stderr)
        self.assertEqual(len(self.entries()), 1)
