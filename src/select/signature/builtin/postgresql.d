/*
 * PostgreSQL, built --enable-dtrace. A probe whose arguments changed between versions is declared
 * once for each form. `integer` is left undefined, so the note gives its size and sign.
 */

/* The names are those of pg_locks. Up to version 12, lock types and checkpoint flags differ. */
enum lock_type {
	relation, extend, frozenid, page, tuple, transactionid, virtualxid, spectoken, object,
	userlock, advisory, applytransaction
};
enum lock_mode : int {
	AccessShareLock = 1, RowShareLock, RowExclusiveLock, ShareUpdateExclusiveLock, ShareLock,
	ShareRowExclusiveLock, ExclusiveLock, AccessExclusiveLock
};
enum lwlock_mode : int { exclusive, shared, wait_until_free };
enum fork : int { main, fsm, vm, init };
enum sort_kind : int { heap, index, datum, cluster };
enum checkpoint_flags : int {
	shutdown = 0x1, end_of_recovery = 0x2, immediate = 0x4, force = 0x8, flush_all = 0x10,
	wait = 0x20, requested = 0x40, wal = 0x80, time = 0x100
};
/* Incremental sort came with version 13. */
#pragma sdt enum lock_type if ExecInitIncrementalSort
#pragma sdt enum checkpoint_flags flags if ExecInitIncrementalSort

#define RELATION uint32_t tablespace, uint32_t database, uint32_t relation
#define BLOCK enum fork fork, uint32_t block, RELATION
#define LOCK uint32_t field1, uint32_t field2, uint32_t field3, integer field4, \
	enum lock_type lock_type

provider postgresql {
	probe transaction__start(uint32_t local_xid);
	probe transaction__commit(uint32_t local_xid);
	probe transaction__abort(uint32_t local_xid);

	probe query__start(char *query);
	probe query__done(char *query);
	probe query__parse__start(char *query);
	probe query__parse__done(char *query);
	probe query__rewrite__start(char *query);
	probe query__rewrite__done(char *query);
	probe query__plan__start();
	probe query__plan__done();
	probe query__execute__start();
	probe query__execute__done();
	/* What pg_stat_activity will show; NULL when the backend goes idle. */
	probe statement__status(char *query);

	probe sort__start(enum sort_kind kind, bool unique, int keys, int work_mem_kb,
			  bool random_access, int parallel);
	probe sort__start(enum sort_kind kind, bool unique, int keys, int work_mem_kb,
			  bool random_access);
	/* `space` is in disk blocks for an external sort, else in kilobytes. */
	probe sort__done(bool external, integer space);

	probe lock__wait__start(LOCK, enum lock_mode mode);
	probe lock__wait__done(LOCK, enum lock_mode mode);
	probe deadlock__found();

	probe lwlock__acquire(char *tranche, enum lwlock_mode mode);
	probe lwlock__acquire__or__wait(char *tranche, enum lwlock_mode mode);
	probe lwlock__acquire__or__wait__fail(char *tranche, enum lwlock_mode mode);
	probe lwlock__condacquire(char *tranche, enum lwlock_mode mode);
	probe lwlock__condacquire__fail(char *tranche, enum lwlock_mode mode);
	probe lwlock__wait__start(char *tranche, enum lwlock_mode mode);
	probe lwlock__wait__done(char *tranche, enum lwlock_mode mode);
	probe lwlock__release(char *tranche);

	/* Up to version 15, extending a relation counts as a read. */
	probe buffer__read__start(BLOCK, int backend, bool extend);
	probe buffer__read__done(BLOCK, int backend, bool extend, bool found);
	probe buffer__read__start(BLOCK, int backend);
	probe buffer__read__done(BLOCK, int backend, bool found);
	probe buffer__extend__start(enum fork fork, RELATION, int backend, uint32_t blocks);
	probe buffer__extend__done(enum fork fork, RELATION, int backend, uint32_t blocks,
				   uint32_t first_block);
	probe buffer__flush__start(BLOCK);
	probe buffer__flush__done(BLOCK);
	probe buffer__write__dirty__start(BLOCK);
	probe buffer__write__dirty__done(BLOCK);

	probe smgr__md__read__start(BLOCK, int backend);
	probe smgr__md__read__done(BLOCK, int backend, integer bytes, integer requested);
	probe smgr__md__write__start(BLOCK, int backend);
	probe smgr__md__write__done(BLOCK, int backend, integer bytes, integer requested);

	probe checkpoint__start(enum checkpoint_flags flags);
	probe checkpoint__done(int written, int buffers, int wal_added, int wal_removed,
			       int wal_recycled);
	probe buffer__checkpoint__start(enum checkpoint_flags flags);
	probe buffer__checkpoint__sync__start();
	probe buffer__checkpoint__done();
	probe buffer__sync__start(int buffers, int dirty);
	probe buffer__sync__written(int buffer);
	probe buffer__sync__done(int buffers, int written, int dirty);
	/* `normal` is false at a shutdown. */
	probe clog__checkpoint__start(bool normal);
	probe clog__checkpoint__done(bool normal);
	probe subtrans__checkpoint__start(bool normal);
	probe subtrans__checkpoint__done(bool normal);
	probe multixact__checkpoint__start(bool normal);
	probe multixact__checkpoint__done(bool normal);
	probe twophase__checkpoint__start();
	probe twophase__checkpoint__done();

	probe wal__insert(uint8_t resource_manager, uint8_t info);
	probe wal__switch();
	probe wal__buffer__write__dirty__start();
	probe wal__buffer__write__dirty__done();
};

