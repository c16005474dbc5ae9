#include "calls/key/mask.h"

#include "calls/key/normalize.h"
#include "calls/key/secrets.h"
#include "select/signature/signature.h"

struct sdt_error *literals_parse(const char *text, enum literals *literals)
{
	*literals = strcmp(text, "keep") == 0 ? LITERALS_KEEP : LITERALS_MASK;
	if (*literals == LITERALS_KEEP || strcmp(text, "mask") == 0)
		return NULL;
	return error_new(ERROR_USAGE, "'%s' is not keep or mask", text);
}

static bool is_statement(const struct masks *masks, const char *name)
{
	vec_each(statement, &masks->statements)
		if (strcmp(*statement, name) == 0)
			return true;
	return false;
}

static struct sdt_error *add_statement(struct masks *masks, const char *name)
{
	if (is_statement(masks, name))
		return NULL;
	TRY_ALLOC(name = arena_strdup(&masks->arena, name));
	return vec_push(&masks->statements, name);
}

struct sdt_error *masks_add_key(struct masks *masks, const struct key *key)
{
	for (uint8_t i = 0; key->normalize && i < key->count; i++)
		if (!(key->verbatim >> i & 1))
			TRY(add_statement(masks, key->names[i]));
	return NULL;
}

/* A trace that names none gets those that sdt knows today. */
static struct sdt_error *take_header(struct masks *masks, const struct trace_header *header)
{
	const char *words = header->secret_words, *declared = header->statements;
	AUTO_PTR(signatures) built_in = NULL;

	if (!words || !declared)
		TRY(signatures_load(NULL, &built_in));
	TRY_ALLOC(masks->secret_words =
			  arena_strdup(&masks->arena, words ?: signatures_secret_words(built_in)));
	TRY_ALLOC(masks->declared =
			  arena_strdup(&masks->arena, declared ?: signatures_statements(built_in)));
	return NULL;
}

static struct sdt_error *take_site(struct masks *masks, const struct trace_site *site)
{
	AUTO_FREE char *items = strdup(masks->declared ?: "");

	TRY_ALLOC(items);
	for (char *rest = items, *name; (name = strsep(&rest, ","));) {
		const char *owner = strsep(&name, "=");
		enum key_source source;

		if (!name ||
		    (strcmp(owner, site->provider) != 0 && strcmp(owner, site->probe) != 0))
			continue;
		source = key_source_of(site, name);
		if (source < SOURCE_NONE && site->arguments[source].type == TYPE_STR)
			TRY(add_statement(masks, site->arguments[source].name));
	}
	return NULL;
}

struct sdt_error *masks_put(struct masks *masks, const struct trace_event *event)
{
	if (unlikely(event->type == TRACE_HEADER))
		return take_header(masks, event->header);
	if (unlikely(event->type == TRACE_SITE))
		return take_site(masks, event->site);
	if (unlikely(event->type == TRACE_PAIR) && event->pair->normalize && *event->pair->key) {
		struct key key = { .normalize = true };

		TRY(key_parse(&key, event->pair->key));
		key_keep_verbatim(&key, event->pair->context);
		return masks_add_key(masks, &key);
	}
	return NULL;
}

void masks_release(struct masks *masks)
{
	for (size_t i = 0; i < ARGS_MAX; i++)
		buf_release(&masks->texts[i]);
	buf_release(&masks->key);
	strings_release(&masks->statements);
	arena_release(&masks->arena);
}

/* Makes the value point into `room`. */
static void mask_text(const struct masks *masks, bool statement, struct value *value,
		      struct buf *room)
{
	room->size = 0;
	if (statement)
		normalize_literals(room, value->bytes, value->size, value->truncated);
	else
		buf_put(room, value->bytes, value->size);
	secrets_remove(room, 0, masks->secret_words, value->truncated);
	value->bytes = buf_text(room);
	value->size = room->failed ? 0 : (uint32_t)room->size;
}

static bool has_statement(const struct masks *masks, const struct trace_site *site, uint8_t index)
{
	vec_each(name, &masks->statements)
		if (key_source_of(site, *name) == index)
			return true;
	return false;
}

