"""Presets, and the enums, pairs and further arguments of signature files, on real programs."""
import re
import shutil
from collections import Counter

import programs
from harness import ROOT, KernelCase, both_engines, build, wait_for

MANUAL = re.search(r"```c\n(.*?)```", (ROOT / "docs/signatures.md").read_text(), re.S)[1]


class PresetCase(KernelCase):
    def counts(self, begin):
        """The calls of each key that `report` finds with no flag."""
        return {str(row.get("key_label", row["key"])): row["count"] for row in self.sdt_json("report")
                if row.get("begin") == begin and row.get("count") and row.get("key") is not None}

    def arguments(self, probe):
        return [hit["args"] for hit in self.hits() if hit["probe"] == probe]


class ShopCase(PresetCase):
    def record(self, *words, text=MANUAL, **options):
        (self.folder / "shop.d").write_text(text)
        return self.sdt("record", *words, "--", build("shop.c"), **options).stderr

    def probes(self):
        return {hit["probe"].removeprefix("shop:") for hit in self.hits()}


class Choosing(ShopCase):
    PRESET = {"order__start", "order__done", "order__failed", "lock__start", "lock__done"}

    def test_the_manuals_file_groups_calls_with_no_flag(self):
        self.assertIn("using the preset shop: orders and their locks", self.record("--preset", "shop.d"))
        self.assertEqual(self.probes(), self.PRESET)
        self.assertEqual(self.counts("shop:order__start"), {"tea": 2, "coffee": 1})
        self.assertEqual(self.counts("shop:lock__start"), {"SHARED": 1, "EXCLUSIVE": 1, "5": 1})
        failed = [row.get("key_label", row["key"]) for row in self.sdt_json("report") if row.get("failed")]
        self.assertCountEqual(failed, ["coffee", "EXCLUSIVE"])

    def test_a_preset_among_the_signatures_chooses_itself(self):
        self.assertIn("using the preset shop", self.record("--signatures", "shop.d"))
        self.assertEqual(self.probes(), self.PRESET)

    def test_a_spec_narrows_a_preset_or_adds_to_it(self):
        for spec, probes in (("shop:order__done", {"order__done"}), ("shop:paid", self.PRESET | {"paid"}),
                             ("shop:lock*,shop:paid", {"lock__start", "lock__done", "paid"})):
            self.record("--preset", "shop.d", "-e", spec)
            self.assertEqual(self.probes(), probes)

    def test_a_narrowed_preset_keeps_the_types_of_its_specs(self):
        self.record("--preset", "shop.d", "-e", "shop:*failed",
                    text="#pragma sdt preset shop\n#pragma sdt record shop:order__failed(what:str), shop:paid")
        self.assertEqual([hit["args"] for hit in self.hits()], [{"what": "coffee"}])

    def test_a_probe_of_the_preset_that_the_program_lacks_is_no_error(self):
        said = self.record("--preset", "shop.d", text=MANUAL.replace("record ", "record shop:gone, "))
        self.assertNotIn("gone", said)
        self.assertEqual(self.probes(), self.PRESET)

    def test_a_preset_takes_the_sites_of_one_function_or_else_all(self):
        for lines, keys in ((["in count_wide"], ["pots"]), (["in gone"], ["cups", "pots"]),
                            (["in count_wide", "in count_narrow"], ["cups", "pots"])):
            self.record("--preset", "shop.d", text="#pragma sdt preset shop\n" + "".join(
                f"#pragma sdt record {line} shop:count(key:str), shop:order__failed\n" for line in lines))
            self.assertEqual([args["key"] for args in self.arguments("shop:count")], keys)
            self.assertEqual(self.probes(), {"count", "order__failed"})

    def test_a_spec_beside_a_preset_means_every_site(self):
        text = "#pragma sdt preset shop\n#pragma sdt record in count_wide shop:count(key:str)"
        self.record("--preset", "shop.d", "-e", "shop:count", text=text)
        self.assertEqual([args["key"] for args in self.arguments("shop:count")], ["cups", "pots"])
        said = self.record("--preset", "shop.d", text=text.replace("count_wide ", ""), status=None)
        self.assertIn("shop.d:2: expected #pragma sdt record in FUNCTION SPEC", said)

    def test_a_plain_spec_uses_nothing_of_the_preset_and_says_that_it_exists(self):
        self.assertIn("--preset shop", self.record("--signatures", "shop.d", "-e", "shop:order*"))
        self.assertEqual(self.counts("shop:order__start"), {"shop:order": 2})

    def test_a_program_without_a_preset_is_offered_its_pairs(self):
        said = self.record(status=2)
        self.assertIn("-e 'shop:order__start,shop:order__done'", said)
        self.assertIn("-e 'shop:lock__start,shop:lock__done'", said)
        self.assertFalse((self.folder / "sdt.evtr").exists())

    def test_a_fallback_is_chosen_only_if_no_other_preset_is(self):
        fallback = "#pragma sdt preset paying\n#pragma sdt fallback\n#pragma sdt record shop:paid\n"
        self.record("--signatures", "shop.d", text=MANUAL + fallback)
        self.assertEqual(self.probes(), self.PRESET)
        self.record("--signatures", "shop.d", text=fallback)
        self.assertEqual(self.probes(), {"paid"})

    def test_a_launcher_leads_to_the_file_that_it_runs(self):
        shutil.copy("/bin/true", self.folder / "starter")
        shutil.copy(build("shop.c"), self.folder / "server")
        for line, is_found in ("", False), ('#pragma sdt runs start* "serv*"', True):
            (self.folder / "shop.d").write_text(MANUAL + line)
            said = self.sdt("record", "--signatures", "shop.d", "--", "./starter", status=None).stderr
            self.assertEqual("using the preset shop" in said, is_found, said)

    def test_the_users_secret_words_reach_the_trace(self):
        self.record("--preset", "shop.d", text=MANUAL + '#pragma sdt secret "PIN CODE" "TOKEN"')
        self.assertRegex(self.sdt("show", "--raw").stdout, "words=.?PIN CODE,TOKEN,.*PASSWORD")

    def test_a_wrong_name_or_file_is_explained(self):
        self.assertRegex(self.record("--preset", "postgres", status=2), "the presets are .*postgresql")
        self.assertIn("declares no preset", self.record("--preset", "shop.d", text="provider shop {};", status=2))

    def test_remarks_follow_the_binary(self):
        said = self.record("--signatures", "shop.d", "-e", "shop:paid,shop:count", text=(
            '#pragma sdt warning shop:paid "for 64 bits" if __LP64__\n'
            '#pragma sdt warning shop:count "for a later version" if no_such_symbol\n'))
        self.assertEqual(re.findall("warning: (.*)", said), ["shop:paid: for 64 bits"])
        for spec, is_said in ("shop:old", True), ("mall:old", False):
            said = self.record("--signatures", "shop.d", "-e", spec, status=125,
                               text='#pragma sdt missing *:old "it went with version 2"')
            self.assertEqual("it went with version 2" in said, is_said)


