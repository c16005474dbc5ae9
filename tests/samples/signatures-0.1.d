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

#pragma sdt preset postgresql "statements, waits for locks, sorts and checkpoints"
#pragma sdt record postgresql:statement__status, postgresql:transaction__abort, \
	postgresql:lock__wait__*, postgresql:lwlock__wait__*, postgresql:deadlock__found, \
	postgresql:sort__*, postgresql:checkpoint__*
/* Every statement ends there. One that writes fires the probe at another site too. */
#pragma sdt record in PortalRun postgresql:query__execute__done
#pragma sdt waits

/*
 * The extended protocol reports a statement at Parse, Bind and Execute, and every protocol commits
 * after the execution. So a statement lasts until the backend reports the next one, or goes idle.
 */
#pragma sdt pair postgresql:statement begin=statement__status fail=transaction__abort \
	done=query__execute__done undone=postgresql:other key=query normalize
#pragma sdt pair postgresql:query begin=query__start end=query__done key=query normalize
/* For a lock on a relation, a page or a tuple, field2 is the relation's oid. */
#pragma sdt pair postgresql:lock__wait begin=lock__wait__start end=lock__wait__done \
	key=lock_type,field2,mode
#pragma sdt pair postgresql:lwlock__wait begin=lwlock__wait__start end=lwlock__wait__done \
	key=tranche
#pragma sdt pair postgresql:sort begin=sort__start end=sort__done key=kind
#pragma sdt pair postgresql:checkpoint begin=checkpoint__start end=checkpoint__done key=flags
