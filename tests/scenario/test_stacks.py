"""-g: user stacks of programs without frame pointers."""
import shutil

import programs
from harness import M32, KernelCase, both_engines, build, only_with

CHAIN = ["inner", "middle", "outer", "spawn", "main"]
PLAIN = ("-fomit-frame-pointer",)


def names(hit):
    return [frame["function"] for frame in hit["stack"]]


@both_engines
class Stacks(KernelCase):
    def record(self, spec, *command, **options):
        self.sdt("record", "-g", "-e", spec, "--", *command, **options)
        return self.hits()

    def test_a_known_chain_in_forked_children(self):
        for cc, *flags in (["gcc"], ["gcc", "-O0", "-fno-omit-frame-pointer", "-no-pie"], ["gcc", *M32],
                           ["gcc", "-static"], ["clang", "-fuse-ld=lld"],
                           ["gcc", "-g", "-gz", "-fno-asynchronous-unwind-tables"]):
            with self.subTest(cc=cc, flags=flags):
                hits = self.record("chain:here", build("chain.c", *PLAIN, *flags, cc=cc), "fork", 20)
                self.assertEqual(len({hit["pid"] for hit in hits}), 20)
                for hit in hits:
                    self.assertEqual(names(hit)[:5], CHAIN)
                    self.assertEqual(names(hit)[-1], "_start")
                    self.assertFalse(hit.get("stack_cut"))

    def test_names_come_from_a_debug_file_and_are_never_guessed(self):
        program = shutil.copy(build("chain.c", *PLAIN), self.folder)
        self.execute("objcopy", "--only-keep-debug", program, "chain.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=chain.debug", program)
        [named] = self.record("chain:here", program, "fork", 1)
        self.assertEqual(names(named)[:5], CHAIN)
        (self.folder / "chain.debug").unlink()
        [bare] = self.record("chain:here", program, "fork", 1)
        self.assertEqual(names(bare)[:5], [None] * 5)
        self.assertEqual([frame["address"] for frame in bare["stack"]], [frame["address"] for frame in named["stack"]])

    def test_names_come_from_gnu_debugdata_and_dynsym_together(self):
        program = programs.with_mini_debug_info(self, build("chain.c", *PLAIN, "-rdynamic"))
        [hit] = self.record("chain:here", program, "fork", 1)
        self.assertEqual(names(hit)[:5], CHAIN)

    def test_call_frame_information_that_zstd_compressed(self):
        original = build("chain.c", *PLAIN, "-g", "-fno-asynchronous-unwind-tables")
        self.execute("objcopy", "--compress-debug-sections=zstd", original, "chain")
        self.assertRegex(self.execute("readelf", "-SW", "chain").stdout, r"\.debug_frame .* C ")
        [hit] = self.record("chain:here", "./chain", "fork", 1)
        self.assertEqual(names(hit)[:5], CHAIN)

    @only_with("tracefs")
    def test_a_stack_that_ends_early_is_marked(self):
        [deep] = self.record("chain:here", build("chain.c", *PLAIN), "deep")
        self.assertEqual(names(deep), ["inner", "middle", "roomy"])
        self.assertIn("deeper than", deep["stack_cut"])
        [blind] = self.record("chain:here", build("chain.c", "-fno-asynchronous-unwind-tables"), "deep")
        self.assertEqual(names(blind), ["inner"])
        self.assertIn("without call frame information", blind["stack_cut"])

    def test_a_table_that_would_exhaust_memory_is_not_used(self):
        [hit] = self.record("chain:here", build("chain.c", *PLAIN, "-DHUGE_REGISTER"), "deep")
        self.assertEqual(names(hit), ["inner"])
        self.assertIn("without call frame information", hit["stack_cut"])

    def test_who_throws(self):
        [hit] = self.record("libstdcxx:throw", build("checkout.cc", *PLAIN, cc="g++"),
                            env={"LD_LIBRARY_PATH": str(programs.libstdcxx().parent)})
        self.assertEqual(names(hit)[:4], ["__cxa_throw", "shop::Cart::pay(int)", "shop::checkout(shop::Cart&)", "main"])
        self.assertEqual(hit["stack"][0]["binary"], str(programs.libstdcxx()))

    def test_a_running_server_of_debians(self):
        server = programs.Postgres(self).start()
        recorder = self.start_recorder("-g", "-e", "postgresql:query__execute__start", "-p", server.pid)
        server.psql("select 1")
        self.finish(recorder)
        [hit] = self.hits()
        self.assertEqual([name for name in names(hit) if name in ("PortalRun", "PostgresMain")],
                         ["PortalRun", "PostgresMain"])
