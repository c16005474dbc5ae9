#include "views/live/top.h"

#include "views/print/render.h"

struct top {
	struct top_options *options;
	struct calls *calls;
	const struct trace_header *header;
	struct top_interval *interval; /* NULL before the header and after the end */
	struct buf key, lookup, text;
	struct parts parts;
	bool has_new_sites;
};

void top_interval_free(struct top_interval *interval)
{
	vec_each(row, &interval->rows) {
		distribution_release(&(*row)->durations);
		breakdown_release(&(*row)->parts);
		for (size_t i = 0; i < TOP_SLOWEST && (*row)->slowest[i]; i++)
			call_drop((*row)->slowest[i]);
	}
	vec_free(&interval->rows);
	strmap_release(&interval->by_key);
	arena_release(&interval->arena);
	free(interval);
}

static struct top_row *find_row(struct top *top, const struct top_row *wanted)
{
	top->lookup.size = 0;
	buf_put(&top->lookup, wanted->name, strlen(wanted->name) + 1);
	buf_putc(&top->lookup, (char)(wanted->is_probe | wanted->is_rest << 1));
	if (!wanted->is_rest)
		buf_put(&top->lookup, top->key.data, top->key.size);
	return strmap_get(&top->interval->by_key, top->lookup.data, top->lookup.size);
}

/* A text is left as it is, since a label has escapes of its own. */
static void put_label_value(struct buf *out, const struct top_row *row)
{
	struct key_part part = { .absent = true };

	if (row->key->count == 1)
		key_decode(row->key_bytes, &part);
	if (part.absent || part.type != TYPE_STR || part.value.state != VALUE_PRESENT) {
		key_text(out, row->key, row->key_bytes);
		return;
	}
	buf_put(out, part.value.bytes, part.value.size);
	buf_puts(out, part.value.truncated ? "..." : "");
}

static struct sdt_error *find_series(struct top *top, struct top_row *row)
{
	top->text.size = 0;
	if (row->is_rest)
		buf_puts(&top->text, METRICS_OTHER_KEY);
	else
		put_label_value(&top->text, row);
	return metrics_get(top->options->metrics, row->name, row->is_probe, &top->text,
			   &row->series);
}

/* Finds or adds the row for the key in top->key. */
static struct sdt_error *get_row(struct top *top, struct top_row wanted, struct top_row **row)
{
	struct top_interval *interval = top->interval;

	TRY(buf_check(&top->key));
	*row = find_row(top, &wanted);
	if (!*row && top->key.size &&
	    (interval->rows.count >= TOP_KEYS_MAX || interval->key_bytes > TOP_KEY_BYTES_MAX)) {
		wanted.is_rest = true;
		*row = find_row(top, &wanted);
	}
	if (*row)
		return NULL;
	TRY(buf_check(&top->lookup));
	TRY_ALLOC(wanted.key_bytes =
			  arena_copy(&interval->arena, buf_text(&top->key), top->key.size));
	TRY_ALLOC(*row = arena_copy(&interval->arena, &wanted, sizeof(wanted)));
	interval->key_bytes += top->key.size;
	TRY(vec_push(&interval->rows, *row));
	TRY(strmap_put(&interval->by_key, top->lookup.data, top->lookup.size, *row));
	return top->options->metrics ? find_series(top, *row) : NULL;
}

static struct sdt_error *row_of_call(struct top *top, const struct call *call, struct top_row **row)
{
	call_key(call, &top->key);
	return get_row(top, (struct top_row){ .name = call->pair->name, .key = call->pair->key },
		       row);
}

static void note_if_slowest(struct top_row *row, struct call *call)
{
	struct call **slowest = row->slowest;
	size_t at = TOP_SLOWEST - 1;

	if (slowest[at] && slowest[at]->duration_ns >= call->duration_ns)
		return;
	if (slowest[at])
		call_drop(slowest[at]);
	for (; at && (!slowest[at - 1] || slowest[at - 1]->duration_ns < call->duration_ns); at--)
		slowest[at] = slowest[at - 1];
	call_hold(call);
	slowest[at] = call;
}

static struct sdt_error *on_end(void *context, struct call *call)
{
	struct top *top = context;
	bool failed = call->outcome == CALL_FAILED || call->outcome == CALL_NO_END;
	struct top_row *row;
	size_t spent = 0;

	if (call->parent || !top->interval)
		return NULL;
	TRY(row_of_call(top, call, &row));
	row->failed += failed;
	if (row->series)
		row->series->failed += failed;
	if (!call_is_timed(call)) {
		row->untimed++;
		return NULL;
	}
	row->count++;
	if (row->series)
		metrics_add_call(row->series, call->duration_ns);
	note_if_slowest(row, call);
	TRY(breakdown_add(&row->parts, &call->parts));
	return distribution_add(&row->durations, (double)call->duration_ns, &spent);
}

/* A probe that is in no pair gets rows of its own. */
static struct sdt_error *on_hit(void *context, const struct trace_event *hit, struct call *around)
{
	struct top *top = context;
	const struct key *key = &top->options->calls.by;
	struct top_row *row;

	if (calls_use_of(top->calls, &hit->hit) != HIT_UNUSED)
		return NULL;
	hit_key(key, hit, around, &top->key);
	TRY(get_row(top,
		    (struct top_row){ .name = hit->hit.site->probe, .is_probe = true, .key = key },
		    &row));
	row->count++;
	if (row->series)
		row->series->count++;
	return NULL;
}