#pragma sdt runs pg_ctl "postgres"
#pragma sdt runs initdb "postgres"

#pragma sdt hint postgresql:query__start \
	"it fires only for the simple query protocol; most drivers use the extended one, " \
	"whose queries postgresql:statement__status shows"
#pragma sdt hint postgresql:query__done \
	"it fires only for the simple query protocol; most drivers use the extended one, " \
	"whose queries end with postgresql:query__execute__done"
#pragma sdt hint postgresql:smgr__md__read__* \
	"from version 18 on, reads into shared buffers do not fire it; " \
	"postgresql:buffer__read__start shows them" if pgaio_io_acquire

#pragma sdt pair postgresql:transaction begin=transaction__start end=transaction__commit \
	fail=transaction__abort

#pragma sdt preset postgresql "statements, errors, waits for locks, sorts and checkpoints"
#pragma sdt record postgresql:statement__*, postgresql:session__*, postgresql:error__*, \
	postgresql:lock__*, postgresql:lwlock__wait__*, postgresql:deadlock__found, \
	postgresql:sort__*, postgresql:checkpoint__*, postgresql:worker__start, postgresql:process__*
/* Every statement ends there. One that writes fires the probe at another site too. */
#pragma sdt record in PortalRun postgresql:query__execute__done
#pragma sdt waits
#pragma sdt samples

/* Versions. A test compares each offset with the headers of each. */

#pragma sdt version pg13 "postgres (PostgreSQL) 13." if __LP64__
#pragma sdt version pg14 "postgres (PostgreSQL) 14." if __LP64__
#pragma sdt version pg15 "postgres (PostgreSQL) 15." if __LP64__
#pragma sdt version pg16 "postgres (PostgreSQL) 16." if __LP64__
#pragma sdt version pg17 "postgres (PostgreSQL) 17." if __LP64__
#pragma sdt version pg18 "postgres (PostgreSQL) 18." if __LP64__

#pragma sdt offsets STATUS_QUERY=248 RELATION_CLASS=56 CLASS_NAME=4 WORKER_TYPE=96 \
	LOCAL_MODE=16 LOCAL_LOCK=24 LOCK_FIELD1=0 LOCK_FIELD2=4 LOCK_FIELD3=8 LOCK_FIELD4=12 \
	LOCK_TYPE=14 LOCK_WAITING=20 LOCK_LINK=32 LINK_NEXT=8 LINK_PROC=-24 LINK_HELD=-8 \
	if pg13,pg14,pg15,pg16,pg17,pg18
