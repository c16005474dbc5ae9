/* The flags that `record` and `trace` share. */
#pragma once

#include "calls/key/mask.h"
#include "cli/command.h"
#include "record/options.h"

/* A command's own long flags stay below these. */
#define RECORDER_FLAGS_FIRST (FLAG_LONG_ONLY + 100)

extern const struct flag recorder_flags[];

struct recorder_settings {
	struct recording_options options;
	bool all, dry_run;
	bool sites_may_grow; /* known once the output is opened */
	enum literals literals;
	struct masks masks; /* of "--literals mask" */
	struct buf command_line;
};

struct sdt_error *recorder_take_flag(struct recorder_settings *settings, int id, const char *value);

/* Parses the command line with a handler that passes the shared flags to recorder_take_flag(). */
struct sdt_error *recorder_parse(const struct command *command, int argc, char **argv,
				 flag_handler *handle, void *context,
				 struct recorder_settings *settings);
void recorder_settings_release(struct recorder_settings *settings);

/* Like parse_size(), within bounds. */
struct sdt_error *recorder_parse_size(const char *text, uint64_t least, uint64_t most,
				      uint64_t *size);
