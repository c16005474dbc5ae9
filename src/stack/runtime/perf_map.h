/*
 * The file /tmp/perf-PID.map, in which a JIT names its code. Anyone can have put anything there,
 * so sdt takes only a regular file of the process's own user or of root, which was written after
 * the process began.
 */
#pragma once

#include "base/stamp.h"
#include "stack/runtime/jit_names.h"

#define PERF_MAP_TAIL 64

struct perf_map {
	int folder; /* the process's /tmp, which outlasts it; or -1 */
	char name[32];
	uid_t owner;
	time_t born;

	struct file_stamp stamp; /* when it was last read to its end */
	off_t position;
	char tail[PERF_MAP_TAIL]; /* the bytes before that position */
	uint64_t rest_until_ns;
};

/* Call it soon after the process has mapped code. The file need not exist yet. */
void perf_map_open(struct perf_map *map, int32_t pid);
/* Adds what was written since the last time, or all of a file that was written anew. */
struct sdt_error *perf_map_update(struct perf_map *map, struct jit_names *names);
void perf_map_close(struct perf_map *map);
