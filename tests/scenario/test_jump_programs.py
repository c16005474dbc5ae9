"""Debian's programs with every site patched give the results that they give untraced."""
import os
import re

import programs
from harness import need
from unprivileged import JumpCase, public_sdt

JAVA = """
import java.util.*;
import java.util.concurrent.*;
class Work {
    public static void main(String[] words) throws Exception {
        Map<Integer, Long> sums = Collections.synchronizedMap(new TreeMap<>());
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (int i = 0; i < 40; i++) {
            int key = i;
            pool.submit(() -> { for (long n = 0; n < 5000; n++) sums.merge(key % 7, n * key, Long::sum); });
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
        for (int i = 0; i < 3; i++) System.gc();
        try { words[0].length(); } catch (RuntimeException caught) { System.out.println(caught.getClass()); }
        System.out.println(sums + " " + new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
"""


class Programs(JumpCase):
    def same_as_untraced(self, provider, binary, *command, flags=(), **options):
        """Gives what it printed."""
        done = self.sdt("record", "-e", f"{provider}:*", *flags, "--", *command, **options)
        self.assertEqual(done.stdout, self.execute(*command, **options).stdout)
        self.assertNotRegex(done.stderr, "not armed|missed|not recorded")
        self.assertIn(f"at {len(self.sdt_json('list', binary))} sites", done.stderr)
        self.assertEqual(self.info()["lost"], 0)
        self.assertGreater(self.info()["hits"], 0)
        return done.stdout

    def test_python(self):
        script = ("import gc, json, subprocess, threading\n"
                  "thread = threading.Thread(target=lambda: print(json.dumps(sorted(range(9), key=str), indent=1)))\n"
                  "thread.start(); thread.join(); gc.collect(); print(subprocess.run('exit 3', shell=True))")
        python = programs.python()
        self.assertIn("returncode=3", self.same_as_untraced("python", python, python, "-c", script))

    def test_ruby(self):
        script = "TracePoint.new {}.enable; def f(n) = n < 2 ? n : f(n-1) + f(n-2); GC.start; p f(9), (raise rescue 1)"
        ruby = programs.ruby()
        self.assertEqual(self.same_as_untraced("ruby", programs.LIBRUBY, ruby, "--disable-gems", "-e", script,
                                               env={"LD_LIBRARY_PATH": str(ruby.parent)}), "34\n1\n")

    def test_php(self):
        script = "function f($n) { throw new Error($n); } try { f(7); } catch (Error $e) { echo $e->getMessage(); }"
        self.assertEqual(self.same_as_untraced("php", programs.php(), programs.php(), "-n", "-r", script,
                                               env={"USE_ZEND_DTRACE": "1"}), "7")

    def test_java(self):
        need("javac")
        (self.folder / "Work.java").write_text(JAVA)
        self.execute("javac", "Work.java")
        library = programs.java().parents[1] / "lib/server/libjvm.so"
        self.same_as_untraced("*", library, programs.java(), "-XX:+UseSerialGC", "-XX:+DTraceMonitorProbes", "Work",
                              flags=("-b", library))
        self.assertEqual(sum(hit["probe"] == "hotspot:gc__begin" for hit in self.hits()), 3)

    def test_postgres_under_pgbench(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        server = programs.Postgres(self, log_statement="all")
        # The hits take about 14 MiB, so none is lost even if sdt gets no CPU time meanwhile.
        server.start(public_sdt(), "record", "--buffer-size", f"{128 * 1024 // os.cpu_count()}K", "-e", "postgresql:*",
                     "--")
        server.client("pgbench", "-i", "-q", "-I", "dtp")
        server.psql("insert into pgbench_branches values (1, 0)",
                    "insert into pgbench_tellers select n, 1, 0 from generate_series(1, 10) n")
        server.client("pgbench", "-c", 4, "-C", "-t", 20, "-n")
        sums = server.psql("select sum(tbalance) from pgbench_tellers", "select sum(bbalance) from pgbench_branches",
                           "select sum(delta) from pgbench_history").stdout.split()
        self.assertEqual(len(set(sums)), 1)
        server.stop()
        log = server.log.read_text()
        self.assertIn(f"at {len(self.sdt_json('list', server.binary))} sites", log)
        self.assertNotIn("sdt: warning: a site", log)
        self.assertEqual(self.info()["lost"], 0)
        hits = self.sdt_json("show", "-e", "postgresql:query__start")
        self.assertEqual(sorted((str(hit["pid"]), hit["args"]["query"]) for hit in hits if hit["type"] == "hit"),
                         sorted(re.findall(r"^(\d+) LOG:  statement: (.*)$", log, re.M)))

    def test_a_preset_goes_on_without_waits(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        server = programs.Postgres(self).start(public_sdt(), "record", "-o", self.folder / "sdt.evtr", "--")
        server.psql("select 1 / 0", status=1)
        server.stop()
        self.assertIn("so the preset goes on without waits", server.log.read_text())
        self.assertNotIn("not armed", server.log.read_text())
        self.assertIn("select 1 / 0", self.sdt("show").stdout)
