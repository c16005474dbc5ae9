"""The commands and their flags, as --help gives them."""
import functools
import re
import subprocess

from harness import SDT


@functools.cache
def help_of(*command):
    return subprocess.check_output([SDT, *command, "--help"], text=True)


def commands():
    listing = help_of().split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def flags(command):
    """Each is its letter or None, its name, and its value's placeholder or None if it needs no value."""
    options = help_of(command).split("\nOptions:\n")[1].split("\nExamples:\n")[0]
    return [match.groups() for match in re.finditer(r"^  (?:(-\w), |    )(--[\w-]+)(?: (\S+)|\[=\w+\])?  ", options, re.M)]
