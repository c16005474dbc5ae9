#include "base/pair.h"

#include "base/macros.h"

#define AT(member) offsetof(struct trace_pair, member)

static const struct pair_item items[] = {
	{ "begin", ITEM_PROBES, false, AT(begin) },
	{ "end", ITEM_PROBES, false, AT(ends) },
	{ "fail", ITEM_PROBES, false, AT(failing_ends) },
	{ "identity", ITEM_ARGUMENTS, false, AT(identity) },
	{ "key", ITEM_ARGUMENTS, false, AT(key) },
	{ "done", ITEM_PROBES, false, AT(done) },
	{ "undone", ITEM_NAME, false, AT(undone_name) },
	{ "hint", ITEM_TEXT, true, AT(hint) },
	{ "undone_key", ITEM_ARGUMENTS, true, AT(undone_key) },
	{ "until", ITEM_PROBES, true, AT(until) },
	{ "context", ITEM_ARGUMENTS, true, AT(context) },
	{ "words", ITEM_ARGUMENT, true, AT(words) },
	{ "error", ITEM_ARGUMENT, true, AT(error) },
	{ "transaction", ITEM_ARGUMENT, true, AT(transaction) },
	{ "serves", ITEM_ARGUMENT, true, AT(serves) },
	{ "holder", ITEM_ARGUMENT, true, AT(holder) },
	{ "may_hold", ITEM_ARGUMENT, true, AT(may_hold) },
	{ "lasting", ITEM_ARGUMENT, true, AT(lasting) },
};

const struct pair_item *pair_item_at(size_t index)
{
	return index < ARRAY_SIZE(items) ? &items[index] : NULL;
}

struct trace_pair pair_empty(void)
{
	struct trace_pair pair = { .name = "" };

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		*pair_item_in(&pair, &items[i]) = "";
	return pair;
}
