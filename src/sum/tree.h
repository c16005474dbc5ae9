/*
 * The one tree of sums. A node has a name, such as a pair, one key of a pair or a stack frame, and
 * the figures of all that came there. Every table, call tree and profile is such a tree.
 */
#pragma once

#include "base/map.h"
#include "sum/figures.h"

/* What the names and nodes of one tree may take. */
#define TREE_MEMORY_MAX ((size_t)1 << 30)

enum name_kind {
	NAME_TEXT,   /* `bytes` is a text, such as a probe, a thread or a frame */
	NAME_PAIR,   /* all calls of `pair` */
	NAME_KEY,    /* `bytes` is a value of `key`: of the calls of `pair`, or else of hits */
	NAME_REST,   /* the keys that got no node of their own */
	NAME_THREAD, /* `bytes` is a struct trace_thread */
	NAME_ERROR,  /* `bytes` is a text that says why calls failed */
};

/* A tree has each name once. A NUL follows the bytes. */
struct name {
	enum name_kind kind;
	uint32_t size;
	const struct pair *pair;
	const struct key *key;
	const char *bytes;

	uint32_t index; /* counts up from 0 */
	struct name *same_hash;
	struct node *node; /* one that has the name, which spares most a place in `children` */
};

static inline const struct trace_thread *name_thread(const struct name *name)
{
	return (const void *)name->bytes;
}

struct node {
	struct name *name; /* NULL in a root */
	struct node *parent, *first_child, *last_child, *next;
	uint32_t id, child_count;
	struct figures figures;
	uint64_t mark; /* the owner's; 0 at first */
};

#define node_each(child, parent)                                                                   \
	for (__auto_type(child) = (parent)->first_child; (child); (child) = (child)->next)

DEFINE_LIST(nodes, struct node *)

/* All zeros is an empty one. It may have many roots. */
struct tree {
	size_t spent, name_count;
	struct intmap names;	/* by their hashes */
	struct intmap children; /* by the parent's id and the name's index */
	struct nodes all;
	struct node *spare;
	VEC(struct graft) grafts;
	struct arena arena;
};

void tree_release(struct tree *tree);

/* A new node without a parent. Each function that adds a node fails past TREE_MEMORY_MAX. */
struct sdt_error *tree_root(struct tree *tree, struct node **root);
/* The child whose name has the kind, pair, key and bytes of `like`; or NULL. */
struct node *tree_find(const struct tree *tree, const struct node *parent, const struct name *like);
/* Moves *node to that child, which is added if need be. */
struct sdt_error *tree_descend(struct tree *tree, struct node **node, const struct name *like);

static inline struct sdt_error *tree_descend_text(struct tree *tree, struct node **node,
						  const char *text, size_t size)
{
	return tree_descend(tree, node, &(struct name){ NAME_TEXT, (uint32_t)size, .bytes = text });
}

/* Adds a root's figures to those of `to`, and all below it to what is below `to`. It is then gone.
 */
struct sdt_error *tree_graft(struct tree *tree, struct node *root, struct node *to);

/* Walks all below `top`, each node before its children: from `top` until NULL. */
struct node *node_next(const struct node *node, const struct node *top, bool enters);

enum order {
	ORDER_TOTAL,
	ORDER_COUNT,
	ORDER_P50,
	ORDER_P99,
	ORDER_MAX,
	ORDER_RUNNING,
	ORDER_BUSY, /* the total, with the time of the calls that still run */
};

const char *order_name(enum order order);
/* Keeps the `most` greatest of the list, in descending order. Equal ones keep their order. */
struct sdt_error *nodes_rank(struct nodes *nodes, enum order order, size_t most);
/* Appends the children of a kind. */
struct sdt_error *nodes_add(struct nodes *nodes, const struct node *parent, enum name_kind kind);
