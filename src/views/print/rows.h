/* The figures of nodes, as the rows of a table and as JSON. All views spell them in this one way.
 */
#pragma once

#include "base/units.h"
#include "views/print/writer.h"

#define NO_CALLS_TEXT "no call is selected that has both its begin and its end in the trace"

enum column {
	COLUMN_NONE, /* ends a list */
	COLUMN_COUNT,
	COLUMN_CALLS,
	COLUMN_HITS,
	COLUMN_MISSING,
	COLUMN_RUN,
	COLUMN_CALL_RATE,
	COLUMN_HIT_RATE,
	COLUMN_SHARE,
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_MIN,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_PARTS,
	/* These are left out unless some row has something in them. */
	COLUMN_FAILED,
	COLUMN_GUESSED,
	COLUMN_RUNNING,
	COLUMN_UNMATCHED,
	COLUMN_SPAN_LOSS,
	COLUMN_HELPERS,
	COLUMN_HOT,
};

struct rows {
	enum column columns[TABLE_COLUMNS_MAX];
	/* What the last column is headed by: a text, or else the names of the key's parts. */
	const char *heading;
	const struct key *key;
	/* Appends what stands in it; NULL for name_text(). */
	void (*name)(struct buf *out, const struct node *node, const struct rows *rows);
	bool names_pairs; /* for `name` */
	bool of_values;	  /* the numbers are no times */
	bool has_waits;
	uint64_t span_ns, hits; /* for rates and shares */
};

struct sdt_error *rows_table(struct writer *writer, const struct rows *rows,
			     const struct nodes *nodes);
/* Why its hits do not pair, if so: each line after the label, or indented if that is "". */
void advice_lines(struct buf *out, const struct pair *pair, const char *label);
/* Lines on the calls of a pair that are not timed or not sure, and on what to do about it. */
void rows_notes(struct writer *writer, const struct node *pair, bool with_running);
struct sdt_error *rows_histogram(struct writer *writer, struct distribution *numbers,
				 bool of_values);

/* A key, "(all)" for a pair, a thread, or a text. */
void name_text(struct buf *out, const struct name *name);
/* The member "key" of a call's row. Without a key, the pair's name stands for it. */
void name_json(struct buf *out, const struct name *name);
/* Of NAME_KEY: whether it has any part that is not absent. */
bool name_has_key(const struct name *name);
/* Whether a part of the key is a text that was cut. */
bool name_is_cut(const struct name *name);

struct short_text format_rate(uint64_t count, uint64_t span_ns);
/* A comma and a member, which is null unless the number is finite. */
void number_json(struct buf *out, const char *name, const char *unit, double number);
/* The members "count", "total", "min", "max" and the percentiles, with the unit after their names.
 */
void spread_json(struct buf *out, struct distribution *numbers, const char *unit);
struct sdt_error *histogram_json(struct buf *out, struct distribution *numbers, const char *unit);
/* What every view tells of a set of calls: the members of spread_json(), and the outcomes. */
void figures_json(struct buf *out, struct figures *figures);
