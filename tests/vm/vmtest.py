#!/usr/bin/env python3
"""Run tests on Debian's own kernels, in machines that qemu emulates without a network."""
import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import rootfs

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["Makefile", "docs", "include", "probe-cache", "src", "tests"]
# What depends most on the kernel or the architecture. A class's twin for BPF matches as well.
DEFAULT_TESTS = [
    "test_values.Portable", "test_values.Types", "test_value_notes", "test_bpf_values.AcrossEngines",
    "test_bpf_values.Memory", "test_bpf_values.Filters", "test_bpf_preemption",  # values
    "test_fork_exec_rename_and_exit", "test_pids_cover_threads_and_children", "test_pid_from_inside_a_pid_namespace",
    "test_set_uid_exec_is_not_an_exit", "test_bpf_target.Target", "Overlays.test_a_process_from",  # processes
    "test_cgroups.MembersBpf", "test_cgroups.Outsiders", "OwnPager", "Valgrind",  # harm
    "test_each_loss_stands_at_its_gap", "test_a_loss_at_the_end_of_a_burst",
    "test_recorded_and_lost_make_what", "test_texts_of_every_size", "test_hits_that_leave",  # losses
    "test_jump.Behaviour", "test_jump.Late", "test_jump.Losses", "shared.Portable", "shared.Types",  # without uprobes
    "test_who_throws", "test_a_large_frame_in_the_first_thread",  # stacks
    "test_samples.Samples", "test_runtimes.Python.test_3_11", "test_names_follow_the_file",
    "test_each_kind_of_request",  # --on-cpu
    "Waits.test_time_on", "Waits.test_the_thread_that",  # --off-cpu
    "test_reconcile_reuse", "test_reconcile_faults.Guardian", "test_bpf_target.Endings.test_a_kill",  # reuse, kills
]


@dataclass(frozen=True)
class Architecture:
    name: str
    triple: str
    qemu: str
    console: str


AMD64 = Architecture("amd64", "x86_64-linux-gnu", "qemu-system-x86_64 -machine q35 -cpu Nehalem", "ttyS0")
ARM64 = Architecture("arm64", "aarch64-linux-gnu", "qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0")
GUESTS = {"6.1-amd64": ("boot/vmlinuz-6.1.*", AMD64), "6.12-amd64": ("boot/vmlinuz-6.12.*", AMD64),
          "newest-amd64": ("usr/lib/modules/*+deb13-*/vmlinuz", AMD64), "6.1-arm64": ("boot/vmlinuz-6.1.*", ARM64)}


def cross_build(architecture, root, build, target):
    """Links against the guest's own libraries, so the host may be of any kind."""
    env = {**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(root),
           "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{architecture.triple}/pkgconfig:{root}/usr/share/pkgconfig"}
    env.pop("MAKEFLAGS", None)
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", ROOT, target, f"BUILD={build}",
                    f"CC=clang --target={architecture.triple} --sysroot={root}", "LDFLAGS=-fuse-ld=lld"],
                   env=env, check=True)


def pack(archive, build, command):
    """The guest reads this archive as its second disk."""
    script = archive.with_suffix(".sh")
    script.write_text(command + "\n")
    with tarfile.open(archive, "w") as tar:
        for name in SOURCES:
            tar.add(ROOT / name, name)
        tar.add(build, "build", filter=lambda member: None if member.name == "build/obj" else member)
        tar.add(script, "command.sh")


def boot(architecture, kernel, disk, archive, options):
    """Yields the lines of the guest's console."""
    # At fixed addresses, qemu translates a program once and not at each start.
    settings = f"root={rootfs.ROOT_DEVICE} rw rootwait init=/usr/sbin/guest-init " \
               f"console={architecture.console} quiet panic=-1 mitigations=off norandmaps init_on_alloc=0 " \
               "no_timer_check"
    # The kernel passes a setting that it does not know to the first process, as a variable.
    settings += " SDT_GUEST_SYSTEMD=1" * options.systemd
    # With a thread for each CPU, qemu can run a stale copy of code that the kernel has patched.
    command = ["timeout", "--foreground", str(options.timeout), *architecture.qemu.split(),
               "-accel", "tcg,thread=single", "-smp", "2", "-m", "3G", "-nodefaults", "-nic", "none",
               "-display", "none", "-serial", "stdio", "-no-reboot", "-kernel", kernel, "-append", settings,
               "-device", "nvme,serial=sdt"]
    for number, image in enumerate([disk, archive], 1):
        command += ["-drive", f"id=disk{number},if=none,format=raw,snapshot=on,file={image}",
                    "-device", f"nvme-ns,drive=disk{number},nsid={number}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          errors="replace") as qemu:
        try:
            yield from qemu.stdout
        finally:
            qemu.terminate()


def run_guest(name, options):
    """Gives whether it passed, and its line of the summary."""
    image, architecture = GUESTS[name]
    if not shutil.which(qemu := architecture.qemu.split()[0]):
        return False, f"{qemu} is not installed; see docs/development.md"
    root, disk = rootfs.prepare(options.folder, architecture.name)
    build, archive = options.folder / f"build-{architecture.name}", options.folder / f"{name}.tar"
    units = [str(source.relative_to(ROOT / "tests")) for source in ROOT.glob("tests/unit/**/test_*.c")]
    needs_units = any(word in unit for word in options.words for unit in units)
    cross_build(architecture, root, build, "test-programs" if needs_units else build / "sdt")
    pack(archive, build, options.command or shlex.join(["python3", "-B", "tests/run.py", *options.words]))
    kernel, = root.glob(image)
    passed, totals = False, "no totals"
    with open(options.folder / f"{name}.log", "w", buffering=1) as log:
        for line in boot(architecture, kernel, disk, archive, options):
            log.write(line)
            print(f"{name}| {line}", end="", flush=True)
            passed |= line == "guest: passed\n"
            if re.match(r"\d+ passed, \d+ failed", line):
                totals = line.strip()
    return passed, f"{kernel.relative_to(root)}: {totals}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/vm", help="keeps downloads, builds and logs")
    parser.add_argument("--guest", action="append", choices=GUESTS, help="default: all")
    parser.add_argument("--timeout", type=int, default=3600, help="seconds for each guest")
    parser.add_argument("--command", help="a shell command to run instead of the tests")
    parser.add_argument("--systemd", action="store_true", help="boot systemd first; amd64 only")
    parser.add_argument("words", nargs="*", default=DEFAULT_TESTS, help="run only the tests whose names contain one")
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    results = {name: run_guest(name, options) for name in options.guest or GUESTS}
    for name, (passed, summary) in results.items():
        print("ok  " if passed else "FAIL", name, summary)
    return int(not all(passed for passed, _ in results.values()))


if __name__ == "__main__":
    sys.exit(main())
