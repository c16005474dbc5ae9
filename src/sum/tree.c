#include "sum/tree.h"

#include <math.h>

#include "base/units.h"

/* About what a node takes beside itself: its places in the lists and tables, and a few parts. */
#define NODE_EXTRA_BYTES 256

struct graft {
	struct node *from, *to;
};

void tree_release(struct tree *tree)
{
	vec_each(node, &tree->all)
		figures_release(&(*node)->figures);
	nodes_release(&tree->all);
	tree->spare = NULL;
	vec_free(&tree->grafts);
	intmap_release(&tree->names);
	intmap_release(&tree->children);
	arena_release(&tree->arena);
	tree->spent = tree->name_count = 0;
}

struct sdt_error *tree_root(struct tree *tree, struct node **root)
{
	if (tree->spare) {
		*root = tree->spare;
		tree->spare = TAKE((*root)->next);
		return NULL;
	}
	TRY_ALLOC(*root = arena_alloc(&tree->arena, 1, sizeof(**root)));
	(*root)->id = (uint32_t)tree->all.count;
	tree->spent += sizeof(**root) + NODE_EXTRA_BYTES;
	if (likely(tree->spent <= TREE_MEMORY_MAX))
		return vec_push(&tree->all, *root);
	return error_hint(error_new(ERROR_LIMIT, "the keys need more than the limit of %s",
				    format_size(TREE_MEMORY_MAX).text),
			  "group them with --normalize, or select fewer hits");
}

static uint64_t hash_of(const struct name *like)
{
	return (like->size ? hash_bytes(like->bytes, like->size) : 0) + (uintptr_t)like->pair +
	       like->kind;
}

static struct name *find_name(struct name *name, const struct name *like)
{
	while (name && (name->kind != like->kind || name->pair != like->pair ||
			name->key != like->key || name->size != like->size ||
			(like->size && memcmp(name->bytes, like->bytes, like->size) != 0)))
		name = name->same_hash;
	return name;
}

static struct sdt_error *get_name(struct tree *tree, const struct name *like, struct name **name)
{
	uint64_t hash = hash_of(like);
	struct name *first = intmap_get(&tree->names, hash);

	*name = find_name(first, like);
	if (likely(*name))
		return NULL;
	TRY_ALLOC(*name = arena_alloc(&tree->arena, 1, sizeof(**name)));
	**name = (struct name){ like->kind,
				like->size,
				like->pair,
				like->key,
				.index = (uint32_t)tree->name_count++,
				.same_hash = first };
	TRY_ALLOC((*name)->bytes = arena_copy(&tree->arena, like->bytes, like->size));
	tree->spent += sizeof(**name) + like->size;
	return intmap_put(&tree->names, hash, *name);
}

static uint64_t place_of(const struct node *parent, const struct name *name)
{
	return (uint64_t)parent->id << 32 | name->index;
}

static struct node *find_child(const struct tree *tree, const struct node *parent,
			       const struct name *name)
{
	if (name->node && name->node->parent == parent)
		return name->node;
	return intmap_get(&tree->children, place_of(parent, name));
}

struct node *tree_find(const struct tree *tree, const struct node *parent, const struct name *like)
{
	const struct name *name = find_name(intmap_get(&tree->names, hash_of(like)), like);

	return name ? find_child(tree, parent, name) : NULL;
}

static struct sdt_error *adopt(struct tree *tree, struct node *parent, struct node *child)
{
	child->parent = parent;
	child->next = NULL;
	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
	parent->last_child = child;
	parent->child_count++;
	if (child->name->node)
		return intmap_put(&tree->children, place_of(parent, child->name), child);
	child->name->node = child;
	return NULL;
}

struct sdt_error *tree_descend(struct tree *tree, struct node **node, const struct name *like)
{
	struct node *parent = *node, *child;
	struct name *name;

