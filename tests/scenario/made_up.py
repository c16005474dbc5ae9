"""Traces with chosen times, threads and values, for the commands that analyse them."""
import functools
import subprocess

from harness import BUILD, ROOT, SANITIZED, Case, build

UNAVAILABLE = object()


class Cut(str):
    """A text that was longer."""


@functools.cache
def composer():
    sanitizers = ["-fsanitize=address,undefined"] if SANITIZED else []
    return build("compose.c", f"-I{ROOT}/src", *sanitizers, str(BUILD / "core.a"), "-lzstd", "-lm")


@functools.lru_cache(maxsize=256, typed=True)
def spell(value):
    if value is None or value is UNAVAILABLE:
        return "null" if value is None else "unavailable"
    if isinstance(value, (str, bytes)):
        return "tc"[isinstance(value, Cut)] + (value if isinstance(value, bytes) else value.encode()).hex()
    return str(value)


class Script:
    """Script("start query:str", "done") has the probes app:start and app:done; "mode:s32=1:A,2:B" has names."""

    def __init__(self, *sites):
        self.lines, self.sites, self.time = [], {}, 0
        for site in sites:
            self.site(site)

    def site(self, site):
        name, *arguments = [part for word in site.split() for part in word.split(":", 1)]
        self.sites[name] = len(self.sites)
        self.lines.append(" ".join(["site app", name, *arguments]))

    def hit(self, time, name, *values, pid=10, tid=None, comm="app", stack=()):
        self.time = time
        self.lines += [f"frame {spell(function)}" for function in stack]
        self.lines.append(" ".join([f"hit {time} {pid} {tid or pid} {spell(comm)} {self.sites[name]}",
                                    *map(spell, values)]))

    def sample(self, time, stack=(), kernel=False, period=10_000_000, pid=10, tid=None):
        self.time = time
        self.lines += [f"frame {spell(function)}" for function in stack]
        self.add("sample", time, pid, tid or pid, period, int(kernel))

    def add(self, *words):
        self.lines.append(" ".join(map(str, words)))


class MadeUpCase(Case):
    def write(self, script, end=None, whole=True, off_cpu=False, on_cpu=False):
        """Writes sdt.evtr."""
        lines = script.lines + [f"end {end or script.time}"] * whole
        with open(self.folder / "sdt.evtr", "wb") as trace:
            subprocess.run([composer(), *["on-cpu"] * on_cpu, *["off-cpu"] * off_cpu],
                           input="\n".join(lines).encode() + b"\n", stdout=trace, check=True)
