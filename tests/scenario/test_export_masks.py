"""What an export gives away of the traced texts."""
import gzip
import json
import re

import test_export
from harness import KernelCase, build
from made_up import Script

EVERY_EXPORT = ("html", "perfetto", "chrome", "csv", "csv --calls", "folded --by text", "pprof --by text",
                "folded --weight time --by text", "html --by text,url")


class ExportMasks(test_export.ExportCase):
    def setUp(self):
        super().setUp()
        script = Script()
        script.add("pair", "app:q", "app:start", "app:done", "", "", "text", 1, "", "", "context", "client")
        for site in "start text:str client:str", "done text:str", "get url:str":
            script.site(site)
        first, second, commit = "select 'hush1'", "select 'hush2'", "commit /* hush3 */"
        script.hit(100, "start", first, "db://me:hush7@host")
        script.hit(200, "start", second, "")
        script.hit(300, "get", "/login?token=hush4")
        script.hit(400, "start", commit, "db://me:hush8@host", pid=20)
        script.add("blocked", 500, 10, 10, 310, "futex", 20, 20)
        script.hit(600, "done", commit, pid=20)
        script.hit(700, "done", first)
        script.hit(1000, "done", second)
        script.hit(1100, "start", "insert into t values ('hush5')", "")
        self.write(script, end=2000, off_cpu=True)

    def secrets(self, words):
        data = self.export(*words.split())
        return set(re.findall(rb"hush\d", gzip.decompress(data) if "pprof" in words else data))

    def test_only_the_page_masks_by_default(self):
        for words in EVERY_EXPORT:
            kept = self.secrets(f"{words} --literals keep")
            self.assertGreaterEqual(kept, {b"hush1", b"hush2", b"hush3"}, words)
            self.assertEqual(self.secrets(f"{words} --literals mask"), set(), words)
            self.assertEqual(self.secrets(words), set() if "html" in words else kept, words)

    def test_what_describes_a_thread_is_masked_too(self):
        self.assertIn(rb'thread\tclient=\"db://me:?@host', self.export("html"))

    def test_the_filter_is_masked_too(self):
        self.assertEqual(self.secrets("""html --filter text!="hush6" """), set())

    def test_calls_are_paired_by_their_true_texts(self):
        slices = [mark[:2] for mark in self.chrome("--literals", "mask")[1] if mark[1]]
        self.assertEqual(slices, [(100, 600), (200, 800), (400, 200)])


class ExportOfALaunch(KernelCase):
    def test_the_page_hides_the_arguments_of_the_command(self):
        program = build("requests.c")
        self.sdt("record", "-e", "app:note", "--", program, "--token", "hush", input="note 1 0 /a\n")
        for flags, ending in ([], "? ?"), (["--literals", "keep"], "--token hush"):
            page = self.sdt("export", "-f", "html", *flags).stdout
            trace = json.loads(re.search('id="trace">(.*?)</script>', page)[1])
            self.assertTrue(trace["commandLine"].endswith(f"{program} {ending}"), trace["commandLine"])
            self.assertEqual("hush" in page, bool(flags))
