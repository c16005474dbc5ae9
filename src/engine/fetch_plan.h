/* From a wanted site to the entries that a hit is fetched by, and from its record to values. */
#pragma once

#include "engine/engine.h"
#include "engine/fetch_tables.h"

/* Whether this machine runs such binaries, so that their registers are in its struct pt_regs. */
bool fetch_runs_arch(enum arch arch);
/* The word of struct pt_regs that the kernel's name stands for, or NO_REGISTER. */
uint8_t fetch_register(const char *name);
extern const uint8_t fetch_register_count;

/* What an engine has for one record. */
struct fetch_room {
	uint64_t size;
	const char *cause;   /* why it has no more, as a clause */
	uint32_t stack_size; /* or 0 for no stacks */
};

struct fetch_plan {
	/* One for each argument, and then those of the counters. `counter` is an index here. */
	struct fetch_entry *entries;
	uint8_t entry_count;
	uint32_t record_size; /* of the longest record */
	bool has_stack;
};

/* A pure function. It also fills in the site's gaps. A `max_string` of 0 is the default. */
struct sdt_error *fetch_plan_make(struct armed_site *site, uint32_t max_string,
				  const struct fetch_room *room, struct arena *arena,
				  struct fetch_plan *plan);

/* The bits that make the number of an access, as access_number() takes them. */
struct bit_field bit_field_of_access(const struct access *access);
struct bit_field bit_field_of_size(uint32_t size, bool is_signed);

/* For a record of `size` bytes that is not trusted: whether it is safe to decode. */
bool fetch_plan_is_sound(const struct fetch_plan *plan, const struct armed_site *site,
			 const struct hit_record *record, uint32_t size);
/* Values point into the record, or into `texts`. */
void fetch_plan_decode(const struct fetch_plan *plan, const struct armed_site *site,
		       const struct hit_record *record, struct wide_texts *texts,
		       struct value *values);
