"""Private copies of Debian's programs. A probe on a copy cannot reach anyone else's process."""
import functools
import glob
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SLOWNESS, need, run_folder, wait_for

PYTHON = Path("/usr/bin/python3.11")
POSTGRES_HOME = Path("/usr/lib/postgresql/15")
# .ci/quickstart puts other versions of PostgreSQL here.
POSTGRES_FOLDER = Path("/opt/sdt-tests/postgresql")
JAVA_HOME = Path(next(iter(glob.glob("/usr/lib/jvm/java-17-openjdk-*")), "/usr/lib/jvm/java-17-openjdk"))
LIBSTDCXX = Path(next(iter(glob.glob("/usr/lib/*-linux-gnu/libstdc++.so.6")), "/usr/lib/libstdc++.so.6"))
RUBY, PHP = Path("/usr/bin/ruby3.1"), Path("/usr/bin/php8.2")
LIBRUBY = Path(next(iter(glob.glob("/usr/lib/*-linux-gnu/libruby-3.1.so.3.1")), "/usr/lib/libruby-3.1.so.3.1"))
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def private_copy(path, folder):
    need(path)
    folder = run_folder() / folder
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(path, folder))


@functools.cache
def python():
    return private_copy(PYTHON, "python")


def newer_python(version):
    """From conda-forge, as .ci/quickstart installs it. It has no probes, so it needs no copy."""
    path = Path(f"/opt/sdt-tests/python{version}/bin/python")
    need(path)
    return path


@functools.cache
def libstdcxx():
    """Use it with LD_LIBRARY_PATH set to its folder."""
    return private_copy(LIBSTDCXX, "libstdc++")


@functools.cache
def ruby():
    """Use it with LD_LIBRARY_PATH set to its folder."""
    private_copy(LIBRUBY, "ruby")
    return private_copy(RUBY, "ruby")


@functools.cache
def php():
    return private_copy(PHP, "php")


@functools.cache
def java():
    """A launcher that loads a private libjvm, which is ../lib/server/libjvm.so from it."""
    need(JAVA_HOME / "bin/java")
    home = run_folder() / "java"
    subprocess.run(["cp", "-as", JAVA_HOME, home], check=True)
    for name in "bin/java", "lib/libjli.so", "lib/libjava.so", "lib/server/libjvm.so":
        (home / name).unlink()
        shutil.copy(JAVA_HOME / name, home / name)
    return home / "bin/java"


@functools.cache
def postgres_bin():
    """The server finds its libraries and shared files relative to itself."""
    tree = run_folder() / "postgres"
    for name in "postgres", "initdb", "pg_ctl":
        program = private_copy(POSTGRES_HOME / "bin" / name, "postgres/lib/postgresql/15/bin")
    (tree / "lib/postgresql/15/lib").symlink_to(POSTGRES_HOME / "lib")
    (tree / "share").symlink_to("/usr/share")
    return program.parent


@functools.cache
def postgres_17_bin():
    """Debian 13's, made to start with that release's loader and libraries."""
    usr, tree = POSTGRES_FOLDER / "debian-13/usr", run_folder() / "postgres-17"
    need("patchelf", usr / "lib/postgresql/17/bin/postgres")
    libraries = next(usr.glob("lib/*-linux-gnu"))
    for name in "postgres", "initdb":
        program = private_copy(usr / "lib/postgresql/17/bin" / name, "postgres-17/lib/postgresql/17/bin")
        subprocess.run(["patchelf", "--set-interpreter", next(libraries.glob("ld-linux-*")), "--force-rpath",
                        "--set-rpath", libraries, program], check=True)
    (tree / "lib/postgresql/17/lib").symlink_to(usr / "lib/postgresql/17/lib")
    (tree / "share").symlink_to(usr / "share")
    return program.parent


class Postgres:
    """A fresh cluster in the test's folder, reached by a Unix socket and run by nobody."""

    def __init__(self, case, version=15, **settings):
        self.case, self.binary = case, (postgres_17_bin() if version == 17 else postgres_bin()) / "postgres"
        self.folder = case.folder / "pg"
        self.folder.mkdir()
        shutil.chown(self.folder, NOBODY["user"], NOBODY["group"])
        self.data, self.log = self.folder / "data", self.folder / "log"
        self.env = {"PGHOST": str(self.folder), "PGUSER": "postgres", "PGDATABASE": "postgres", "PGPORT": "5432"}
        case.execute(self.binary.with_name("initdb"), "-D", self.data, "-U", "postgres", "-A", "trust", "--no-sync",
                     "--no-locale", "-E", "UTF8", **NOBODY)
        settings = {"listen_addresses": "", "unix_socket_directories": self.folder, "fsync": "off",
                    "autovacuum": "off", "log_line_prefix": "%p ", **settings}
        with open(self.data / "postgresql.conf", "a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self, *prefix):
        with open(self.log, "w") as log:
            self.server = self.case.start(*prefix, self.binary, "-D", self.data, stderr=log, **NOBODY)
        self.case.addCleanup(self.stop)
        self.pid = self.server.pid
        wait_for(lambda: "ready to accept connections" in self.log.read_text(), "PostgreSQL")
        return self

    def stop(self):
        self.server.send_signal(signal.SIGINT)
        self.server.wait(30 * SLOWNESS)

    def client(self, program, *words, **options):
        return self.case.execute(POSTGRES_HOME / "bin" / program, *words, env=self.env, **options)

    def psql(self, *queries, **options):
        return self.client("psql", "-XAtq", *(word for query in queries for word in ("-c", query)), **options)


def with_mini_debug_info(case, original):
    """A stripped copy, as Fedora ships it: .gnu_debugdata has the functions that .dynsym lacks."""
    need("xz")

    def symbols(*flags):
        lines = case.execute("nm", "--format=posix", "--defined-only", *flags, original).stdout.splitlines()
        return {name for name, kind, *_ in map(str.split, lines) if kind in "Tt"}

    (case.folder / "kept").write_text("\n".join(symbols() - symbols("-D")) + "\n")
    case.execute("objcopy", "--only-keep-debug", original, "mini")
    case.execute("objcopy", "--strip-all", "--keep-symbols=kept", "mini")
    case.execute("xz", "--force", "mini")
    case.execute("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", original, "stripped")
    return case.folder / "stripped"
