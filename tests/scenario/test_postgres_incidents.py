"""The incidents that page people, with default settings. The truth is PostgreSQL's own."""
import re
import time
from collections import Counter
from pathlib import Path

from harness import SLOWNESS, wait_for
from postgres_case import PostgresCase, Session

TAKE_ROW = "update acct set balance = 111 where id = 7"
WANT_ROW = "update acct set balance = balance + 1 where id = 7"


def chain(call):
    return [call["woken_by"], *call["woken_by"]["chain"]]


def queries(calls):
    return [call["args"]["query"].rstrip(";") for call in calls]


class Locks(PostgresCase):
    settings = {"deadlock_timeout": "100ms"}

    def test_a_pile_up_that_began_before_sdt(self):
        holder, first, second = Session(self, PGAPPNAME="culprit"), Session(self), Session(self)
        holder.run("begin", TAKE_ROW)
        self.assertEqual((first.get_stuck(WANT_ROW), second.get_stuck(WANT_ROW)), ([holder.pid], [first.pid]))
        with self.recording():
            shown = self.sdt("top", "-p", self.server.pid, "-d", 0.3).stdout
        stuck = self.row("update acct set balance = balance")
        self.assertEqual({call["pid"]: [each["pid"] for each in chain(call)] for call in stuck["open"]},
                         {first.pid: [holder.pid], second.pid: [first.pid, holder.pid]})
        self.assertEqual([call["began_before"] for call in stuck["open"]], [True, True])
        self.assertEqual([chain(call)[0]["idle_ns"] for call in stuck["open"] if call["pid"] == second.pid], [0])
        blocker, = stuck["blockers"]
        self.assertEqual((blocker["how"], blocker["in_transaction"], blocker["context"]["application"]),
                         ("holds", True, "culprit"))
        self.assertEqual(queries(blocker["before"]), [TAKE_ROW])
        self.assertRegex(shown, rf"(?s)2 running.*{second.pid}.*balance \+ 1.*{holder.pid}.*idle in a transaction")

    def test_a_session_that_is_idle_in_a_transaction(self):
        transaction = ["begin", TAKE_ROW, *(f"select {number}" for number in range(10))]
        for flags in [], ["--slower-than", "200ms"]:
            with self.recording(*flags):
                holder, waiter = Session(self), Session(self)
                xid = holder.run("select 'before'", *transaction, "select txid_current()")[-1]
                self.assertEqual(waiter.get_stuck(WANT_ROW), [holder.pid])
                # The check for a deadlock wakes the waiter, and so does the postmaster at a reload.
                time.sleep(0.25)
                self.server.psql("select pg_reload_conf()")
                time.sleep(0.05)
                holder.run("commit")
                waiter.answer()
            blocker, = self.row("update acct set balance = balance")["blockers"]
            self.assertEqual((blocker["pid"], blocker["in_transaction"]), (holder.pid, True))
            self.assertGreater(blocker["idle_ns"], 0.3e9)
            self.assertEqual(queries(reversed(blocker["before"])), [*transaction, "select txid_current()"])
            said = self.sdt("why").stdout
            self.assertIn(f"a row of acct held by transaction {xid}", said)
            self.assertRegex(said, rf"pid {holder.pid} .*idle in a transaction for \d")

    def test_a_wait_that_times_out_or_goes_on(self):
        oid = self.server.psql("select 'acct'::regclass::oid").stdout.strip()
        with self.recording():
            bystander, holder, quitter, changer, reader = (Session(self) for _ in range(5))
            bystander.run("begin", "select pg_advisory_xact_lock(5)")
            holder.run("begin", TAKE_ROW)
            quitter.run("set lock_timeout = 200", WANT_ROW, "select pg_advisory_lock(5)")
            self.assertEqual(changer.get_stuck("alter table acct add more int"), [holder.pid])
            self.assertEqual(reader.get_stuck("table acct"), [changer.pid])
            self.finish(self.start_recorder("-p", self.server.pid, "-o", "late.evtr"))

        def blame(start, calls):
            call, = self.row(start)[calls]
            return call.get("error"), call["woken_by"]["how"], call["woken_by"]["pid"]
        timeout = "55P03 lock_not_available"
        self.assertEqual(blame("update acct set balance = b", "slowest"), (timeout, "holds", holder.pid))
        self.assertEqual(blame("select pg_advisory_lock", "slowest"), (timeout, "holds", bystander.pid))
        self.assertEqual(blame("alter", "open"), (None, "holds", holder.pid))
        self.assertEqual(blame("table", "open"), (None, "may_hold", holder.pid))
        for trace in "sdt.evtr", "late.evtr":
            self.assertIn(f"AccessExclusiveLock on the table or index with oid {oid}", self.sdt("why", trace).stdout)

    def blamed(self, start, calls="open"):
        waker = self.row(start)[calls][0]["woken_by"]
        return waker and (waker["how"], waker["pid"])

    def test_a_holder_that_has_let_go_is_not_named(self):
        *readers, changer = (Session(self) for _ in range(3))
        for gone, left in readers, reversed(readers):
            with self.recording():
                for reader in readers:
                    reader.run("begin", "table acct")
                changer.get_stuck("begin; lock acct; commit")
                gone.run("commit", "begin", "select 1")
            self.assertEqual(self.blamed("lock")[1], left.pid)
            for reader in readers:
                reader.run("commit")
            changer.answer()

    def test_an_advisory_lock_outlasts_its_holders_transactions_but_not_its_hand_over(self):
        with self.recording():
            first, second, quitter, stuck = (Session(self) for _ in range(4))
            first.run("select pg_advisory_lock(1), pg_advisory_lock(2)")
            for waiter, statement in ((quitter, "select pg_advisory_lock(2) as quitter"),
                                      (second, "select pg_advisory_lock(1) as second"),
                                      (stuck, "select pg_advisory_lock(1) as stuck")):
                waiter.get_stuck(statement)
            first.run("select 1", f"select pg_cancel_backend({quitter.pid})")
            quitter.answer()
            first.run("select pg_advisory_unlock(1)")
            second.answer()
        self.assertEqual(self.blamed("select pg_advisory_lock(?) as quitter", "slowest"), ("holds", first.pid))
        self.assertIsNone(self.blamed("select pg_advisory_lock(?) as stuck"))

    def test_readers_are_not_blamed_for_a_writers_lock(self):
        with self.recording():
            *readers, writer, indexer = (Session(self) for _ in range(4))
            for reader in readers:
                reader.run("begin", "table acct")
            writer.run("begin", TAKE_ROW)
            self.assertEqual(indexer.get_stuck("create index on acct(balance)"), [writer.pid])
        self.assertEqual(self.blamed("create index"), ("holds", writer.pid))

    def test_a_deadlock(self):
        with self.recording():
            one, other = Session(self), Session(self)
            one.run("set deadlock_timeout = '1h'", "begin", "update acct set balance = 1 where id = 1")
            other.run("begin", "update acct set balance = 2 where id = 2")
            one.get_stuck("delete from acct where id = 2")
            other.run("select from acct where id = 1 for update")
            one.answer()
        victim, = self.logged(r"^(\d+) 40P01 ERROR")
        (waiter, blocker), *_ = self.logged(r"Process (\d+) waits for .* blocked by process (\d+)")
        call, = self.row("select from acct")["slowest"]
        self.assertEqual((call["pid"], call["error"]), (int(victim), "40P01 deadlock_detected"))
        self.assertEqual((call["pid"], call["woken_by"]["pid"]), (int(waiter), int(blocker)))
        self.assertEqual(queries([call["woken_by"]["call"]]), ["delete from acct where id = 2"])
        self.assertRegex(self.sdt("why").stdout, rf"(?s)pid {blocker} [^\n]*delete from acct.*a deadlock")


