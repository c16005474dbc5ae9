/*
 * Puts sites into as few events as the kernel allows. Pure. The sites of one event must agree in
 * the names and types of their fields, so a site that has fewer scalars of some size than the
 * others is padded with immediates. An array cannot be one, so sites that differ in their arrays
 * go to different events. So do those of different binaries, so that each can be disarmed alone.
 */
#pragma once

#include "base/arena.h"
#include "reconcile/request.h"

struct packed_site {
	const struct site_request *request;
	/* What pack_sites() finds. */
	size_t event; /* from 0 */
	uint16_t number;
	bool is_numbered;   /* a site that has its event to itself is spared SITE_FIELD */
	const char *fields; /* the end of its line, with a space before each field */
	const char **field_names;
};

/* The room that a line keeps for what comes before its fields. */
#define PACK_START_MAX 160

/* Fails with ERROR_LIMIT for a site that fits no event. Texts live in `arena`. */
struct sdt_error *pack_sites(struct packed_site *sites, size_t count, struct arena *arena,
			     size_t *event_count);
