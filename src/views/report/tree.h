/* The call tree: the calls that have one path of keys from the outermost call are one node. */
#pragma once

#include "views/report/report.h"

struct tree_node {
	struct group *name; /* one for each pair and key; its `details` is the pair */
	uint64_t count, failed, total_ns, self_ns;
	struct tree_node *first_child, *next;
	size_t child_count;
	struct intmap children; /* by their names, once they are many */
};

struct tree {
	struct report_options *options;
	struct coverage coverage;
	struct tree_node *root; /* its children are the outermost calls */
	struct untimed untimed;
	struct calls *calls;
	struct groups names;
	bool has_several_pairs;	    /* among the names; set by tree_finish() */
	VEC(struct key *) own_keys; /* by the pair's index: see tree_key() */
	VEC(const struct trace_site *) sites;
	struct arena arena;
	VEC(struct tree_node *) nodes;
	struct tree_node *spare;
	VEC(struct tree_merge) merges;
	struct buf key;
	size_t spent;
};

/* The options must outlive it, and so must the trace's header and sites. */
struct sdt_error *tree_new(struct report_options *options, struct tree **tree);
void tree_free(struct tree *tree);
DEFINE_AUTO_PTR(tree, tree_free)

/* It takes every event, selected or not. */
struct trace_sink tree_sink(struct tree *tree);
/* After the last event. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *tree_finish(struct tree *tree);

/* What the nodes of a pair are told apart by: its key, or else the texts of its begin. */
const struct key *tree_key(const struct tree *tree, const struct pair *pair);

/* Both list each node before its children, and of those only the style's `top`. */
struct sdt_error *tree_text(struct tree *tree, const struct report_style *style,
			    struct output_buffer *output);
struct sdt_error *tree_json(struct tree *tree, const struct report_style *style,
			    struct output_buffer *output);