class Failures(PostgresCase):
    settings = {"log_statement": "all"}

    def errors(self):
        return sum((Counter({error["error"]: error["count"] for error in row.get("errors", [])})
                    for row in self.rows()), Counter())

    def assert_errors_as_logged(self):
        by_code = Counter()
        for error, count in self.errors().items():
            by_code[error[:5]] += count
        self.assertEqual(by_code, Counter(self.logged(r"^\d+ (\w{5}) (?:ERROR|FATAL): ")))
        self.assertEqual(sum(row["failed"] for row in self.rows()), by_code.total())

    def test_each_failure_has_its_code_and_nothing_else_fails(self):
        self.server.psql("create table late(i int unique deferrable initially deferred)",
                         "create procedure undo() language plpgsql as 'begin rollback; end'")
        with self.recording():
            self.server.psql(
                "select 3; select 1 / 0", "insert into late values (2), (2)", "selekt",
                "begin", "insert into late values (1), (1)", "commit",
                "begin", "savepoint a", "insert into acct values (1, 1)", "select 'aborted'", "rollback", "call undo()",
                "do 'begin perform 1 / 0; exception when others then null; end'",
                "do 'begin perform ''x''::int; exception when others then raise notice ''so''; raise; end'",
                "do 'begin raise notice sqlstate ''01000''; raise sqlstate ''AB123''; end'",
                "select pg_get_functiondef(0), currtid2('acct', '(9,9)'), pg_describe_object(1, 1, 1)",
                "select pg_terminate_backend(pg_backend_pid())", status=None)
        self.assert_errors_as_logged()
        self.assertLessEqual({"23505 unique_violation", "22012 division_by_zero", "AB123", "57P01 admin_shutdown"},
                             set(self.errors()))
        self.assertEqual([self.row(start)["failed"] for start in ("commit", "rollback", "call undo")], [1, 0, 0])

    def test_counts_equal_the_servers_under_pgbench_in_every_protocol(self):
        self.server.psql(
            "create function refuse(n int) returns int language plpgsql as "
            "'begin if n = 1 then raise serialization_failure; end if; return n; end'",
            "create function at_commit() returns trigger language plpgsql as "
            "'begin if new.n = 2 then raise deadlock_detected; end if; return new; end'", "create table log(n int)",
            "create constraint trigger late after insert on log initially deferred for each row "
            "execute function at_commit()")
        (self.folder / "script").write_text(
            "\\set n random(1, 6)\nBEGIN;\nSELECT refuse(:n);\nINSERT INTO log VALUES (:n);\nEND;\n")
        with self.recording():
            for protocol in "simple", "extended", "prepared":
                self.server.client("pgbench", "-n", "-c", 3, "-t", 50, "-M", protocol, "-f", "script",
                                   "--random-seed=1")
        counted = Counter()
        for row in self.rows():
            counted[row["key"][0].split()[0].rstrip(";").upper()] += row["count"]
        executed = Counter(self.logged(r"LOG:  (?:statement|execute \S+): (BEGIN|SELECT|INSERT|END|ROLLBACK)\b"))
        self.assertEqual((counted, executed["BEGIN"]), (executed, 450))
        self.assert_errors_as_logged()
        self.assertEqual(set(self.errors()), {"40001 serialization_failure", "40P01 deadlock_detected"})


