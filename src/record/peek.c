#include "record/peek.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/same_file.h"

/* Unlike process_vm_readv(), this file never waits for a page that userfaultfd is to supply. */
struct sdt_error *peek_open(struct peek *peek, int32_t pid, const struct mappings *mappings,
			    const struct wanted_site *site)
{
	struct file_id mapped_as;
	char path[32];

	TRY(proc_mapped_id(site->binary->fd, &mapped_as));
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/mem", pid);
	vec_each(mapping, mappings) {
		if (mapping->executable && mapping->file.inode == mapped_as.inode &&
		    site->site->offset - mapping->offset < mapping->end - mapping->start &&
		    mapping_may_be_of(pid, mapping, site->binary->fd)) {
			peek->anchor = mapping->start - mapping->offset;
			peek->memory = open(path, O_RDONLY | O_CLOEXEC);
			break;
		}
	}
	return NULL;
}

void peek_release(struct peek *peek)
{
	fd_close(&peek->memory);
}

/* Each of these gives NULL, or why there is no value. */

static const char *read_bits(const struct peek *peek, uint64_t address, size_t size, uint64_t *bits)
{
	*bits = 0;
	return pread(peek->memory, bits, size, (off_t)address) == (ssize_t)size ? NULL
										: REASON_UNREADABLE;
}

/* `address` is 0 if the last pointer on the way is NULL. */
static const char *locate(const struct peek *peek, const struct binary *binary,
			  const struct access *access, uint64_t *address)
{
	const struct fetch *fetch = &access->operand->fetch;

	*address = (fetch->anchor == ANCHOR_FILE ? peek->anchor : 0) + (uint64_t)fetch->offset;
	if (fetch->kind == FETCH_UNAVAILABLE)
		return fetch->reason;
	if (fetch->kind != FETCH_MEMORY || fetch->anchor == ANCHOR_REGISTER)
		return "only a hit can tell it";
	for (uint8_t i = 0; i < access->depth; i++) {
		uint64_t pointer;

		if (read_bits(peek, *address, binary->pointer_size, &pointer))
			return REASON_UNREADABLE;
		if (!pointer) {
			*address = i + 1 < access->depth;
			return REASON_NULL_POINTER;
		}
		*address = pointer + (uint64_t)access->offsets[i];
	}
	return NULL;
}

static const char *read_number(const struct peek *peek, const struct binary *binary,
			       const struct access *access, uint64_t *bits)
{
	uint64_t address;

	return locate(peek, binary, access, &address)
		       ?: read_bits(peek, address, access->size, bits);
}

/* `bytes` has room for `limit` bytes and one more element. */
static const char *read_buffer(const struct peek *peek, const struct binary *binary,
			       const struct reading *reading, char *bytes, uint32_t limit,
			       uint64_t *size)
{
	uint64_t address, counter = 0;
	const char *reason = locate(peek, binary, &reading->at, &address);
	ssize_t got =
		reason ? 0 : pread(peek->memory, bytes, limit + reading->unit, (off_t)address);

	if (reason)
		return reading->is_nullable && !address ? "" : reason;
	if (reading->kind == READ_TEXT) {
		*size = reading_text_size(reading, bytes, (uint32_t)MAX(got, 0));
		return (ssize_t)*size < got || *size > limit ? NULL : REASON_UNREADABLE;
	}
	if (reading->counter)
		reason = read_number(peek, binary, reading->counter, &counter);
	if (reason || !reading_run_size(reading, counter, size))
		return reason ? reason : "its length is negative";
	return got >= (ssize_t)MIN(*size, (uint64_t)limit) ? NULL : REASON_UNREADABLE;
}

static struct sdt_error *peek_value(const struct peek *peek, const struct binary *binary,
				    const struct wanted_argument *argument, struct arena *arena,
				    struct value *value)
{
	const struct reading *reading = &argument->reading;
	const char *reason = "at the start, sdt reads no type that it converts to text";
	uint64_t bits = 0, size = 0;

	if (reading->kind == READ_NUMBER) {
		reason = read_number(peek, binary, &reading->at, &bits);
		value_from_number(&reading->at, argument->type, bits, value);
	} else if (value_type_of_values(argument->type) == argument->type) {
		uint32_t limit = reading_limit(reading, peek->max_string);
		AUTO_FREE char *bytes = malloc(limit + reading->unit);

		TRY_ALLOC(bytes);
		reason = read_buffer(peek, binary, reading, bytes, limit, &size);
		value_from_buffer(reading, argument->type, bytes, reason ? 0 : size, limit, NULL,
				  value);
		TRY_ALLOC(value->bytes = arena_copy(arena, bytes, value->size));
	}
	if (reason)
		*value = (struct value){ *reason ? VALUE_UNAVAILABLE : VALUE_NULL,
					 .reason = reason };
	return NULL;
}

struct sdt_error *peek_values(const struct peek *peek, const struct wanted_site *site,
			      struct arena *arena, struct value *values)
{
	for (uint8_t i = 0; i < site->argument_count; i++)
		TRY(peek_value(peek, site->binary, &site->arguments[i], arena, &values[i]));
	return NULL;
}
