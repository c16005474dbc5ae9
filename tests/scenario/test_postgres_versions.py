"""What postgresql.d says of each version, against that version's own headers."""
import re

import programs
from harness import ROOT, Case, need

BUILT_IN = ROOT / "src/select/signature/builtin"
SIGNATURE = (BUILT_IN / "postgresql.d").read_text().replace("\\\n", " ")
VERSIONS = re.findall(r"#pragma sdt version pg(\d+)", SIGNATURE)

MEMBERS = {
    "STATUS_QUERY": "PgBackendStatus, st_activity_raw", "RELATION_CLASS": "RelationData, rd_rel",
    "CLASS_NAME": "FormData_pg_class, relname", "WORKER_TYPE": "BackgroundWorker, bgw_type",
    "WORKER_LEADER": "BackgroundWorker, bgw_notify_pid", "ERROR_CODE": "ErrorData, sqlerrcode",
    "LOCAL_MODE": "LOCALLOCK, tag.mode", "LOCAL_LOCK": "LOCALLOCK, lock", "LOCK_TYPE": "LOCK, tag.locktag_type",
    **{f"LOCK_FIELD{n}": f"LOCK, tag.locktag_field{n}" for n in range(1, 5)},
    "LOCK_WAITING": "LOCK, waitMask",
    "LOCK_LINK": "LOCK, procLocks.HEAD_NEXT", "PORT_DATABASE": "Port, database_name", "PORT_USER": "Port, user_name",
    "PROC_PID": "PGPROC, pid", "PROC_TRANSACTION": "PGPROC, LXID", "PROC_LOCK": "PGPROC, waitLock",
    "PROC_MODE": "PGPROC, waitLockMode", "PROC_EVENT": "PGPROC, wait_event_info",
}
FROM_LINK = {"LINK_NEXT": "lockLink.next", "LINK_PROC": "tag.myProc", "LINK_HELD": "holdMask"}
BACKENDS = {"autovacuum_launcher": "AUTOVAC_LAUNCHER", "autovacuum_worker": "AUTOVAC_WORKER",
            "background_worker": "BG_WORKER", "background_writer": "BG_WRITER"}

# The headers of other libraries are not at hand, and change none of these offsets.
PROLOGUE = """
#include "postgres.h"
#undef ENABLE_GSS
#undef USE_OPENSSL
#undef USE_ICU
#include "libpq/libpq-be.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "utils/rel.h"
"""


def enumerators(text, name):
    value = -1
    for label, given in re.findall(r"(\w+)(?: = (\w+))?", re.search(rf"enum {name} {{(.*?)}}", text, re.S)[1]):
        value = int(given, 8 if given[0] == "0" else 10) if given else value + 1
        yield label, value


class Versions(Case):
    def headers(self, version):
        folder = programs.POSTGRES_FOLDER / f"headers-{version}"
        if not folder.exists():
            self.skipTest(f"{folder} is missing: run .ci/quickstart install")
        return folder

    def claims(self, version):
        """What the signature takes for true, as C expressions."""
        offsets = [item.split("=") for items, versions in re.findall(r"#pragma sdt offsets (.*)\sif (.*)", SIGNATURE)
                   if f"pg{version}" in versions.split(",") for item in items.split()]
        self.assertCountEqual([name for name, _ in offsets], [*MEMBERS, *FROM_LINK])
        for name, value in offsets:
            yield (f"offsetof({MEMBERS[name]}) == {value}" if name in MEMBERS else
                   f"offsetof(PROCLOCK, {FROM_LINK[name]}) == offsetof(PROCLOCK, lockLink) + {value}")
        for label, value in enumerators(SIGNATURE, re.search(rf"enum (backend\d+) if \S*pg{version}", SIGNATURE)[1]):
            yield f"B_{BACKENDS.get(label, label.replace('wal', 'wal_').upper())} == {value}"
        for event in re.findall(r"_event [!=]= (\w+)", SIGNATURE):
            yield f"WAIT_EVENT_CLIENT_READ == {event}"

    def test_offsets_and_kinds_of_process(self):
        need("gcc")
        self.assertEqual(VERSIONS, [str(number) for number in range(13, 19)])
        (self.folder / "xlocale.h").touch()
        for version in map(int, VERSIONS):
            (self.folder / "check.c").write_text(
                PROLOGUE + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in self.claims(version)))
            self.execute("gcc", "-fsyntax-only", "-w", "-I.", "-I", self.headers(version) / "include/server",
                         f"-DLXID={'vxid.lxid' if version >= 17 else 'lxid'}",
                         f"-DHEAD_NEXT={'head.next' if version >= 16 else 'next'}", "check.c")

    def test_every_error_has_its_name(self):
        named = {"".join(chr(48 + (value >> shift & 63)) for shift in range(0, 30, 6)): label
                 for label, value in enumerators((BUILT_IN / "postgresql_errors.d").read_text(), "sqlstate")}
        truth = {}
        for version in VERSIONS:
            listing = (self.headers(version) / "share/errcodes.txt").read_text()
            truth.update(re.findall(r"(?m)^(\w{5}) +E +ERRCODE_\w+ +(\w+)", listing))
        self.assertGreater(len(truth), 200)
        self.assertEqual(named, truth)
