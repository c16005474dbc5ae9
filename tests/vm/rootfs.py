"""A Debian 12 root file system for one architecture: a sysroot to build against, and a guest's disk.

Packages are only unpacked. Nothing of the guest runs on the host, so any architecture will do.
"""
import os
import shutil
import struct
import subprocess
from pathlib import Path

SUITE = "bookworm"
PACKAGES = """base-files base-passwd bash binutils clang coreutils dash diffutils findutils g++ gcc grep gzip
    libbpf-dev libc-bin libcmocka-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libncurses-dev
    libtraceevent-dev libzstd-dev linux-perf lld mold mount postgresql-15 procps python3 sed strace systemtap-sdt-dev
    tar util-linux zstd""".split()
# The newest kernel of Debian 13's backports, without its modules: the image that their meta-package leads to.
BACKPORTS = "trixie-backports"
NEWEST_KERNEL = "~n^linux-binary-[0-9]?depends(?reverse-depends(~n^linux-base-cloud-amd64$))"
ARCHITECTURE_PACKAGES = {
    "amd64": ["linux-image-cloud-amd64", "linux-image-6.12-cloud-amd64", "gcc-multilib", "btrfs-progs", "dbus",
              "kmod", "libzydis-dev", "systemd", "valgrind", NEWEST_KERNEL],
    "arm64": ["linux-image-cloud-arm64"],
}
# The kernel numbers its disks in no fixed order. The root is the one with a partition, and the
# other is an archive of the project.
DISK_ID = 0x00736474
ROOT_DEVICE = f"PARTUUID={DISK_ID:08x}-01"
INIT = """#!/bin/sh
mount -t devtmpfs dev /dev
mount -t tmpfs work /srv
cd /srv
until [ -e /dev/nvme0n1 ] && [ -e /dev/nvme0n2 ]; do sleep 1; done
for disk in /dev/nvme0n?; do [ -e ${disk}p1 ] || tar xmf $disk; done
exec sh tests/vm/guest.sh
"""


def debian_sources():
    """The host's own mirrors of Debian 12, and BACKPORTS from the same, as lines of sources.list."""
    listing = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)",
                                       "Origin: Debian", "Identifier: Packages"], text=True)
    found = {tuple(line.split()) for line in listing.splitlines()}
    sources = [f"deb {uri} {suite} main" for uri, suite in sorted(found) if suite in (SUITE, f"{SUITE}-security")]
    if not sources:
        raise SystemExit(f"vmtest: apt knows no mirror of Debian {SUITE}; add one and run 'apt-get update'")
    return sources + [f"deb {uri} {BACKPORTS} main" for uri, suite in sorted(found) if suite == SUITE]


def make_links_relative(root):
    """An absolute link would lead the host's linker out of the sysroot."""
    for link in root.glob("usr/lib/**/*.so"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def configure(root):
    """The little that the tests need of what the packages' scripts would have done."""
    for name in "passwd", "group":
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/cc").symlink_to("gcc")
    (root / "usr/sbin/guest-init").write_text(INIT)
    (root / "usr/sbin/guest-init").chmod(0o755)
    (root / "srv").mkdir(exist_ok=True)
    subprocess.run(["/usr/bin/python3.11", "-m", "compileall", "-qq", "-s", root, "-p", "/",
                    root / "usr/lib/python3.11"], check=True)


def make_disk(root, disk):
    """A sparse file with a DOS partition table, and one partition that holds the tree."""
    sector, start, size = 512, 2**20, 6 * 2**30
    with open(disk, "wb") as file:
        file.write(struct.pack("<440xI6xB3xII48xH", DISK_ID, 0x83, start // sector, size // sector, 0xAA55))
        file.truncate(start + size)
    subprocess.run(["mke2fs", "-q", "-F", "-t", "ext4", "-O", "^has_journal", "-E", f"offset={start}", "-d", root,
                    disk, f"{size // 1024}k"], check=True, stdout=subprocess.DEVNULL)


def prepare(folder, architecture):
    """Gives the tree and its disk image, which are made again when this file changes."""
    root, disk = folder / f"root-{architecture}", folder / f"root-{architecture}.ext4"
    recipe, stamp = Path(__file__).read_text(), folder / f"root-{architecture}.recipe"
    if stamp.exists() and stamp.read_text() == recipe:
        return root, disk
    stamp.unlink(missing_ok=True)
    disk.unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)
    print(f"vmtest: fetching Debian's packages for {architecture}", flush=True)
    subprocess.run(["mmdebstrap", "--quiet", "--variant=extract", "--skip=check/qemu", f"--architectures={architecture}",
                    *(f"--include={package}" for package in PACKAGES + ARCHITECTURE_PACKAGES[architecture]),
                    SUITE, root, *debian_sources()], check=True)
    make_links_relative(root)
    configure(root)
    make_disk(root, disk)
    stamp.write_text(recipe)
    return root, disk
