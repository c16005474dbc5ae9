/* The place of a trace. Root writes there, so nothing that is found there is followed or reused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct destination {
	const char *path; /* as given */
	const char *name; /* in `folder` */
	int folder;	  /* -1 for a stream, which is in `fd` from the start */
	int fd;
};

#define DESTINATION_NONE ((struct destination){ .folder = -1, .fd = -1 })

/* The descriptor that "-" or a path such as /dev/fd/3 stands for, or -1. */
int destination_descriptor(const char *path);

/* Finds out that a trace can be written there, and changes nothing. */
struct sdt_error *destination_check(struct destination *destination, const char *path);
/* Makes the file. Its name must be free. */
struct sdt_error *destination_create(struct destination *destination);
/* Mode 0600, and owned by the user behind sudo. */
void destination_make_private(int fd);
/* Within its folder. A file that is not there is no error. */
struct sdt_error *destination_rename(const struct destination *destination, const char *from,
				     const char *to);
/* Fails if the file has been deleted, or does not have the `size` that was written to it. */
struct sdt_error *destination_check_alive(const struct destination *destination, uint64_t size);
/* Where the file is now, if someone has renamed it; else NULL. The caller frees it. */
char *destination_new_path(const struct destination *destination);
/* Renames the file to NAME.number and makes a new one. The caller gets the former descriptor. */
struct sdt_error *destination_rotate(struct destination *destination, uint32_t number, int *former);
struct sdt_error *destination_remove_part(const struct destination *destination, uint32_t number);
void destination_release(struct destination *destination);

/* The bytes that may still be written without filling the disk; UINT64_MAX if there is none. */
uint64_t destination_room(const struct destination *destination);
