"""--filter gives the same hits in the kernel, in the recorder and on a stored trace."""
import re

from harness import TRACEFS, KernelCase, alone, both_engines, build, only_with

SPEC = "numbers:row(n,big,low,parity:str)"
FILTERS = {
    "n > 100": lambda n: n > 100,
    "n >= -5 && n < 3 || n == -300": lambda n: -5 <= n < 3 or n == -300,
    "big < -1099511627776 && !(low & 0x81)": lambda n: n < -1 and not n & 0x81,
    "low >= 250 && arg0 != -1 && low < 1000": lambda n: n % 256 >= 250 and n != -1,
    '!(n > 0 && parity ~ "o*")': lambda n: not (n > 0 and n % 2),
    'n < -290 || parity == "odd"': lambda n: n < -290 or n % 2,
    "n > 0.25k || big <= -256 TB": lambda n: n > 250 or n <= -256,
    "n == 4294967295": lambda n: False,
}


@both_engines
class Filter(KernelCase):
    def numbers(self, *words):
        return [hit["args"]["n"] for hit in self.sdt_json("show", *words) if hit["type"] == "hit"]

    def instance(self):
        [name] = {path.name for path in (TRACEFS / "instances").iterdir()} - set(self.kernel_before[1])
        return TRACEFS / "instances" / name

    @only_with("tracefs")
    @alone
    def test_the_kernel_accepts_every_form_of_the_translation(self):
        recorder = self.start_recorder("-e", SPEC, "-b", build("numbers.c", "-O2"), "--filter",
                                       "(n > -5 && big < -7 || big == 1) && !(low & 0x81)")
        [event] = re.findall(r"^p:(sdtrec_\S+) ", (TRACEFS / "uprobe_events").read_text(), re.M)
        text = (self.instance() / "events" / event / "filter").read_text()
        self.finish(recorder)
        self.assertIn("!(", text)
        self.assertNotIn("parse_error", text)

    def test_recording_and_showing_agree_with_arithmetic(self):
        for level in "-O0", "-O2":  # in memory, and in parts of registers
            program = build("numbers.c", level)
            self.sdt("record", "-e", SPEC, "-o", "all.evtr", "--", program)
            for text, passes in FILTERS.items():
                with self.subTest(level=level, filter=text):
                    expected = [n for n in range(-300, 300) if passes(n)]
                    self.sdt("record", "-e", SPEC, "--filter", text, "--", program)
                    self.assertEqual(self.numbers(), expected)
                    self.assertEqual(self.numbers("--filter", text, "all.evtr"), expected)

    @only_with("tracefs")
    @alone
    def test_the_kernel_keeps_refused_hits_out_of_the_buffer(self):
        ticker = self.start(build("ticker.c"))
        recorder = self.start_recorder("-e", "ticker:tick", "--filter", "arg0 == 0 && arg1 >= 49990", "-p", ticker.pid)
        print(50000, file=ticker.stdin, flush=True)
        ticker.stdout.readline()
        statistics = [line.split(": ") for path in self.instance().glob("per_cpu/*/stats")
                      for line in path.read_text().splitlines()]
        self.finish(recorder)
        self.assertLess(sum(int(n) for name, n in statistics if name in ("entries", "overrun", "read events")), 5000)
        self.assertEqual([hit["args"]["arg1"] for hit in self.hits()], list(range(49990, 50000)))

    def test_a_cut_text_is_not_taken_for_whole(self):
        """Of "even" and "odd", 3 bytes are kept."""
        cut = "-e", SPEC, "--max-string", 3
        program, even = build("numbers.c"), list(range(-300, 300, 2))
        self.sdt("record", *cut, "-o", "all.evtr", "--", program)
        for text, expected, is_known in [('parity ~ "*n"', even, False), ('parity == "even"', even, False),
                                         ('parity !~ "o*"', even, True), ('parity == "eve"', [], True)]:
            live = self.sdt("record", *cut, "--filter", text, "--", program)
            stored = self.sdt("show", "--filter", text, "all.evtr")
            self.assertEqual(self.numbers(), expected, text)
            self.assertEqual(stored.stdout.count("numbers:row"), len(expected), text)
            for done in live, stored:
                self.assertEqual("kept 300 hits that may not match" not in done.stderr, is_known, text)

    @only_with("tracefs")
    def test_a_bad_filter_is_refused_before_the_command_runs(self):
        for text, message in ("n >", "expected a number"), ("m > 1", "argument 'm'"), ("parity > 1", "type str"):
            done = self.sdt("record", "-e", SPEC, "--filter", text, "--", build("numbers.c"), status=None)
            self.assertIn(done.returncode, (2, 125))
            self.assertIn(message, done.stderr)
            self.assertFalse((self.folder / "sdt.evtr").exists())
