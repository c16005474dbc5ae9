/* What one binary says about its code: call frame information and the names of functions. */
#pragma once

#include "stack/frame.h"
#include "trace/event.h"

/* The most bytes of call frame information that are read of a binary. */
#define FRAME_TABLE_MAX (256 << 20)

struct image;

/* All that is known of one address in a stack. */
struct code_point {
	uint64_t address;	  /* in the binary */
	const char *function;	  /* or NULL */
	uint64_t function_offset; /* also in a function that only has call frame information */
	const struct frame_rules *rules; /* or NULL */
};

/* Borrows `fd` and `path`. Fails for a file of another architecture than the set. */
struct sdt_error *image_open(int fd, const char *path, const struct register_set *set,
			     struct image **image);
void image_close(struct image *image);
DEFINE_AUTO_PTR(image, image_close)

/* The point at a file offset, or NULL if no code is there. It lives as long as the image. */
struct sdt_error *image_find(struct image *image, uint64_t offset, const struct code_point **point);
/* How many points it remembers. */
size_t image_point_count(const struct image *image);
const struct register_set *image_registers(const struct image *image);
