#include "cli/recorder_flags.h"

#include <ctype.h>

#include "base/escape.h"
#include "base/units.h"

#define PAUSE_MIN_NS (100 * NS_PER_MS)
#define PAUSE_MAX_NS (NS_PER_S * 24 * 3600)

enum {
	FLAG_FILTER = RECORDER_FLAGS_FIRST,
	FLAG_MATCH,
	FLAG_CGROUP,
	FLAG_UNIT,
	FLAG_FOLLOW_LIBS,
	FLAG_NO_REUSE,
	FLAG_SKIP_UNPATCHABLE,
	FLAG_BUFFER_SIZE,
	FLAG_SIGNATURES,
	FLAG_PRESET,
	FLAG_MAX_STRING,
	FLAG_MAX_RATE,
	FLAG_ENGINE,
	FLAG_STACK_SIZE,
	FLAG_OFF_CPU,
	FLAG_ON_CPU,
	FLAG_PAUSE,
	FLAG_LITERALS,
};

const struct flag recorder_flags[] = {
	{ 'e', "event", "SPEC",
	  "the probes: provider:name, with globs, commas and\n"
	  "types, as in 'app:get(key:str,_,len:u32)'" },
	{ FLAG_PRESET, "preset", "NAME|FILE",
	  "the probes, pairs and keys that suit a program, as\n"
	  "postgresql or python; -e narrows it or adds to it.\n"
	  "Without -e, a target's presets choose themselves" },
	{ 'b', "binary", "BINARY", "look for the probes in this file; repeatable" },
	{ 'p', "pid", "PID[,PID]", "record these processes and their descendants" },
	{ FLAG_CGROUP, "cgroup", "PATH",
	  "record the processes in this cgroup, also after\nit is made anew" },
	{ FLAG_UNIT, "unit", "NAME", "record a systemd unit, across its restarts" },
	{ 'a', "all", NULL, "record the whole system (the default)" },
	{ 'd', "duration", "SECONDS", "stop after this long" },
	{ 'n', "dry-run", NULL, "print the plan for each site, and change nothing" },
	{ 'g', "stacks", NULL, "record the user stack of each hit" },
	{ FLAG_STACK_SIZE, "stack-size", "SIZE",
	  "copy up to this much of each stack; implies -g,\nand needs the BPF engine" },
	{ FLAG_OFF_CPU, "off-cpu", NULL,
	  "also record when threads waited, and who woke\nthem, for 'sdt why'; needs the BPF "
	  "engine" },
	{ FLAG_ON_CPU, "on-cpu", "[=HZ]",
	  "also sample the stacks of running threads, 99 times\na second unless told; 0 overrules "
	  "a preset" },
	{ FLAG_ENGINE, "engine", "ENGINE", "auto (the default), tracefs, bpf or jump" },
	{ 'u', "user", "USER", "run the command as this user" },
	{ FLAG_FILTER, "filter", "EXPR",
	  "keep only the hits for which this holds, as in\n'arg0 > 100 && query ~ \"SELECT*\"'" },
	{ FLAG_MATCH, "match", "ARG",
	  "pair begins and ends by equal values of ARG, in any thread;\nthe trace tells its "
	  "readers" },
	{ FLAG_FOLLOW_LIBS, "follow-libs", NULL,
	  "arm any binary that is loaded later, also with -b\nor -a, and wait for a probe that "
	  "none has yet" },
	{ FLAG_NO_REUSE, "no-reuse", NULL, "never hold an event that someone else made" },
	{ FLAG_SKIP_UNPATCHABLE, "skip-unpatchable", NULL,
	  "go on without the sites that the jump engine\ncannot patch" },
	{ FLAG_BUFFER_SIZE, "buffer-size", "SIZE",
	  "the kernel's buffer for each CPU (at most 16M\nby default, or 32M with -g)" },
	{ FLAG_SIGNATURES, "signatures", "FILE",
	  "names and types from a DTrace .d file; repeatable" },
	{ FLAG_MAX_STRING, "max-string", "SIZE",
	  "cut text at this size: by default 16K and at most\n64K; with tracefs, 256 and 2048" },
	{ FLAG_LITERALS, "literals", "keep|mask",
	  "mask the literals of statements everywhere, or\nnowhere; by default in metrics and slow "
	  "lines" },
	{ FLAG_MAX_RATE, "max-rate", "HITS", "disarm if there are more hits in one second" },
	{ FLAG_PAUSE, "pause", "TIME",
	  "with --max-rate, arm again after this long, and\ndo not stop" },
	{ 0 },
};

