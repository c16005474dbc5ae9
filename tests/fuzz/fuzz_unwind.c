/* The input is a program: its libraries are looked up, and stacks are unwound through its code. */
#include <assert.h>
#include <sys/mman.h>

#include "select/search/dynamic.h"
#include "select/search/ld_cache.h"
#include "stack/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void unwind(int fd, const uint8_t *data, size_t size)
{
	const struct register_set *set = register_set_of(ARCH_X86_64);
	AUTO_PTR(image) image = NULL;

	error_free(image_open(fd, "/nonexistent/fuzz", set, &image));
	for (uint64_t offset = 0; image && offset < MIN(size, 1024); offset += 4) {
		struct frame_state state = { set, .bytes = data, .size = size, .start = 4096 };
		const struct code_point *point = NULL;

		for (uint8_t i = 0; i < set->count; i++)
			frame_state_set(&state, set->numbers[i], state.start + 64);
		error_free(image_find(image, offset, &point));
		if (point && point->rules && !frame_step(&state, point->rules))
			assert(state.values[set->pc_number]);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct buf file = { .data = (char *)data, .size = size };
	AUTO_FD int fd = memfd_create("fuzz", 0);
	AUTO(arena) arena = { 0 };
	struct ld_cache_entry entry;
	struct dynamic dynamic;

	assert(fd >= 0 && !io_write_all(fd, "the input", data, size));
	for (uint32_t position = 0; ld_cache_next(&file, "a", &position, &entry);)
		assert(strlen(entry.path) < size);
	error_free(dynamic_read(fd, "the input", &arena, &dynamic));
	unwind(fd, data, size);
	return 0;
}