#pragma sdt offsets ERROR_CODE=56 PROC_PID=52 PROC_TRANSACTION=48 PROC_LOCK=96 PROC_MODE=112 \
	PROC_EVENT=684 if pg13
#pragma sdt offsets ERROR_CODE=48 PROC_LOCK=112 PROC_MODE=128 PROC_EVENT=712 \
	if pg14,pg15,pg16,pg17,pg18
#pragma sdt offsets PROC_PID=64 PROC_TRANSACTION=60 if pg14,pg15,pg16
#pragma sdt offsets PROC_PID=60 PROC_TRANSACTION=72 WORKER_LEADER=1464 if pg17,pg18
#pragma sdt offsets PORT_DATABASE=328 PORT_USER=336 WORKER_LEADER=536 if pg13,pg14,pg15,pg16
#pragma sdt offsets PORT_DATABASE=320 PORT_USER=328 if pg17
#pragma sdt offsets PORT_DATABASE=384 PORT_USER=392 if pg18

/* The kinds of process. One that serves a client goes by its database and user instead. */
enum backend13 {
	autovacuum_launcher = 1, autovacuum_worker, background_worker = 4, background_writer,
	checkpointer, startup, walreceiver, walsender, walwriter, archiver, stats_collector, logger
};
enum backend15 {
	autovacuum_launcher = 1, autovacuum_worker, background_worker = 4, background_writer,
	checkpointer, startup, walreceiver, walsender, walwriter, archiver, logger
};
enum backend16 {
	archiver = 1, autovacuum_launcher, autovacuum_worker, background_worker = 5,
	background_writer, checkpointer, logger, startup = 10, walreceiver, walsender, walwriter
};
enum backend17 {
	autovacuum_launcher = 2, autovacuum_worker, background_worker, walsender, slotsync_worker,
	archiver = 8, background_writer, checkpointer, startup, walreceiver, walsummarizer,
	walwriter, logger
};
enum backend18 {
	autovacuum_launcher = 3, autovacuum_worker, background_worker, walsender, slotsync_worker,
	archiver = 9, background_writer, checkpointer, io_worker, startup, walreceiver,
	walsummarizer, walwriter, logger
};
#pragma sdt enum backend13 if pg13,pg14
#pragma sdt enum backend15 if pg15
#pragma sdt enum backend16 if pg16
#pragma sdt enum backend17 if pg17
#pragma sdt enum backend18 if pg18

#define TAG uint32_t _field1, uint32_t _field2, uint32_t _field3, integer _field4, \
	enum lock_type lock_type, enum lock_mode mode

provider postgresql {
	probe lock__wait__start(TAG);
	probe lock__wait__done(TAG);
	probe sort__done(bool external, integer _space);

	/* The rest are functions. A statement that runs as usual enters none of them. */
	probe session__start();
	probe session__rename(char *application);
	probe statement__step();
	probe statement__failed();
	probe worker__start();
	probe process__fatal(int _status);
	probe process__end();
	probe error__code(int code);
	probe error__file();
	probe error__relayed(void *_data);
	probe error__raised(void *_data);
	probe error__report();
	probe error__thrown();
	probe lock__row(uint32_t _transaction, void *_relation);
	probe lock__tuple(void *_relation);
	probe lock__holder(void *_local);
	probe sort__index();
	probe sort__batch();
	probe sort__spill();
};

/* Sessions. What seldom changes is read once, and not at each statement. */

#pragma sdt entry postgresql:session__start pgstat_bestart pgstat_bestart_final
#pragma sdt entry postgresql:session__rename pgstat_report_appname
#pragma sdt state postgresql:session__start()
#pragma sdt skip postgresql:session__*
#pragma sdt arguments postgresql:session__start(database=*(MyProcPort+PORT_DATABASE):str, \
	user=*(MyProcPort+PORT_USER):str, name=application_name:str, \
	type=MyBackendType:s32, worker=MyBgworkerEntry+WORKER_TYPE:str, \
	parallel=ParallelWorkerNumber:s32)
