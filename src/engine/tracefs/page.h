/* The records in one page of a kernel ring buffer. */
#pragma once

#include <kbuffer.h>
#include <stdbool.h>

#include "base/error.h"
#include "engine/tracefs/decode.h"

/* A record's head has its type, which for a short one is its length in words, and a time step. */
#define RECORD_HEAD_SIZE 4U
#define RECORD_TYPE_BITS 5
#define RECORD_WORDS_MAX 28U

struct page {
	uint8_t *bytes; /* for the caller to fill */
	size_t size;
	bool follows_loss;

	/* The record at hand. */
	const uint8_t *record; /* NULL past the last */
	uint32_t record_size;
	uint64_t time_ns;

	const uint8_t *end;
	struct kbuffer *parser;
	uint32_t parser_lag; /* in records */
};

struct sdt_error *page_init(struct page *page, size_t size);
void page_release(struct page *page);

/* Goes to the first record of the bytes. Without one, the time is the page's own. */
struct sdt_error *page_start(struct page *page);
void page_next_by_parser(struct page *page);

/*
 * libtraceevent takes as long for a record as all the rest of the decoding. So a run of short
 * records is stepped through here, and it catches up only where something else follows.
 */
static inline void page_next(struct page *page)
{
	const uint8_t *at = page->record + page->record_size;
	uint32_t head, words;

	if (at >= page->end) {
		page->record = NULL;
		return;
	}
	head = (uint32_t)load_number(at, RECORD_HEAD_SIZE);
	words = head & ((1U << RECORD_TYPE_BITS) - 1);
	if (!words || words > RECORD_WORDS_MAX) {
		page_next_by_parser(page);
		return;
	}
	page->record = at + RECORD_HEAD_SIZE;
	page->record_size = words * 4;
	page->time_ns += head >> RECORD_TYPE_BITS;
	page->parser_lag++;
}
