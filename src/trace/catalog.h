/* What a trace defines for its hits: schemas, sites and stacks. Private to this folder. */
#pragma once

#include "base/labels.h"
#include "base/map.h"
#include "evtr/reader.h"
#include "trace/records.h"

/* The memory that they may take. */
#define CATALOG_SIZE_MAX ((size_t)128 << 20)

struct catalog_site {
	struct trace_site site;
	const struct evtr_format *format; /* the last one that was found to fit */
	uint8_t sizes[ARGS_MAX];	  /* of each argument's type */
	/* Each keeps its state from hit to hit, and owns its `reason`. */
	struct value values[];
};

struct catalog {
	const struct evtr_input *input; /* for messages */
	uint64_t offset;		/* likewise: of the record at hand */
	size_t size;			/* of the two arenas and the reasons */

	struct arena arena;
	VEC(struct trace_site *) schemas; /* each the part that its sites share */
	VEC(struct catalog_site *) sites;
	struct trace_site next_schema;
	uint32_t checksum;		  /* of its arguments so far */
	const struct labels *next_labels; /* of its next argument */
	bool next_is_further;
	VEC(struct labels *) tables; /* by their id, less 1 */
	VEC(struct label) next_table;

	/* Forgotten together with the strings, to which they point. */
	struct arena passing;
	size_t passing_size;
	struct intmap stacks, paths;
	struct trace_frame next_frames[STACK_FRAMES_MAX];
	uint32_t next_frame_count;
	struct trace_stack sampled; /* its frames are next_frames */
	bool is_state_site;	    /* the next one */
};

void catalog_release(struct catalog *catalog);
void catalog_forget(struct catalog *catalog);

/* Replaces a text by a copy that lasts as long as the catalog, or until it forgets. */
struct sdt_error *catalog_keep(struct catalog *catalog, const char **text);
struct sdt_error *catalog_keep_passing(struct catalog *catalog, const char **text);

/* Zeroed memory that lasts as long as the catalog. */
struct sdt_error *catalog_allocate(struct catalog *catalog, size_t size, void **memory);

/* Each takes the fields of the record of that name. */
struct sdt_error *catalog_add_label(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_labels(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_details(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_argument(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_schema(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_site(struct catalog *catalog, const union record_field *fields,
				   const struct trace_site **site);
struct sdt_error *catalog_set_state(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_frame(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_stack(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_line(struct catalog *catalog, const union record_field *fields);
struct sdt_error *catalog_add_path(struct catalog *catalog, const union record_field *fields);

/* The stack is valid until the next record. */
struct sdt_error *catalog_follow_path(struct catalog *catalog, uint64_t id, const char *cut,
				      const struct trace_stack **stack);

/* Fills in the site and the values. */
struct sdt_error *catalog_decode_hit(struct catalog *catalog, const struct evtr_event *record,
				     bool has_pieces, struct trace_hit *hit);
/* Puts a value's earlier pieces before it, unless it has no bytes. It then points into `pieces`. */
struct sdt_error *catalog_join_value(struct catalog *catalog, const struct trace_site *site,
				     uint8_t index, struct buf *pieces);

static inline ERROR_RESULT catalog_damage(const struct catalog *catalog, const char *cause)
{
	return evtr_input_damage(catalog->input, catalog->offset, cause);
}

static inline const char *text_or_null(const char *text)
{
	return *text ? text : NULL;
}
