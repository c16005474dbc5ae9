#include "reconcile/lease/token.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/word.h"
#include "kernel/retry.h"

#define INSTANCES_LOCK_WAIT_MS 20000
#define NAME_LENGTH (sizeof(TOKEN_PREFIX) - 1 + TOKEN_DIGITS)

static void name_check_instance(struct token *token)
{
	snprintf(token->check_instance, sizeof(token->check_instance), "%s" CHECK_INSTANCE_SUFFIX,
		 token->name);
}

struct sdt_error *token_generate(struct token *token)
{
	uint64_t bits;

	if (TEMP_FAILURE_RETRY(getrandom(&bits, sizeof(bits), 0)) != sizeof(bits))
		return error_system(errno, "cannot draw a random name for the recording");
	snprintf(token->name, sizeof(token->name), TOKEN_PREFIX "%016" PRIx64, bits);
	name_check_instance(token);
	return NULL;
}

bool token_parse(const char *name, struct token *token)
{
	if (strncmp(name, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) != 0 ||
	    strspn(name + strlen(TOKEN_PREFIX), HEX_DIGITS) != TOKEN_DIGITS || name[NAME_LENGTH])
		return false;
	memcpy(token->name, name, sizeof(token->name));
	name_check_instance(token);
	return true;
}

static struct sdt_error *note_token(struct tokens *tokens, struct strmap *seen, const char *name)
{
	struct token token;

	if (!token_parse(name, &token) || strmap_get(seen, name, NAME_LENGTH))
		return NULL;
	TRY(strmap_put(seen, name, NAME_LENGTH, tokens));
	return vec_push(tokens, token);
}

struct sdt_error *tokens_find(const struct tracefs *tracefs, const struct uprobe_table *table,
			      struct tokens *tokens)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) instances = { 0 };
	AUTO(strmap) seen = { 0 };

	vec_each(event, &table->events)
		TRY(note_token(tokens, &seen, (*event)->group));
	TRY(tracefs_list_instances(tracefs, &arena, &instances));
	vec_each(item, &instances) {
		const char *name = *item;

		if (strlen(name) > NAME_LENGTH &&
		    strcmp(name + NAME_LENGTH, CHECK_INSTANCE_SUFFIX) == 0)
			name = arena_copy(&arena, name, NAME_LENGTH);
		TRY_ALLOC(name);
		TRY(note_token(tokens, &seen, name));
	}
	return NULL;
}

struct sdt_error *instances_lock(const struct tracefs *tracefs, enum lock_mode mode, int *lock)
{
	AUTO_FD int fd = -1;
	struct sdt_error *error;

	TRY(tracefs_open_file(tracefs, INSTANCES, O_RDONLY | O_DIRECTORY, &fd));
	error = lock_with_timeout(fd, mode == LOCK_MODE_SHARED ? LOCK_SH : LOCK_EX,
				  INSTANCES_LOCK_WAIT_MS, "the instances of tracefs");
	if (!error)
		*lock = fd_take(&fd);
	return error;
}

struct sdt_error *token_take(const struct tracefs *tracefs, const struct token *token,
			     enum token_state *state, int *lock)
{
	char path[sizeof(INSTANCES "/") + NAME_LENGTH];
	AUTO_FD int fd = -1;
	struct sdt_error *error;

	snprintf(path, sizeof(path), INSTANCES "/%s", token->name);
	*state = TOKEN_NO_INSTANCE;
	error = tracefs_open_file(tracefs, path, O_RDONLY | O_DIRECTORY, &fd);
	if (error && error->errnum == ENOENT) {
		error_free(error);
		return NULL;
	}
	TRY(error);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		*state = TOKEN_LIVE;
		return errno == EWOULDBLOCK ? NULL : error_system(errno, "cannot lock %s", path);
	}
	/* Its last owner may have removed it after it was opened. */
	if (faccessat(tracefs_descriptor(tracefs), path, F_OK, 0) == 0) {
		*state = TOKEN_TAKEN;
		*lock = fd_take(&fd);
	}
	return NULL;
}

struct sdt_error *token_create(struct tracefs *tracefs, const struct token *token, int *lock)
{
	enum token_state state;

	TRY(tracefs_make_instance(tracefs, token->name));
	TRY(token_take(tracefs, token, &state, lock));
	if (state != TOKEN_TAKEN)
		return error_new(ERROR_FAILED, "another process took the instance %s", token->name);
	return NULL;
}
