#include "select/search/search_log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/units.h"

#define PLACES_SHOWN 6

struct sdt_error *search_log_add_place(struct search_log *log, const char *format, ...)
{
	AUTO_FREE char *place = NULL;
	const char *kept;
	va_list values;

	log->target_probes = log->found.list.count;
	if (log->places.count >= PLACES_SHOWN) {
		log->places_left_out++;
		return NULL;
	}
	va_start(values, format);
	if (vasprintf(&place, format, values) < 0)
		place = NULL;
	va_end(values);
	TRY_ALLOC(place && (kept = arena_strdup(&log->arena, place)));
	log->target_places = log->places.count + 1;
	return vec_push(&log->places, kept);
}

struct sdt_error *search_log_add_process(struct search_log *log, int32_t pid)
{
	log->target_probes = log->found.list.count;
	if (log->process_count++)
		return NULL;
	log->process_place = log->places.count;
	return search_log_add_place(log, "process %" PRId32, pid);
}

struct sdt_error *search_log_add_search(struct search_log *log, const char *place)
{
	vec_each(known, &log->places)
		if (strcmp(*known, place) == 0)
			return NULL;
	return vec_push(&log->places, place);
}

static void put_places(const struct search_log *log, struct buf *out)
{
	size_t count = log->places.count, probes = log->target_probes;

	for (size_t i = 0; i < count; i++) {
		buf_puts(out, i == 0 ? " in " : i + 1 == count ? " or " : ", ");
		buf_puts(out, log->places.items[i]);
		if (i == log->process_place && log->process_count > 1)
			buf_printf(out, " and %zu other%s", log->process_count - 1,
				   plural(log->process_count - 1));
		if (i + 1 != log->target_places)
			continue;
		if (log->places_left_out)
			buf_printf(out, " and %zu more", log->places_left_out);
		buf_printf(out, " (%s probe%s)", probes ? format_count(probes).text : "no",
			   plural(probes));
	}
}

static bool suggest_from_signatures(const struct signatures *signatures, const struct spec *spec,
				    struct buf *out)
{
	AUTO(probe_names) names = { 0 };
	const struct signature *signature;

	for (size_t i = 0; (signature = signatures_probe(signatures, i)); i++)
		error_free(probe_names_add(&names, signature->provider, signature->name));
	return probe_names_suggest(&names, spec, out);
}

bool search_log_suggest(const struct search_log *log, const struct signatures *signatures,
			const struct spec *spec, struct buf *out)
{
	if (probe_names_suggest(&log->found, spec, out))
		return true;
	if (signatures && signatures_know(signatures, spec))
		return false;
	return probe_names_suggest(&log->cached, spec, out) ||
	       (signatures && suggest_from_signatures(signatures, spec, out));
}

static void put_hint(const struct search_log *log, const struct signatures *signatures,
		     const struct spec *spec, struct buf *out)
{
	for (size_t i = 0; signatures && i < log->found.list.count; i++) {
		const char *why =
			signatures_explain_missing(signatures, spec, log->found.list.items[i]);

		if (why) {
			buf_printf(out, "%s.", why);
			return;
		}
	}
	if (search_log_suggest(log, signatures, spec, out))
		return;
	if (probe_names_list_providers(&log->found, out))
		buf_puts(out, ". ");
	buf_puts(out, "'sdt list BINARY' shows a file's probes.");
}

struct sdt_error *search_log_explain(const struct search_log *log,
				     const struct signatures *signatures, const struct spec *spec)
{
	AUTO(buf) places = { 0 }, hint = { 0 };

	put_places(log, &places);
	put_hint(log, signatures, spec, &hint);
	return error_hint(error_new(ERROR_FAILED, "no probe matches '%s'%s", spec->pattern,
				    buf_text(&places)),
			  "%s", buf_text(&hint));
}

void search_log_release(struct search_log *log)
{
	strings_release(&log->places);
	probe_names_release(&log->found);
	probe_names_release(&log->cached);
	arena_release(&log->arena);
}
