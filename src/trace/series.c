#include "trace/series.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/buf.h"
#include "base/vec.h"

#define OPEN_PARTS_MAX 64

struct part {
	const char *path;
	uint32_t number;
	uint64_t start_ns, wall_ns; /* the same in all parts of a recording */
	struct trace_reader *reader;
	struct trace_event header; /* read already, if the reader was kept open */
	bool is_missing, has_begun;
	bool is_kept; /* its reader owns the header, a site or a pair that was given out */
};

struct trace_series {
	VEC(struct part) parts;
	struct part *part; /* at hand */
	VEC(const struct trace_site *) sites;
	uint32_t pair_count;
	struct trace_totals totals;
	uint64_t previous_end_ns;
	bool in_preamble; /* where a later part repeats the warnings */
	struct trace_event event;
	struct buf gap;
	bool has_several;
	struct sdt_error *damage; /* of a part that was passed over; it is told at the end */
};

void trace_series_close(struct trace_series *series)
{
	if (!series)
		return;
	vec_each(part, &series->parts)
		trace_reader_close(part->reader);
	vec_free(&series->parts);
	vec_free(&series->sites);
	buf_release(&series->gap);
	error_free(series->damage);
	free(series);
}

/* Whether the one is FILE, and the other FILE.N, or the pattern for that if it matched nothing. */
static bool is_base_of(const char *base, const char *path)
{
	size_t size = strlen(base);
	const char *suffix;

	if (strncmp(path, base, size) != 0 || path[size] != '.')
		return false;
	suffix = path + size + 1;
	return (*suffix && !suffix[strspn(suffix, "0123456789")]) || strcmp(suffix, "[0-9]*") == 0;
}

/* How a file is named beside the others. */
static void find_relatives(const struct trace_series *series, const char *path, bool *is_newest,
			   bool *is_numbered)
{
	*is_newest = *is_numbered = false;
	vec_each(other, &series->parts) {
		*is_newest |= is_base_of(path, other->path);
		*is_numbered |= is_base_of(other->path, path);
	}
}

/* A file that stays open is safe from rotation, but there may be more parts than descriptors. */
static struct sdt_error *identify(struct part *part, bool keep_open)
{
	const struct trace_event *event;

	if (strcmp(part->path, "-") == 0)
		return error_new(ERROR_USAGE, "standard input cannot be one of several files");
	TRY(trace_reader_open(part->path, &part->reader));
	TRY(trace_reader_next(part->reader, &event));
	part->number = event->header->part;
	part->start_ns = event->header->start_ns;
	part->wall_ns = event->header->wall_ns;
	part->header = *event;
	if (!keep_open)
		trace_reader_close(TAKE(part->reader));
	return NULL;
}

/*
 * While a recording rotates, or after a crash in the middle of that, the newest file may be missing
 * or empty, and --keep may have removed the oldest since the shell listed it.
 */
static struct sdt_error *identify_all(struct trace_series *series)
{
	size_t kept = 0;

	for (size_t i = 0; i < series->parts.count; i++) {
		struct part *part = &series->parts.items[i];
		struct sdt_error *error =
			identify(part, i < OPEN_PARTS_MAX || i + 1 == series->parts.count);
		bool is_newest, is_numbered;

		if (!error)
			continue;
		find_relatives(series, part->path, &is_newest, &is_numbered);
		trace_reader_close(TAKE(part->reader));
		part->is_missing = true;
		if (is_newest && (error->errnum == ENOENT || error->kind == ERROR_DAMAGED))
			series->damage = error_first(
				series->damage, error_hint(error, "the other parts were read"));
		else if (is_numbered && error->errnum == ENOENT)
			error_free(error);
		else
			return error;
	}
	vec_each(part, &series->parts)
		if (!part->is_missing)
			series->parts.items[kept++] = *part;
	series->parts.count = kept;
	return kept ? NULL
		    : error_hint(TAKE(series->damage), "no part of the recording can be read");
}

static int earlier_first(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static struct sdt_error *put_in_order(struct part *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parts[i].start_ns != parts->start_ns || parts[i].wall_ns != parts->wall_ns)
			return error_hint(error_new(ERROR_FAILED,
						    "'%s' and '%s' are of different recordings",
						    parts->path, parts[i].path),
					  "name only the files that one 'record --rotate' wrote");
	}
	qsort(parts, count, sizeof(*parts), earlier_first);
	for (size_t i = 1; i < count; i++)
		if (parts[i].number == parts[i - 1].number)
			return error_hint(error_new(ERROR_FAILED, "'%s' and '%s' are the same part",
						    parts[i - 1].path, parts[i].path),
					  "name each part of the recording once");
	return NULL;
}

static struct sdt_error *open_part(struct part *part)
{
	part->has_begun = !part->reader;
	return part->reader ? NULL : trace_reader_open(part->path, &part->reader);
}

