#include "cli/report_common.h"

#include <strings.h>
#include <sys/ioctl.h>

#include "base/io.h"
#include "base/units.h"
#include "cli/output.h"

#define DEFAULT_TOP 20

const struct flag analysis_flags[] = {
	{ FLAG_LATENCY, "latency", "BEGIN,END",
	  "time the calls from one probe to another; more ends\n"
	  "may follow, and 'auto' finds the pairs by name" },
	{ FLAG_MATCH, "match", "ARG", "pair across threads, by equal values of ARG" },
	{ FLAG_BY, "by", "KEY[,KEY]", "group by an argument, probe, site, pid, tid,\ncomm or cpu" },
	{ FLAG_NORMALIZE, "normalize", NULL,
	  "with --by: group texts that differ only in numbers,\nliterals, comments and the lengths "
	  "of lists" },
	{ 0 },
};

struct sdt_error *analysis_take_flag(struct analysis *analysis, int id, const char *value)
{
	struct report_options *options = &analysis->options;
	uint64_t number;

	switch (id) {
	case FLAG_LATENCY:
		options->latency = true;
		return strcmp(value, "auto") == 0 ? NULL
						  : pair_rules_add(&options->calls.rules, value);
	case FLAG_MATCH:
		options->latency = true;
		return key_parse(&options->calls.match, value);
	case FLAG_BY:
		return key_parse(&options->calls.by, value);
	case FLAG_NORMALIZE:
		options->calls.by.normalize = true;
		return NULL;
	case FLAG_SLOWER_THAN:
		return parse_duration(value, &options->calls.slower_than_ns);
	case FLAG_SLOWEST:
		TRY(parse_count(value, 0, SLOWEST_MAX, &number));
		options->slowest = number;
		return NULL;
	case FLAG_TOP:
		TRY(parse_count(value, 0, INT32_MAX, &number));
		analysis->top = number ? number : SIZE_MAX;
		return NULL;
	default:
		return view_take_flag(&analysis->view, id, value);
	}
}

struct sdt_error *analysis_settle(struct analysis *analysis)
{
	struct report_options *options = &analysis->options;
	struct view *view = &analysis->view;

	if (options->calls.by.normalize && !options->calls.by.count)
		return error_new(ERROR_USAGE, "--normalize needs --by");
	view->mode = SELECTOR_MARK;
	options->calls.filter = view->selection.filter;
	options->calls.notifier = &say_notifier;
	options->since = view->selection.since;
	options->until = view->selection.until;
	return NULL;
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct analysis *analysis = context;

	if (unlikely(event->type != TRACE_HIT)) {
		analysis->has_header |= event->type == TRACE_HEADER;
		if (event->type == TRACE_HEADER && event->header->part)
			say("this leaves out the first %s part%s of a rotated recording; "
			    "unless --keep removed them, name all its files to read them as one",
			    format_count(event->header->part).text, plural(event->header->part));
		if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS)
			analysis->lost_hits += event->loss.count;
		if (event->type == TRACE_OMITTED)
			omitted_add(&analysis->omitted, &event->omitted);
		if (event->type == TRACE_NOTE && event->note.is_warning)
			say("warning, while recording: %s", event->note.text);
		if (event->type == TRACE_LOST && !event->loss.count &&
		    !trace_loss_is_pause(&event->loss))
			say("warning: %s", event->loss.reason);
	}
	return analysis->sink.put(analysis->sink.context, event);
}

struct sdt_error *analysis_read(struct analysis *analysis, struct view_files files,
				struct trace_sink sink)
{
	struct sdt_error *error;

	analysis->sink = sink;
	error = view_read(&analysis->view, files,
			  &(struct trace_sink){ .put = put_event, .context = analysis });
	if (!error || error->kind != ERROR_DAMAGED || !analysis->has_header)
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
	AUTO(buf) text = { 0 };

	if (analysis->omitted.slower_than_ns) {
		omitted_text(&text, &analysis->omitted);
		say("%s", buf_text(&text));
	}
	if (analysis->lost_hits)
		say("warning: the recording lost %s hit%s; 'sdt info' says why",
		    format_count(analysis->lost_hits).text, plural(analysis->lost_hits));
}

struct sdt_error *analysis_need_pair(const struct calls *calls)
{
	if (calls_pair(calls, 0))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "no two probes have the names of a pair"),
			  "name them, as in --latency BEGIN,END");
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

struct report_style analysis_style(const struct analysis *analysis, bool json)
{
	struct report_style style = { .top = json ? SIZE_MAX : DEFAULT_TOP,
				      .colour = output_has_colour(STDOUT_FILENO),
				      .unicode = locale_is_utf8() };
	struct winsize window;

	if (analysis->top)
		style.top = analysis->top;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		style.width = window.ws_col;
	return style;
}

struct sdt_error *analysis_write(void *context, const char *bytes, size_t size)
{
	(void)context;
	return io_write_all(STDOUT_FILENO, "standard output", bytes, size);
}

void analysis_release(struct analysis *analysis)
{
	error_free(analysis->damage);
	report_options_release(&analysis->options);
	view_release(&analysis->view);
}
