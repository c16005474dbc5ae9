#include "record/rules/rules.h"

#include <inttypes.h>

#include "record/rules/template.h"

/* Fetched and derived arguments together, with the hidden ones. */
#define RULE_ARGUMENTS_MAX (2 * ARGS_MAX)

struct known_rule {
	const struct rule *rule;
	struct filter *when; /* or NULL */
	size_t first_slot;   /* its remembered pieces have this one and the next */
};

/* A rule at one site. */
struct step_of_rule {
	const struct known_rule *known;
	const struct bound_filter *when;
	uint8_t target;			      /* the argument that it derives */
	uint8_t sources[TEMPLATE_PIECES_MAX]; /* the argument of each piece that names one */
};

struct feed {
	size_t slot;
	uint8_t argument;
};

struct site_rules {
	struct argument arguments[RULE_ARGUMENTS_MAX]; /* those that are fetched come first */
	uint8_t fetched_count, count;
	uint8_t shown[ARGS_MAX]; /* which of them each argument in the trace is */
	VEC(struct step_of_rule) steps;
	VEC(struct feed) feeds; /* the slots that a hit sets */
	VEC(size_t) spent;	/* and those that it empties before */
};

struct rules {
	const struct notifier *notifier;
	VEC(struct known_rule) known;
	VEC(const struct piece *) slots;
	VEC(struct site_rules *) sites;
	VEC(struct bound_filter *) bound;
	struct memory memory;

	/* Of the hit at hand. */
	struct value values[RULE_ARGUMENTS_MAX], shown[ARGS_MAX];
	struct buf texts[RULE_ARGUMENTS_MAX];
};

static struct sdt_error *learn(struct rules *rules, const struct rule *rule)
{
	struct sdt_error *error = NULL;

	TRY(vec_push(&rules->known, (struct known_rule){ rule, NULL, rules->slots.count }));
	for (uint8_t i = 0; i < rule->piece_count; i++)
		if (piece_is_remembered(&rule->pieces[i]))
			TRY(vec_push(&rules->slots, &rule->pieces[i]));
	rules->memory.slot_count = rules->slots.count;
	if (rule->when)
		error = filter_parse(rule->when, &rules->known.items[rules->known.count - 1].when);
	return error ? error_context(error, "%s:%" PRIu32, rule->file, rule->line) : NULL;
}

struct sdt_error *rules_new(const struct signatures *signatures, const struct notifier *notifier,
			    struct rules **rules)
{
	const struct declarations *layer;

	TRY_ALLOC(*rules = calloc(1, sizeof(**rules)));
	(*rules)->notifier = notifier;
	for (size_t i = 0; signatures && (layer = signatures_layer(signatures, i)); i++)
		vec_each(rule, &layer->rules)
			TRY(learn(*rules, *rule));
	return NULL;
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	vec_each(site, &rules->sites) {
		vec_free(&(*site)->steps);
		vec_free(&(*site)->feeds);
		vec_free(&(*site)->spent);
		free(*site);
	}
	vec_each(bound, &rules->bound)
		bound_filter_free(*bound);
	vec_each(known, &rules->known)
		filter_auto_free(&known->when);
	for (size_t i = 0; i < ARRAY_SIZE(rules->texts); i++)
		buf_release(&rules->texts[i]);
	vec_free(&rules->sites);
	vec_free(&rules->bound);
	vec_free(&rules->known);
	vec_free(&rules->slots);
	memory_release(&rules->memory);
	free(rules);
}

/* A signature cannot know each build of its program, so this is no error. */
struct sdt_error *rules_bind_when(struct rules *rules, const struct rule *rule,
				  const struct argument *arguments, size_t count,
				  const struct bound_filter **when, bool *is_usable)
{
	const struct known_rule *known = rules->known.items;
	AUTO_PTR(sdt_error) error = NULL;
	struct bound_filter *bound;

	if (!rule->when)
		return NULL;
	while (known->rule != rule)
		known++;
	TRY(vec_reserve(&rules->bound, rules->bound.count + 1));
	error = filter_bind(known->when, arguments, NULL, count, &bound);
	if (!error) {
		*when = rules->bound.items[rules->bound.count++] = bound;
		error = filter_check_names(known->when);
	}
	*is_usable = !error;
	if (error)
		notify(rules->notifier, NOTICE_WARNING, "%s:%" PRIu32 ": the line is not used: %s",
		       rule->file, rule->line, error->message);
	return NULL;
}

static uint8_t find_argument(const struct site_rules *site, const char *name)
{
	uint8_t at = 0;

	while (at < site->count && strcmp(site->arguments[at].name, name) != 0)
		at++;
	return at;
}

static bool gives_thread(const struct rule *rule)
{
	return rule->piece_count == 1 && rule->pieces->kind == PIECE_PID;
}

