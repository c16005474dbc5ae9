/*
 * A call's place in the tree is known only once the calls around it have ended, since a begin may
 * never get an end. So each open call has a tree of its own in `user`, which is merged into that of
 * its parent when it ends. A call that is not counted gives its children to its parent instead.
 */
#include "views/report/tree.h"

#include <stdio.h>

#include "base/units.h"

#define TREE_NODES_MAX 8000000
#define LISTED_CHILDREN_MAX 8

struct tree_merge {
	struct tree_node *into, *from;
};

static struct sdt_error *new_node(struct tree *tree, struct tree_node **node)
{
	if (tree->spare) {
		*node = tree->spare;
		tree->spare = (*node)->next;
		**node = (struct tree_node){ 0 };
		return NULL;
	}
	if (tree->nodes.count == TREE_NODES_MAX)
		return error_hint(error_new(ERROR_LIMIT,
					    "the tree needs more than the limit of %s nodes",
					    format_count(TREE_NODES_MAX).text),
				  "group them with --by KEY --normalize, or select fewer calls");
	TRY_ALLOC(*node = arena_alloc(&tree->arena, 1, sizeof(**node)));
	return vec_push(&tree->nodes, *node);
}

static void recycle(struct tree *tree, struct tree_node *node)
{
	intmap_release(&node->children);
	node->children = (struct intmap){ 0 };
	node->next = tree->spare;
	tree->spare = node;
}

static struct tree_node *find_child(const struct tree_node *node, const struct group *name)
{
	struct tree_node *child = node->first_child;

	if (node->child_count > LISTED_CHILDREN_MAX)
		return intmap_get(&node->children, (uintptr_t)name);
	while (child && child->name != name)
		child = child->next;
	return child;
}

static struct sdt_error *add_child(struct tree_node *node, struct tree_node *child)
{
	child->next = node->first_child;
	node->first_child = child;
	if (++node->child_count <= LISTED_CHILDREN_MAX)
		return NULL;
	for (; node->children.count < node->child_count; child = child->next)
		TRY(intmap_put(&node->children, (uintptr_t)child->name, child));
	return NULL;
}

/*
 * Makes the node a child. If a child has its name already, adds the node to that one, and their
 * children are merged later.
 */
static struct sdt_error *adopt(struct tree *tree, struct tree_node *parent, struct tree_node *node)
{
	struct tree_node *same = find_child(parent, node->name);

	if (!same)
		return add_child(parent, node);
	same->count += node->count;
	same->failed += node->failed;
	same->total_ns += node->total_ns;
	same->self_ns += node->self_ns;
	return vec_push(&tree->merges, (struct tree_merge){ same, node });
}

static void swap_children(struct tree_node *a, struct tree_node *b)
{
	struct tree_node old = *a;

	a->first_child = b->first_child;
	a->child_count = b->child_count;
	a->children = b->children;
	b->first_child = old.first_child;
	b->child_count = old.child_count;
	b->children = old.children;
}

/* Without recursion, as a tree may be as deep as the trace is long. The fewer children move. */
static struct sdt_error *finish_merges(struct tree *tree)
{
	while (tree->merges.count) {
		struct tree_merge merge = tree->merges.items[--tree->merges.count];

		if (merge.from->child_count > merge.into->child_count)
			swap_children(merge.from, merge.into);
		for (struct tree_node *child = merge.from->first_child, *next; child;
		     child = next) {
			next = child->next;
			TRY(adopt(tree, merge.into, child));
		}
		recycle(tree, merge.from);
	}
	return NULL;
}

/* The root for NULL. */
static struct sdt_error *node_of(struct tree *tree, struct call *call, struct tree_node **node)
{
	*node = call ? call->user : tree->root;
	if (*node)
		return NULL;
	TRY(new_node(tree, node));
	if (call)
		call->user = *node;
	return NULL;
}

static struct sdt_error *hand_outwards(void *context, struct call *call, struct call *heir)
{
	struct tree_merge merge = { .from = TAKE(call->user) };
	struct tree *tree = context;

	if (!merge.from)
		return NULL;
	TRY(node_of(tree, heir, &merge.into));
	TRY(vec_push(&tree->merges, merge));
	return finish_merges(tree);
}

const struct key *tree_key(const struct tree *tree, const struct pair *pair)
{
	return pair->key->count ? pair->key : tree->own_keys.items[pair->index];
}

