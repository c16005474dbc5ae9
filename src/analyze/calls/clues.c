/*
 * Calls nest, so an end belongs to the newest open begin, unless that one never got its end. An
 * argument that both probes have can tell: query__done repeats the text of its query__start.
 * But a shared name proves little. Python's `line` differs from entry to return, and arg0 may be
 * a length in one probe and a status in the other. So each argument earns its trust:
 *
 *   - A text with a real name is always trusted.
 *   - Another text, or a number with a real name, is trusted while it seldom misses. It may reject
 *     all begins once it has agreed PROOF times, unless a named text stands beside it.
 *   - Another number must agree PROOF times first, and never rejects all begins: it may be the
 *     size asked for in one probe and the size got in the other.
 */
#include "analyze/calls/clues.h"

#include <string.h>

#define PROOF 8

typedef uint16_t clue_set;

struct evidence {
	clue_set trusted; /* it chooses among begins */
	clue_set firm;	  /* it may reject them all */
};

/* An empty text may be memory that the kernel could not read. */
static const struct value *value_of(const struct role *role, const struct trace_event *hit,
				    unsigned int clue)
{
	const struct value *value;

	if (role->clue_at[clue] == ARGS_MAX)
		return NULL;
	value = &hit->hit.values[role->clue_at[clue]];
	if (value->state != VALUE_PRESENT || (role->kind->clues[clue].is_buffer && !value->size))
		return NULL;
	return value;
}

/* The clues for which the end has a value. */
static clue_set shared_clues(const struct role *role, const struct trace_event *end)
{
	clue_set shared = 0;

	for (uint8_t i = 0; i < role->kind->clue_count; i++)
		if (value_of(role, end, i))
			shared |= 1U << i;
	return shared;
}

static struct evidence weigh(const struct role *role, clue_set shared)
{
	struct evidence evidence = { 0 };
	clue_set named_texts = 0;

	for (uint8_t i = 0; i < role->kind->clue_count; i++) {
		const struct clue *clue = &role->kind->clues[i];
		bool proven = clue->agreements >= PROOF;
		clue_set bit = (clue_set)(1U << i);

		if (!(shared & bit))
			continue;
		if (clue->is_buffer && clue->is_named)
			named_texts |= bit;
		else if (clue->misses * PROOF > clue->agreements)
			continue;
		if (proven || clue->is_buffer || clue->is_named)
			evidence.trusted |= bit;
		if (proven && (clue->is_buffer || clue->is_named))
			evidence.firm |= bit;
	}
	if (named_texts)
		evidence.firm = named_texts;
	return evidence;
}

/* Those of the clues in which the two hits differ. */
static inline clue_set differences(const struct begin *begin, const struct role *role,
				   const struct trace_event *end, clue_set clues)
{
	clue_set differing = 0;

	for (; clues; clues &= clues - 1) {
		unsigned int i = (unsigned int)__builtin_ctz(clues);
		const struct value *a = value_of(begin->role, &begin->event, i);
		const struct value *b = &end->hit.values[role->clue_at[i]];

		if (a && (role->kind->clues[i].is_buffer
				  ? a->size != b->size || memcmp(a->bytes, b->bytes, a->size) != 0
				  : a->u != b->u))
			differing |= 1U << i;
	}
	return differing;
}

static struct begin *search(struct begin *begin, const struct role *role,
			    const struct trace_event *end, clue_set clues)
{
	for (size_t depth = 0; begin && depth < CLUES_DEPTH_MAX; depth++) {
		if (!differences(begin, role, end, clues))
			return begin;
		begin = begin->places[0].below;
	}
	return NULL;
}

static void learn(const struct role *role, const struct trace_event *end, clue_set agreeing,
		  clue_set differing)
{
	for (clue_set left = agreeing | differing; left; left &= left - 1) {
		unsigned int i = (unsigned int)__builtin_ctz(left);
		struct clue *clue = &role->kind->clues[i];
		uint64_t number = end->hit.values[role->clue_at[i]].u;

		if (differing & 1U << i) {
			clue->misses++;
		} else {
			clue->agreements += clue->is_buffer || number != clue->last_number;
			clue->last_number = number;
		}
	}
}

struct begin *clues_find_begin(struct begin *top, const struct role *role,
			       const struct trace_event *end, bool after_loss)
{
	clue_set shared = shared_clues(role, end), differing = differences(top, role, end, shared);
	struct evidence evidence = differing ? weigh(role, shared) : (struct evidence){ 0 };
	struct begin *found = top;

	if (differing & evidence.trusted) {
		found = search(top, role, end, evidence.trusted);
		if (!found && evidence.firm != evidence.trusted)
			found = search(top, role, end, evidence.firm);
		if (found)
			differing = differences(found, role, end, shared);
	}
	if (!after_loss)
		learn(role, end, found ? shared & ~differing : 0, differing);
	return found;
}
