#include "cli/report_common.h"

#include <strings.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "cli/output.h"

#define DEFAULT_TOP 20

const struct flag analysis_flags[] = {
	{ FLAG_LATENCY, "latency", "BEGIN,END",
	  "time the calls from one probe to another; more ends\n"
	  "may follow, and 'auto' finds the pairs by name" },
	{ FLAG_BY, "by", "KEY[,KEY]", "group by an argument, probe, site, pid, tid,\ncomm or cpu" },
	{ FLAG_NORMALIZE, "normalize", NULL,
	  "with --by: group texts that differ only in numbers,\nliterals, comments and the lengths "
	  "of lists" },
	{ 0 },
};

struct sdt_error *pairing_take_flag(struct calls_options *options, int id, const char *value)
{
	if (id == FLAG_LATENCY)
		return strcmp(value, "auto") == 0 ? NULL : pair_rules_add(&options->rules, value);
	if (id != FLAG_NORMALIZE)
		return key_parse(id == FLAG_BY ? &options->by : &options->match, value);
	options->by.normalize = true;
	return NULL;
}

struct sdt_error *pairing_check(const struct calls_options *options)
{
	return options->by.normalize && !options->by.count
		       ? error_new(ERROR_USAGE, "--normalize needs --by")
		       : NULL;
}

struct sdt_error *analysis_take_flag(void *context, int id, const char *value)
{
	struct analysis *analysis = context;
	struct sums_options *options = &analysis->options;
	uint64_t number;

	switch (id) {
	case FLAG_LATENCY:
	case FLAG_MATCH:
		options->latency = true;
		return pairing_take_flag(&options->calls, id, value);
	case FLAG_BY:
	case FLAG_NORMALIZE:
		return pairing_take_flag(&options->calls, id, value);
	case FLAG_JSON_ROWS:
		analysis->writer.json = true;
		return NULL;
	case FLAG_SLOWER_THAN:
		return parse_duration(value, &options->calls.slower_than_ns);
	case FLAG_SLOWEST:
		TRY(parse_count(value, 0, SLOWEST_MAX, &number));
		options->slowest = number;
		return NULL;
	case FLAG_TOP:
		TRY(parse_count(value, 0, INT32_MAX, &number));
		analysis->writer.top = number ? number : SIZE_MAX;
		return NULL;
	default:
		return view_take_flag(&analysis->view, id, value);
	}
}

/* By the locale's name, since the locale itself may not be installed. */
static bool locale_is_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *name = getenv(variables[i]);

		if (name && *name)
			return strcasestr(name, "utf-8") || strcasestr(name, "utf8");
	}
	return false;
}

struct sdt_error *analysis_settle(struct analysis *analysis)
{
	struct sums_options *options = &analysis->options;
	struct writer *writer = &analysis->writer;
	struct view *view = &analysis->view;
	struct winsize window;

	TRY(pairing_check(&options->calls));
	writer->output.take = output_take;
	writer->top = writer->top ? writer->top : writer->json ? SIZE_MAX : DEFAULT_TOP;
	writer->colour = output_has_colour(STDOUT_FILENO);
	writer->unicode = locale_is_utf8();
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		writer->width = window.ws_col;
	view->mode = SELECTOR_MARK;
	options->calls.filter = view->selection.filter;
	options->calls.notifier = &say_notifier;
	options->since = view->selection.since;
	options->until = view->selection.until;
	return NULL;
}

static NOINLINE struct sdt_error *put_other(struct analysis *analysis,
					    const struct trace_event *event)
{
	TRY(coverage_put(&analysis->coverage, event));
	if (event->type == TRACE_HEADER && event->header->part)
		say("this leaves out the first %s part%s of a rotated recording; "
		    "unless --keep removed them, name all its files to read them as one",
		    format_count(event->header->part).text, plural(event->header->part));
	if (event->type == TRACE_NOTE && event->note.is_warning)
		say("warning, while recording: %s", event->note.text);
	if (event->type == TRACE_LOST && !event->loss.count && !trace_loss_is_pause(&event->loss))
		say("warning: %s", event->loss.reason);
	return analysis->sink.put(analysis->sink.context, event);
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct analysis *analysis = context;

	return likely(event->type == TRACE_HIT) ? analysis->sink.put(analysis->sink.context, event)
						: put_other(analysis, event);
}

struct sdt_error *analysis_read(struct analysis *analysis, struct view_files files,
				struct trace_sink sink)
{
	struct sdt_error *error;

	analysis->sink = sink;
	error = view_read(&analysis->view, files,
			  &(struct trace_sink){ .put = put_event, .context = analysis });
	if (!error || error->kind != ERROR_DAMAGED || !analysis->coverage.header)
		return error;
	analysis->damage = error;
	return NULL;
}

struct sdt_error *analysis_end(struct analysis *analysis, struct sdt_error *error)
{
	if (error && error->kind != ERROR_USAGE)
		return error;
	return error_first(TAKE(analysis->damage), error);
}

void analysis_say_losses(const struct analysis *analysis)
{
	const struct coverage *coverage = &analysis->coverage;
	uint64_t hits = coverage->gaps.lost[LOSS_HITS];
	AUTO(buf) omitted = { 0 }, others = { 0 };

	if (coverage->omitted.slower_than_ns) {
		omitted_text(&omitted, &coverage->omitted);
		say("%s", buf_text(&omitted));
	}
	gaps_text(&others, &coverage->gaps, coverage->header && coverage->header->has_waits);
	if (hits || others.size)
		say("warning: the recording lost %s hit%s%s; 'sdt info' says why",
		    format_count(hits).text, plural(hits), buf_text(&others));
}

struct sdt_error *analysis_sum(struct analysis *analysis, struct view_files files)
{
	TRY(sums_new(&analysis->options, &analysis->sums));
	TRY(analysis_read(analysis, files, (struct trace_sink){ sums_put, NULL, analysis->sums }));
	TRY(sums_finish(analysis->sums));
	if (analysis->writer.json) {
		analysis_say_losses(analysis);
		sums_advise(analysis->sums);
	}
	return NULL;
}

struct sdt_error *analysis_need_pair(const struct analysis *analysis)
{
	const struct sum *sum = analysis->sums->sum;

	if (sum->calls->first_child ||
	    (analysis->options.calls.wants_parts && sum->threads->first_child))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "no two probes have the names of a pair"),
			  "name them, as in --latency BEGIN,END");
}

void analysis_release(struct analysis *analysis)
{
	error_free(analysis->damage);
	sums_auto_free(&analysis->sums);
	writer_release(&analysis->writer);
	sums_options_release(&analysis->options);
	view_release(&analysis->view);
}
