/* The JSON that the page's scripts read. page/data.js has its types. */
#pragma once

#include "base/json.h"
#include "export/profile.h"
#include "export/timeline.h"

enum text_kind {
	TEXT_KIND, /* a pair, a probe or a kind of wait */
	TEXT_ARGUMENTS,
	TEXT_KEY,
	TEXT_STACK,
	TEXT_NOTES, /* each line is a title, a tab and a text */
	TEXT_PART,  /* an inner pair or "self"; with waits, a tab and the state */
	TEXT_WAKER,
	TEXT_KIND_COUNT,
};

struct page_data {
	struct export *export;
	struct output_buffer json; /* on its way into the page */
	struct buf text;	   /* the next string */

	/* The timeline: a mark for each call, hit and wait. */
	struct timeline timeline;
	VEC(const struct track *) tracks;
	/* The distinct texts of each kind, numbered from 0, as the items of a JSON array. */
	struct texts {
		struct strmap numbers; /* each plus 1 */
		struct buf json;
	} texts[TEXT_KIND_COUNT];
	uint64_t mark_count, previous_ns;
};

/* It writes numbers for readMarks() as the marks come, with commas between them. */
extern const struct timeline_painter page_painter;

/* Each of these appends members to an open object, with a comma before each. */

/* The tracks and texts that the numbers of the marks stand for. */
struct sdt_error *page_meanings(struct page_data *data);
/* What `sdt report` and `sdt why` say. */
struct sdt_error *page_tables(struct page_data *data);
struct sdt_error *page_flame(struct page_data *data, const char *member, struct profile *profile,
			     enum export_weight weight);
/* A list whose items are in a buffer. */
struct sdt_error *page_list(struct page_data *data, const char *member, const struct buf *items);

/* Writes data->text as a string, and empties it. */
void page_put_text(struct page_data *data, const char *before);
/* Each appends to data->text, masked. Without a wait, only the waker's thread is known. */
void page_waker_text(struct page_data *data, const struct woken_wait *wait,
		     const struct waker *waker);
void page_context_text(struct page_data *data, const struct context *context);
