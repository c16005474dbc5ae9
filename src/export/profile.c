#include "export/profile.h"

#include "base/escape.h"
#include "sum/paths.h"
#include "views/print/call_text.h"
#include "views/print/render.h"
#include "views/print/rows.h"

/* Moves *node to its child that is named by profile->text, and empties that. */
static struct sdt_error *descend(struct profile *profile, struct node **node)
{
	struct buf *text = &profile->text;
	size_t size;

	buf_puts(text, text->size ? "" : "[unknown]");
	TRY(buf_check(text));
	size = text->size;
	text->size = 0;
	return tree_descend_text(&profile->tree, node, text->data, size);
}

static struct sdt_error *descend_to(struct profile *profile, const char *name, struct node **node)
{
	escape_terminal(&profile->text, name, strlen(name));
	return descend(profile, node);
}

/*
 * The key was encoded last. It needs its brackets: flamegraph.pl takes a last frame that ends in a
 * space and a number for a second count.
 */
static struct sdt_error *descend_to_key(struct profile *profile, const struct key *key,
					struct node **node)
{
	buf_putc(&profile->text, '[');
	export_key_text(profile->export, &profile->text, key, profile->export->key.data);
	buf_putc(&profile->text, ']');
	return descend(profile, node);
}

static struct sdt_error *descend_to_stack(struct profile *profile, const struct trace_stack *stack,
					  struct node **node)
{
	if (stack->cut)
		TRY(descend_to(profile, "[cut]", node));
	for (uint32_t i = stack->count; i--;) {
		const struct trace_frame *frame = &stack->frames[i];

		frame_name(&profile->text, frame);
		/* Many of Python's functions have one name, such as <module> or __init__. */
		if (frame->line && frame->binary) {
			buf_puts(&profile->text, " (");
			put_escaped(&profile->text, basename(frame->binary));
			buf_putc(&profile->text, ')');
		}
		TRY(descend(profile, node));
	}
	return NULL;
}

struct sdt_error *profile_descend_to_call(struct profile *profile, const struct open_call *open,
					  struct node **node)
{
	const struct pair *pair = open->call.pair;

	if (!export_own_key(profile->export, open))
		return descend_to(profile, pair->name, node);
	pair_words(&profile->text, pair);
	buf_putc(&profile->text, ' ');
	return descend_to_key(profile, pair->key, node);
}

struct sdt_error *profile_descend_to_sample(struct profile *profile,
					    const struct trace_event *sample, struct node **node)
{
	TRY(descend_to_stack(profile, sample->sample.stack, node));
	if (sample->sample.in_kernel)
		return descend_to(profile, "[kernel]", node);
	return sample->sample.stack->count ? NULL : descend_to(profile, "[unknown]", node);
}

/* The node for what lies directly in a call, or in no call of the thread if that is NULL. */
static struct sdt_error *find_inside(struct profile *profile, struct open_call *open,
				     const struct trace_thread *thread, struct node **node)
{
	*node = profile->root;
	return open ? paths_inside(&profile->tree, open, NULL, node)
		    : descend_to(profile, thread->comm, node);
}

static struct sdt_error *find_place(struct profile *profile, const struct trace_event *hit,
				    struct open_call *around, struct node **node)
{
	const struct trace_stack *stack = profile->uses_stacks ? hit->hit.stack : NULL;

	TRY(find_inside(profile, stack ? NULL : around, &hit->thread, node));
	return stack ? descend_to_stack(profile, stack, node) : NULL;
}

/*
 * The node for the samples that fall directly in a call. They wait for its end apart from the calls
 * in it, since they are its own also if it is no parent.
 */
static struct sdt_error *find_samples(struct profile *profile, const struct open_call *open,
				      struct node **node)
{
	*node = intmap_get(&profile->samples, open->call.id);
	if (*node)
		return NULL;
	TRY(tree_root(&profile->tree, node));
	return intmap_put(&profile->samples, open->call.id, *node);
}

