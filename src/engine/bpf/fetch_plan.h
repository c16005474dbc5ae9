/* From a wanted site to the entries that the program fetches by, and from its records to values. */
#pragma once

#include "engine/bpf/program.h"
#include "engine/engine.h"

struct fetch_plan {
	/* One for each argument, and then those of the counters. `counter` is an index here. */
	struct fetch_entry *entries;
	uint8_t entry_count;
	uint32_t record_size; /* of the longest record */
	uint8_t blocks;
	const struct register_set *registers; /* NULL without a stack */
	uint8_t register_words[REGISTERS_MAX];
};

/* A pure function. It also fills in the site's gaps. A `max_string` of 0 is the default. */
struct sdt_error *fetch_plan_make(struct armed_site *site, uint32_t max_string,
				  const struct program_constants *constants, struct arena *arena,
				  struct fetch_plan *plan);

/* The bits that make the number of an access, as access_number() takes them. */
struct bit_field bit_field_of_access(const struct access *access);
struct bit_field bit_field_of_size(uint32_t size, bool is_signed);

/* Values point into the record, or into `texts`. */
void fetch_plan_decode(const struct fetch_plan *plan, const struct armed_site *site,
		       const struct hit_record *record, struct wide_texts *texts,
		       struct value *values);
void fetch_plan_decode_stack(const struct fetch_plan *plan, const struct armed_site *site,
			     const struct hit_record *record, uint32_t record_size,
			     struct stack_sample *sample);
