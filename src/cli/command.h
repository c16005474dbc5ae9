/* A command: its flags, its help and the function that runs it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_OVER = 3, /* diff --fail-over */
	/* With "-- COMMAND", where the others belong to the command. */
	STATUS_SDT_FAILED = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

/* Ids from here on are for flags without a letter. */
#define FLAG_LONG_ONLY 256

struct flag {
	int id; /* its letter, or FLAG_LONG_ONLY and up; 0 ends a list */
	const char *name;
	const char *value; /* what it takes, such as "FILE" or "[=HZ]"; NULL for nothing */
	const char *help;
};

/* Whether the next word is its value. One that may be left out must be joined by "=". */
static inline bool flag_needs_value(const struct flag *flag)
{
	return flag->value && *flag->value != '[';
}

#define FLAG_LISTS_MAX 3
#define FLAGS_MAX 40

struct command {
	const char *name;
	const char *summary;	 /* one line */
	const char *synopsis;	 /* what follows "sdt NAME"; one line for each form */
	const char *description; /* lines of at most 80 columns, each ending in a newline */
	const struct flag *flags[FLAG_LISTS_MAX];
	const char *examples; /* likewise */
	bool runs_command;    /* the first word that is not a flag ends the flags */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(const struct command *command, int argc, char **argv);
};

/* In the order of --help. */
extern const struct command *const commands[];
extern const size_t command_count;

/* NULL if there is none. */
const struct command *command_find(const char *name);
/* Fills in at most FLAGS_MAX flags, the last being --help, and gives their number. */
size_t command_flags(const struct command *command, const struct flag **flags);

typedef struct sdt_error *flag_handler(void *context, int id, const char *value);
/* The handler of a command with one flag: it sets the bool that is its context. */
struct sdt_error *flag_set(void *is_set, int id, const char *value);

/* The words that are not flags; items[count] is NULL. */
struct words {
	char **items;
	int count;
};

/*
 * Calls the handler for each flag. --help prints the help and exits. A bad flag, or more than
 * `most` words (-1 for any number), is ERROR_USAGE.
 */
struct sdt_error *command_parse(const struct command *command, int argc, char **argv,
				flag_handler *handle, void *context, int most, struct words *words);

/* Prints and frees the error, if any, and gives the exit status for it. */
int command_status(const struct command *command, struct sdt_error *error);

extern const struct command list_command;
extern const struct command record_command;
extern const struct command trace_command;
extern const struct command top_command;
extern const struct command show_command;
extern const struct command info_command;
extern const struct command report_command;
extern const struct command why_command;
extern const struct command diff_command;
extern const struct command export_command;
extern const struct command status_command;
extern const struct command cleanup_command;
extern const struct command add_command;
extern const struct command remove_command;
extern const struct command cache_command;
extern const struct command doctor_command;