#pragma sdt derive postgresql:session__start application "{name}" when name != ""
#pragma sdt derive postgresql:session__start backend "parallel worker" when parallel >= 0
#pragma sdt derive postgresql:session__start backend "{worker}"
#pragma sdt derive postgresql:session__start backend "{type:backend13}"
#pragma sdt derive postgresql:session__start backend "{type:backend15}"
#pragma sdt derive postgresql:session__start backend "{type:backend16}"
#pragma sdt derive postgresql:session__start backend "{type:backend17}"
#pragma sdt derive postgresql:session__start backend "{type:backend18}"

/*
 * Statements. The extended protocol reports one at Parse, Bind and Execute, and every protocol
 * commits after the execution. So a statement lasts until the backend reports the next one, or goes
 * idle.
 */

#pragma sdt arguments postgresql:statement__status(transaction=*(MyProc+PROC_TRANSACTION):u32)
#pragma sdt derive postgresql:statement__status database "{session__start.database}"
#pragma sdt derive postgresql:statement__status user "{session__start.user}"
#pragma sdt derive postgresql:statement__status application "{session__rename.application}"
#pragma sdt derive postgresql:statement__status application "{session__start.application}"
#pragma sdt derive postgresql:statement__status backend "{session__start.backend}"
#pragma sdt skip postgresql:statement__status when backend == "parallel worker"
#pragma sdt pair postgresql:statement begin=statement__status done=query__execute__done \
	fail=statement__failed,process__fatal until=process__end error=error \
	key=query,database normalize undone=postgresql:other undone_key=backend \
	transaction=transaction context=backend,database,user,application
#pragma sdt pair postgresql:query begin=query__start end=query__done key=query normalize

/*
 * Without a statement of its own, a process may still be at work on what pg_stat_activity shows, as
 * autovacuum or a commit is. It is idle if it waits for its client, which is the event 0x6000000.
 * The last statement of an open transaction is given too, and ended at once.
 */
#pragma sdt state postgresql:statement__status(query=debug_query_string:str) when query != null
#pragma sdt state postgresql:statement__status(query=*(MyBEEntry+STATUS_QUERY):str, \
	_own=debug_query_string:ptr, _event=*(MyProc+PROC_EVENT):x32) if MyBEEntry \
	when _own == 0 && query != "" && (transaction != 0 || _event != 0x6000000)
#pragma sdt state postgresql:statement__status(query=debug_query_string:str, \
	_shown=*(MyBEEntry+STATUS_QUERY):str[1], _event=*(MyProc+PROC_EVENT):x32) if MyBEEntry \
	when query == null && (_shown == "" || _event == 0x6000000)
#pragma sdt state postgresql:statement__status(query=debug_query_string:str) if pg13 \
	when query == null && transaction != null

/* Only a string of several statements calls this, before each of them. */
#pragma sdt entry postgresql:statement__step BeginImplicitTransactionBlock
#pragma sdt derive postgresql:statement__step statement "{statement__status.query:statement}"
#pragma sdt skip postgresql:statement__step when statement == null
#pragma sdt pair postgresql:step begin=statement__step \
	until=statement__step,statement__status,process__end key=statement normalize

/* Workers, of autovacuum too, end without going idle. */
#pragma sdt entry postgresql:process__end dsm_backend_shutdown
#pragma sdt derive postgresql:process__end _backend "{session__start.backend}"
#pragma sdt skip postgresql:process__end when _backend == null
#pragma sdt entry postgresql:worker__start ParallelWorkerMain
#pragma sdt arguments postgresql:worker__start(_leader=*(MyBgworkerEntry+WORKER_LEADER):s32)
#pragma sdt state postgresql:worker__start(_number=ParallelWorkerNumber:s32) when _number >= 0
#pragma sdt derive postgresql:worker__start leader "{_leader:pid}"
#pragma sdt pair postgresql:parallel_worker begin=worker__start until=process__end serves=leader

