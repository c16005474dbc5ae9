#include "record/options.h"

#include "select/signature/preset.h"

static enum target_kind target_kind_of(const struct recording_options *options)
{
	if (options->command.argv)
		return TARGET_COMMAND;
	return options->pids.count || options->cgroup || options->unit ? TARGET_RUNNING
								       : TARGET_SYSTEM;
}

uint32_t sample_hz_of(const struct recording_options *options, const struct signatures *signatures)
{
	if (options->has_sample_hz || target_kind_of(options) == TARGET_SYSTEM)
		return options->sample_hz;
	return presets_want_samples(signatures) ? SAMPLE_HZ_DEFAULT : 0;
}

struct engine_facts engine_facts_of(const struct recording_options *options)
{
	return (struct engine_facts){
		.asked = options->engine,
		.off_cpu = options->off_cpu,
		.on_cpu = options->sample_hz,
		.stacks = options->stack,
		.has_stack_size = options->stack_size,
		.max_string = options->max_string,
		.target = target_kind_of(options),
	};
}

struct engine_options engine_options_of(const struct recording_options *options,
					const struct notifier *notifier)
{
	return (struct engine_options){
		.max_string = options->max_string,
		.stack = options->stack,
		.stack_size = options->stack_size,
		.off_cpu = options->off_cpu,
		.sample_hz = options->sample_hz,
		.buffer_size = options->buffer_size,
		/* Another tracer's event stays enabled to the end, so it cannot pause. */
		.may_share = !options->no_reuse && !options->pause_ns,
		/* --max-rate must see the hits that the filter drops: they cost as much. */
		.filter_early = !options->max_rate,
		.notifier = notifier,
	};
}
