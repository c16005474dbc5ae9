"""Tests of the jump engine. Run as root, they start each recorder as nobody, where no tracefs is mounted."""
import functools
import os
import shutil
from pathlib import Path

from harness import BUILD, SDT, TRACEFS, Case, KernelCase, has_namespaces, need_namespaces, run_folder
from programs import NOBODY

NO_TRACEFS = ["unshare", "--mount", "sh", "-c", f'umount -q -l {TRACEFS}; exec "$@"', "sh"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY['user']}", f"--regid={NOBODY['group']}", "--clear-groups"]


@functools.cache
def public_sdt() -> Path:
    """The build may lie in a folder that nobody cannot enter."""
    shutil.copy(BUILD / "libsdt-jump.so", run_folder())
    return Path(shutil.copy(SDT, run_folder()))


def need_jump(case: Case) -> None:
    if not (BUILD / "libsdt-jump.so").exists():
        case.skipTest("sdt was built without the jump engine")


class JumpCase(Case):
    """No engine is named: without root, `auto` must take this one."""

    start_recorder, finish = KernelCase.start_recorder, KernelCase.finish

    def setUp(self) -> None:
        need_jump(self)
        super().setUp()
        self.folder.chmod(0o777)

    def words(self, command: tuple) -> list[str]:
        words = super().words(command)
        at = words.index(str(SDT)) if str(SDT) in words[:-1] else None
        if at is None or words[at + 1] not in ("record", "trace", "top", "doctor") or "bpf" in words:
            return words
        if "unshare" in words[:at]:
            need_namespaces()
        prefix = NO_TRACEFS * has_namespaces() + AS_NOBODY * (os.geteuid() == 0)
        return [*words[:at], *prefix, str(public_sdt()), *words[at + 1:]]


def with_jump(name: str, case: type, *tests: str) -> type:
    """These tests of a KernelCase, or all that are not for one other engine, as a JumpCase."""
    members = {}
    for base in reversed(case.__mro__[:case.__mro__.index(KernelCase)]):
        members.update({key: value for key, value in vars(base).items() if not key.startswith("__")})
    tests = tests or tuple(key for key, value in members.items() if not hasattr(value, "only_engine"))
    assert set(tests) <= set(members), set(tests) - set(members)
    kept = {key: getattr(value, "__wrapped__", value) if key in tests else value
            for key, value in members.items() if key in tests or not key.startswith("test")}
    return type(name, (JumpCase,), {**kept, "engine": None, "__module__": "test_jump_shared"})