static bool applies(const struct rule *rule, const struct binary *binary,
		    const struct trace_site *site)
{
	return specs_match(&rule->probes, site->provider, site->name) &&
	       binary_meets(binary, rule->symbol);
}

static struct sdt_error *add_argument(struct site_rules *site, const struct rule *rule)
{
	if (find_argument(site, rule->name) < site->count)
		return NULL;
	if (site->count == RULE_ARGUMENTS_MAX)
		return error_new(ERROR_LIMIT, "%s:%" PRIu32 ": a probe has too many arguments",
				 rule->file, rule->line);
	site->arguments[site->count++] =
		(struct argument){ rule->name, gives_thread(rule) ? TYPE_S32 : TYPE_STR, NULL };
	return NULL;
}

/* A line is passed over where an argument that it needs is missing, as where that is null. */
static struct sdt_error *add_step(struct rules *rules, const struct known_rule *known,
				  const struct binary *binary, struct site_rules *site)
{
	const struct rule *rule = known->rule;
	struct step_of_rule step = { .known = known };
	size_t slot = known->first_slot;
	bool is_usable = true;

	if (rule->name) {
		step.target = find_argument(site, rule->name);
		is_usable = step.target >= site->fetched_count &&
			    gives_thread(rule) == (site->arguments[step.target].type == TYPE_S32);
	}
	for (uint8_t i = 0; i < rule->piece_count; i++) {
		const struct piece *piece = &rule->pieces[i];

		if (piece->kind == PIECE_ONCE)
			TRY(vec_push(&site->spent, slot));
		slot += piece_is_remembered(piece);
		if (piece->kind == PIECE_LITERAL || piece_is_remembered(piece))
			continue;
		step.sources[i] = find_argument(site, piece->text);
		is_usable &= step.sources[i] < site->count &&
			     (piece->kind != PIECE_ENUM ||
			      binary_meets(binary, piece->enumeration->symbol));
	}
	if (is_usable)
		TRY(rules_bind_when(rules, rule, site->arguments, site->count, &step.when,
				    &is_usable));
	return is_usable ? vec_push(&site->steps, step) : NULL;
}

/* The state at the start does not tell how far a thread has come, so it sets only what lasts. */
static struct sdt_error *add_feeds(const struct rules *rules, const struct trace_site *trace,
				   struct site_rules *site)
{
	for (size_t slot = 0; slot < rules->slots.count; slot++) {
		const struct piece *piece = rules->slots.items[slot];
		struct feed feed = { slot, find_argument(site, piece->text) };

		if (strcmp(piece->probe, trace->name) == 0 && feed.argument < site->count &&
		    (!trace->is_state || piece->kind == PIECE_LATEST))
			TRY(vec_push(&site->feeds, feed));
	}
	return NULL;
}

static struct sdt_error *show_arguments(struct site_rules *site, struct trace_site *trace)
{
	trace->argument_count = 0;
	for (uint8_t i = 0; i < site->count; i++) {
		if (argument_is_hidden(site->arguments[i].name))
			continue;
		if (trace->argument_count == ARGS_MAX)
			return error_new(ERROR_LIMIT,
					 "with derived ones, %s is over the limit of %d arguments",
					 trace->probe, ARGS_MAX);
		site->shown[trace->argument_count] = i;
		trace->positions[trace->argument_count] =
			i < site->fetched_count ? trace->positions[i] : NO_POSITION;
		trace->arguments[trace->argument_count++] = site->arguments[i];
	}
	return NULL;
}

static bool has_rule_of_provider(const struct rules *rules, const char *provider)
{
	vec_each(known, &rules->known)
		vec_each(spec, &known->rule->probes)
			if (word_is((struct word){ spec->key, strcspn(spec->key, ":") }, provider))
				return true;
	return false;
}

struct sdt_error *rules_bind(struct rules *rules, const struct binary *binary,
			     struct shown_site *shown)
{
	struct trace_site *trace = &shown->trace;
	struct site_rules *site;

	if (!has_rule_of_provider(rules, trace->provider))
		return NULL;
	TRY(vec_reserve(&rules->sites, rules->sites.count + 1));
	TRY_ALLOC(site = calloc(1, sizeof(*site)));
	rules->sites.items[rules->sites.count++] = site;
	site->count = site->fetched_count = trace->argument_count;
	memcpy(site->arguments, trace->arguments, sizeof(trace->arguments));
	vec_each(known, &rules->known)
		if (known->rule->name && applies(known->rule, binary, trace))
			TRY(add_argument(site, known->rule));
	for (enum rule_kind kind = RULE_DERIVE; kind <= RULE_SKIP; kind++) {
		vec_each(known, &rules->known) {
			if (known->rule->kind != kind || !applies(known->rule, binary, trace))
				continue;
			TRY(add_step(rules, known, binary, site));
			shown->is_hidden |= kind == RULE_SKIP && !known->rule->when;
		}
	}
	TRY(add_feeds(rules, trace, site));
	TRY(show_arguments(site, trace));
	if (site->steps.count || site->feeds.count || site->count != site->fetched_count ||
	    site->count != trace->argument_count)
		shown->rules = site;
	return NULL;
}