class Mistakes(ShopCase):
    BARE = MANUAL[MANUAL.index("#pragma sdt preset"):].replace("order__*", "order__start, shop:order__failed")

    def test_a_slip_names_its_line_and_the_right_word(self):
        for right, wrong, meant in (
                ("sdt pair", "sdt piar", "pair"), ("sdt pair", "pair", "#pragma sdt pair"),
                ("begin=lock__start", "begin=lock__begin", "shop:lock__start"),
                ("sdt record", "std record", "#pragma sdt"),
                ("#pragma sdt hint", "#pragam sdt hint", "#pragma sdt"), ("key=item", "key=itme", "item"),
                ("key=item", "kye=item", "key"), ("identity=table", "identity=tabel", "table"),
                ("fail=order__failed", "fail=order__fail", "shop:order__failed"),
                ("end=order__done", "end=order__dnoe", "shop:order__done"),
                ("enum access flags", "enum acess flags", "access"),
                ("provider shop", "provdier shop", "provider NAME {"),
                ("probe order__done", "probe order__don", "shop:order__done")):
            with self.subTest(wrong):
                text = MANUAL.replace(right, wrong, 1)
                line = text[:text.index(wrong)].count("\n") + 1
                said = self.record("--preset", "shop.d", text=text, status=None)
                self.assertIn(f"shop.d:{line}: ", said)
                self.assertIn(f"did you mean '{meant}'?", said)
                self.assertFalse((self.folder / "sdt.evtr").exists())

    def test_the_binary_tells_the_right_word_where_nothing_is_declared(self):
        for wrong in "shop:order__faild", "shpo:order__failed":
            said = self.record("--preset", "shop.d", text=self.BARE.replace("shop:order__failed", wrong), status=None)
            self.assertRegex(said, f"shop.d:2: .*'{wrong}'.*\n.*did you mean 'shop:order__failed'")

    def test_a_file_of_the_first_release_has_none(self):
        said = self.sdt("record", "--dry-run", "--preset", ROOT / "tests/samples/signatures-0.1.d", "--",
                        programs.postgres_bin() / "postgres")
        self.assertIn("transaction__abort", said.stdout)
        self.assertNotIn("warning", said.stderr)

    def test_the_probes_of_another_version_are_no_mistake(self):
        self.record("--preset", "shop.d", text=MANUAL + (
            "#pragma sdt record shop:lock__start, shop:block__start\n"
            "#pragma sdt pair shop:block begin=block__start end=block__done key=size\n"))
        self.assertIn("lock__start", self.probes())