/* A sample in a call is selected with that call. */
static struct sdt_error *add_sample(struct profile *profile, const struct trace_event *sample,
				    const struct open_call *around)
{
	struct node *node;

	if (!around &&
	    (sample->selection != EVENT_SELECTED || profile->export->options->calls.slower_than_ns))
		return NULL;
	TRY(around ? find_samples(profile, around, &node)
		   : find_inside(profile, NULL, &sample->thread, &node));
	TRY(profile_descend_to_sample(profile, sample, &node));
	node->figures.hits += profile->weights == WEIGHT_CPU;
	node->figures.sampled_ns += sample->sample.period_ns;
	return NULL;
}

struct sdt_error *profile_event(void *context, const struct trace_event *event,
				struct open_call *around)
{
	struct profile *profile = context;
	struct export *export = profile->export;
	const struct key *by = &export->options->calls.by;
	struct node *node;

	if ((profile->weights & WEIGHT_CPU) && event->type == TRACE_SAMPLE)
		return add_sample(profile, event, around);
	if (!(profile->weights & WEIGHT_HITS) || !export_wants(event, TRACE_HIT))
		return NULL;
	TRY(find_place(profile, event, around, &node));
	TRY(descend_to(profile, event->hit.site->probe, &node));
	if (by->count && key_encode(by, event, NULL, &export->key) && !export->key.failed)
		TRY(descend_to_key(profile, by, &node));
	node->figures.hits++;
	return NULL;
}

static struct sdt_error *begin_call(void *context, struct open_call *open,
				    const struct trace_event *hit)
{
	struct profile *profile = context;
	struct node *caller;

	if (profile->weights != WEIGHT_TIME || !hit->hit.stack)
		return NULL;
	TRY(find_place(profile, hit, NULL, &caller));
	return intmap_put(&profile->callers, open->call.id, caller);
}

static const struct trace_thread *thread_of(const struct call *call)
{
	return &(call->begin ? call->begin : call->end)->thread;
}

struct sdt_error *profile_pass_on(void *context, struct open_call *open, struct open_call *heir)
{
	struct profile *profile = context;
	struct node *outside = NULL;

	if (open->user && !heir)
		TRY(find_inside(profile, NULL, thread_of(&open->call), &outside));
	return paths_pass_on(&profile->tree, open, heir, outside);
}

/* Each kind of wait is a frame of its own, so the call's frame keeps the time on the CPU. */
static struct sdt_error *add_own_time(struct profile *profile, const struct call *call,
				      struct node *node)
{
	node->figures.hits++;
	vec_each(share, &call->parts.shares) {
		bool is_own =
			!share->pair || share->pair == &queued_part || share->pair == &shared_part;
		struct node *leaf = node;

		if (!is_own || !share->ns)
			continue;
		if (share->pair || share->state != SHARE_ON_CPU) {
			buf_putc(&profile->text, '[');
			if (share->pair)
				buf_puts(&profile->text, share->pair->name);
			else
				export_state_name(&profile->text, share->state, share->syscall);
			buf_putc(&profile->text, ']');
			TRY(descend(profile, &leaf));
		}
		leaf->figures.self_ns += share->ns;
	}
	return NULL;
}

/* Under a stack, the key is a frame of its own, as for hits. Else one frame stands for one call. */
static struct sdt_error *find_call(struct profile *profile, const struct open_call *open,
				   struct node *caller, struct node **node)
{
	if (!caller) {
		TRY(find_inside(profile, open->around, thread_of(&open->call), node));
		return profile_descend_to_call(profile, open, node);
	}
	*node = caller;
	TRY(descend_to(profile, open->call.pair->name, node));
	if (!export_own_key(profile->export, open))
		return NULL;
	return descend_to_key(profile, open->call.pair->key, node);
}

static struct node *take(struct intmap *nodes, const struct call *call)
{
	return nodes->count ? intmap_remove(nodes, call->id) : NULL;
}

