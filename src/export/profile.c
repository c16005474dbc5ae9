/*
 * The frame of a call is known only at its end, which may bring its key, and so is whether the call
 * is a parent at all. Until then, what happens in it goes into a small tree of its own. That tree
 * is grafted onto the tree of the call around it, and at last onto the profile's.
 */
#include "export/profile.h"

#include "base/escape.h"
#include "base/units.h"
#include "views/print/render.h"
#include "views/why/why.h"

/* A node's share of the hash table, at its emptiest. */
#define INDEX_BYTES 64

/* The `user` of a call. */
struct open_call {
	struct profile_node node;    /* stands for the call; its children are what lay in it */
	struct profile_node *caller; /* the innermost frame of its begin's stack, or NULL */
	struct open_call *next_spare;
};

/* The children of `from` are to become those of `to`. */
struct graft {
	struct profile_node *from, *to;
};

struct profile {
	const struct export_options *options;
	enum export_weight weight;
	enum profile_frames frames;
	struct calls *calls; /* NULL if it needs none */
	struct profile_node root, *spare_nodes;
	struct open_call *spare_calls;
	struct intmap children; /* by child_key() */
	struct strmap names;
	VEC(struct graft) grafts;
	uint32_t last_id;
	struct arena arena;
	struct buf text, key;
	size_t spent;
};

static uint64_t child_key(const struct profile_node *parent, const struct profile_name *name)
{
	return (uint64_t)parent->id << 32 | name->index;
}

static struct sdt_error *spend(struct profile *profile, size_t bytes)
{
	profile->spent += bytes + INDEX_BYTES;
	if (profile->spent <= GROUPS_MEMORY_MAX)
		return NULL;
	return error_hint(error_new(ERROR_LIMIT, "the stacks need more than the limit of %s",
				    format_size(GROUPS_MEMORY_MAX).text),
			  "group the keys with --normalize, or select fewer hits");
}

/* Takes the text out of profile->text. */
static struct sdt_error *take_name(struct profile *profile, const struct profile_name **name)
{
	struct strmap *names = &profile->names;
	struct buf *text = &profile->text;
	struct profile_name *found;

	buf_puts(text, text->size ? "" : "[unknown]");
	TRY(buf_check(text));
	found = strmap_get(names, text->data, text->size);
	if (!found) {
		TRY(spend(profile, 2 * text->size));
		TRY_ALLOC(found = arena_alloc(&profile->arena, 1, sizeof(*found) + text->size + 1));
		found->index = (uint32_t)names->count;
		memcpy(found->text, text->data, text->size);
		TRY(strmap_put(names, text->data, text->size, found));
	}
	text->size = 0;
	*name = found;
	return NULL;
}

static struct sdt_error *adopt(struct profile *profile, struct profile_node *parent,
			       struct profile_node *child)
{
	child->parent = parent;
	child->next = NULL;
	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
	parent->last_child = child;
	return intmap_put(&profile->children, child_key(parent, child->name), child);
}

/* Moves *node to its child that is named by profile->text, which is made if need be. */
static struct sdt_error *descend(struct profile *profile, struct profile_node **node)
{
	struct profile_node *parent = *node, *child;
	const struct profile_name *name;

	TRY(take_name(profile, &name));
	*node = intmap_get(&profile->children, child_key(parent, name));
	if (*node)
		return NULL;
	if (profile->spare_nodes) {
		child = profile->spare_nodes;
		profile->spare_nodes = child->next;
	} else {
		TRY(spend(profile, sizeof(*child)));
		TRY_ALLOC(child = arena_alloc(&profile->arena, 1, sizeof(*child)));
		child->id = ++profile->last_id;
	}
	*child = (struct profile_node){ .name = name, .id = child->id };
	*node = child;
	return adopt(profile, parent, child);
}

static struct sdt_error *descend_to(struct profile *profile, const char *name,
				    struct profile_node **node)
{
	escape_terminal(&profile->text, name, strlen(name));
	return descend(profile, node);
}

/*
 * The key is in profile->key. It needs its brackets: flamegraph.pl takes a last frame that ends in
 * a space and a number for a second count.
 */
static struct sdt_error *descend_to_key(struct profile *profile, const struct key *key,
					struct profile_node **node)
{
	buf_putc(&profile->text, '[');
	export_key_text(&profile->text, profile->options, key, profile->key.data);
	buf_putc(&profile->text, ']');
	return descend(profile, node);
}

static struct sdt_error *move_child(struct profile *profile, struct profile_node *child,
				    struct profile_node *to)
{
	struct profile_node *twin = intmap_get(&profile->children, child_key(to, child->name));

