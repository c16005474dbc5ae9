#include "views/live/metrics.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"

#define HISTOGRAM "sdt_call_duration_seconds"

/* The upper bounds of the buckets: 1, 2.5 and 5 times each power of ten, from 10 us to 50 s. */
static uint64_t bound_ns(size_t bucket)
{
	static const uint64_t first[] = { 10000, 25000, 50000 };
	uint64_t ns = first[bucket % ARRAY_SIZE(first)];

	for (size_t i = 0; i < bucket / ARRAY_SIZE(first); i++)
		ns *= 10;
	return ns;
}

void metrics_release(struct metrics *metrics)
{
	vec_free(&metrics->series);
	vec_free(&metrics->parts);
	strmap_release(&metrics->by_labels);
	buf_release(&metrics->labels);
	arena_release(&metrics->arena);
}

/* The format has escapes for three characters only, and wants UTF-8. */
static void put_label(struct buf *out, const char *name, const char *text, size_t size)
{
	size_t at = 0;

	buf_printf(out, "%s%s=\"", out->size ? "," : "", name);
	while (at < MIN(size, (size_t)METRICS_LABEL_MAX)) {
		uint32_t point = 0;
		size_t length = utf8_decode(text + at, size - at, &point);

		if (point == '\n' || point == '"' || point == '\\')
			buf_printf(out, "\\%c", point == '\n' ? 'n' : text[at]);
		else if (!length || point < ' ' || (point >= 0x7f && point < 0xa0))
			buf_printf(out, "\\\\x%02x", length ? point : (uint8_t)text[at]);
		else
			buf_put(out, text + at, length);
		at += MAX(length, (size_t)1);
	}
	buf_puts(out, at < size ? "...\"" : "\"");
}

/* Leaves the labels in metrics->labels, and gives what has them. */
static void *find(struct metrics *metrics, const char *name_label, const char *name,
		  const char *value_label, const char *value, size_t size)
{
	struct buf *labels = &metrics->labels;

	labels->size = 0;
	put_label(labels, name_label, name, strlen(name));
	put_label(labels, value_label, value, size);
	return strmap_get(&metrics->by_labels, labels->data, labels->size);
}

/* Gives the labels of the last search to something new. */
static struct sdt_error *enter(struct metrics *metrics, void *item, const char **labels)
{
	TRY(buf_check(&metrics->labels));
	TRY_ALLOC(*labels = arena_strdup(&metrics->arena, buf_text(&metrics->labels)));
	return strmap_put(&metrics->by_labels, *labels, metrics->labels.size, item);
}

struct sdt_error *metrics_get(struct metrics *metrics, const char *name, bool is_probe,
			      const struct buf *key, struct metrics_series **series)
{
	const char *name_label = is_probe ? "probe" : "pair";

	*series = find(metrics, name_label, name, "key", key->data, key->size);
	if (!*series && key->size && metrics->key_count >= METRICS_KEYS_MAX)
		*series = find(metrics, name_label, name, "key", METRICS_OTHER_KEY,
			       strlen(METRICS_OTHER_KEY));
	if (*series)
		return NULL;
	TRY_ALLOC(*series = arena_alloc(&metrics->arena, 1, sizeof(**series)));
	(*series)->is_probe = is_probe;
	metrics->key_count += key->size > 0;
	TRY(enter(metrics, *series, &(*series)->labels));
	return vec_push(&metrics->series, *series);
}

void metrics_add_call(struct metrics_series *series, uint64_t duration_ns)
{
	size_t bucket = 0;

	while (bucket < METRICS_BUCKETS && duration_ns > bound_ns(bucket))
		bucket++;
	if (bucket < METRICS_BUCKETS)
		series->buckets[bucket]++;
	series->count++;
	series->total_ns += duration_ns;
}

struct sdt_error *metrics_add_part(struct metrics *metrics, const char *pair, const char *name,
				   uint64_t ns)
{
	struct metrics_part *part = find(metrics, "pair", pair, "part", name, strlen(name));

	if (!part) {
		TRY_ALLOC(part = arena_alloc(&metrics->arena, 1, sizeof(*part)));
		TRY(enter(metrics, part, &part->labels));
		TRY(vec_push(&metrics->parts, part));
	}
	part->total_ns += ns;
	return NULL;
}

static void put_family(struct buf *out, const char *name, const char *type, const char *help)
{
	buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_seconds(struct buf *out, const char *name, const char *labels, uint64_t ns)
{
	buf_printf(out, "%s{%s} %" PRIu64 ".%09" PRIu64 "\n", name, labels, ns / NS_PER_S,
		   ns % NS_PER_S);
}

static void put_histogram(struct buf *out, const struct metrics_series *series)
{
	uint64_t count = 0;

	for (size_t i = 0; i < METRICS_BUCKETS; i++) {
		count += series->buckets[i];
		buf_printf(out, HISTOGRAM "_bucket{%s,le=\"%g\"} %" PRIu64 "\n", series->labels,
			   (double)bound_ns(i) / NS_PER_S, count);
	}
	buf_printf(out, HISTOGRAM "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", series->labels,
		   series->count);
	put_seconds(out, HISTOGRAM "_sum", series->labels, series->total_ns);
	buf_printf(out, HISTOGRAM "_count{%s} %" PRIu64 "\n", series->labels, series->count);
}

static void put_series(const struct metrics *metrics, struct buf *out)
{
	static const struct {
		const char *name, *type, *help;
		bool of_probes;
		size_t member;
	} families[] = {
		{ "sdt_calls_failed_total", "counter", "Calls that failed or never ended.", false,
		  offsetof(struct metrics_series, failed) },
		{ "sdt_calls_running", "gauge", "Calls that have begun and not ended.", false,
		  offsetof(struct metrics_series, running) },
		{ "sdt_probe_hits_total", "counter", "Hits of the probes that are in no pair.",
		  true, offsetof(struct metrics_series, count) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		put_family(out, families[i].name, families[i].type, families[i].help);
		vec_each(series, &metrics->series) {
			const void *number = (const char *)*series + families[i].member;

			if ((*series)->is_probe == families[i].of_probes)
				buf_printf(out, "%s{%s} %" PRIu64 "\n", families[i].name,
					   (*series)->labels, *(const uint64_t *)number);
		}
	}
}

static void put_counter(struct buf *out, const char *name, const char *help, uint64_t number)
{
	put_family(out, name, "counter", help);
	buf_printf(out, "%s %" PRIu64 "\n", name, number);
}

void metrics_print(const struct metrics *metrics, struct buf *out)
{
	put_family(out, HISTOGRAM, "histogram", "How long the outermost calls took.");
	vec_each(series, &metrics->series)
		if (!(*series)->is_probe)
			put_histogram(out, *series);
	put_series(metrics, out);
	put_family(out, "sdt_call_part_seconds_total", "counter", "Where the calls' time went.");
	vec_each(part, &metrics->parts)
		put_seconds(out, "sdt_call_part_seconds_total", (*part)->labels, (*part)->total_ns);
	put_counter(out, "sdt_hits_total", "Hits of all probes.", metrics->hits);
	put_counter(out, "sdt_lost_hits_total", "Hits that were lost.", metrics->lost_hits);
	put_counter(out, "sdt_losses_total", "Times that hits were lost or the recording paused.",
		    metrics->losses);
	put_counter(out, "sdt_restarts_total", "Restarts of the cgroup or unit.",
		    metrics->restarts);
}
