#include "base/escape.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "probe-cache/cache/folder_scan.h"

#define CACHE_HINT "set SDT_CACHE_DIR to a folder that only you can write to"

static const struct flag flags[] = {
	{ FLAG_LONG_ONLY, "json", NULL, "with list: write one JSON object for each binary" },
	{ 0 },
};

static struct sdt_error *add(struct cache *cache, char *const *paths)
{
	struct folder_scan scan = { .cache = cache, .notifier = &say_notifier };
	AUTO_PTR(sdt_error) failure = NULL;
	const struct sdt_error *unwritten;

	if (!*paths)
		return error_new(ERROR_USAGE, "name the files or folders to add");
	for (; *paths; paths++) {
		struct sdt_error *error = folder_scan_add(&scan, *paths);

		if (error && failure)
			say_error(failure);
		failure = error_first(error, failure);
	}
	unwritten = cache_write_failure(cache);
	if (unwritten && failure)
		say_error(failure);
	if (unwritten)
		return error_hint(error_new(ERROR_FAILED, "%s", unwritten->message), CACHE_HINT);
	if (scan.binaries || !failure)
		say("cached %s site%s of %s binar%s; %s more had no probes",
		    format_count(scan.sites).text, plural(scan.sites),
		    format_count(scan.with_probes).text, scan.with_probes == 1 ? "y" : "ies",
		    format_count(scan.binaries - scan.with_probes).text);
	if (scan.failures)
		say_more("%s file%s could not be read", format_count(scan.failures).text,
			 plural(scan.failures));
	return TAKE(failure);
}

static void put_json(struct buf *out, const struct cached_binary *binary)
{
	json_text(out, "{\"binary\":", binary->path);
	json_text(out, ",\"build_id\":", binary->build_id);
	buf_printf(out, ",\"sites\":%zu,\"current\":%s}\n", binary->site_count,
		   binary->is_current ? "true" : "false");
}

static void put_line(struct buf *out, const struct cached_binary *binary)
{
	buf_printf(out, "%6zu  ", binary->site_count);
	escape_terminal(out, binary->path, strlen(binary->path));
	buf_puts(out, binary->is_current ? "\n" : "  (changed or gone)\n");
}

static struct sdt_error *list(struct cache *cache, bool json)
{
	AUTO(cached_binaries) binaries = { 0 };
	AUTO(buf) out = { 0 };

	TRY(cache_list(cache, &binaries));
	if (!binaries.count) {
		say("the cache in '%s' is empty", cache_folder(cache));
		say_more("fill it with: sdt cache add /usr/bin /usr/lib");
	} else if (!json) {
		buf_puts(&out, " SITES  BINARY\n");
	}
	vec_each(binary, &binaries)
		(json ? put_json : put_line)(&out, binary);
	return output_write(&out);
}

static struct sdt_error *clear(struct cache *cache)
{
	size_t removed;

	TRY(cache_clear(cache, &removed));
	say("removed %s entr%s from '%s'", format_count(removed).text, removed == 1 ? "y" : "ies",
	    cache_folder(cache));
	return NULL;
}

static struct sdt_error *manage(const struct command *command, int argc, char **argv)
{
	AUTO_PTR(cache) cache = NULL;
	struct words words;
	const char *action;
	bool json = false;

	TRY(command_parse(command, argc, argv, flag_set, &json, -1, &words));
	action = words.count ? words.items[0] : "";
	if (json && strcmp(action, "list") != 0)
		return error_new(ERROR_USAGE, "--json goes with 'sdt cache list'");
	TRY(cache_open(&cache));
	if (strcmp(action, "add") == 0)
		return add(cache, words.items + 1);
	if (strcmp(action, "list") != 0 && strcmp(action, "clear") != 0)
		return error_new(ERROR_USAGE, "say what to do with the cache: add, list or clear");
	if (words.count > 1)
		return error_new(ERROR_USAGE, "unexpected word '%s'", words.items[1]);
	return strcmp(action, "list") == 0 ? list(cache, json) : clear(cache);
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, manage(command, argc, argv));
}

const struct command cache_command = {
	.name = "cache",
	.summary = "fill, list or clear the cache of binaries with probes",
	.synopsis = "add PATH...\nlist [--json]\nclear",
	.description =
		"The cache remembers the sites of each binary that sdt has read, so that\n"
		"'sdt record -e provider:name' needs no -b. 'add' reads files and whole folders,\n"
		"without following the symbolic links inside them. 'list' shows the binaries, and\n"
		"'clear' forgets them. An entry that is stale or damaged costs only a new scan.\n"
		"\n"
		"The cache is in $SDT_CACHE_DIR, else $XDG_CACHE_HOME/sdt, else ~/.cache/sdt.\n"
		"Under sudo, sdt takes only the names of files from your cache, and reads those\n"
		"files itself.\n",
	.flags = { flags },
	.examples = "sdt cache add /usr/bin /usr/lib\n"
		    "sdt cache list\n"
		    "sudo sdt record -e 'postgresql:query__start'\n",
	.run = run,
};