@both_engines
class Values(ShopCase):
    def test_enums_and_flags_have_names(self):
        self.record("--signatures", "shop.d", "-e", "shop:*start")
        self.assertEqual([hit.get("labels") for hit in self.hits()], [
            {"access": "READ"}, {"mode": "SHARED"}, {"access": "READ|WRITE"}, {"mode": "EXCLUSIVE"},
            {"access": "READ|0x8"}, None])

    def test_a_filter_takes_names_while_recording(self):
        for test, modes in ("mode == EXCLUSIVE", [2]), ('mode != "SHARED"', [2, 5]), ('mode ~ "S*"', [1]):
            self.record("--signatures", "shop.d", "-e", "shop:lock__start", "--filter", test)
            self.assertEqual([hit["args"]["mode"] for hit in self.hits()], modes)

    def test_a_signature_adds_arguments(self):
        self.record("--signatures", "shop.d", "-e", "shop:paid",
                    text="#pragma sdt arguments shop:paid(id=*(arg0+0):u32, age=*(arg0+4):u32)")
        self.assertEqual([(args["id"], args["age"]) for args in self.arguments("shop:paid")], [(41, 33), (45, 33)])

    def test_an_integer_of_another_width_keeps_its_value_and_the_declaration(self):
        said = self.record("--signatures", "shop.d", "-e", "shop:count",
                           text="provider shop { probe count(char *key, int size, int change); };")
        self.assertNotIn("warning", said)
        self.assertEqual(self.arguments("shop:count"), [{"key": "cups", "size": 200, "change": -3},
                                                        {"key": "pots", "size": 1 << 40, "change": -3}])

    def test_a_probe_whose_sites_do_not_fit_gets_one_warning(self):
        said = self.record("--signatures", "shop.d", "-e", "shop:count", text="provider shop { probe count(); };")
        self.assertEqual(said.count("the signature is not used"), 1)