static struct sdt_error *make_own_key(struct tree *tree, const struct call *call)
{
	const struct trace_site *site = call->begin->hit.site;
	struct key *key;

	while (tree->own_keys.count <= call->pair->index)
		TRY(vec_push(&tree->own_keys, NULL));
	if (tree->own_keys.items[call->pair->index])
		return NULL;
	TRY_ALLOC(key = arena_alloc(&tree->arena, 1, sizeof(*key)));
	tree->own_keys.items[call->pair->index] = key;
	for (uint8_t i = 0; i < site->argument_count && key->count < KEY_PARTS_MAX; i++)
		if (site->arguments[i].type == TYPE_STR)
			snprintf(key->names[key->count++], KEY_NAME_SIZE, "%s",
				 site->arguments[i].name);
	vec_each(each, &tree->sites)
		TRY(key_bind(key, *each));
	return NULL;
}

/* The path shows the calls around it, so only its own arguments name a call. */
static struct sdt_error *find_name(struct tree *tree, const struct call *call, struct group **name)
{
	if (!call->pair->key->count)
		TRY(make_own_key(tree, call));
	key_encode(tree_key(tree, call->pair), call->begin, call_own_end(call), &tree->key);
	buf_put(&tree->key, &call->pair->index, sizeof(call->pair->index));
	TRY(buf_check(&tree->key));
	TRY(groups_get(&tree->names, tree->key.data, tree->key.size, &tree->spent, name));
	(*name)->details = (void *)call->pair;
	return NULL;
}

static struct sdt_error *put_call(void *context, struct call *call)
{
	struct tree *tree = context;
	struct tree_node *node, *parent;
	bool is_wanted = report_wants(tree->options, call);

	if (is_wanted)
		untimed_add(&tree->untimed, call);
	if (!is_wanted || !call_is_timed(call))
		return hand_outwards(tree, call, call->parent);
	TRY(node_of(tree, call, &node));
	TRY(find_name(tree, call, &node->name));
	node->count = 1;
	node->failed = call->outcome == CALL_FAILED;
	node->total_ns = call->duration_ns;
	node->self_ns = call->self_ns;
	TRY(node_of(tree, call->parent, &parent));
	TRY(adopt(tree, parent, node));
	return finish_merges(tree);
}

struct sdt_error *tree_new(struct report_options *options, struct tree **tree)
{
	AUTO_PTR(tree) fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	fresh->options = options;
	fresh->coverage = (struct coverage){ .since = options->since, .until = options->until };
	TRY(new_node(fresh, &fresh->root));
	TRY(calls_new(&options->calls,
		      (struct calls_consumer){
			      .end = put_call, .unnest = hand_outwards, .context = fresh },
		      &fresh->calls));
	*tree = TAKE(fresh);
	return NULL;
}

void tree_free(struct tree *tree)
{
	if (tree->calls)
		calls_free(tree->calls);
	vec_each(node, &tree->nodes)
		intmap_release(&(*node)->children);
	vec_each(key, &tree->own_keys)
		if (*key)
			key_release(*key);
	vec_free(&tree->nodes);
	vec_free(&tree->own_keys);
	vec_free(&tree->sites);
	vec_free(&tree->merges);
	groups_release(&tree->names);
	arena_release(&tree->arena);
	buf_release(&tree->key);
	free(tree);
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct tree *tree = context;

	TRY(coverage_put(&tree->coverage, event));
	tree->coverage.hits += event->type == TRACE_HIT && event->selection == EVENT_SELECTED;
	if (unlikely(event->type == TRACE_SITE)) {
		TRY(vec_push(&tree->sites, event->site));
		vec_each(key, &tree->own_keys)
			TRY(*key ? key_bind(*key, event->site) : NULL);
	}
	return calls_put(tree->calls, event);
}

struct trace_sink tree_sink(struct tree *tree)
{
	return (struct trace_sink){ .put = put_event, .context = tree };
}

struct sdt_error *tree_finish(struct tree *tree)
{
	TRY(key_check(&tree->options->calls.by, "--by"));
	TRY(calls_finish(tree->calls));
	vec_each(name, &tree->names.list)
		tree->has_several_pairs |= (*name)->details != tree->names.list.items[0]->details;
	return NULL;
}
