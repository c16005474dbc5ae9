/*
 * "sdt complete WORD... CURRENT" serves the completion scripts of all shells, from the commands'
 * own tables. Its first line says what fits in the place of CURRENT:
 *
 *   words       the lines that follow: each a whole word, perhaps with a tab and a description
 *   files       any file
 *   command N   WORD number N, counting from 1, starts another program's command line
 */
#include "cli/complete.h"

#include <ctype.h>
#include <glob.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/proc.h"
#include "cli/command.h"
#include "cli/complete_probes.h"
#include "cli/output.h"
#include "select/signature/signature.h"

/* What the words before the cursor say. */
struct line {
	const struct command *command;
	struct probe_sources sources;
	const struct flag *awaited; /* the flag whose value is due */
	int plain_words;
	int command_at; /* the index of the launched command, or 0 */
	bool flags_ended;
};

struct reply {
	struct buf out;
	const char *word; /* under the cursor */
	size_t kept;	  /* how much of it comes before the part being completed */
};

static const struct flag *flag_find(const struct command *command, int letter, const char *name)
{
	size_t length = name ? strcspn(name, "=") : 0;
	const struct flag *flags[FLAGS_MAX];
	size_t count = command_flags(command, flags);

	for (size_t i = 0; i < count; i++)
		if (name ? strncmp(flags[i]->name, name, length) == 0 && !flags[i]->name[length]
			 : flags[i]->id == letter)
			return flags[i];
	return NULL;
}

/* The flag in "--name=value" or "-gzevalue" that takes a value, which may be in the same word. */
static const struct flag *flag_with_value(const struct command *command, const char *word,
					  const char **value)
{
	const struct flag *flag = NULL;

	if (word[1] == '-') {
		flag = flag_find(command, 0, word + 2);
		*value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
	} else {
		while (*++word && !(flag && flag->value))
			flag = flag_find(command, (unsigned char)*word, NULL);
		*value = *word ? word : NULL;
	}
	return flag && flag_needs_value(flag) ? flag : NULL;
}

static struct sdt_error *read_value(struct line *line, const char *value)
{
	const struct flag *flag = TAKE(line->awaited);

	if (strcmp(flag->value, "BINARY") == 0)
		return vec_push(&line->sources.binaries, value);
	if (strncmp(flag->value, "PID", 3) == 0 && !line->sources.trace)
		line->sources.pids = value;
	return NULL;
}

static struct sdt_error *read_word(struct line *line, const char *word, int index)
{
	const char *value;

	if (line->awaited)
		return read_value(line, word);
	if (!line->flags_ended && word[0] == '-' && word[1]) {
		line->flags_ended = strcmp(word, "--") == 0;
		line->awaited = flag_with_value(line->command, word, &value);
		return line->awaited && value ? read_value(line, value) : NULL;
	}
	line->plain_words++;
	if (line->command->runs_command)
		line->command_at = index;
	else if (line->sources.trace)
		line->sources.trace = word;
	else
		return vec_push(&line->sources.binaries, word);
	return NULL;
}

/* Text from a binary or a process goes onto a command line only if no shell would act on it. */
static bool is_plain(const char *text, size_t size)
{
	return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
			    "0123456789_-.:@") >= size;
}

static void offer_part(struct reply *reply, const char *text, size_t size, const char *help)
{
	const char *typed = reply->word + reply->kept;

	if (!is_plain(text, size) || strlen(typed) > size ||
	    strncmp(text, typed, strlen(typed)) != 0)
		return;
	buf_printf(&reply->out, "%.*s%.*s", (int)reply->kept, reply->word, (int)size, text);
	if (help)
		buf_printf(&reply->out, "\t%.*s", (int)strcspn(help, "\n"), help);
	buf_putc(&reply->out, '\n');
}

static void offer(struct reply *reply, const char *text, const char *help)
{
	offer_part(reply, text, strlen(text), help);
}

static void offer_choices(struct reply *reply, const char *choices)
{
	for (size_t size; (size = strcspn(choices, "|")); choices += size + !!choices[size])
		offer_part(reply, choices, size, NULL);
}

static void offer_flags(struct reply *reply, const struct command *command)
{
	const struct flag *flags[FLAGS_MAX];
	size_t count = command_flags(command, flags);
	char text[64];

	for (size_t i = 0; i < count; i++) {
		snprintf(text, sizeof(text), "--%s", flags[i]->name);
		offer(reply, text, flags[i]->help);
		if (flags[i]->id < FLAG_LONG_ONLY)
			offer(reply, (char[]){ '-', (char)flags[i]->id, '\0' }, flags[i]->help);
	}
}

static void offer_commands(struct reply *reply)
{
	for (size_t i = 0; i < command_count; i++)
		offer(reply, commands[i]->name, commands[i]->summary);
	if (reply->word[0] == '-')
		offer_choices(reply, "--help|--version");
}

static struct sdt_error *offer_processes(struct reply *reply)
{
	AUTO(ids) pids = { 0 };
	struct proc_thread thread;
	char text[16];

	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids) {
		snprintf(text, sizeof(text), "%d", *pid);
		if (*pid != getpid() && proc_thread_read(*pid, &thread))
			offer(reply, text,
			      is_plain(thread.comm, strlen(thread.comm)) ? thread.comm : NULL);
	}
	return NULL;
}

static void offer_users(struct reply *reply)
{
	for (const struct passwd *user; (user = getpwent());)
		offer(reply, user->pw_name, NULL);
	endpwent();
}

