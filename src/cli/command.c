#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/output.h"
#include "select/spec/nearest.h"

#define HELP_COLUMN 28

static const struct flag help_flag = { 'h', "help", NULL, "show this help" };

const struct command *const commands[] = {
	&list_command, &record_command, &trace_command,	 &top_command,
	&show_command, &info_command,	&report_command, &why_command,
	&diff_command, &export_command, &status_command, &cleanup_command,
	&add_command,  &remove_command, &cache_command,	 &doctor_command,
};
const size_t command_count = ARRAY_SIZE(commands);

const struct command *command_find(const char *name)
{
	for (size_t i = 0; i < command_count; i++)
		if (strcmp(name, commands[i]->name) == 0)
			return commands[i];
	return NULL;
}

size_t command_flags(const struct command *command, const struct flag **flags)
{
	size_t count = 0;

	for (size_t i = 0; i < FLAG_LISTS_MAX; i++)
		for (const struct flag *flag = command->flags[i]; flag && flag->id; flag++)
			flags[count++] = flag;
	flags[count++] = &help_flag;
	return count;
}

/* Prints each line of text after a prefix; the first line has its own. */
static void print_lines(const char *first, const char *later, const char *text)
{
	for (const char *prefix = first; *text; prefix = later) {
		int length = (int)strcspn(text, "\n");

		printf("%s%.*s\n", length ? prefix : "", length, text);
		text += length + (text[length] == '\n');
	}
}

static void print_flag(const struct flag *flag)
{
	char indent[HELP_COLUMN + 1];
	int width = flag->id < FLAG_LONG_ONLY ? printf("  -%c, ", flag->id) : printf("      ");

	width += printf("--%s%s%s", flag->name, flag_needs_value(flag) ? " " : "",
			flag->value ? flag->value : "");
	printf("%*s", MAX(HELP_COLUMN - width, 2), "");
	snprintf(indent, sizeof(indent), "%*s", HELP_COLUMN, "");
	print_lines("", indent, flag->help);
}

static void print_help(const struct command *command, const struct flag **flags, size_t count)
{
	char first[64], later[64];

	snprintf(first, sizeof(first), "Usage: sdt %s ", command->name);
	snprintf(later, sizeof(later), "   or: sdt %s ", command->name);
	if (*command->synopsis)
		print_lines(first, later, command->synopsis);
	else
		printf("Usage: sdt %s\n", command->name);
	printf("\n%s\nOptions:\n", command->description);
	for (size_t i = 0; i < count; i++)
		print_flag(flags[i]);
	printf("\nExamples:\n");
	print_lines("  ", "  ", command->examples);
}

static struct sdt_error *unknown_flag(const char *word, const struct option *options)
{
	struct sdt_error *error = error_new(ERROR_USAGE, "unknown flag '%s'", word);
	AUTO_FREE char *typed = strndup(word + 2, strcspn(word + 2, "="));
	struct nearest nearest = { 0 };

	for (; typed && options->name; options++)
		nearest_consider(&nearest, typed, options->name);
	return nearest.count ? error_hint(error, "did you mean '--%s'?", nearest.names[0]) : error;
}

static struct sdt_error *bad_flag(int result, char **argv, const struct option *options)
{
	const char *word = argv[optind - 1];

	if (result == ':')
		return error_new(ERROR_USAGE, "'%s' needs a value", word);
	if (optopt && optopt < FLAG_LONG_ONLY && strncmp(word, "--", 2) != 0)
		return error_new(ERROR_USAGE, "unknown flag '-%c'", optopt);
	return optopt ? error_new(ERROR_USAGE, "'%s' takes no value", word)
		      : unknown_flag(word, options);
}

static const char *flag_name(const struct flag **flags, int id)
{
	while ((*flags)->id != id)
		flags++;
	return (*flags)->name;
}

/* A message that starts as "--until is" or "bad filter" has named its flag. */
static struct sdt_error *blame_flag(struct sdt_error *error, const char *name)
{
	const char *message = error->message;

	if (strncmp(message, "--", 2) == 0 ||
	    (strncmp(message, "bad ", 4) == 0 && strncmp(message + 4, name, strlen(name)) == 0))
		return error;
	return error_context(error, "--%s", name);
}

struct sdt_error *flag_set(void *is_set, int id, const char *value)
{
	(void)id;
	(void)value;
	*(bool *)is_set = true;
	return NULL;
}

struct sdt_error *command_parse(const struct command *command, int argc, char **argv,
				flag_handler *handle, void *context, int most, struct words *words)
{
	const struct flag *flags[FLAGS_MAX];
	struct option options[FLAGS_MAX + 1] = { 0 };
	char letters[2 * FLAGS_MAX + 3] = "+:", *end = letters + 2;
	size_t count = command_flags(command, flags);

	for (size_t i = 0; i < count; i++) {
		options[i] = (struct option){ flags[i]->name,
					      flag_needs_value(flags[i]) ? required_argument
					      : flags[i]->value		 ? optional_argument
									 : no_argument,
					      NULL, flags[i]->id };
		if (flags[i]->id < FLAG_LONG_ONLY)
			end += sprintf(end, "%c%s", flags[i]->id, flags[i]->value ? ":" : "");
	}
	for (int id; (id = getopt_long(argc, argv, letters + !command->runs_command, options,
				       NULL)) != -1;) {
		struct sdt_error *error;

		if (id == 'h') {
			print_help(command, flags, count);
			exit(command_status(command, output_finish()));
		}
		if (id == '?' || id == ':')
			return bad_flag(id, argv, options);
		error = handle(context, id, optarg);
		if (error)
			return blame_flag(error, flag_name(flags, id));
	}
	if (most >= 0 && argc - optind > most)
		return error_new(ERROR_USAGE, "unexpected word '%s'", argv[optind + most]);
	if (words)
		*words = (struct words){ argv + optind, argc - optind };
	return NULL;
}

int command_status(const struct command *command, struct sdt_error *error)
{
	int status;

	if (!error || output_is_closed_pipe(error)) {
		error_free(error);
		return STATUS_OK;
	}
	status = error->kind == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
	if (error->kind == ERROR_USAGE && !error->hint)
		error = error_hint(error, "see 'sdt %s%s--help'", command ? command->name : "",
				   command ? " " : "");
	say_error(error);
	error_free(error);
	return status;
}
