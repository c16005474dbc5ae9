"""Names and types from specs, from .d files and from the signatures built into sdt."""
import re
from collections import Counter

import programs
from harness import Case, KernelCase, build, capped, need

STORE = """\ufeff/* As a project would write it. */\r
#include <sys/types.h>\r
#define status_t int\r
typedef const char *key_t;\r
provider store {\r
    probe get(key_t key, size_t, status_t status);\r
    probe hit-ratio(double ratio, bool warm);\r
    probe flush(char *table, uint64_t rows);\r
};\r
#pragma D attributes Evolving/Evolving/ISA provider store provider\r
#pragma sdt hint store:idle "give it nine arguments"\r
"""


class Listed(Case):
    def typed(self, *words, signatures=None):
        """The arguments of each probe of the store."""
        if signatures:
            (self.folder / "store.d").write_text(signatures, newline="")
            words += ("--signatures", "store.d")
        sites = self.sdt_json("list", *words, build("store.c"))
        return {site["name"]: " ".join(f"{arg['name']}:{arg['type']}" for arg in site["args"]) for site in sites}

    def test_every_argument_of_debians_programs_has_a_name(self):
        for binary in (programs.PYTHON, programs.POSTGRES_HOME / "bin/postgres", programs.LIBSTDCXX,
                       programs.JAVA_HOME / "lib/server/libjvm.so"):
            need(binary)
            sites = self.sdt_json("list", binary)
            self.assertTrue(sites)
            self.assertEqual({site["name"] for site in sites for arg in site["args"]
                              if re.fullmatch(r"arg\d+", arg["name"])}, set())

    def test_a_provider_file_names_and_types(self):
        self.assertEqual(self.typed(signatures=STORE), {
            "get": "key:str arg1:u64 status:s32", "hit__ratio": "ratio:f64 warm:bool",
            "flush": "table:str rows:u64", "idle": ""})

    def test_a_repeated_list_follows_what_its_words_mean_by_then(self):
        for before, between in ("#define T char *", "#undef T\n#define T void *"), ("", "typedef void *T;"):
            typed = self.typed(signatures=f"{before}\nprovider other {{ probe a(T at, uint64_t n); }};\n{between}\n"
                                          "provider store { probe b(T at, uint64_t n); probe flush(T at, uint64_t n); };")
            self.assertEqual(typed["flush"], "at:ptr n:u64")

    def test_a_file_that_declares_none_of_the_probes_gets_a_warning(self):
        for provider, warns in ("stroe", True), ("store", False):
            (self.folder / "store.d").write_text(f"provider {provider} {{ probe idle(); }};")
            said = self.sdt("list", "--signatures", "store.d", build("store.c")).stderr
            self.assertEqual("'store.d' declares none of these probes" in said, warns)

    def test_a_signature_that_disagrees_with_the_note_is_not_used(self):
        for parameters in "char *a, size_t b", "char *a, float b, int c", "char *a, size_t b, char *c":
            typed = self.typed(signatures=f"provider store {{\nprobe get({parameters}); }};")
            self.assertEqual(typed["get"], "arg0:u64 arg1:u64 arg2:s32")
            self.assertRegex(self.sdt("list", "--signatures", "store.d", build("store.c")).stderr,
                             "store.d:2: the signature is not used for store:get")

    def test_the_declaration_that_agrees_is_chosen_and_names_stay_unique(self):
        typed = self.typed(signatures="provider store { probe get(int old); probe get(Key k, long k, int arg0); }")
        self.assertEqual(typed["get"], "k:u64 arg1:s64 arg2:s32")

    def test_a_given_signature_goes_before_a_built_in_one(self):
        (self.folder / "py.d").write_text("provider python { probe gc__start(unsigned age); };")
        [site] = self.sdt_json("list", "--signatures", "py.d", "-e", "python:gc-start", programs.PYTHON)
        self.assertEqual([(arg["name"], arg["type"]) for arg in site["args"]], [("age", "u32")])

    def test_a_typed_spec_refines_a_glob_and_a_signature(self):
        for specs in "store:*,store:get(status,_)", "store:get(status,_),store:g*(other:x64),store:*":
            typed = self.typed("-e", specs, signatures=STORE)
            self.assertEqual((typed["get"], typed["flush"]), ("status:str arg2:s32", "table:str rows:u64"))

    def test_a_spec_that_does_not_fit_is_refused(self):
        for spec, message in (("store:get(a,b,c,d)", "store:get has 3 arguments, not 4"),
                              ("store:get(_,_,c:str)", "arg2 .* cannot be read as str"),
                              ("store:get(a:f32)", "cannot be read as f32"),
                              ("store:get(a:bytes)", "needs a length"),
                              ("store:get(a:str[arg5])", "has no arg5"),
                              ("store:hit-ratio(a:s64)", "it is a float"),
                              ("store:get(a),store:get(b)", "type the same probe")):
            self.assertRegex(self.sdt("list", "-e", spec, build("store.c"), status=2).stderr, message)

    def test_a_bad_provider_file_is_refused_quickly(self):
        bomb = "".join(f"#define M{n} M{n + 1} M{n + 1} M{n + 1}\n" for n in range(30)) + "M0"
        for text, message in ((bomb, "macros expand over the limit"), (" " * (5 << 20), "over the limit"),
                              ("(" * (1 << 20), "closing bracket"), ("\0", "not a text file"),
                              ("provider store {\n probe get(int", "bad.d:2: expected")):
            (self.folder / "bad.d").write_text(text)
            done = self.sdt("list", "--signatures", "bad.d", build("store.c"), status=1, preexec_fn=capped(256))
            self.assertIn(message, done.stderr)


