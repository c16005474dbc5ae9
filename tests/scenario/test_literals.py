"""A planted password is found in nothing that is passed on, unless --literals says so."""
from harness import KernelCase, build

SPELLINGS = ["alter user u password 'S3cret1'", 'alter user u PASSWORD "S3cret2"', "alter user u Password $$S3cret3$$",
             "create user u identified  by S3cret4", "GET /login?user=u&token=S3cret5"]
LITERAL = "select 'Literal'"
PROBES = "-e", "app:request__*(path:str)"
PRESET = """
provider app { probe request__start(char *path); probe request__done(char *path); };
#pragma sdt preset app "requests"
#pragma sdt record app:request__*
#pragma sdt pair app:request begin=request__start end=request__done key=path normalize
"""


class Literals(KernelCase):
    def setUp(self):
        super().setUp()
        (self.folder / "app.d").write_text(PRESET)

    def serve(self, *words):
        lines = "".join(f"call 1 2000 {text}\n" for text in [*SPELLINGS, LITERAL])
        return self.sdt(*words, "--", build("requests.c"), "--token=S3cret6", input=lines)

    def passed_on(self, *flags):
        """The metrics, the slow lines and the page."""
        self.serve("top", *flags, "--prometheus", "sdt.prom")
        slow = self.serve("record", *flags, "--slower-than", "1ms").stderr
        keeping = flags[flags.index("--literals"):] if "--literals" in flags else ()
        return (self.folder / "sdt.prom").read_text(), slow, self.sdt("export", "-f", "html", *keeping).stdout

    def test_only_the_trace_and_its_plain_readers_have_it(self):
        for text in self.passed_on("--preset", "app.d"):
            self.assertIn("alter user u password ?", text)
            self.assertNotRegex(text, "S3cret|Literal'")
        self.assertEqual([hit["args"]["path"] for hit in self.hits()][::2], [*SPELLINGS, LITERAL])

    def test_a_text_that_is_no_statement_loses_its_secrets_only(self):
        self.serve("top", *PROBES, "--by", "path", "--prometheus", "sdt.prom")
        for text in (self.folder / "sdt.prom").read_text(), *self.passed_on(*PROBES)[1:]:
            self.assertIn("Literal", text)
            self.assertNotIn("S3cret", text)

    def test_a_statement_is_one_without_its_preset_and_under_any_name(self):
        for name in "path", "renamed":
            flags = "--signatures", "app.d", "-e", f"app:request__*({name}:str)"
            self.serve("top", *flags, "--by", name, "--prometheus", "sdt.prom")
            for text in (self.folder / "sdt.prom").read_text(), *self.passed_on(*flags)[1:]:
                self.assertIn("select ?", text)
                self.assertNotRegex(text, "S3cret|Literal'")

    def test_mask_says_if_it_knows_no_statement(self):
        self.assertIn("no text is declared a statement", self.serve("record", *PROBES, "--literals", "mask").stderr)
        self.assertNotIn("warning", self.serve("record", "--preset", "app.d", "--literals", "mask").stderr)

    def test_keep_keeps_it(self):
        for text in self.passed_on("--preset", "app.d", "--literals", "keep"):
            self.assertIn("S3cret2", text)

    def test_mask_keeps_it_out_of_the_trace_and_off_the_screen(self):
        flags = "--preset", "app.d", "--literals", "mask"
        self.serve("record", *flags)
        self.assertEqual(self.sdt_json("why", "--by", "pid")[0]["count"], 6)
        for text in ((self.folder / "sdt.evtr").read_text("latin-1"), self.serve("trace", *flags).stdout,
                     self.serve("top", "--json", *flags).stdout):
            self.assertIn("select ?", text)
            self.assertNotRegex(text, "S3cret|Literal")
