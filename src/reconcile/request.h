/* What a caller asks the kernel to fetch at a site, and where each field then turns up. */
#pragma once

#include "base/io.h"

/* The kernel's limits on one event, less the field that carries the site's number. */
#define REQUEST_FIELDS_MAX 120
#define REQUEST_BYTES_MAX 3040
#define REQUEST_ARRAY_MAX 64
#define EXPRESSION_SIZE 64

struct field_request {
	char expression[EXPRESSION_SIZE]; /* "%di", "-8(%bp)", "+0(@+4660)"; no type */
	uint8_t size;			  /* of an element: 1, 2, 4 or 8 */
	uint8_t count;			  /* 0 for a scalar, else the elements of an array */
	bool is_optional;		  /* an event that lacks it can still be reused */
};

struct site_request {
	const char *probe, *path; /* for people */
	int fd;			  /* the binary that was checked */
	uint8_t lead; /* a recorder puts its own event so far past `offset`, where hits cost less */
	struct file_id file;
	uint64_t offset, semaphore_offset;
	const struct field_request *fields;
	size_t field_count;
};

/* The name of the field that tells the sites of one of a recorder's own events apart. */
#define SITE_FIELD "site"
/* The bits in which a site's address agrees with its offset, wherever the file is mapped. */
#define SITE_ADDRESS_MASK 0xfffU

/* How the hits of one requested site are known among a lease's records. */
struct site_binding {
	const char *group, *event;
	bool reused, is_numbered;
	/*
	 * A numbered event holds it in SITE_FIELD; any other own event has one site, number 0. In a
	 * reused event, whose sites all belong to one probe, it is the hit's address &
	 * SITE_ADDRESS_MASK.
	 */
	uint16_t number;
	/* The event's name for each requested field, or NULL. It may be wider or longer. */
	const char **field_names;
};
