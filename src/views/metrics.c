/*
 * A counter must never jump, so time is not moved between series: a key counts under "(other)"
 * until it gets a series, and a key that loses its series takes its totals along.
 */
#include "views/metrics.h"

#include <inttypes.h>

#include "views/print/parts.h"
#include "views/print/render.h"
#include "views/print/rows.h"

#define HISTOGRAM "sdt_call_duration_seconds"
#define BUCKETS 21
#define OTHER_KEY "(other)"
/* In bytes. A longer label keeps its start and its end, and gets a hash of the whole. */
#define LABEL_MAX 256
#define LABEL_START 140
#define LABEL_END 80
/* The weights of so many keys are remembered. They fade with this time. */
#define CANDIDATES_MAX 1000
#define FADING_NS (600 * NS_PER_S)
/* What a hit of a probe in no pair weighs. */
#define HIT_NS 1000

enum counter {
	COUNTER_COUNT,
	COUNTER_NS,
	COUNTER_FAILED,
	COUNTER_GUESSED,
	COUNTER_UNTIMED,
	COUNTER_RUNNING,
	COUNTER_BUCKETS, /* and the further ones; they are cumulative */
	COUNTERS = COUNTER_BUCKETS + BUCKETS,
};

enum series_kind {
	SERIES_CALLS,
	SERIES_HITS,
	SERIES_PART,
};

struct series {
	enum series_kind kind;
	bool competes; /* it has a key, and so is shown only while it is among the heaviest */
	bool had_row;  /* else its calls have only been parts of others, and are counted in silence
			*/
	bool is_shown;
	double weight;
	uint64_t counters[COUNTERS];
	char labels[]; /* as they stand between the braces */
};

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
	vec_each(series, &metrics->series)
		free(*series);
	vec_free(&metrics->series);
	strmap_release(&metrics->by_labels);
	buf_release(&metrics->labels);
	buf_release(&metrics->text);
}

/* The format has escapes for three characters only, and wants UTF-8. */
static void put_label_text(struct buf *out, struct word text, size_t at, size_t end)
{
	while (at && at < end && (text.text[at] & 0xc0) == 0x80)
		at++;
	while (at < end) {
		uint32_t point = 0;
		size_t length = utf8_decode(text.text + at, text.size - at, &point);

		if (point == '\n' || point == '"' || point == '\\')
			buf_printf(out, "\\%c", point == '\n' ? 'n' : text.text[at]);
		else if (!length || point < ' ' || (point >= 0x7f && point < 0xa0))
			buf_printf(out, "\\\\x%02x", length ? point : (uint8_t)text.text[at]);
		else
			buf_put(out, text.text + at, length);
		at += MAX(length, (size_t)1);
	}
}

static void put_label(struct buf *out, const char *name, struct word text)
{
	/* FNV-1a, which unlike hash_bytes() is the same in every run. */
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	buf_printf(out, "%s%s=\"", out->size ? "," : "", name);
	put_label_text(out, text, 0, text.size > LABEL_MAX ? LABEL_START : text.size);
	if (text.size > LABEL_MAX) {
		for (size_t i = 0; i < text.size; i++)
			hash = (hash ^ (uint8_t)text.text[i]) * UINT64_C(0x100000001b3);
		buf_puts(out, " [...] ");
		put_label_text(out, text, text.size - LABEL_END, text.size);
		buf_printf(out, " #%016" PRIx64, hash);
	}
	buf_putc(out, '"');
}

/* Finds or adds the series of a pair or a probe, and of a key or a part. */
static struct sdt_error *get_series(struct metrics *metrics, enum series_kind kind,
				    const struct node *row, struct word value,
				    struct series **series)
{
	const struct name *name = row->parent->name;
	struct buf *labels = &metrics->labels;

	labels->size = 0;
	put_label(labels, name->pair ? "pair" : "probe",
		  word_of(name->pair ? name->pair->name : name->bytes));
	put_label(labels, kind == SERIES_PART ? "part" : "key", value);
	TRY(buf_check(labels));
	*series = strmap_get(&metrics->by_labels, labels->data, labels->size);
	if (*series)
		return NULL;
	TRY(vec_reserve(&metrics->series, metrics->series.count + 1));
	TRY_ALLOC(*series = calloc(1, sizeof(**series) + labels->size + 1));
	metrics->series.items[metrics->series.count++] = *series;
	(*series)->kind = kind;
	(*series)->competes = kind != SERIES_PART && value.size && !word_is(value, OTHER_KEY);
	(*series)->had_row = (*series)->is_shown = kind == SERIES_PART;
	memcpy((*series)->labels, labels->data, labels->size);
	return strmap_put(&metrics->by_labels, labels->data, labels->size, *series);
}