static void offer_probe(void *reply, const char *probe)
{
	offer(reply, probe, NULL);
}

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcmp(*words, word) != 0)
		words++;
	return *words;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){ __VA_ARGS__, NULL })

static struct sdt_error *offer_presets(struct reply *reply)
{
	AUTO_PTR(signatures) signatures = NULL;
	const struct preset *preset;

	TRY(signatures_load(&(struct strings){ 0 }, &signatures));
	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		offer(reply, preset->name, preset->description);
	return NULL;
}

/* The services that run, by their cgroups. A template's instances have a slice of their own. */
static void offer_units(struct reply *reply)
{
	__attribute__((cleanup(globfree))) glob_t found = { 0 };

	glob("/sys/fs/cgroup/{,systemd/}system.slice/{,*.slice/}*.service", GLOB_BRACE, NULL,
	     &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = basename(found.gl_pathv[i]);

		offer_part(reply, name, strlen(name) - strlen(".service"), NULL);
	}
}

/* A flag's placeholder in the help says what kind of value it takes. */
static struct sdt_error *complete_value(struct reply *reply, const struct line *line)
{
	const char *kind = line->awaited->value, *comma = strrchr(reply->word, ',');

	if (IS_AMONG(kind, "FILE", "BINARY", "OUT", "PATH") ||
	    (IS_AMONG(kind, "NAME|FILE") && strpbrk(reply->word, "/."))) {
		buf_puts(&reply->out, "files\n");
		return NULL;
	}
	buf_puts(&reply->out, "words\n");
	if (comma)
		reply->kept = comma + 1 - reply->word;
	if (IS_AMONG(kind, "SPEC", "BEGIN,END"))
		return probes_suggest(&line->sources, offer_probe, reply);
	if (strncmp(kind, "PID", 3) == 0 && !line->sources.trace)
		return offer_processes(reply);
	if (IS_AMONG(kind, "NAME|FILE"))
		return offer_presets(reply);
	if (IS_AMONG(kind, "USER"))
		offer_users(reply);
	else if (strcmp(line->awaited->name, "unit") == 0)
		offer_units(reply);
	else if (IS_AMONG(kind, "WEIGHT"))
		offer_choices(reply, "hits|time");
	else if (IS_AMONG(kind, "KEY", "KEY[,KEY]"))
		offer_choices(reply, "probe|site|pid|tid|comm|cpu");
	else if (IS_AMONG(kind, "FORMAT"))
		offer_choices(reply, "perfetto|chrome|folded|pprof|csv|html");
	else if (IS_AMONG(kind, "ENGINE"))
		offer_choices(reply, "auto|tracefs|bpf|jump");
	else if (IS_AMONG(kind, "COLUMN"))
		offer_choices(reply, "total|count|p50|p99|max");
	return NULL;
}

/* The first word of each form in the synopsis, as "add" in "sdt cache add PATH...". */
static void offer_verbs(struct reply *reply, const char *form)
{
	for (size_t size; (size = strcspn(form, "\n")); form += size + !!form[size])
		offer_part(reply, form, strcspn(form, " \n"), NULL);
}

static bool takes_files(const struct command *command)
{
	return strstr(command->synopsis, "[FILE]") || strstr(command->synopsis, "BINARY...") ||
	       strstr(command->synopsis, "PATH...") || strstr(command->synopsis, "BEFORE AFTER");
}

static struct sdt_error *complete_word(struct reply *reply, struct line *line, int index)
{
	const struct command *command = line->command;
	bool is_flag = reply->word[0] == '-' && !line->flags_ended;
	const char *value = NULL;

	if (line->command_at || (command->runs_command && line->flags_ended)) {
		buf_printf(&reply->out, "command %d\n", line->command_at ?: index);
		return NULL;
	}
	if (is_flag && !line->awaited) {
		const struct flag *flag = flag_with_value(command, reply->word, &value);

		line->awaited = value ? flag : NULL;
		reply->kept = line->awaited ? (size_t)(value - reply->word) : 0;
	}
	if (line->awaited)
		return complete_value(reply, line);
	if (!is_flag && !line->plain_words && islower((unsigned char)command->synopsis[0])) {
		buf_puts(&reply->out, "words\n");
		offer_verbs(reply, command->synopsis);
	} else if (!is_flag && takes_files(command)) {
		buf_puts(&reply->out, "files\n");
	} else {
		buf_puts(&reply->out, "words\n");
		offer_flags(reply, command);
	}
	return NULL;
}

static void line_release(struct line *line)
{
	strings_release(&line->sources.binaries);
}

static struct sdt_error *complete(struct reply *reply, int argc, char **argv)
{
	AUTO(line) line = { .command = argc > 2 ? command_find(argv[1]) : NULL };

	if (!line.command) {
		buf_puts(&reply->out, "words\n");
		if (argc <= 2 || (argc == 3 && IS_AMONG(argv[1], "help", "--help", "-h")))
			offer_commands(reply);
		return NULL;
	}
	if (strstr(line.command->synopsis, "[FILE]"))
		line.sources.trace = "sdt.evtr";
	for (int i = 2; i < argc - 1 && !line.command_at; i++)
		TRY(read_word(&line, argv[i], i));
	return complete_word(reply, &line, argc - 1);
}

int complete_run(int argc, char **argv)
{
	struct reply reply = { .word = argc > 1 ? argv[argc - 1] : "" };
	struct sdt_error *error = complete(&reply, argc, argv);

	error = error_first(error, output_write(&reply.out));
	buf_release(&reply.out);
	return command_status(NULL, error);
}
