"""Completion, in the real shells: bash and zsh get their keys through a terminal."""
import os
import pty
import select

from harness import BUILD, ROOT, Case, build, need, wait_for
from helptext import commands, flags

SCRIPTS = ROOT / "src/packaging/completion"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
TICKER = ["ticker:pair", "ticker:text", "ticker:tick"]

# What is typed, and the word that a tab makes of its end.
LINES = [
    ("sdt rec", "record"),
    ("sdt record --max-st", "--max-string"),
    ("sdt record -b ./ticker -e ticker:p", "ticker:pair"),
    ("sdt record -b ./ticker -e 'ticker:p", "ticker:pair"),
    ("sdt record -b ./ticker -e ticker:pair,ticker:te", "ticker:pair,ticker:text"),
    ("sdt record --binary=./ticker --event=ticker:p", "--event=ticker:pair"),
    ("sdt record -e python:function__en", "python:function__entry"),
    ("sdt record -b ./tick", "./ticker"),
    ("sdt record --binary=./tick", "--binary=./ticker"),
    ("sdt record -e a:b -- sdt clea", "cleanup"),
    ("sdt list tick", "ticker"),
    ("sdt export --format perf", "perfetto"),
    ("sdt top --preset postg", "postgresql"),
    ("sdt record --preset ./tick", "./ticker"),
    ("sdt record --engine b", "bpf"),
    ("sdt why tick", "ticker"),
    ("sdt diff tick", "ticker"),
    ("sdt export --weight t", "time"),
    ("sdt cache cl", "clear"),
]


class CompletionCase(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "ticker").symlink_to(build("ticker.c"))
        (self.folder / "home").mkdir()
        self.env.update(PATH=f"{BUILD}:{self.env['PATH']}", HOME=str(self.folder / "home"), TERM="xterm")


class Offers(CompletionCase):
    def offers(self, *words):
        kind, *lines = self.sdt("complete", *words).stdout.splitlines()
        self.assertEqual(kind, "words")
        return sorted(line.split("\t")[0] for line in lines)

    def test_every_command_and_flag(self):
        self.assertEqual(self.offers(""), sorted(commands()))
        for command in commands():
            self.assertEqual(self.offers(command, "-"),
                             sorted(word for flag in flags(command) for word in flag[:2] if word))

    def test_probes_of_a_binary_a_process_and_the_cache(self):
        self.assertEqual(self.offers("list", "ticker", "-e", ""), TICKER)
        ticker = self.start("./ticker")
        print("sem", file=ticker.stdin, flush=True)
        ticker.stdout.readline()
        self.assertEqual(self.offers("record", f"-gp{ticker.pid}", "-e", "tick"), TICKER)
        self.assertIn(str(ticker.pid), self.offers("record", "-p", ""))
        self.assertEqual(self.offers("record", "-e", "tick"), [])
        self.sdt("cache", "add", build("ticker.c"))
        self.assertEqual(self.offers("record", "-e", "tick"), TICKER)

    def test_bad_sources_give_nothing_at_once(self):
        os.mkfifo(self.folder / "fifo")
        for words in (["record", "-b", "fifo"], ["record", "-b", "missing"], ["record", "-p", "x,"],
                      ["show", "fifo"], ["show", "-"], ["show", "ticker"], ["show"], ["unknown"]):
            self.assertEqual(self.offers(*words, "-e", ""), [], words)

    def test_a_name_that_a_shell_would_act_on_is_not_offered(self):
        hostile = build("ticker.c").read_bytes().replace(b"\0pair\0", b"\0`id`\0").replace(b"\0text\0", b"\0a\nb\x1b\0")
        (self.folder / "hostile").write_bytes(hostile)
        self.assertEqual(self.offers("record", "-b", "hostile", "-e", ""), ["ticker:tick"])


class Shells(CompletionCase):
    def check_in_terminal(self, setup, *shell):
        """Completes each line, then has the shell print its words in place of running it."""
        terminal, inner = pty.openpty()
        self.addCleanup(os.close, terminal)
        process = self.start("setsid", "--ctty", *shell, stdin=inner, stdout=inner, stderr=inner)
        self.addCleanup(process.kill)
        os.close(inner)
        screen = bytearray()

        def type_keys(keys, number):
            def has_prompt():
                while select.select([terminal], [], [], 0)[0]:
                    screen.extend(os.read(terminal, 65536))
                return f"ready{number}>".encode() in screen

            os.write(terminal, f"{keys}; PS1='ready'{number}'>'\n".encode())
            wait_for(has_prompt, f"the prompt after {keys!r}", 60)

        type_keys(setup, 0)
        for number, (typed, expected) in enumerate(LINES, 1):
            type_keys(f"{typed}\t\x01printf '%s\\n' >words \x05", number)
            self.assertEqual((self.folder / "words").read_text().splitlines()[-1], expected, typed)

    def test_bash(self):
        need("bash", BASH_COMPLETION)
        self.check_in_terminal(f". {BASH_COMPLETION}; . {SCRIPTS}/sdt.bash", "bash", "--norc", "-i")

    def test_zsh(self):
        need("zsh")
        (self.folder / "home/_sdt").symlink_to(SCRIPTS / "sdt.zsh")
        self.check_in_terminal("fpath=(~ $fpath); bindkey -e; autoload compinit; compinit -u -D", "zsh", "-f", "-i")

    def test_fish(self):
        need("fish")
        for typed, expected in LINES:
            done = self.execute("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                                SCRIPTS / "sdt.fish", typed)
            self.assertEqual([line.split("\t")[0] for line in done.stdout.splitlines()], [expected], typed)
            self.assertEqual(done.stderr, "")