/* A lone text is left as it is, since a label has escapes of its own. */
static struct sdt_error *series_of(struct metrics *metrics, const struct node *row, bool is_other,
				   struct series **series)
{
	const struct key *key = row->name->key;
	struct key_part part = { .absent = true };
	struct buf *text = &metrics->text;
	const char *bytes = row->name->bytes;

	text->size = 0;
	if (key && metrics->masks)
		bytes = mask_key(metrics->masks, key, bytes);
	if (key && key->count == 1)
		key_decode(bytes, &part);
	if (is_other || !key) {
		buf_puts(text, OTHER_KEY);
	} else if (part.type == TYPE_STR && text_is_plain(&part.value)) {
		buf_put(text, part.value.bytes, part.value.size);
		buf_puts(text, part.value.truncated ? "..." : "");
	} else {
		key_text(text, key, bytes);
	}
	TRY(buf_check(text));
	return get_series(metrics, row->name->pair ? SERIES_CALLS : SERIES_HITS, row,
			  (struct word){ text->data, text->size }, series);
}

/* A key must weigh twice as much as one that is shown to take its place. */
static int heavier_first(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;
	double one = a->weight * (1 + a->is_shown), other = b->weight * (1 + b->is_shown);

	if (a->competes != b->competes)
		return a->competes ? 1 : -1;
	return one != other ? (one < other ? 1 : -1) : strcmp(a->labels, b->labels);
}

static struct sdt_error *choose_series(struct metrics *metrics, uint64_t interval_ns)
{
	size_t place = 0, kept = 0;

	if (metrics->series.count)
		qsort(metrics->series.items, metrics->series.count, sizeof(struct series *),
		      heavier_first);
	vec_each(each, &metrics->series) {
		struct series *series = *each;

		place += series->competes;
		series->is_shown = series->had_row && place <= METRICS_KEYS_MAX;
		series->weight *= (double)FADING_NS / (double)(FADING_NS + interval_ns);
		series->counters[COUNTER_RUNNING] = 0;
		if (series->had_row && !series->is_shown)
			memset(series->counters, 0, sizeof(series->counters));
		if (place > CANDIDATES_MAX)
			free(series);
		else
			kept++;
	}
	if (kept == metrics->series.count)
		return NULL;
	metrics->series.count = kept;
	strmap_release(&metrics->by_labels);
	vec_each(series, &metrics->series)
		TRY(strmap_put(&metrics->by_labels, (*series)->labels, strlen((*series)->labels),
			       *series));
	return NULL;
}

static struct sdt_error *add_row(struct metrics *metrics, const struct node *row, bool has_waits)
{
	const struct figures *figures = &row->figures;
	AUTO(causes) causes = { 0 };
	struct series *series;

	TRY(series_of(metrics, row, false, &series));
	if (series->had_row && !series->is_shown) {
		TRY(series_of(metrics, row, true, &series));
		series->had_row = series->is_shown = true;
	}
	series->counters[COUNTER_COUNT] += figures->times.count + figures->hits;
	series->counters[COUNTER_NS] += (uint64_t)MIN(figures->times.total, 0x1p63);
	series->counters[COUNTER_FAILED] += figures->failed;
	series->counters[COUNTER_GUESSED] += figures->guessed;
	series->counters[COUNTER_UNTIMED] += figures_untimed(figures);
	series->counters[COUNTER_RUNNING] += figures->running;
	for (size_t i = 0; i < BUCKETS; i++)
		series->counters[COUNTER_BUCKETS + i] +=
			distribution_count_up_to(&figures->times, (double)bound_ns(i));
	if (series->had_row)
		TRY(causes_find(&figures->parts.shares, has_waits, &causes));
	vec_each(cause, &causes) {
		TRY(get_series(metrics, SERIES_PART, row, word_of(cause_name(cause, has_waits)),
			       &series));
		series->counters[COUNTER_NS] += cause->ns;
	}
	return NULL;
}

struct sdt_error *metrics_add(struct metrics *metrics, const struct top_interval *interval)
{
	uint64_t interval_ns = interval->end_ns - interval->start_ns;

