"""Each command's help and its parser agree on the flags."""
from harness import Case
from helptext import commands, flags, help_of


class Flags(Case):
    def test_no_two_flags_of_a_command_share_a_spelling(self):
        for command in commands():
            spellings = [word for flag in flags(command) for word in flag[:2] if word]
            self.assertCountEqual(spellings, set(spellings), command)

    def test_the_parser_agrees_with_the_help_on_which_flags_take_a_value(self):
        for command in commands():
            for _, name, value in flags(command):
                if f"{name}[=" in help_of(command):
                    continue
                done = self.sdt(command, name if value else f"{name}=x", status=None)
                self.assertIn(done.returncode, (2, 125), (command, name))
                self.assertIn("needs a value" if value else "takes no value", done.stderr, (command, name))