struct sdt_error *recorder_parse_size(const char *text, uint64_t least, uint64_t most,
				      uint64_t *size)
{
	TRY(parse_size(text, size));
	if (*size < least)
		return error_new(ERROR_USAGE, "'%s' is too small: give at least %s", text,
				 format_size(least).text);
	if (*size > most)
		return error_new(ERROR_USAGE, "'%s' is too large: give at most %s bytes", text,
				 format_count(most).text);
	return NULL;
}

static struct sdt_error *take_pids(struct ids *pids, const char *list)
{
	AUTO_FREE char *copy = strdup(list);
	char *rest = copy;

	TRY_ALLOC(copy);
	/* Spaces and newlines too, for -p "$(pgrep NAME)". */
	for (const char *word; (word = strsep(&rest, ", \n"));) {
		uint64_t pid;

		if (!*word && pids->count)
			continue;
		TRY(parse_number(word, 1, INT32_MAX, &pid));
		TRY(vec_push(pids, (int32_t)pid));
	}
	return NULL;
}

static struct sdt_error *take_name(const char **name, const char *value)
{
	if (*name)
		return error_hint(error_new(ERROR_USAGE, "it is given twice"),
				  "name the slice or cgroup that holds both");
	*name = value;
	return *value ? NULL : error_new(ERROR_USAGE, "it is empty");
}

static struct sdt_error *take_engine(enum engine_kind *engine, const char *name)
{
	static const char *const names[] = {
		[ENGINE_AUTO] = "auto",
		[ENGINE_TRACEFS] = "tracefs",
		[ENGINE_BPF] = "bpf",
		[ENGINE_JUMP] = "jump",
	};

	for (*engine = 0; *engine < ARRAY_SIZE(names); ++*engine)
		if (strcmp(name, names[*engine]) == 0)
			return NULL;
	return error_hint(error_new(ERROR_USAGE, "there is no engine '%s'", name),
			  "give auto, tracefs, bpf or jump");
}

static struct sdt_error *take_limit(struct recording_options *options, int id, const char *value)
{
	uint64_t size;

	switch (id) {
	case 'd':
		TRY(parse_duration(value, &options->duration_ns));
		return options->duration_ns ? NULL
					    : error_new(ERROR_USAGE, "it must be more than 0");
	case FLAG_PAUSE:
		TRY(parse_duration(value, &options->pause_ns));
		return options->pause_ns >= PAUSE_MIN_NS && options->pause_ns <= PAUSE_MAX_NS
			       ? NULL
			       : error_new(ERROR_USAGE, "it must be from 100ms to a day");
	case FLAG_BUFFER_SIZE:
		return recorder_parse_size(value, KIB, MIB * MIB, &options->buffer_size);
	case FLAG_STACK_SIZE:
		TRY(recorder_parse_size(value, STACK_SIZE_MIN, STACK_SIZE_MAX, &size));
		options->stack_size = (uint32_t)size;
		options->stack = true;
		return NULL;
	case FLAG_ON_CPU:
		size = SAMPLE_HZ_DEFAULT;
		if (value)
			TRY(parse_count(value, 0, SAMPLE_HZ_MAX, &size));
		options->sample_hz = (uint32_t)size;
		options->has_sample_hz = true;
		return NULL;
	case FLAG_MAX_STRING:
		TRY(recorder_parse_size(value, 1, TEXT_MAX, &size));
		options->max_string = (uint32_t)size;
		return NULL;
	default:
		return parse_count(value, 1, INT64_MAX, &options->max_rate);
	}
}

struct sdt_error *recorder_take_flag(struct recorder_settings *settings, int id, const char *value)
{
	struct recording_options *options = &settings->options;

	switch (id) {
	case 'e':
		return specs_parse(&options->specs, value);
	case 'b':
		return vec_push(&options->binaries, value);
	case 'p':
		return take_pids(&options->pids, value);
	case FLAG_CGROUP:
		return take_name(&options->cgroup, value);
	case FLAG_UNIT:
		return take_name(&options->unit, value);
	case FLAG_PRESET:
		return vec_push(&options->presets, value);
	case FLAG_SIGNATURES:
		return vec_push(&options->signature_files, value);
	case 'a':
		settings->all = true;
		return NULL;
	case 'n':
		settings->dry_run = true;
		return NULL;
	case 'g':
		options->stack = true;
		return NULL;
	case 'u':
		options->command.user = value;
		return NULL;
	case FLAG_FILTER:
		if (options->filter)
			return error_hint(error_new(ERROR_USAGE, "it is given twice"),
					  "join the two with &&");
		options->filter = value;
		return NULL;
	case FLAG_MATCH:
		options->match = value;
		return NULL;
	case FLAG_FOLLOW_LIBS:
		options->follow_libs = true;
		return NULL;
	case FLAG_ENGINE:
		return take_engine(&options->engine, value);
	case FLAG_OFF_CPU:
		options->off_cpu = true;
		return NULL;
	case FLAG_LITERALS:
		return literals_parse(value, &settings->literals);
	case FLAG_SKIP_UNPATCHABLE:
		options->skip_unpatchable = true;
		return NULL;
	case FLAG_NO_REUSE:
		options->no_reuse = true;
		return NULL;
	default:
		return take_limit(options, id, value);
	}
}