	intmap_remove(&profile->children, child_key(child->parent, child->name));
	if (!twin)
		return adopt(profile, to, child);
	twin->count += child->count;
	twin->weight += child->weight;
	child->next = profile->spare_nodes;
	profile->spare_nodes = child;
	return vec_push(&profile->grafts, (struct graft){ child, twin });
}

/* No node is made meanwhile, so a spare one may keep its children until its turn comes. */
static struct sdt_error *graft(struct profile *profile, struct graft first)
{
	TRY(vec_push(&profile->grafts, first));
	while (profile->grafts.count) {
		struct graft step = profile->grafts.items[--profile->grafts.count];

		for (struct profile_node *child; (child = step.from->first_child);) {
			step.from->first_child = child->next;
			TRY(move_child(profile, child, step.to));
		}
		step.from->last_child = NULL;
	}
	return NULL;
}

static struct sdt_error *get_open_call(struct profile *profile, struct call *call,
				       struct open_call **open)
{
	if (!call->user && profile->spare_calls) {
		call->user = profile->spare_calls;
		profile->spare_calls = profile->spare_calls->next_spare;
	} else if (!call->user) {
		TRY(spend(profile, sizeof(**open)));
		TRY_ALLOC(call->user = *open = arena_alloc(&profile->arena, 1, sizeof(**open)));
		(*open)->node.id = ++profile->last_id;
	}
	*open = call->user;
	return NULL;
}

/* The node for what lies directly in a call, or in no call if that is NULL. */
static struct sdt_error *find_inside(struct profile *profile, struct call *call,
				     const struct trace_thread *thread, struct profile_node **node)
{
	struct open_call *open;

	*node = &profile->root;
	if (!call)
		return descend_to(profile, thread->comm, node);
	TRY(get_open_call(profile, call, &open));
	*node = &open->node;
	return NULL;
}

static bool uses_stack(const struct profile *profile, const struct trace_event *hit)
{
	return hit->hit.stack && (profile->frames & FRAMES_OF_STACK);
}

static struct sdt_error *find_stack(struct profile *profile, const struct trace_event *hit,
				    struct profile_node **node)
{
	const struct trace_stack *stack = hit->hit.stack;

	TRY(find_inside(profile, NULL, &hit->thread, node));
	if (stack->cut)
		TRY(descend_to(profile, "[cut]", node));
	for (uint32_t i = stack->count; i--;) {
		frame_name(&profile->text, &stack->frames[i]);
		TRY(descend(profile, node));
	}
	return NULL;
}

static struct sdt_error *put_hit(void *context, const struct trace_event *hit, struct call *around)
{
	struct profile *profile = context;
	const struct key *by = &profile->options->report->calls.by;
	struct profile_node *node;

	if (!export_wants(hit))
		return NULL;
	TRY(uses_stack(profile, hit) ? find_stack(profile, hit, &node)
				     : find_inside(profile, around, &hit->thread, &node));
	TRY(descend_to(profile, hit->hit.site->probe, &node));
	if (by->count && key_encode(by, hit, NULL, &profile->key) && !profile->key.failed)
		TRY(descend_to_key(profile, by, &node));
	node->count++;
	node->weight++;
	return NULL;
}

static struct sdt_error *begin_call(void *context, struct call *call, const struct trace_event *hit)
{
	struct profile *profile = context;
	struct open_call *open;

	if (!uses_stack(profile, hit))
		return NULL;
	TRY(get_open_call(profile, call, &open));
	return find_stack(profile, hit, &open->caller);
}

static struct sdt_error *unnest_call(void *context, struct call *call, struct call *heir)
{
	struct open_call *open = call->user;
	struct profile_node *node;

	if (!open || !open->node.first_child)
		return NULL;
	TRY(find_inside(context, heir, &call->begin->thread, &node));
	return graft(context, (struct graft){ &open->node, node });
}

/* Each kind of wait is a frame of its own, so the call's frame keeps the time on the CPU. */
static struct sdt_error *add_own_time(struct profile *profile, const struct call *call,
				      struct profile_node *node)
{
	node->count++;
	vec_each(share, &call->parts.shares) {
		struct profile_node *leaf = node;

		if (share->pair || !share->ns)
			continue;
		if (share->state != SHARE_ON_CPU) {
			buf_putc(&profile->text, '[');
			export_wait_name(&profile->text, share->state == SHARE_BLOCKED,
					 share->syscall);
			buf_putc(&profile->text, ']');
			TRY(descend(profile, &leaf));
		}
		leaf->weight += share->ns;
	}
	return NULL;
}

