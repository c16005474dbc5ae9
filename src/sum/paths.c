#include "sum/paths.h"

struct sdt_error *paths_inside(struct tree *tree, struct open_call *open, struct node *outside,
			       struct node **node)
{
	*node = open ? open->user : outside;
	if (*node || !open)
		return NULL;
	TRY(tree_root(tree, node));
	open->user = *node;
	return NULL;
}

struct sdt_error *paths_pass_on(struct tree *tree, struct open_call *open, struct open_call *heir,
				struct node *outside)
{
	struct node *from = TAKE(open->user), *to = heir ? heir->user : outside;

	/* The fewer children move, so that a deep stack of begins without ends costs little. */
	if (from && heir && (!to || to->child_count < from->child_count)) {
		heir->user = from;
		return to ? tree_graft(tree, to, from) : NULL;
	}
	return from ? tree_graft(tree, from, to) : NULL;
}

/* The path shows the calls around it, so only its own arguments name a call. */
static const struct key *encode_name(const struct call *call, struct buf *key)
{
	static const struct key texts[] = {
		{ .count = 0 }, { .count = 1 }, { .count = 2 }, { .count = 3 }, { .count = 4 },
	};
	const struct trace_hit *begin = &call->begin->hit;
	size_t count = 0;

	key->size = 0;
	if (call->pair->key->count) {
		key_encode(call->pair->key, call->begin, call_own_end(call), key);
		return call->pair->key;
	}
	for (uint8_t i = 0; i < begin->site->argument_count && count + 1 < ARRAY_SIZE(texts); i++) {
		if (begin->site->arguments[i].type != TYPE_STR)
			continue;
		key_encode_text(key, &begin->values[i]);
		count++;
	}
	return &texts[count];
}

struct sdt_error *paths_add(struct tree *tree, struct open_call *open, struct node *outside,
			    struct buf *key)
{
	struct name name = { NAME_KEY, .pair = open->call.pair,
			     .key = encode_name(&open->call, key) };
	struct node *node;

	TRY(buf_check(key));
	name.bytes = key->data;
	name.size = (uint32_t)key->size;
	TRY(paths_inside(tree, open->around, outside, &node));
	TRY(tree_descend(tree, &node, &name));
	TRY(figures_add(&node->figures, &open->call, NULL));
	return paths_pass_on(tree, open, NULL, node);
}