const struct trace_event *mask_hit(struct masks *masks, const struct trace_event *hit)
{
	if (!hit || hit->type != TRACE_HIT)
		return hit;
	for (uint8_t i = 0; i < hit->hit.site->argument_count; i++) {
		masks->values[i] = hit->hit.values[i];
		if (hit->hit.site->arguments[i].type == TYPE_STR &&
		    masks->values[i].state == VALUE_PRESENT)
			mask_text(masks, has_statement(masks, hit->hit.site, i), &masks->values[i],
				  &masks->texts[i]);
	}
	masks->event = *hit;
	masks->event.hit.values = masks->values;
	return &masks->event;
}

const char *mask_key(struct masks *masks, const struct key *key, const char *bytes)
{
	masks->key.size = 0;
	for (uint8_t i = 0; i < key->count; i++) {
		/* argN may be another name of a statement. */
		bool statement = is_statement(masks, key->names[i]) ||
				 (key->positional >> i & 1 && masks->statements.count);
		const char *start = bytes;
		struct key_part part;

		bytes = key_decode(bytes, &part);
		if (part.type == TYPE_STR) {
			mask_text(masks, statement, &part.value, masks->texts);
			key_encode_text(&masks->key, &part.value);
		} else {
			buf_put(&masks->key, start, (size_t)(bytes - start));
		}
	}
	return masks->key.failed ? KEY_UNAVAILABLE : buf_text(&masks->key);
}

/* The size of the first word of a line that escape_shell() wrote. */
static size_t shell_word_size(const char *line)
{
	bool is_quoted = false;
	size_t size = 0;

	for (; line[size] && (is_quoted || line[size] != ' '); size++) {
		is_quoted ^= line[size] == '\'';
		size += !is_quoted && line[size] == '\\' && line[size + 1];
	}
	return size;
}

static bool is_filter_flag(struct word word)
{
	size_t size = MIN(strcspn(word.text, "="), word.size);

	return size >= strlen("--fi") && strncmp(word.text, "--filter", size) == 0;
}

/*
 * Shown are "sdt record", its flags, the word after each flag and the command's name after "--".
 * A command without "--" before it cannot have words that look like flags.
 */
void mask_command_line(struct buf *out, const char *line)
{
	struct word before = word_of("");
	bool in_command = false;

	for (size_t count = 0; *line; count++) {
		struct word word = { line, shell_word_size(line) };
		struct word bare = { line + (*line == '\''), word.size - (*line == '\'') };
		bool follows_flag = *before.text == '-' && !memchr(before.text, '=', before.size);
		bool is_shown = count < 2 || *bare.text == '-' || follows_flag;

		if (in_command || (follows_flag && is_filter_flag(before)))
			is_shown = false;
		buf_puts(out, count ? " " : "");
		if (is_shown && is_filter_flag(bare) && memchr(bare.text, '=', bare.size))
			buf_puts(out, "--filter=?");
		else
			buf_put(out, is_shown ? word.text : "?", is_shown ? word.size : 1);
		in_command |= word_is(before, "--");
		before = bare;
		line += word.size + (line[word.size] == ' ');
	}
}

static struct sdt_error *pass_on(void *context, const struct trace_event *event)
{
	struct masks *masks = context;
	const struct trace_sink *next = &masks->next;
	AUTO(buf) line = { 0 };

	TRY(masks_put(masks, event));
	if (unlikely(masks->notifier) && event->type == TRACE_HIT && !masks->statements.count)
		notify(masks->notifier, NOTICE_WARNING,
		       "--literals: no text is declared a statement, so only passwords and the "
		       "values in URLs are masked; declare one in a signature file, with a pair's "
		       "'normalize'");
	masks->notifier = event->type == TRACE_HIT ? NULL : masks->notifier;
	if (event->type != TRACE_HEADER)
		return next->put(next->context, mask_hit(masks, event));
	mask_command_line(&line, event->header->command_line);
	TRY(buf_check(&line));
	masks->header = *event->header;
	TRY_ALLOC(masks->header.command_line = arena_strdup(&masks->arena, buf_text(&line)));
	masks->event = *event;
	masks->event.header = &masks->header;
	return next->put(next->context, &masks->event);
}

static struct sdt_error *flush(void *context)
{
	const struct trace_sink *next = &((struct masks *)context)->next;

	return next->flush ? next->flush(next->context) : NULL;
}

struct trace_sink masks_sink(struct masks *masks, struct trace_sink next,
			     const struct notifier *notifier)
{
	masks->notifier = notifier;
	masks->next = next;
	return (struct trace_sink){ pass_on, flush, masks };
}