/* A thread neither waits for itself, nor serves itself. */
static bool find_thread(struct rules *rules, const struct thread_memory *thread,
			const struct argument *argument, const struct value *id, int64_t *tid)
{
	*tid = id->state == VALUE_PRESENT && value_type_is_integer(argument->type)
		       ? memory_find_thread(&rules->memory, thread, id->s)
		       : 0;
	return *tid && *tid != thread->tid;
}

static struct sdt_error *derive(struct rules *rules, const struct site_rules *site,
				const struct step_of_rule *step, struct thread_memory *thread)
{
	const struct rule *rule = step->known->rule;
	struct slot *slot = &thread->slots[step->known->first_slot];
	struct buf *text = &rules->texts[step->target];
	bool has_value = true, is_cut = false;
	int64_t tid = 0;

	text->size = 0;
	for (uint8_t i = 0; i < rule->piece_count && has_value; i++) {
		const struct argument *argument = &site->arguments[step->sources[i]];
		const struct value *value = &rules->values[step->sources[i]];
		const struct piece *piece = &rule->pieces[i];

		if (piece->kind == PIECE_LITERAL) {
			buf_puts(text, piece->text);
		} else if (piece_is_remembered(piece)) {
			has_value = template_put_slot(text, piece, slot++, &is_cut);
		} else if (piece->kind == PIECE_PID) {
			has_value = find_thread(rules, thread, argument, value, &tid);
			buf_signed(text, tid);
		} else {
			has_value = template_put_value(text, piece, argument, value);
			is_cut |= value->truncated;
		}
	}
	if (has_value && gives_thread(rule))
		rules->values[step->target] = (struct value){ .s = tid };
	else if (has_value)
		rules->values[step->target] =
			(struct value){ .truncated = is_cut || text->size > TEXT_MAX,
					.size = (uint32_t)MIN(text->size, (size_t)TEXT_MAX),
					.bytes = buf_text(text) };
	return buf_check(text);
}

static struct sdt_error *remember(const struct rules *rules, const struct site_rules *site,
				  struct thread_memory *thread)
{
	vec_each(slot, &site->spent)
		thread->slots[*slot].is_set = false;
	vec_each(feed, &site->feeds) {
		const struct value *value = &rules->values[feed->argument];
		struct slot *slot = &thread->slots[feed->slot];

		slot->text.size = slot->taken = 0;
		slot->is_cut = value->truncated;
		slot->is_set =
			template_put_plain(&slot->text, &site->arguments[feed->argument], value);
		TRY(buf_check(&slot->text));
	}
	return NULL;
}

struct sdt_error *rules_apply(struct rules *rules, const struct shown_site *shown,
			      struct trace_event *hit)
{
	const struct site_rules *site = shown->rules;
	struct thread_memory *thread;
	bool is_skipped = false;

	/* Threads without an id must not share what they remember. */
	if (unlikely(hit->thread.tid < 0))
		memory_forget(&rules->memory, hit->thread.tid);
	TRY(memory_of(&rules->memory, hit->thread.tid, &thread));
	for (uint8_t i = 0; i < site->count; i++)
		rules->values[i] = i < site->fetched_count ? hit->hit.values[i]
							   : (struct value){ .state = VALUE_NULL };
	hit->hit.values = rules->values;
	vec_each(step, &site->steps) {
		if (step->known->rule->kind == RULE_SKIP)
			is_skipped |= hit_passes(step->when, hit);
		else if (rules->values[step->target].state == VALUE_NULL &&
			 hit_passes(step->when, hit))
			TRY(derive(rules, site, step, thread));
	}
	for (uint8_t i = 0; i < shown->trace.argument_count; i++)
		rules->shown[i] = rules->values[site->shown[i]];
	hit->hit.values = is_skipped ? NULL : rules->shown;
	return remember(rules, site, thread);
}

void rules_notice(struct rules *rules, const struct trace_event *event)
{
	struct thread_memory *thread;

	if (event->type == TRACE_THREAD_END || event->type == TRACE_EXEC)
		memory_forget(&rules->memory, event->thread.tid);
	if (event->type == TRACE_EXIT)
		memory_forget(&rules->memory, event->thread.pid);
	if (event->type != TRACE_LOST || event->loss.kind != LOSS_HITS)
		return;
	/* A lost hit may have been the one that a value was meant for. */
	for (size_t at = 0; (thread = intmap_next(&rules->memory.threads, &at));)
		for (size_t i = 0; i < rules->slots.count; i++)
			thread->slots[i].is_set &= rules->slots.items[i]->kind == PIECE_LATEST;
}