struct sdt_error *trace_series_open(const char *const *paths, size_t count,
				    struct trace_series **series)
{
	AUTO_PTR(trace_series) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	if (!count)
		return error_new(ERROR_USAGE, "name a trace");
	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&made->parts, (struct part){ .path = paths[i] }));
	made->has_several = count > 1;
	if (made->has_several) {
		TRY(identify_all(made));
		TRY(put_in_order(made->parts.items, made->parts.count));
	}
	made->part = made->parts.items;
	TRY(open_part(made->part));
	*series = TAKE(made);
	return NULL;
}

struct evtr_input *trace_series_input(const struct trace_series *series)
{
	return trace_reader_input(series->part->reader);
}

static ERROR_RESULT changed(const struct part *part)
{
	return error_hint(error_new(ERROR_FAILED,
				    "'%s' was replaced while sdt read the other parts", part->path),
			  "leave out the file that is still being recorded");
}

/* This and the next four leave in `event` what to give out, or NULL to pass it over. */
static struct sdt_error *take_header(struct trace_series *series, const struct trace_event **event)
{
	struct part *part = series->part;
	const struct trace_header *header = (*event)->header;
	uint64_t until_ns = (*event)->time_ns;
	uint32_t missing;

	if (header->part != part->number || header->start_ns != part->start_ns)
		return changed(part);
	if (part == series->parts.items) {
		part->is_kept = true;
		return NULL;
	}
	*event = NULL;
	series->in_preamble = true;
	missing = part->number - part[-1].number - 1;
	if (!missing)
		return NULL;
	series->gap.size = 0;
	buf_printf(&series->gap, "%" PRIu32 " part%s missing between '%s' and '%s'", missing,
		   missing == 1 ? " is" : "s are", part[-1].path, part->path);
	series->event =
		(struct trace_event){ TRACE_LOST, -1, series->previous_end_ns, NO_THREAD,
				      .loss = { LOSS_HITS, 0, until_ns, buf_text(&series->gap) } };
	*event = &series->event;
	return buf_check(&series->gap);
}

static bool is_same_site(const struct trace_site *left, const struct trace_site *right)
{
	if (strcmp(left->probe, right->probe) != 0 || left->argument_count != right->argument_count)
		return false;
	for (uint8_t i = 0; i < left->argument_count; i++)
		if (left->arguments[i].type != right->arguments[i].type)
			return false;
	return true;
}

static struct sdt_error *take_site(struct trace_series *series, const struct trace_event **event)
{
	const struct trace_site *site = (*event)->site;

	if (site->id == series->sites.count) {
		series->part->is_kept = true;
		return vec_push(&series->sites, site);
	}
	*event = NULL;
	if (is_same_site(site, series->sites.items[site->id]))
		return NULL;
	return error_new(ERROR_DAMAGED, "'%s' is damaged: its sites are not those of earlier parts",
			 series->part->path);
}

static void take_pair(struct trace_series *series, const struct trace_event **event)
{
	if ((*event)->pair->id < series->pair_count) {
		*event = NULL;
		return;
	}
	series->pair_count++;
	series->part->is_kept = true;
}

static void take_end(struct trace_series *series, const struct trace_event **event)
{
	series->previous_end_ns = (*event)->time_ns;
	series->event = **event;
	series->event.end.totals = series->totals;
	*event = series->part == &series->parts.items[series->parts.count - 1] ? &series->event
									       : NULL;
}

static struct sdt_error *take(struct trace_series *series, const struct trace_event **event)
{
	const struct trace_event *read = *event;

	switch (read->type) {
	case TRACE_HEADER:
		return take_header(series, event);
	case TRACE_SITE:
		return take_site(series, event);
	case TRACE_PAIR:
		take_pair(series, event);
		return NULL;
	case TRACE_NOTE:
		if (series->in_preamble && read->time_ns <= series->previous_end_ns)
			*event = NULL;
		return NULL;
	case TRACE_END:
		take_end(series, event);
		return NULL;
	default:
		series->in_preamble = false;
		series->event = *read;
		if (read->type == TRACE_HIT)
			series->event.hit.site = series->sites.items[read->hit.site->id];
		trace_totals_add(&series->totals, read);
		*event = &series->event;
		return NULL;
	}
}

static struct sdt_error *open_next(struct trace_series *series)
{
	struct part *part = series->part;

	TRY(open_part(part + 1));
	if (!part->is_kept)
		trace_reader_close(TAKE(part->reader));
	series->part++;
	return NULL;
}

static struct sdt_error *next_of_part(struct part *part, const struct trace_event **event)
{
	if (likely(part->has_begun))
		return trace_reader_next(part->reader, event);
	part->has_begun = true;
	*event = &part->header;
	return NULL;
}

__attribute__((noinline)) static struct sdt_error *next_of_parts(struct trace_series *series,
								 const struct trace_event **event)
{
	*event = NULL;
	while (!*event) {
		TRY(next_of_part(series->part, event));
		if (*event)
			TRY(take(series, event));
		else if (series->part == &series->parts.items[series->parts.count - 1])
			return TAKE(series->damage);
		else
			TRY(open_next(series));
	}
	return NULL;
}

struct sdt_error *trace_series_next(struct trace_series *series, const struct trace_event **event)
{
	return likely(!series->has_several) ? trace_reader_next(series->part->reader, event)
					    : next_of_parts(series, event);
}