/* Without "--" before it, a word may have been meant for sdt. */
static struct sdt_error *check_bare_command(const struct words *words)
{
	const char *first = words->items[0];

	if (strchr(first, ':') && !strchr(first, '/'))
		return error_hint(error_new(ERROR_USAGE, "unexpected word '%s'", first),
				  "give each spec its own -e, or join them with commas");
	if (*first && !first[strspn(first, "0123456789")])
		return error_hint(error_new(ERROR_USAGE, "unexpected word '%s'", first),
				  "to record that process, give -p %s", first);
	for (int i = 1; i < words->count; i++)
		if (words->items[i][0] == '-')
			return error_hint(error_new(ERROR_USAGE, "is '%s' for sdt or for '%s'?",
						    words->items[i], first),
					  "put sdt's flags first, then '--' and the command");
	return NULL;
}

static struct sdt_error *settle_engine(struct recording_options *options)
{
	struct engine_facts facts = engine_facts_of(options);
	const char *flag = engine_flag_needing_bpf(&facts);

	if (flag && options->engine == ENGINE_TRACEFS)
		return error_hint(error_new(ERROR_USAGE, "%s needs the BPF engine", flag),
				  "leave out --engine tracefs");
	if (options->engine == ENGINE_JUMP && !options->command.argv)
		return error_hint(
			error_new(ERROR_USAGE,
				  "the jump engine records only a command that sdt starts"),
			"end with -- COMMAND, or leave out --engine jump");
	if (options->engine == ENGINE_JUMP && engine_flag_needing_uprobes(&facts))
		return error_hint(error_new(ERROR_USAGE, "the jump engine cannot serve %s",
					    engine_flag_needing_uprobes(&facts)),
				  "leave out one of the two");
	/* A BPF program on another's event would swallow that event's samples. */
	options->no_reuse |= flag || options->engine >= ENGINE_BPF;
	return NULL;
}

struct sdt_error *recorder_parse(const struct command *command, int argc, char **argv,
				 flag_handler *handle, void *context,
				 struct recorder_settings *settings)
{
	struct recording_options *options = &settings->options;
	struct words words;

	buf_puts(&settings->command_line, "sdt");
	for (int i = 0; i < argc; i++) {
		buf_putc(&settings->command_line, ' ');
		escape_shell(&settings->command_line, argv[i]);
	}
	TRY(command_parse(command, argc, argv, handle, context, -1, &words));
	if (words.count && strcmp(words.items[-1], "--on-cpu") == 0 &&
	    isdigit((unsigned char)*words.items[0]))
		return error_hint(error_new(ERROR_USAGE, "unexpected word '%s'", words.items[0]),
				  "join a rate to its flag: --on-cpu=%s", words.items[0]);
	if (!options->specs.count && !options->presets.count && !words.count &&
	    !options->pids.count && !options->cgroup && !options->unit && !options->sample_hz)
		return error_hint(error_new(ERROR_USAGE, "no probes are named"),
				  "give -e provider:name, a --preset, or a target that has one; "
				  "'sdt list BINARY' shows what there is");
	if (settings->all + (options->pids.count > 0) + (words.count > 0) > 1)
		return error_hint(error_new(ERROR_USAGE, "give only one of -a, -p and a command"),
				  "several pids are joined by commas, as in -p 12,34");
	if (!!options->cgroup + !!options->unit +
		    (settings->all || options->pids.count || words.count) >
	    1)
		return error_new(ERROR_USAGE,
				 "give only one of --cgroup, --unit, -a, -p and a command");
	if (words.count && strcmp(words.items[-1], "--") != 0)
		TRY(check_bare_command(&words));
	if (!words.count && strcmp(argv[argc - 1], "--") == 0)
		return error_new(ERROR_USAGE, "no command follows '--'");
	if (options->pause_ns && !options->max_rate)
		return error_new(ERROR_USAGE, "--pause needs --max-rate");
	if (options->command.user && !words.count)
		return error_new(ERROR_USAGE, "-u needs a command to run");
	options->command.argv = words.count ? words.items : NULL;
	TRY(settle_engine(options));
	return buf_check(&settings->command_line);
}

void recorder_settings_release(struct recorder_settings *settings)
{
	recording_options_release(&settings->options);
	buf_release(&settings->command_line);
	masks_release(&settings->masks);
}
