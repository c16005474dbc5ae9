/*
 * Sites are disarmed and armed one event after another, so for a moment only some of them fire, and
 * a call could lose its end unnoticed. The gap in the trace therefore covers both moments, and the
 * merge drops the hits in it.
 */
#include "record/pause.h"

#include "base/units.h"

/* Arming begins this long before the gap ends: more than a round of the loop. */
#define ARM_AHEAD_NS (50 * NS_PER_MS)

static struct sdt_error *disarm_new_sites(struct pause *pause)
{
	while (pause->disarmed_sites < sites_count(pause->sites)) {
		struct armed_site *site = sites_all(pause->sites)[pause->disarmed_sites++];

		if (site->is_armed)
			TRY(pause->engine->type->disarm(pause->engine, site));
	}
	return NULL;
}

static void begin(struct pause *pause, uint64_t now_ns)
{
	pause->until_ns = now_ns + pause->length_ns;
	pause->disarmed_sites = 0;
	merge_set_gap(pause->merge, now_ns, pause->until_ns);
	if (!pause->count++)
		notify(pause->notifier, NOTICE_WARNING,
		       "paused: the probes fired more than %s times in a second (--max-rate); each "
		       "time they do, sdt disarms them for %s, and the trace has a gap",
		       format_count(pause->max_rate).text, format_duration(pause->length_ns).text);
}

static struct sdt_error *resume(struct pause *pause)
{
	uint64_t armed_ns;

	TRY(sites_check_harm(pause->sites, 0));
	for (size_t i = 0; i < pause->disarmed_sites; i++) {
		struct armed_site *site = sites_all(pause->sites)[i];

		if (site->is_armed && !site->outdated_ns)
			TRY(pause->engine->type->rearm(pause->engine, site));
	}
	armed_ns = clock_ns(CLOCK_MONOTONIC);
	if (armed_ns > pause->until_ns)
		merge_set_gap(pause->merge, pause->until_ns, armed_ns);
	pause->until_ns = 0;
	return NULL;
}

struct sdt_error *pause_update(struct pause *pause)
{
	const struct merge_status *status = merge_status(pause->merge);
	uint64_t now_ns;

	if (!pause->length_ns)
		return NULL;
	now_ns = clock_ns(CLOCK_MONOTONIC);
	if (!pause->until_ns && status->too_fast && !status->gap_is_ahead)
		begin(pause, now_ns);
	if (!pause->until_ns)
		return NULL;
	TRY(disarm_new_sites(pause));
	return !status->gap_is_ahead && now_ns + ARM_AHEAD_NS >= pause->until_ns ? resume(pause)
										 : NULL;
}

void pause_report(const struct pause *pause)
{
	if (pause->count > 1)
		notify(pause->notifier, NOTICE_INFO, "the recording paused %s times",
		       format_count(pause->count).text);
}