class Work(PostgresCase):
    settings = {"log_temp_files": 0, "shared_preload_libraries": "pg_stat_statements"}

    def setUp(self):
        super().setUp()
        self.server.psql("create extension pg_stat_statements",
                         "create table big as select i as id, md5(i::text) as email from generate_series(1, 60000) i",
                         "create index on big(id)", "analyze", "select pg_stat_statements_reset()")

    def test_a_parallel_query(self):
        with self.recording():
            plan = self.server.psql(
                "set parallel_setup_cost = 0", "set min_parallel_table_scan_size = 0",
                "set parallel_leader_participation = off",
                "explain analyze select count(*) from big where md5(repeat(email, 20)) like 'abc%'").stdout
        row, workers = self.row("explain"), int(re.search(r"Workers Launched: (\d+)", plan)[1])
        scan_ms = float(re.search(r"Parallel Seq Scan.*actual time=[\d.]+\.\.([\d.]+)", plan)[1])
        helper, = (part for part in row["helpers"] if part["name"] == "postgresql:parallel_worker")
        self.assertEqual(helper["count"], workers)
        self.assertGreater(sum(part["total_ns"] for part in row["helpers"]), 0.99e6 * scan_ms * workers)
        self.assertEqual((row["count"], self.rows("other")), (1, []))
        # The postmaster signals the leader as workers start and end, which may break a wait of another kind.
        self.assertLessEqual({blocker["pid"] for blocker in row["blockers"]}, {self.server.pid})

    def test_a_sort_that_spills(self):
        with self.recording():
            self.server.psql("set work_mem = '64kB'", "select email as spills from big order by 1 offset 60000",
                             "set work_mem = '100MB'", "select email as fits from big order by 1 offset 60000")
        spilled, = self.logged(r"temporary file: .* size (\d+)")
        said = self.sdt("why").stdout
        self.assertRegex(said, rf"spill to disk: {int(spilled) / 2**20:.1f} MiB")
        self.assertRegex(said, r"spill to disk.* select email as spills")
        self.assertNotRegex(said, r"spill.* select email as fits")

    def test_incremental_sorts_and_builds_of_indexes_pair(self):
        with self.recording():
            plan = self.server.psql(
                "explain analyze select * from big where id < 500 order by id, email",
                "set maintenance_work_mem = '1MB'", "create index on big using hash(email)",
                "create index on big using gist(point(id, id))").stdout
        sorts = [row for row in self.sdt_json("report") if row.get("pair") == "postgresql:sort" and row.get("key")]
        kinds = Counter()
        for row in sorts:
            kinds[str(row.get("key_label", row["key"])[0])] += row["count"]
        self.assertEqual((kinds["heap"], kinds["index"]), (1, 2))
        self.assertGreaterEqual(kinds["batch"], int(re.search(r"Full-sort Groups: (\d+)", plan)[1]) - 1)
        self.assertEqual(sum(kinds.values()), [hit["probe"] for hit in self.hits()].count("postgresql:sort__done"))

    def test_a_missing_index_behind_an_orm(self):
        select = "SELECT " + ", ".join(f'"big"."id" AS "big_id_{number}"' for number in range(60)) + " FROM big WHERE"
        with self.recording():
            Session(self).run(*(f"{select} {test}" for number in range(int(120 * SLOWNESS))
                                for test in (f"id = {number}", f"email = '{number}'")))
        truth = self.server.psql("select calls, substring(query from 'WHERE (\\w+)') from pg_stat_statements "
                                 "where query like 'SELECT \"big%' order by total_exec_time desc").stdout.split()
        rows = [row for row in self.rows() if row["key"][0].startswith(select)]
        self.assertEqual([f"{row['count']}|{row['key'][0].removeprefix(select).split()[0]}" for row in rows], truth)
        self.assertRegex(" ".join(hot["function"] or hot["caller"] or "" for hot in rows[0]["hot"]), "heap|Scan")
        self.assertRegex(self.sdt("why").stdout, r"(?s)WHERE email = \?.*WHERE id = \?")

    def test_one_text_in_two_databases(self):
        self.server.psql('create database "shop-1"', 'create database "shop-2"', "create user ann")
        sessions = [Session(self, PGDATABASE="shop-1", PGUSER="ann", PGAPPNAME="cart")]
        with self.recording():
            sessions.append(Session(self, PGDATABASE="shop-2"))
            sessions[1].run("set application_name = 'till'")
            for session in sessions:
                session.run("select 'same'")
        truth = self.server.psql("select datname, usename, application_name from pg_stat_activity "
                                 "where datname like 'shop%' order by 1").stdout.split()
        rows = sorted((row for row in self.rows() if row["key"][0] == "select ?;"), key=lambda row: row["key"])
        self.assertEqual([row["key"][1] for row in rows], ["shop-1", "shop-2"])
        self.assertEqual(["{database}|{user}|{application}".format(**row["slowest"][0]["context"]) for row in rows],
                         truth)

    def test_a_string_of_several_statements(self):
        with self.recording():
            self.server.psql("select ';'; select pg_sleep(0.3) as slow; select 3")
        slept_ms = float(self.server.psql("select total_exec_time from pg_stat_statements "
                                          "where query like '%as slow'").stdout)
        steps, = (part for part in self.row("select ?; select pg_sleep")["parts"] if part["name"] == "postgresql:step")
        self.assertEqual((steps["count"], steps["longest"]["args"]["statement"]), (3, "select pg_sleep(0.3) as slow"))
        self.assertGreaterEqual(steps["longest"]["duration_ns"], slept_ms * 1e6)


class Background(PostgresCase):
    settings = {"autovacuum": "on", "autovacuum_naptime": 1, "log_autovacuum_min_duration": 0}

    def test_autovacuum_goes_by_its_name(self):
        with self.recording():
            self.server.psql("create table fresh as select generate_series(1, 2000)")
            worker = wait_for(lambda: self.logged(r"^(\d+) .*automatic .*fresh"), "autovacuum")[0]
            wait_for(lambda: not Path(f"/proc/{worker}").exists(), "its end")
        row, = self.rows("other", "--slowest", 100)
        self.assertEqual(row["key"], "autovacuum_worker")
        self.assertIn(int(worker), [call["pid"] for call in row["slowest"]])


class Locks17(Locks):
    version = 17


class Failures17(Failures):
    version = 17


class Work17(Work):
    version = 17
