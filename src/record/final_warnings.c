/* What can be said only when the recording is over. */
#include <inttypes.h>

#include "base/units.h"
#include "record/search.h"
#include "record/state.h"

/* One warning for each hint none of whose probes has fired. */
static struct sdt_error *explain_silence(const struct probes *probes,
					 const struct notifier *notifier)
{
	AUTO(strmap) settled = { 0 };

	for (int silent = 0; silent <= 1; silent++) {
		for (size_t i = 0; i < probes_count(probes); i++) {
			const struct armed_site *site = probes_site(probes, i);
			const char *hint = site->wanted ? site->wanted->silence_hint : NULL;

			if (!hint || (!silent && !site->hits) ||
			    strmap_get(&settled, hint, strlen(hint)))
				continue;
			TRY(strmap_put(&settled, hint, strlen(hint), &settled));
			if (silent)
				notify(notifier, NOTICE_WARNING, "%s never fired: %s",
				       site->trace.probe, hint);
		}
	}
	return NULL;
}

static void explain_stop(const struct recording *recording, const struct notifier *notifier)
{
	const struct sdt_error *full = recording->stream.full;

	if (recording->cause == STOP_RATE)
		notify(notifier, NOTICE_WARNING,
		       "disarmed: the probes fired more than %s times in a second (--max-rate)",
		       format_count(recording->options->max_rate).text);
	if (full)
		notify(notifier, NOTICE_WARNING, "stopped: %s", full->message);
}

static bool is_beside_the_target(const struct recording *recording)
{
	const struct trace_totals *totals = &recording->stream.totals;

	return recording->roots.count && recording->follower.inodes.count &&
	       !recording->follower.target_maps_any && !totals->hits &&
	       !totals->lost_process_events;
}

struct sdt_error *final_warnings_give(struct recording *recording)
{
	const struct notifier *notifier = &recording->journal.notifier;
	const struct stream *stream = &recording->stream;

	explain_stop(recording, notifier);
	semaphores_report(recording->follower.semaphores);
	vec_each(spec, &recording->options->specs) {
		AUTO_PTR(sdt_error) unmatched = NULL;

		if (selection_is_matched(recording->selection, spec))
			continue;
		unmatched = selection_explain(recording->selection, spec);
		notify(notifier, NOTICE_WARNING, "%s%s%s", unmatched->message,
		       unmatched->hint ? "; " : "", unmatched->hint ? unmatched->hint : "");
	}
	if (stream->nameless)
		notify(notifier, NOTICE_WARNING, "%s hit%s no pid: %s",
		       format_count(stream->nameless).text,
		       stream->nameless == 1 ? " has" : "s have",
		       recording->global_ids && !stream->totals.lost_process_events
			       ? "the process is outside sdt's PID namespace"
			       : "the thread's start was lost, and it had ended before sdt looked");
	if (!is_beside_the_target(recording))
		return explain_silence(stream->probes, notifier);
	notify(notifier, NOTICE_WARNING,
	       "no process of the target ran '%s'; if another does, such as a server, record it "
	       "with "
	       "-p or -a",
	       probes_site(stream->probes, 0)->trace.binary);
	return NULL;
}
