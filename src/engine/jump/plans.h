/* The shared memory, and the plans in it: what to patch in each binary, and to fetch at each site.
 */
#pragma once

#include "engine/fetch_plan.h"
#include "engine/jump/lanes.h"
#include "engine/jump/patcher.h"

/* What this engine keeps in a site's `plan`. */
struct jump_site {
	struct fetch_plan fetches;
	struct planned_binary *binary;
	struct site_fetches *shared; /* once it is armed; sdt never reads it back */
};

/* All zeros but for the notifier is a new one. */
struct plans {
	const struct notifier *notifier;
	struct lane_set lanes[LANE_USES];
	VEC(struct armed_site *) sites; /* by the number in their records */
	VEC(struct planned_binary *) binaries;
	struct strmap warned;
	struct arena arena;

	/* From plans_share() on. */
	struct jump_plans *shared;
	struct jump_state *state;
	uint32_t used, newest_plan;
	uint32_t published; /* of the sites */
	char setting[64];   /* NAME=VALUE, for the command's environment */
};

/* `buffer_size` is for each CPU, or 0 for the default. */
void plans_size_lanes(struct plans *plans, uint64_t buffer_size, uint32_t max_string);
void plans_release(struct plans *plans);

/* Plans a site's patch and fetches, or sets its refusal. */
struct sdt_error *plans_add(struct plans *plans, struct armed_site *site, uint32_t max_string);
/* How a site is patched, as a clause. */
const char *plans_describe(const struct armed_site *site);

/* Makes the memory, which only root and that user can use. It ends with its last process. */
struct sdt_error *plans_share(struct plans *plans, uid_t user);
/* Lets the library see all that has been planned. */
struct sdt_error *plans_publish(struct plans *plans);
/* Gives a hit's site, or NULL if the record is damaged. Values point into it, or into `texts`. */
struct armed_site *plans_decode(const struct plans *plans, const struct lane_record *record,
				struct wide_texts *texts, struct value *values);
/* Acts on a note that comes with a file, once the file's sites are published. */
void plans_answer(struct plans *plans, const struct note *note, const struct note_file *file);
