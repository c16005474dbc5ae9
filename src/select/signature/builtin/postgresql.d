/*
 * PostgreSQL, built --enable-dtrace. A probe whose arguments changed between versions is declared
 * once for each form. `integer` is left undefined, so the note gives its size and sign.
 */
#define RELATION uint32_t tablespace, uint32_t database, uint32_t relation
#define BLOCK int fork, uint32_t block, RELATION
#define LOCK uint32_t field1, uint32_t field2, uint32_t field3, integer field4, integer lock_type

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

	probe sort__start(int kind, bool unique, int keys, int work_mem_kb, bool random_access,
			  int parallel);
	probe sort__start(int kind, bool unique, int keys, int work_mem_kb, bool random_access);
	/* `space` is in disk blocks for an external sort, else in kilobytes. */
	probe sort__done(bool external, integer space);

	probe lock__wait__start(LOCK, int mode);
	probe lock__wait__done(LOCK, int mode);
	probe deadlock__found();

	probe lwlock__acquire(char *tranche, int mode);
	probe lwlock__acquire__or__wait(char *tranche, int mode);
	probe lwlock__acquire__or__wait__fail(char *tranche, int mode);
	probe lwlock__condacquire(char *tranche, int mode);
	probe lwlock__condacquire__fail(char *tranche, int mode);
	probe lwlock__wait__start(char *tranche, int mode);
	probe lwlock__wait__done(char *tranche, int mode);
	probe lwlock__release(char *tranche);

	/* Up to version 15, extending a relation counts as a read. */
	probe buffer__read__start(BLOCK, int backend, bool extend);
	probe buffer__read__done(BLOCK, int backend, bool extend, bool found);
	probe buffer__read__start(BLOCK, int backend);
	probe buffer__read__done(BLOCK, int backend, bool found);
	probe buffer__extend__start(int fork, RELATION, int backend, uint32_t blocks);
	probe buffer__extend__done(int fork, RELATION, int backend, uint32_t blocks,
				   uint32_t first_block);
	probe buffer__flush__start(BLOCK);
	probe buffer__flush__done(BLOCK);
	probe buffer__write__dirty__start(BLOCK);
	probe buffer__write__dirty__done(BLOCK);

	probe smgr__md__read__start(BLOCK, int backend);
	probe smgr__md__read__done(BLOCK, int backend, integer bytes, integer requested);
	probe smgr__md__write__start(BLOCK, int backend);
	probe smgr__md__write__done(BLOCK, int backend, integer bytes, integer requested);

	probe checkpoint__start(int flags);
	probe checkpoint__done(int written, int buffers, int wal_added, int wal_removed,
			       int wal_recycled);
	probe buffer__checkpoint__start(int flags);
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