/* Under a stack, the key is a frame of its own, as for hits. Else one frame stands for one call. */
static struct sdt_error *descend_to_call(struct profile *profile, const struct call *call,
					 bool has_stack, struct profile_node **node)
{
	if (!export_own_key(call, &profile->key))
		return descend_to(profile, call->pair->name, node);
	if (has_stack) {
		TRY(descend_to(profile, call->pair->name, node));
	} else {
		pair_words(&profile->text, call->pair);
		buf_putc(&profile->text, ' ');
	}
	return descend_to_key(profile, call->pair->key, node);
}

static struct sdt_error *add_call(struct profile *profile, struct call *call)
{
	struct open_call *open = call->user;
	struct profile_node *node = open ? open->caller : NULL;
	bool has_stack = node;

	if (!has_stack)
		TRY(find_inside(profile, call->parent, &call->begin->thread, &node));
	TRY(descend_to_call(profile, call, has_stack, &node));
	if (profile->weight == WEIGHT_TIME)
		TRY(add_own_time(profile, call, node));
	return open ? graft(profile, (struct graft){ &open->node, node }) : NULL;
}

static struct sdt_error *end_call(void *context, struct call *call)
{
	struct profile *profile = context;
	struct open_call *open = call->user;
	bool counts = profile->weight == WEIGHT_TIME ? call->selected : open != NULL;

	TRY(counts && call_is_timed(call) ? add_call(profile, call)
					  : unnest_call(profile, call, call->parent));
	if (open) {
		open->caller = NULL;
		open->next_spare = profile->spare_calls;
		profile->spare_calls = open;
	}
	return NULL;
}

struct sdt_error *profile_new(const struct export_options *options, enum export_weight weight,
			      enum profile_frames frames, struct profile **profile)
{
	struct calls_consumer consumer = { .end = end_call, .unnest = unnest_call };

	TRY_ALLOC(*profile = consumer.context = malloc(sizeof(**profile)));
	**profile = (struct profile){ .options = options, .weight = weight, .frames = frames };
	if (weight == WEIGHT_TIME) {
		options->report->calls.wants_parts = true;
		consumer.begin = begin_call;
	} else if (frames & FRAMES_OF_CALLS) {
		consumer.hit = put_hit;
	} else {
		return NULL;
	}
	return calls_new(&options->report->calls, consumer, &(*profile)->calls);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	if (profile->calls)
		calls_free(profile->calls);
	intmap_release(&profile->children);
	strmap_release(&profile->names);
	vec_free(&profile->grafts);
	arena_release(&profile->arena);
	buf_release(&profile->text);
	buf_release(&profile->key);
	free(profile);
}

struct sdt_error *profile_put(struct profile *profile, const struct trace_event *event)
{
	if (profile->calls)
		return calls_put(profile->calls, event);
	if (event->type == TRACE_SITE)
		return key_bind(&profile->options->report->calls.by, event->site);
	return put_hit(profile, event, NULL);
}

/* After the children of a node are summed. */
static void sum_node(struct profile_node *node, const struct profile_name *deeper)
{
	node->total += node->weight;
	node->parent->total += node->total;
	if (node->depth < PROFILE_DEPTH_MAX || !node->first_child)
		return;
	for (const struct profile_node *child = node->first_child; child; child = child->next)
		node->count += child->count;
	node->name = deeper;
	node->weight = node->total;
	node->first_child = NULL;
}

struct sdt_error *profile_finish(struct profile *profile, const struct profile_node **root)
{
	const struct profile_name *deeper;

	TRY(key_check(&profile->options->report->calls.by, "--by"));
	if (profile->calls)
		TRY(calls_finish(profile->calls));
	TRY(buf_check(&profile->key));
	buf_puts(&profile->text, "[deeper]");
	TRY(take_name(profile, &deeper));
	for (struct profile_node *node = profile->root.first_child; node;) {
		node->depth = node->parent->depth + 1;
		if (node->first_child) {
			node = node->first_child;
			continue;
		}
		for (; node->parent && !node->next; node = node->parent)
			sum_node(node, deeper);
		if (node->parent)
			sum_node(node, deeper);
		node = node->next;
	}
	if (profile->weight == WEIGHT_TIME && !profile->root.total)
		notify(profile->options->report->calls.notifier, NOTICE_INFO, NO_CALLS_TEXT);
	*root = &profile->root;
	return NULL;
}

const struct profile_node *profile_next(const struct profile_node *node, uint64_t least_total)
{
	for (const struct profile_node *next = node->first_child; node; node = node->parent) {
		while (next && next->total < least_total)
			next = next->next;
		if (next)
			return next;
		next = node->next;
	}
	return NULL;
}
