/* The input is a spec, padded with NULs to a fixed size, and then an ELF file with DWARF. */
#include <assert.h>
#include <sys/mman.h>

#include "engine/tracefs/decode.h"
#include "select/resolve.h"

#define SPEC_BYTES 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_access(const struct access *access, bool is_number)
{
	assert(access->operand && access->depth <= ACCESS_DEPTH_MAX);
	assert(access->operand->fetch.kind != FETCH_UNAVAILABLE || *access->operand->fetch.reason);
	if (is_number && access->depth)
		assert(size_is_scalar(access->size));
	if (is_number && access->bit_size)
		assert(access->bit_offset + access->bit_size <= access->size * 8);
}

/* Whatever is asked for fits a record, and a record of any bytes can be decoded. */
static void capture_and_decode(const struct wanted_site *wanted, uint8_t filler)
{
	static struct decoded decoded;
	uint16_t offsets[REQUEST_FIELDS_MAX];
	uint8_t record[REQUEST_BYTES_MAX];
	struct capture capture;
	size_t size = 0;

	if (capture_make(wanted, &(struct capture_options){ DEFAULT_MAX_STRING, filler & 1 },
			 &wanted->binary->arena, &capture))
		return;
	for (size_t i = 0; i < capture.request.field_count; i++) {
		const struct field_request *field = &capture.request.fields[i];

		offsets[i] = (uint16_t)size;
		size += (size_t)field->size * MAX(field->count, 1);
	}
	assert(size <= sizeof(record));
	memset(record, filler, sizeof(record));
	decode_values(&(struct decoder){ &capture, offsets }, record, &decoded);
}

static void check_site(struct binary *binary, struct site *site, const struct specs *specs)
{
	struct wanted_site wanted;
	AUTO_PTR(sdt_error) error = wanted_site_make(binary, site, specs, NULL, NULL, &wanted);

	if (error)
		return;
	error_free(resolve_members(&wanted));
	for (uint8_t i = 0; i < wanted.argument_count; i++) {
		const struct reading *reading = &wanted.arguments[i].reading;

		check_access(&reading->at, reading->kind == READ_NUMBER);
		if (reading->counter)
			check_access(reading->counter, true);
	}
	capture_and_decode(&wanted, (uint8_t)site->address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_PTR(binary) binary = NULL;
	AUTO(specs) specs = { 0 };
	int fd;

	if (size < SPEC_BYTES)
		return 0;
	error_free(specs_parse(&specs, arena_copy(&specs.arena, data, SPEC_BYTES)));
	size -= SPEC_BYTES;
	fd = memfd_create("binary", 0);
	if (fd < 0 || write(fd, data + SPEC_BYTES, size) != (ssize_t)size)
		abort();
	error_free(binary_open_fd(NULL, fd, "/nonexistent/binary", &binary));
	for (size_t i = 0; binary && i < binary->site_count; i++)
		check_site(binary, &binary->sites[i], &specs);
	return 0;
}