/*
 * Errors. A notice has a code too, and a procedure may catch an error. So a code is handed on: to
 * its report, to the throw if that was an error, and to the main loop if nothing caught it.
 */

#pragma sdt entry postgresql:error__code errcode
#pragma sdt entry postgresql:error__file errcode_for_file_access errcode_for_socket_access
#pragma sdt entry postgresql:error__relayed ThrowErrorData
#pragma sdt entry postgresql:error__report errfinish
#pragma sdt entry postgresql:error__raised ReThrowError
#pragma sdt entry postgresql:error__thrown pg_re_throw
#pragma sdt entry postgresql:statement__failed PortalErrorCleanup
#pragma sdt entry postgresql:process__fatal proc_exit
#pragma sdt arguments postgresql:error__r*ed(code=*(_data+ERROR_CODE):s32)
#pragma sdt derive postgresql:error__file error "an error of a file or socket, such as a full disk"
#pragma sdt derive postgresql:error__report error "{error__code.error:once}"
#pragma sdt derive postgresql:error__report error "{error__file.error:once}"
#pragma sdt derive postgresql:error__report error "{error__relayed.error:once}"
#pragma sdt derive postgresql:error__report error "XX000 internal_error"
#pragma sdt derive postgresql:error__thrown error "{error__raised.error:once}"
#pragma sdt derive postgresql:error__thrown error "{error__report.error:once}"
#pragma sdt derive postgresql:error__thrown error "{error__thrown.error}"
#pragma sdt derive postgresql:statement__failed error "{error__thrown.error:once}"
#pragma sdt derive postgresql:process__fatal error "{error__report.error:once}"
#pragma sdt skip postgresql:error__code,postgresql:error__file,postgresql:error__r*
#pragma sdt skip postgresql:process__fatal when _status == 0
/* A throw is worth a place in the trace only as the end of a wait for a lock. */
#pragma sdt derive postgresql:error__thrown _wait "{lock__wait__start.what:once}"
#pragma sdt skip postgresql:error__thrown when _wait == null

/* Locks. The first two functions know the table, and are called only if its row is contended. */

#pragma sdt entry postgresql:lock__row XactLockTableWait
#pragma sdt entry postgresql:lock__tuple LockTuple
#pragma sdt arguments postgresql:lock__row(table=*(_relation+RELATION_CLASS)+CLASS_NAME:str)
#pragma sdt arguments postgresql:lock__tuple(table=*(_relation+RELATION_CLASS)+CLASS_NAME:str)
#pragma sdt skip postgresql:lock__row,postgresql:lock__tuple
#pragma sdt state postgresql:lock__wait__start(_lock=*(MyProc+PROC_LOCK):ptr, \
	_field1=*(_lock+LOCK_FIELD1):u32, _field2=*(_lock+LOCK_FIELD2):u32, \
	_field3=*(_lock+LOCK_FIELD3):u32, _field4=*(_lock+LOCK_FIELD4):u16, \
	lock_type=*(_lock+LOCK_TYPE):u8, mode=*(MyProc+PROC_MODE):s32) when _lock != 0

/* `what` is the same for waits that are alike, and `lock` tells the rest. */
#pragma sdt derive postgresql:lock__wait__start what "a row of {lock__row.table:once}" \
	when lock_type == transactionid
#pragma sdt derive postgresql:lock__wait__start what "a row" when lock_type == transactionid
#pragma sdt derive postgresql:lock__wait__start what "a row of {lock__tuple.table:once}" \
	when lock_type == tuple
#pragma sdt derive postgresql:lock__wait__start what "a row of the table with oid {_field2}" \
	when lock_type == tuple
#pragma sdt derive postgresql:lock__wait__start what \
	"{mode} on the table or index with oid {_field2}" when lock_type == relation
