"""Values behind pointers: members, arrays, wide texts, variables, and the names of values."""
import os
import shutil

from harness import FIXTURES, Case, KernelCase, both_engines, build, need
from value_case import ValueCase

BUILDS = [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2"), ("clang", "-O0")]
SPLIT_BUILDS = [("gcc", "-O2", "-gsplit-dwarf"), ("gcc", "-O0", "-gsplit-dwarf", "-gdwarf-4")]


def members(*flags, cc="gcc"):
    return build("members.c", FIXTURES / "members_hidden.c", *flags, cc=cc)


def shared():
    library = build("members_shared.c", "-DLIBRARY", "-shared", "-fPIC")
    return build("members_shared.c", library, f"-Wl,-rpath,{library.parent}"), library


@both_engines
class Expressions(ValueCase):
    def check(self, probe, own, expected, program):
        """Asks for each expression, and compares the first hit with what it should give."""
        items = [f"v{i}={text}" for i, text in enumerate(expected)]
        hit = self.record(f"{probe}({','.join(own + items)})", program)[0]
        self.assertEqual({text: hit["args"][f"v{i}"] for i, text in enumerate(expected)}, expected)
        return hit

    def test_members_are_found_whoever_compiled_them(self):
        for cc, *flags in *BUILDS, *SPLIT_BUILDS:
            with self.subTest(cc=cc, flags=flags):
                self.check("app:handle", [], {
                    "arg0->id": 7, "arg0->conn->peer": "10.0.0.1", "arg0->items[2].x": 5, "arg0->ratio": 1.5,
                    "arg0->negative": -3, "arg0->tag": "full", "arg0->grid[1]": [4, 5, -6],
                    "arg0->hidden->secret": 42, "*arg1": 12, "arg2[1]": "one", "arg0->title": "Größe",
                    "last.port": 443, "current_query": "select 1",
                }, members("-g", *flags, cc=cc))

    def test_an_operand_that_is_a_member_or_an_address_has_its_type(self):
        for cc, level in BUILDS:
            with self.subTest(cc=cc, level=level):
                self.check("app:indirect", [], {"arg0->port": 8080, "arg1->peer": "local", "arg2->port": 443},
                           members("-g", level, cc=cc))

    def test_types_counts_and_casts(self):
        hit = self.check("app:handle", ["r", "_", "_"], {
            "r->state": 1, "r->access": 5, "r->small": 5, "r->done": True, "r->hash": "0100fe02",
            "r->grid": [1, 2, 3, 4, 5, -6], "r->data:str[r->size]": "abc", "r->data:str[2]": "ab",
            "((connection_t *)r->context)->port": 8080, "r->negative:u8": 253, "&r->items[1]:s32[2]": [3, 4],
            "(*r).ratio:f64": 1.5, "banner": "welcome", "*count": 12,
        }, members("-g", "-O2"))
        self.assertEqual(hit["labels"], {"v0": "RUNNING", "v1": "READ|EXECUTE"})

    def test_offsets_and_variables_need_no_debug_data(self):
        self.check("app:handle", [], {
            "*arg0:s64": 7, "*(arg0+8):str": "/index", "*(*(arg0+32)+0):u16": 8080, "arg0+56:s32[4]": [1, 2, 3, 4],
            "arg2[1]:str": "one", "current_query:str": "select 1", "banner:str": "welcome", "counter:s64": -5,
            "*(&last+8):str": "last",
        }, members("-s", "-rdynamic"))

    def test_arrays_wide_texts_and_errno(self):
        first, second = self.record("app:buffers(hash:bytes[4],v:s32[3],f:f64[n],n,name,wide:str32,err:errno)",
                                    members("-g", "-O2"))
        self.assertEqual(first["args"], {"hash": "ab00cd01", "v": [7, -8, 9], "f": [0.5, -2, 8], "n": 3,
                                         "name": "Ord€rs 😀", "wide": "wide 😀", "err": 2, "state": 1})
        self.assertEqual(first["labels"], {"err": "ENOENT", "state": "RUNNING"})
        self.assertEqual(second["args"], {"hash": None, "v": None, "f": None, "n": -1, "name": "a\ufffdb",
                                          "wide": "", "err": -13, "state": -1})
        self.assertEqual(second["labels"], {"err": "EACCES", "state": "FAILED"})
        self.assertEqual(second["unavailable"], {"f": "its length is negative"})

    def test_wide_text_is_cut_between_characters(self):
        hit = self.record("app:buffers(_,_,_,_,name:str16,_,_,_)", members("-g", "-O2"), flags=["--max-string=8"])[0]
        self.assertEqual((hit["args"], hit["truncated"]), ({"name": "Ord€rs "}, ["name"]))

    def test_a_bad_pointer_on_the_way_gives_null_and_a_reason(self):
        hits = self.record("app:bad(_,id=r->id,path=r->path,port=r->conn->port,peer=r->conn->peer,up=r->parent->id)",
                           members("-g", "-O2"))
        self.assertEqual([list(hit["args"].values()) for hit in hits],
                         [[7, "/index", 8080, "10.0.0.1", None], [None] * 5, [None] * 5, [7] + [None] * 4])
        for hit in hits:
            self.assertEqual(set(hit["unavailable"]), {name for name, value in hit["args"].items() if value is None})
        self.assertIn("NULL", hits[0]["unavailable"]["up"])

    def test_classes(self):
        for cc in "g++", "clang++":
            with self.subTest(cc=cc):
                hit = self.check("shop:sell", [], {
                    "arg0->kind": 200, "arg0->name": "crate", "item.price": 2.5, "item.stock": 99,
                    "item.Priced.both": 2, "item.label": "Kiste", "shop::orders": 31, "shop::Item::made": 4,
                }, build("members_classes.cc", "-g", cc=cc))
                self.assertEqual(hit["labels"], {"v0": "Large"})

    def test_a_library_s_variable_is_the_copy_that_the_program_uses(self):
        program, library = shared()
        self.assertEqual(self.values(f"both:work@{library}(text:str,level=shared_level:s32)", program),
                         [["library", 41]])

    def test_an_array_noted_with_its_size(self):
        for cc in "gcc", "clang":
            with self.subTest(cc=cc):
                program = build("sized_arrays.c", cc=cc)
                self.assertEqual(self.values("sized:text(t:str),sized:numbers(v:s32[3])", program),
                                 [["a literal"], ["on the stack"], [[4, 5, 6]]])
        self.assertEqual(self.values("sized:tiny(t:str)", build("sized_arrays.c", cc="gcc")), [["abc"]])

    def test_further_arguments_serve_in_filters_and_readers(self):
        spec = "app:bad(r,id=r->id,port=r->conn->port)"
        self.assertEqual(len(self.record(spec, members("-g", "-O2"), flags=["--filter", "id == 7"])), 2)
        shown = self.sdt_json("show", "-e", spec, "--filter", "port == 8080")
        self.assertEqual([event["args"]["port"] for event in shown if event["type"] == "hit"], [8080])
        self.assertIn("was not recorded", self.sdt("show", "-e", "app:bad(x=r->id)", status=2).stderr)


class Selecting(KernelCase):
    def probes(self, *words):
        return [event["args"] for event in self.sdt_json("show", *words) if event["type"] == "hit"]

    def test_a_spec_types_each_binary_s_probe(self):
        program, library = shared()
        self.sdt("record", "-e", f"work@{program}(n),work@{library}(text:str)", "--", program)
        self.assertEqual(self.probes(), [{"n": 7}, {"text": "library"}])
        self.assertEqual(self.probes("-e", f"work@{program}"), [{"n": 7}])
        self.assertIn("cannot name a binary", self.sdt("report", "--latency", "work@a,work@b", status=2).stderr)

    def test_a_bare_name_must_be_one_provider_s(self):
        program, _ = shared()
        self.assertRegex(self.sdt("record", "-e", "twice", "--", program, status=2).stderr,
                         "several providers .*\n.*'second:twice' or 'first:twice'")
        self.assertIn("'both:*' is all", self.sdt("record", "-e", "both", "--", program, status=2).stderr)
        self.sdt("record", "-e", "*:*", "--", program)
        self.assertEqual(len(self.probes("-e", "work")), 2)
        self.assertIn("several providers", self.sdt("show", "-e", "twice", status=2).stderr)

    def test_a_packed_bit_field_of_full_width_is_right_or_null(self):
        for cc in "gcc", "clang":
            with self.subTest(cc=cc):
                self.sdt("record", "-e", "handle(x=packed.full)", "--", members("-g", "-O2", cc=cc))
                hit = self.hits()[0]
                if cc == "clang" and hit["args"]["x"] is None:
                    self.assertIn("position of this bit field", hit["unavailable"]["x"])
                else:
                    self.assertEqual(hit["args"]["x"], 3413)

    def test_a_plain_spec_gets_wide_text_and_names_of_values(self):
        self.sdt("record", "-e", "app:buffers", "--", members("-g", "-O2"))
        hit = self.hits()[0]
        self.assertEqual(hit["args"]["name"], "Ord€rs 😀")
        self.assertEqual((hit["args"]["state"], hit["labels"]), (1, {"state": "RUNNING"}))


class Listing(Case):
    def refusal(self, item, program, probe="app:handle"):
        return self.sdt("list", "-e", f"{probe}({item})", program, status=2).stderr

    def test_members_are_listed(self):
        text = self.sdt("list", "-v", "-e", "handle", members("-g", "-O2")).stdout
        for line in ("r->id  s64", "r->path  str", "r->conn  connection_t *", "r->ratio  f32", "r->hash  bytes[4]",
                     "r->grid  s16[6]", "r->title  str32"):
            self.assertIn(f" {line}\n", text)

    def test_a_listed_probe_is_a_spec(self):
        program = members("-g", "-O2")
        spec = "app:handle(r:ptr, _, _, id=r->id:s64, s=r->data:str[r->size], g=r->grid[1]:s16[3])"
        self.assertIn(spec, self.sdt("list", "-e", "app:handle(r,_,_,id=r->id,s=r->data:str[r->size],g=r->grid[1])",
                                     program).stdout)

    def test_a_wrong_expression_names_its_fault(self):
        for item, expected in {
            "x=r->pth": "did you mean 'path'?",
            "x=r->conn->zzzzzz": "it has port, peer",
            "x=r->items[3]": "outside an array of 3",
            "x=r->id->x": "not a struct",
            "x=*r->size": "not a pointer",
            "x=r->context->port": "(struct request *)",
            "x=((struct none *)r)->x": "no type 'none'",
            "x=nowhere": "not an argument, nor a variable",
            "x=arg3": "has no arg3",
            "x=r->ratio:s32": "cannot be read as s32",
            "x=r->size:str": "not a pointer",
            "x=r->data:str[r->path]": "not an integer",
            "x=r" + "->parent" * 8 + "->id": "limit of 8 pointers",
            ",".join(f"x{i}=r->id" for i in range(14)): "limit of 16 arguments",
        }.items():
            with self.subTest(item=item):
                self.assertIn(expected, self.refusal(item, members("-g", "-O2")))

    def test_a_member_that_has_no_one_place_is_refused_or_null(self):
        program = build("members_classes.cc", "-g", cc="g++")
        self.assertIn("several base classes", self.refusal("x=item.both", program, "shop:sell"))
        self.assertIn("virtual base",
                      self.sdt_json("list", "-e", "sell(x=item.owners)", program)[0]["args"][1]["unavailable"])

    def test_a_separate_debug_file_serves(self):
        shutil.copy(members("-g", "-O2"), self.folder / "app")
        self.execute("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
        self.assertIn("x=r->hidden->secret:s32", self.sdt("list", "-e", "handle(x=r->hidden->secret)", "app").stdout)

    def test_a_dwo_file_is_found_beside_the_binary_and_not_trusted(self):
        self.execute("gcc", "-O2", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE", FIXTURES / "members.c",
                     FIXTURES / "members_hidden.c", "-o", "app")
        (self.folder / "moved").mkdir()
        self.execute("sh", "-c", "mv app *.dwo moved")
        dwo, = self.folder.glob("moved/*members.dwo")
        os.mkfifo(self.folder / dwo.name)
        self.assertIn(":s32", self.sdt("list", "-e", "handle(x=r->hidden->secret)", "moved/app").stdout)
        for content in dwo.read_bytes()[:900], next(self.folder.glob("moved/*hidden.dwo")).read_bytes():
            dwo.write_bytes(content)
            self.assertIn("split DWARF", self.refusal("x=arg0->hidden", "moved/app", "app:handle"))

    def test_missing_debug_data_gets_the_package_and_the_offset_form(self):
        postgres = "/usr/lib/postgresql/15/bin/postgres"
        need(postgres)
        self.env["SDT_DEBUG_DIR"] = str(self.folder)
        self.assertRegex(self.refusal("x=arg0->x", postgres, "query__start"),
                         r"install postgresql-15-dbgsym; or .*\*\(arg0\+16\):u32")
        listed = self.sdt_json("list", "-e", "query__start(q=debug_query_string:str)", postgres)
        self.assertEqual(listed[0]["args"][-1], {"name": "q", "type": "str", "expression": "debug_query_string"})