	TRY(get_name(tree, like, &name));
	*node = find_child(tree, parent, name);
	if (likely(*node))
		return NULL;
	TRY(tree_root(tree, &child));
	child->name = name;
	*node = child;
	return adopt(tree, parent, child);
}

static struct sdt_error *move_child(struct tree *tree, struct node *child, struct node *to)
{
	struct node *twin = find_child(tree, to, child->name);

	if (child->name->node == child)
		child->name->node = NULL;
	else
		intmap_remove(&tree->children, place_of(child->parent, child->name));
	return twin ? vec_push(&tree->grafts, (struct graft){ child, twin })
		    : adopt(tree, to, child);
}

/* Without recursion, as a tree may be as deep as the trace is long. */
struct sdt_error *tree_graft(struct tree *tree, struct node *root, struct node *to)
{
	TRY(vec_push(&tree->grafts, (struct graft){ root, to }));
	while (tree->grafts.count) {
		struct graft step = tree->grafts.items[--tree->grafts.count];

		TRY(figures_merge(&step.to->figures, &step.from->figures, &tree->spent));
		for (struct node *child = step.from->first_child, *next; child; child = next) {
			next = child->next;
			TRY(move_child(tree, child, step.to));
		}
		figures_release(&step.from->figures);
		*step.from = (struct node){ .id = step.from->id, .next = tree->spare };
		tree->spare = step.from;
	}
	return NULL;
}

struct node *node_next(const struct node *node, const struct node *top, bool enters)
{
	if (enters && node->first_child)
		return node->first_child;
	while (node != top && !node->next)
		node = node->parent;
	return node == top ? NULL : node->next;
}

struct sdt_error *nodes_add(struct nodes *nodes, const struct node *parent, enum name_kind kind)
{
	node_each(child, parent)
		if (child->name->kind == kind)
			TRY(vec_push(nodes, child));
	return NULL;
}

const char *order_name(enum order order)
{
	static const char *const names[] = { "total", "count",	 "p50", "p99",
					     "max",   "running", "time" };

	return names[order];
}

struct weighed {
	double weight;
	size_t place;
	struct node *node;
};

/* A node without times, such as a probe or a function, weighs by its hits, and after all calls. */
static double weight_of(struct figures *figures, enum order order)
{
	struct distribution *times = &figures->times;

	if (order == ORDER_COUNT)
		return (double)MAX(times->count, figures->hits);
	if (order == ORDER_RUNNING)
		return (double)figures->running;
	if (order == ORDER_BUSY && (times->count || figures->running))
		return times->total + (double)figures->running_ns;
	if (!times->count)
		return -0x1p1000 / (double)(figures->hits + 1);
	if (order == ORDER_TOTAL)
		return times->total;
	return order == ORDER_MAX ? times->most
				  : distribution_percentile(times, order == ORDER_P50 ? 50 : 99);
}

static int heavier_first(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return (a->place > b->place) - (a->place < b->place);
}

/* Sorts whenever twice `most` have gathered, and from then on skips what is too light. */
struct sdt_error *nodes_rank(struct nodes *nodes, enum order order, size_t most)
{
	size_t wanted = MIN(most, nodes->count), room = MIN(2 * wanted, nodes->count), count = 0;
	AUTO_FREE struct weighed *best = calloc(room + 1, sizeof(*best));
	double bar = -INFINITY;

	TRY_ALLOC(best);
	for (size_t i = 0; wanted && i < nodes->count; i++) {
		double weight = weight_of(&nodes->items[i]->figures, order);

		if (weight < bar)
			continue;
		if (count == room) {
			qsort(best, count, sizeof(*best), heavier_first);
			count = wanted;
			bar = best[wanted - 1].weight;
		}
		best[count++] = (struct weighed){ weight, i, nodes->items[i] };
	}
	qsort(best, count, sizeof(*best), heavier_first);
	for (nodes->count = 0; nodes->count < wanted; nodes->count++)
		nodes->items[nodes->count] = best[nodes->count].node;
	return NULL;
}