#pragma sdt derive postgresql:lock__wait__start what \
	"room to grow the table or index with oid {_field2}" when lock_type == extend
#pragma sdt derive postgresql:lock__wait__start what "the end of an older transaction" \
	when lock_type == virtualxid
#pragma sdt derive postgresql:lock__wait__start what "an advisory lock" when lock_type == advisory
#pragma sdt derive postgresql:lock__wait__start what "{mode} of the type {lock_type}"
#pragma sdt derive postgresql:lock__wait__start lock "{what} held by transaction {_field1}" \
	when lock_type == transactionid
#pragma sdt derive postgresql:lock__wait__start lock \
	"{what} at ({_field3},{_field4}), behind another session that waits for it" \
	when lock_type == tuple
#pragma sdt derive postgresql:lock__wait__start lock "the advisory lock {_field3}" \
	when lock_type == advisory && _field4 == 1 && _field2 == 0
#pragma sdt derive postgresql:lock__wait__start lock "the advisory lock ({_field2},{_field3})" \
	when lock_type == advisory
#pragma sdt derive postgresql:lock__wait__start lock "{what}"

/*
 * A lock lists the processes that hold it or wait for it. The first four are read; the head of the
 * list, which comes after the last, gives no pid. Each has a bit for each mode that it holds, and the
 * masks below are the modes that conflict with the wanted one.
 */
#pragma sdt entry postgresql:lock__holder ProcSleep
#pragma sdt state postgresql:lock__holder(_lock=*(MyProc+PROC_LOCK):ptr, \
	_mode=*(MyProc+PROC_MODE):s32) when _lock != 0
#pragma sdt arguments postgresql:lock__holder(_lock=*(_local+LOCAL_LOCK):ptr, \
	_mode=*(_local+LOCAL_MODE):s32, _waiting=*(_lock+LOCK_WAITING):x32, \
	_link1=*(_lock+LOCK_LINK):ptr, _link2=*(_link1+LINK_NEXT):ptr, \
	_link3=*(_link2+LINK_NEXT):ptr, _link4=*(_link3+LINK_NEXT):ptr, \
	_pid1=*(*(_link1+LINK_PROC)+PROC_PID):s32, _held1=*(_link1+LINK_HELD):x32, \
	_pid2=*(*(_link2+LINK_PROC)+PROC_PID):s32, _held2=*(_link2+LINK_HELD):x32, \
	_pid3=*(*(_link3+LINK_PROC)+PROC_PID):s32, _held3=*(_link3+LINK_HELD):x32, \
	_pid4=*(*(_link4+LINK_PROC)+PROC_PID):s32, _held4=*(_link4+LINK_HELD):x32)
#pragma sdt derive postgresql:lock__holder _blocks1 "yes" when \
	_mode == 1 && _held1 & 0x100 || _mode == 2 && _held1 & 0x180 || \
	_mode == 3 && _held1 & 0x1e0 || _mode == 4 && _held1 & 0x1f0 || \
	_mode == 5 && _held1 & 0x1d8 || _mode == 6 && _held1 & 0x1f8 || \
	_mode == 7 && _held1 & 0x1fc || _mode == 8 && _held1 & 0x1fe
#pragma sdt derive postgresql:lock__holder _blocks2 "yes" when \
	_mode == 1 && _held2 & 0x100 || _mode == 2 && _held2 & 0x180 || \
	_mode == 3 && _held2 & 0x1e0 || _mode == 4 && _held2 & 0x1f0 || \
	_mode == 5 && _held2 & 0x1d8 || _mode == 6 && _held2 & 0x1f8 || \
	_mode == 7 && _held2 & 0x1fc || _mode == 8 && _held2 & 0x1fe
#pragma sdt derive postgresql:lock__holder _blocks3 "yes" when \
	_mode == 1 && _held3 & 0x100 || _mode == 2 && _held3 & 0x180 || \
	_mode == 3 && _held3 & 0x1e0 || _mode == 4 && _held3 & 0x1f0 || \
	_mode == 5 && _held3 & 0x1d8 || _mode == 6 && _held3 & 0x1f8 || \
	_mode == 7 && _held3 & 0x1fc || _mode == 8 && _held3 & 0x1fe