class Recorded(KernelCase):
    def test_values_and_the_hint_of_a_silent_probe(self):
        (self.folder / "store.d").write_text(STORE, newline="")
        done = self.sdt("record", "--signatures", "store.d", "-e", "store:*", "--", build("store.c"))
        self.assertEqual([hit["args"] for hit in self.hits()], [
            {"key": "colour=blue", "arg1": 6, "status": -2}, {"ratio": 0.25, "warm": True},
            {"table": None, "rows": 7}])
        self.assertRegex(done.stderr, "(?s)store:idle.*give it nine arguments")

    def test_a_text_ends_at_its_length(self):
        (self.folder / "store.d").write_text("provider store { probe get(char key[size], size_t size, int); };")
        self.sdt("record", "--signatures", "store.d", "-e", "store:get(key,_)", "--", build("store.c"))
        self.assertEqual([hit["args"] for hit in self.hits()], [{"key": "colour", "arg2": -2}])

    def test_python_needs_no_types(self):
        script = self.folder / "script.py"
        script.write_text("import colorsys\n\ndef greet():\n    return 1\n\ngreet()\n")
        caveat = "unless python:line is recorded too"
        done = self.sdt("record", "-e", "python:function__*", "--", programs.python(), "-S", script)
        self.assertEqual(done.stderr.count(caveat), 1)
        done = self.sdt("record", "-e", "python:function__*,python:line,python:import*done", "--", programs.python(),
                        "-S", script)
        self.assertNotIn(caveat, done.stderr)
        values = [(hit["probe"], hit["args"]) for hit in self.hits()]
        for probe, line in ("function__entry", 3), ("line", 4), ("function__return", 4):
            self.assertIn((f"python:{probe}", {"file": str(script), "function": "greet", "line": line}), values)
        self.assertIn(("python:import__find__load__done", {"module": "colorsys", "found": True}), values)

    def test_hotspots_classes_agree_with_its_log(self):
        done = self.sdt("record", "-e", "hotspot:class__loaded,hotspot:method__entry", "--", programs.java(),
                        "-verbose:class", "-XX:-UsePerfData", "-version")
        logged = re.findall(r"\[class,load *\] (\S+) source:", done.stdout)
        self.assertGreater(len(logged), 300)
        self.assertEqual(Counter(hit["args"]["class"].replace("/", ".") for hit in self.hits()), Counter(logged))
        self.assertIn("-XX:+DTraceMethodProbes", done.stderr)
