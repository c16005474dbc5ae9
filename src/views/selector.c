#include "views/selector.h"

#include "base/units.h"

struct selected_site {
	const struct trace_site *site;
	bool is_selected;
	struct bound_filter *filter; /* or NULL */
};

struct selector {
	struct strmap providers; /* for spec_check_provider() */
	const struct selector_options *options;
	enum selector_mode mode;
	struct trace_sink next;
	bool limits_scope; /* by times, ids or CPUs */
	bool takes_all;
	uint64_t start_ns;
	struct time_range times;
	VEC(struct selected_site) sites; /* by id */
};

void selector_options_release(struct selector_options *options)
{
	specs_release(&options->specs);
	ids_release(&options->pids);
	ids_release(&options->tids);
	ids_release(&options->cpus);
	if (options->filter)
		filter_free(TAKE(options->filter));
}

struct sdt_error *selector_new(const struct selector_options *options, enum selector_mode mode,
			       struct trace_sink next, struct selector **selector)
{
	TRY_ALLOC(*selector = malloc(sizeof(**selector)));
	**selector = (struct selector){
		.options = options,
		.mode = mode,
		.next = next,
		.limits_scope = options->since.kind != MOMENT_NONE ||
				options->until.kind != MOMENT_NONE || options->pids.count ||
				options->tids.count || options->cpus.count,
	};
	(*selector)->takes_all =
		!(*selector)->limits_scope && !options->specs.count && !options->filter;
	return NULL;
}

void selector_free(struct selector *selector)
{
	vec_each(site, &selector->sites)
		if (site->filter)
			bound_filter_free(site->filter);
	vec_free(&selector->sites);
	strmap_release(&selector->providers);
	free(selector);
}

/* What is recorded is the type of the values: str for wide text, an integer for errno. */
static bool has_type(const struct argument *argument, const struct spec_argument *wanted)
{
	if (wanted->type == TYPE_ERRNO)
		return argument->labels;
	return !wanted->has_type || value_type_of_values(wanted->type) == argument->type;
}

static bool was_recorded_as(const struct trace_site *site, uint8_t position,
			    const struct spec_argument *wanted)
{
	for (uint8_t i = 0; i < site->argument_count; i++)
		if (site->positions[i] == position &&
		    strcmp(site->arguments[i].name, wanted->name) == 0)
			return has_type(&site->arguments[i], wanted);
	return false;
}

/* The spec of a recording may be given again, but cannot change what was fetched. */
static struct sdt_error *check_arguments(const struct spec *spec, const struct trace_site *site)
{
	bool agree = true;

	for (uint8_t i = 0; i < spec->argument_count; i++)
		agree &= !spec->arguments[i].name || was_recorded_as(site, i, &spec->arguments[i]);
	for (uint8_t i = 0; i < spec->further_count; i++)
		agree &= was_recorded_as(site, NO_POSITION, &spec->further[i]);
	if (agree)
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "'%s' was not recorded with the arguments of '%s'",
				    site->probe, spec->text),
			  "names and types are chosen when recording; 'sdt info' lists them");
}

static struct sdt_error *add_site(struct selector *selector, const struct trace_site *site)
{
	const struct selector_options *options = selector->options;
	struct selected_site *added;

	TRY(vec_push(&selector->sites,
		     (struct selected_site){ site, !options->specs.count, NULL }));
	added = &selector->sites.items[site->id];
	vec_each(spec, &options->specs) {
		if (spec_matches_in(spec, site->binary, site->provider, site->name)) {
			TRY(spec_check_provider(spec, site->provider, &selector->providers));
			TRY(check_arguments(spec, site));
			added->is_selected = true;
		}
	}
	if (!added->is_selected || !options->filter)
		return NULL;
	return filter_bind(options->filter, site->arguments, site->positions, site->argument_count,
			   &added->filter);
}

static int compare_ids(const void *left, const void *right)
{
	return *(const int32_t *)left - *(const int32_t *)right;
}

struct sdt_error *selector_add_ids(struct ids *ids, const char *list)
{
	AUTO_FREE char *copy = strdup(list);

	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		uint64_t id;

		TRY(parse_number(strsep(&rest, ","), 0, INT32_MAX, &id));
		TRY(vec_push(ids, (int32_t)id));
	}
	qsort(ids->items, ids->count, sizeof(*ids->items), compare_ids);
	return NULL;
}