static struct sdt_error *note_running(struct top *top, const struct call *call)
{
	struct top_interval *interval = top->interval;
	const struct call *innermost = calls_innermost(top->calls, &call->begin->thread);
	struct top_running *running;
	struct top_row *row;

	TRY(row_of_call(top, call, &row));
	row->running++;
	interval->running++;
	if (row->series)
		row->series->running++;
	if (interval->longest_count == TOP_RUNNING_MAX)
		return NULL;
	running = &interval->longest[interval->longest_count++];
	*running = (struct top_running){
		.row = row,
		.for_ns = interval->end_ns - MIN(call->begin->time_ns, interval->end_ns),
		.thread = call->begin->thread,
		.inside = innermost && innermost->parent ? innermost->pair : NULL,
	};
	top->text.size = 0;
	call_arguments_text(&top->text, &call->begin->hit, NULL);
	TRY_ALLOC(running->arguments = arena_strdup(&interval->arena, buf_text(&top->text)));
	return NULL;
}

static struct sdt_error *add_to_metrics(struct top *top, struct metrics *metrics)
{
	metrics->hits += top->interval->hits;
	metrics->lost_hits += top->interval->lost_hits;
	vec_each(row, &top->interval->rows) {
		TRY(breakdown_parts(&(*row)->parts, &top->parts));
		vec_each(part, &top->parts)
			TRY(metrics_add_part(metrics, (*row)->name, part_name(part),
					     part->total_ns));
	}
	return NULL;
}

static struct sdt_error *start_interval(struct top *top, uint64_t start_ns, uint64_t lost_so_far)
{
	TRY_ALLOC(top->interval = calloc(1, sizeof(*top->interval)));
	top->interval->start_ns = start_ns;
	top->interval->end_ns = start_ns + top->options->interval_ns;
	top->interval->lost_so_far = lost_so_far;
	top->interval->has_waits = top->header->has_waits;
	return NULL;
}

static struct sdt_error *end_interval(struct top *top)
{
	struct metrics *metrics = top->options->metrics;
	struct top_interval *interval = top->interval;

	interval->wall_end_ns = top->header->wall_ns + (interval->end_ns - top->header->start_ns);
	for (size_t i = 0; metrics && i < metrics->series.count; i++)
		metrics->series.items[i]->running = 0;
	for (const struct call *call = NULL; (call = calls_next_open(top->calls, call));)
		if (!call->parent)
			TRY(note_running(top, call));
	if (metrics)
		TRY(add_to_metrics(top, metrics));
	return top->options->show(top->options->context, TAKE(top->interval));
}

struct sdt_error *top_advance(struct top *top, uint64_t time_ns)
{
	while (top->interval && time_ns > top->interval->end_ns) {
		uint64_t end_ns = top->interval->end_ns, lost_so_far = top->interval->lost_so_far;

		TRY(end_interval(top));
		TRY(start_interval(top, end_ns, lost_so_far));
	}
	return NULL;
}

static void count_loss(struct top *top, const struct trace_loss *loss)
{
	top->interval->lost_hits += loss->count;
	top->interval->lost_so_far += loss->count;
	top->interval->has_uncounted_loss |= !loss->count;
	if (top->options->metrics)
		top->options->metrics->losses++;
}

/* A sliver of an interval that has nothing new would only repeat the calls that are running. */
static struct sdt_error *finish(struct top *top, uint64_t time_ns)
{
	struct top_interval *interval = top->interval;

	interval->end_ns = MAX(time_ns, interval->start_ns + 1);
	if (interval->hits || interval->lost_hits || interval->has_uncounted_loss ||
	    interval->rows.count || interval->start_ns == top->header->start_ns)
		TRY(end_interval(top));
	else
		top_interval_free(TAKE(top->interval));
	return calls_finish(top->calls);
}

struct sdt_error *top_put(struct top *top, const struct trace_event *event)
{
	if (event->type == TRACE_HEADER) {
		top->header = event->header;
		TRY(start_interval(top, event->header->start_ns, 0));
	}
	TRY(top_advance(top, event->time_ns));
	if (!top->interval)
		return NULL;
	if (event->type == TRACE_END)
		return finish(top, event->time_ns);
	top->has_new_sites |= event->type == TRACE_SITE && !event->site->late;
	top->interval->hits += event->type == TRACE_HIT;
	if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS)
		count_loss(top, &event->loss);
	if (event->type == TRACE_RESTART && top->options->metrics)
		top->options->metrics->restarts++;
	return calls_put(top->calls, event);
}

struct sdt_error *top_check_key(struct top *top)
{
	bool has_new_sites = top->has_new_sites;

	top->has_new_sites = false;
	return has_new_sites ? key_check(&top->options->calls.by, "--by") : NULL;
}

struct sdt_error *top_new(struct top_options *options, struct top **top)
{
	AUTO_PTR(top) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	made->options = options;
	options->calls.wants_parts = true;
	options->calls.memory_max = LIVE_CALLS_MEMORY_MAX;
	TRY(calls_new(&options->calls,
		      (struct calls_consumer){ .end = on_end, .hit = on_hit, .context = made },
		      &made->calls));
	*top = TAKE(made);
	return NULL;
}

void top_free(struct top *top)
{
	top_interval_auto_free(&top->interval);
	calls_auto_free(&top->calls);
	buf_release(&top->key);
	buf_release(&top->lookup);
	buf_release(&top->text);
	parts_release(&top->parts);
	free(top);
}