struct sdt_error *profile_end(void *context, struct open_call *open)
{
	struct profile *profile = context;
	const struct call *call = &open->call;
	struct node *caller = take(&profile->callers, call),
		    *samples = take(&profile->samples, call);
	bool has_time = (profile->weights & WEIGHT_TIME) && call_is_timed(call);
	struct node *node;

	if (!call->selected && profile->weights != WEIGHT_HITS) {
		TRY(profile_pass_on(profile, open, open->around));
		node = profile->unselected;
		if (samples && open->around)
			TRY(find_samples(profile, open->around, &node));
		return samples ? tree_graft(&profile->tree, samples, node) : NULL;
	}
	if (!has_time && !samples && !open->user)
		return NULL;
	TRY(find_call(profile, open, caller, &node));
	if (has_time)
		TRY(add_own_time(profile, call, node));
	if (samples)
		TRY(tree_graft(&profile->tree, samples, node));
	return paths_pass_on(&profile->tree, open, NULL, node);
}

struct calls_consumer profile_consumer(struct profile *profile)
{
	return (struct calls_consumer){ .begin = begin_call,
					.end = profile_end,
					.pass_on = profile_pass_on,
					.event = profile_event,
					.context = profile };
}

struct sdt_error *profile_init(struct profile *profile, struct export *export, unsigned int weights,
			       bool uses_stacks)
{
	*profile = (struct profile){ .export = export,
				     .weights = weights,
				     .uses_stacks = uses_stacks };
	export->options->calls.wants_parts |= weights & WEIGHT_TIME;
	TRY(tree_root(&profile->tree, &profile->root));
	return tree_root(&profile->tree, &profile->unselected);
}

void profile_release(struct profile *profile)
{
	tree_release(&profile->tree);
	intmap_release(&profile->callers);
	intmap_release(&profile->samples);
	buf_release(&profile->text);
}

static uint64_t own_weight(const struct node *node, enum export_weight weight)
{
	return weight == WEIGHT_HITS   ? node->figures.hits
	       : weight == WEIGHT_TIME ? node->figures.self_ns
				       : node->figures.sampled_ns;
}

/* Leaves each node's total in its `mark`. */
struct frame_walk profile_walk(struct profile *profile, enum export_weight weight, uint64_t least)
{
	struct node *root = profile->root, *node = root;

	do {
		struct node *next = node_next(node, root, true);

		node->mark = own_weight(node, weight);
		for (; node != (next ? next->parent : root); node = node->parent)
			node->parent->mark += node->mark;
		node = next;
	} while (node);
	return (struct frame_walk){
		profile, weight, least, root, .name = "all", .total = root->mark
	};
}

bool profile_next(struct frame_walk *walk)
{
	const struct node *node = walk->node, *next;

	for (bool enters = walk->depth < PROFILE_DEPTH_MAX;; enters = false) {
		next = node_next(node, walk->profile->root, enters);
		if (!next)
			return false;
		for (walk->depth++; node != next->parent; node = node->parent)
			walk->depth--;
		node = next;
		if (node->mark >= walk->least)
			break;
	}
	walk->node = node;
	walk->name = node->name->bytes;
	walk->name_index = node->name->index;
	walk->count = node->figures.hits;
	walk->own = own_weight(node, walk->weight);
	walk->total = node->mark;
	if (walk->depth < PROFILE_DEPTH_MAX || !node->first_child)
		return true;
	walk->name = "[deeper]";
	walk->name_index = (uint32_t)walk->profile->tree.name_count;
	walk->own = walk->total;
	for (next = node; (next = node_next(next, node, true));)
		walk->count += next->figures.hits;
	return true;
}

void profile_explain_empty(const struct frame_walk *walk)
{
	const struct notifier *notifier = walk->profile->export->options->calls.notifier;

	if (!walk->total && walk->weight == WEIGHT_TIME)
		notify(notifier, NOTICE_INFO, NO_CALLS_TEXT);
	if (!walk->total && walk->weight == WEIGHT_CPU)
		notify(notifier, NOTICE_INFO,
		       "no CPU sample is selected; 'sdt record --on-cpu' takes them");
}