#pragma sdt derive postgresql:lock__holder _blocks4 "yes" when \
	_mode == 1 && _held4 & 0x100 || _mode == 2 && _held4 & 0x180 || \
	_mode == 3 && _held4 & 0x1e0 || _mode == 4 && _held4 & 0x1f0 || \
	_mode == 5 && _held4 & 0x1d8 || _mode == 6 && _held4 & 0x1f8 || \
	_mode == 7 && _held4 & 0x1fc || _mode == 8 && _held4 & 0x1fe
#pragma sdt derive postgresql:lock__holder holder "{_pid1:pid}" when _blocks1 != null
#pragma sdt derive postgresql:lock__holder holder "{_pid2:pid}" when _blocks2 != null
#pragma sdt derive postgresql:lock__holder holder "{_pid3:pid}" when _blocks3 != null
#pragma sdt derive postgresql:lock__holder holder "{_pid4:pid}" when _blocks4 != null
/* The last that conflicts stands in if the first lets go. */
#pragma sdt derive postgresql:lock__holder may_hold "{_pid4:pid}" when _blocks4 != null
#pragma sdt derive postgresql:lock__holder may_hold "{_pid3:pid}" when _blocks3 != null
#pragma sdt derive postgresql:lock__holder may_hold "{_pid2:pid}" when _blocks2 != null
/* A weaker lock can hold up a stronger one that is ahead in the queue, as in ALTER TABLE. */
#pragma sdt derive postgresql:lock__holder may_hold "{_pid1:pid}" when \
	holder == null && _held1 != 0 && _waiting != 0
#pragma sdt derive postgresql:lock__holder may_hold "{_pid2:pid}" when \
	holder == null && _held2 != 0 && _waiting != 0
#pragma sdt derive postgresql:lock__holder _what "{lock__wait__start.what}"
#pragma sdt derive postgresql:lock__holder lasting "yes" when _what == "an advisory lock"
#pragma sdt skip postgresql:lock__holder when holder == null && may_hold == null

#pragma sdt pair postgresql:lock__wait begin=lock__wait__start end=lock__wait__done \
	fail=error__thrown error=error key=what words=lock holder=holder may_hold=may_hold \
	lasting=lasting
#pragma sdt pair postgresql:lwlock__wait begin=lwlock__wait__start end=lwlock__wait__done \
	key=tranche

/* Sorts. These builds of an index fire no sort__start, and an incremental sort is done many times. */

#pragma sdt entry postgresql:sort__index tuplesort_begin_index_hash tuplesort_begin_index_gist \
	tuplesort_begin_index_brin tuplesort_begin_index_gin
#pragma sdt entry postgresql:sort__batch tuplesort_reset
#pragma sdt derive postgresql:sort__index kind "index"
#pragma sdt derive postgresql:sort__batch kind "batch"
#pragma sdt derive postgresql:sort__done where "spilled to disk" when external
#pragma sdt derive postgresql:sort__done where "in memory"
#pragma sdt derive postgresql:sort__done space "{_space*8192:size}" when external
#pragma sdt derive postgresql:sort__done space "{_space*1024:size}"
#pragma sdt derive postgresql:sort__done spilled "{space}" when external
#pragma sdt pair postgresql:sort begin=sort__start,sort__index,sort__batch end=sort__done \
	key=kind,where
/* The first write to a temporary file, also by a hash aggregate, which has no probe for its end. */
#pragma sdt entry postgresql:sort__spill LogicalTapeSetCreate
#pragma sdt pair postgresql:spill__to__disk begin=sort__spill \
	until=sort__spill,sort__done,statement__status,process__end words=spilled

#pragma sdt pair postgresql:checkpoint begin=checkpoint__start end=checkpoint__done key=flags