static bool allows(const struct ids *ids, int32_t id)
{
	return !ids->count ||
	       (id >= 0 && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids));
}

static bool is_in_scope(const struct selector *selector, const struct trace_event *event)
{
	const struct selector_options *options = selector->options;
	uint64_t elapsed = event->time_ns - MIN(event->time_ns, selector->start_ns);

	return elapsed >= selector->times.since_ns && elapsed <= selector->times.until_ns &&
	       allows(&options->pids, event->thread.pid) &&
	       allows(&options->tids, event->thread.tid) && allows(&options->cpus, event->cpu);
}

static enum trace_selection select_hit(const struct selector *selector,
				       const struct trace_event *event)
{
	const struct selected_site *site = &selector->sites.items[event->hit.site->id];
	const struct trace_thread *thread = &event->thread;

	if (!site->is_selected || (selector->limits_scope && !is_in_scope(selector, event)))
		return EVENT_OUT_OF_SCOPE;
	if (site->filter &&
	    !bound_filter_test(site->filter,
			       &(struct filter_subject){ event->hit.values, thread->pid,
							 thread->tid, event->cpu, thread->comm }))
		return EVENT_FILTERED_OUT;
	return EVENT_SELECTED;
}

/* There is no default, so that the compiler asks about each new type of event. */
static enum trace_selection select_event(const struct selector *selector,
					 const struct trace_event *event)
{
	const struct selector_options *options = selector->options;

	switch (event->type) {
	case TRACE_HIT:
		return select_hit(selector, event);
	case TRACE_FORK:
	case TRACE_EXEC:
	case TRACE_RENAME:
	case TRACE_EXIT:
	case TRACE_THREAD_END:
	case TRACE_WAIT:
	case TRACE_SAMPLE:
		if (options->specs.count || options->filter || !is_in_scope(selector, event))
			return EVENT_OUT_OF_SCOPE;
		break;
	case TRACE_HEADER:
	case TRACE_SITE:
	case TRACE_PAIR:
	case TRACE_LOST:
	case TRACE_OMITTED:
	case TRACE_RESTART:
	case TRACE_NOTE:
	case TRACE_END:
		break;
	}
	return EVENT_SELECTED;
}

static NOINLINE struct sdt_error *decide(struct selector *selector, const struct trace_event *event)
{
	const struct selector_options *options = selector->options;
	enum trace_selection selection;
	struct trace_event marked;

	if (unlikely(event->type == TRACE_HEADER)) {
		selector->start_ns = event->header->start_ns;
		TRY(time_range_between(&options->since, &options->until, event, &selector->times));
	} else if (unlikely(event->type == TRACE_SITE)) {
		TRY(add_site(selector, event->site));
	}
	selection = select_event(selector, event);
	if (selection == EVENT_SELECTED)
		return selector->next.put(selector->next.context, event);
	if (selector->mode == SELECTOR_DROP)
		return NULL;
	marked = *event;
	marked.selection = selection;
	return selector->next.put(selector->next.context, &marked);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct selector *selector = context;

	return likely(event->type == TRACE_HIT && selector->takes_all)
		       ? selector->next.put(selector->next.context, event)
		       : decide(selector, event);
}

static struct sdt_error *flush(void *context)
{
	const struct trace_sink *next = &((struct selector *)context)->next;

	return next->flush ? next->flush(next->context) : NULL;
}

struct trace_sink selector_sink(struct selector *selector)
{
	return (struct trace_sink){ put, flush, selector };
}

static bool matches_any(const struct selector *selector, const struct spec *spec)
{
	vec_each(selected, &selector->sites)
		if (spec_matches_in(spec, selected->site->binary, selected->site->provider,
				    selected->site->name))
			return true;
	return false;
}

struct sdt_error *selector_check(const struct selector *selector, const char *source)
{
	const struct selector_options *options = selector->options;

	vec_each(spec, &options->specs)
		if (!matches_any(selector, spec))
			return error_hint(error_new(ERROR_FAILED, "no probe matches '%s' in %s",
						    spec->pattern, source),
					  "'sdt info' lists the probes that were recorded");
	return options->filter ? filter_check_names(options->filter) : NULL;
}