class Programs(PresetCase):
    def record(self, program, *words, preset=(), env=None):
        libraries = f"{programs.libstdcxx().parent}:{program.parent}"
        return self.sdt("record", *preset, "--", program, *words, env={"LD_LIBRARY_PATH": libraries, **(env or {})})

    def test_ruby(self):
        script = "class Shop; def buy = total; def total = raise(KeyError); end; 2.times { Shop.new.buy rescue 0 }"
        done = self.record(programs.ruby(), "--disable-gems", "-e", script)
        self.assertIn("TracePoint is enabled", done.stderr)
        self.assertEqual(self.arguments("ruby:raise"), [{"class": "KeyError", "file": "-e", "line": 1}] * 2)
        self.record(programs.ruby(), "--disable-gems", "-e", "TracePoint.new {}.enable; " + script)
        self.assertEqual(self.counts("ruby:method__entry"), {"['Shop', 'buy']": 2, "['Shop', 'total']": 2})

    def test_rubys_arguments_have_names_under_a_plain_spec(self):
        done = self.record(programs.ruby(), "--disable-gems", "-e", "raise rescue 0", preset=("-e", "ruby:raise"))
        self.assertIn("--preset ruby", done.stderr)
        self.assertEqual([list(args) for args in self.arguments("ruby:raise")], [["class", "file", "line"]])

    def test_php(self):
        (self.folder / "a.php").write_text(
            "<?php class Shop { function buy() { total(); } } function total() { throw new RangeException(); }"
            "try { (new Shop)->buy(); } catch (Exception $e) {}")
        self.assertRegex(self.record(programs.php(), "-n", "a.php").stderr, "never fired: .*USE_ZEND_DTRACE=1")
        self.record(programs.php(), "-n", "a.php", env={"USE_ZEND_DTRACE": "1"})
        self.assertEqual(self.arguments("php:exception__thrown"), [{"class": "RangeException"}])
        self.assertEqual([(args["class"], args["function"]) for args in self.arguments("php:function__entry")][-2:],
                         [("Shop", "buy"), ("", "total")])
        self.assertEqual(self.counts("php:request__startup"), {str(self.folder / "a.php"): 1})

    def test_python(self):
        self.record(programs.python(), "-S", "-c", "import colorsys")
        self.assertEqual(self.counts("python:import__find__load__start")["colorsys"], 1)
        self.record(programs.python(), "-S", "-c", "def greet(): pass\ngreet(); greet()",
                    preset=("--preset", "python", "-e", "python:function__*,python:line"))
        self.assertEqual(self.counts("python:function__entry")["['greet', '<string>']"], 2)

    def test_cxx_exceptions_have_their_types(self):
        self.record(build("thrower.cc", cc="g++"))
        self.assertEqual(self.counts("libstdcxx:throw,libstdcxx:rethrow"),
                         {"std::invalid_argument": 3, "std::runtime_error": 5})

    def test_hotspots_operations_agree_with_its_log(self):
        (self.folder / "Main.java").write_text("class Main { public static void main(String[] a) { System.gc(); } }")
        done = self.record(programs.java(), "-Xlog:safepoint", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                           "-XX:TieredStopAtLevel=0", "Main.java", preset=("--preset", "hotspot"))
        logged = Counter(re.findall(r'Safepoint "(GenCollect\w+)"', done.stdout))
        self.assertEqual(logged["GenCollectFull"], 1)
        self.assertEqual({name: count for name, count in self.counts("hotspot:vmops__begin").items()
                          if name.startswith("GenCollect")}, logged)

    def test_postgresqls_locks_have_the_names_of_pg_locks(self):
        server = programs.Postgres(self).start()
        server.psql("create table t (n int); insert into t values (1)")
        recorder = self.start_recorder("-e", "postgresql:lock__wait__start,postgresql:sort__start", "-p", server.pid)
        expected = []
        for held, wanted in (("lock t", "select * from t"), ("update t set n = 2", "update t set n = 3"),
                             ("select pg_advisory_lock(1)", "select pg_advisory_lock_shared(1)")):
            psql = programs.POSTGRES_HOME / "bin/psql", "-XAtq"
            holder = self.start(*psql, env=server.env)
            holder.stdin.write(f"begin; {held}; select 'held';\n")
            holder.stdin.flush()
            wait_for(lambda: holder.stdout.readline().strip() == "held", "the lock")
            waiter = self.start(*psql, "-c", wanted, env=server.env)
            row = wait_for(lambda: server.psql("select locktype, mode from pg_locks where not granted").stdout,
                           "a wait")
            expected.append(dict(zip(("lock_type", "mode"), row.strip().split("|"))))
            holder.stdin.close()
            waiter.wait()
        server.psql("select * from generate_series(1, 9) a, t order by a desc")
        self.finish(recorder)
        labels = [hit["labels"] for hit in self.hits()]
        self.assertEqual([each for each in labels if "mode" in each], expected)
        self.assertEqual(labels[-1], {"kind": "heap"})