	metrics->hits += interval->hits;
	metrics->losses += interval->gaps.losses;
	metrics->restarts += interval->restarts;
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		metrics->lost[kind] += interval->gaps.lost[kind];
	vec_each(row, &interval->rows) {
		const struct figures *figures = &(*row)->figures;
		struct series *series;

		if ((*row)->name->kind == NAME_THREAD)
			continue;
		TRY(series_of(metrics, *row, false, &series));
		series->had_row = true;
		series->weight += figures->times.total + (double)figures->hits * HIT_NS +
				  (double)MIN(figures->running_ns, figures->running * interval_ns);
	}
	TRY(choose_series(metrics, interval_ns));
	vec_each(row, &interval->rows)
		if ((*row)->name->kind != NAME_THREAD)
			TRY(add_row(metrics, *row, interval->header->has_waits));
	node_each(pair, interval->sum->calls)
		node_each(row, pair)
			if (row->name->kind != NAME_ERROR && sum_is_part(interval->sum, row))
				TRY(add_row(metrics, row, interval->header->has_waits));
	return NULL;
}

static void put_family(struct buf *out, const char *name, const char *type, const char *help)
{
	buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_sample(struct buf *out, const char *name, const struct series *series,
		       enum counter counter)
{
	uint64_t number = series->counters[counter];

	buf_printf(out, "%s{%s} ", name, series->labels);
	if (counter == COUNTER_NS)
		buf_printf(out, "%" PRIu64 ".%09" PRIu64 "\n", number / NS_PER_S,
			   number % NS_PER_S);
	else
		buf_printf(out, "%" PRIu64 "\n", number);
}

static void put_histogram(struct buf *out, const struct series *series)
{
	for (size_t i = 0; i < BUCKETS; i++)
		buf_printf(out, HISTOGRAM "_bucket{%s,le=\"%g\"} %" PRIu64 "\n", series->labels,
			   (double)bound_ns(i) / NS_PER_S, series->counters[COUNTER_BUCKETS + i]);
	buf_printf(out, HISTOGRAM "_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", series->labels,
		   series->counters[COUNTER_COUNT]);
	put_sample(out, HISTOGRAM "_sum", series, COUNTER_NS);
	put_sample(out, HISTOGRAM "_count", series, COUNTER_COUNT);
}

static void put_counter(struct buf *out, const char *name, const char *help, uint64_t number)
{
	put_family(out, name, "counter", help);
	buf_printf(out, "%s %" PRIu64 "\n", name, number);
}

void metrics_print(const struct metrics *metrics, struct buf *out)
{
	static const struct {
		enum series_kind kind;
		enum counter counter;
		const char *name, *type, *help;
	} families[] = {
		{ SERIES_CALLS, COUNTER_BUCKETS, HISTOGRAM, "histogram",
		  "How long the calls took." },
		{ SERIES_CALLS, COUNTER_FAILED, "sdt_calls_failed_total", "counter",
		  "Calls that failed." },
		{ SERIES_CALLS, COUNTER_GUESSED, "sdt_calls_guessed_total", "counter",
		  "Calls whose begin was a guess." },
		{ SERIES_CALLS, COUNTER_UNTIMED, "sdt_calls_untimed_total", "counter",
		  "Calls that lack a begin or an end, or span a loss." },
		{ SERIES_CALLS, COUNTER_RUNNING, "sdt_calls_running", "gauge",
		  "Calls that have begun and not ended." },
		{ SERIES_HITS, COUNTER_COUNT, "sdt_probe_hits_total", "counter",
		  "Hits of the probes that are in no pair." },
		{ SERIES_PART, COUNTER_NS, "sdt_call_part_seconds_total", "counter",
		  "Where the calls' time went." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		put_family(out, families[i].name, families[i].type, families[i].help);
		vec_each(series, &metrics->series) {
			if ((*series)->kind != families[i].kind || !(*series)->is_shown)
				continue;
			if (families[i].counter == COUNTER_BUCKETS)
				put_histogram(out, *series);
			else
				put_sample(out, families[i].name, *series, families[i].counter);
		}
	}
	put_counter(out, "sdt_hits_total", "Hits of all probes.", metrics->hits);
	put_counter(out, "sdt_lost_hits_total", "Hits that were lost.", metrics->lost[LOSS_HITS]);
	put_counter(out, "sdt_lost_samples_total", "Samples that were lost.",
		    metrics->lost[LOSS_SAMPLES]);
	put_counter(out, "sdt_lost_process_events_total",
		    "Waits, forks, execs and exits that were lost.",
		    metrics->lost[LOSS_PROCESS_EVENTS]);
	put_counter(out, "sdt_losses_total", "Times that hits were lost or the recording paused.",
		    metrics->losses);
	put_counter(out, "sdt_restarts_total", "Restarts of the cgroup or unit.",
		    metrics->restarts);
}
