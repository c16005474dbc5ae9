#include "kernel/uprobe_table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/word.h"

#define KEY_SIZE (2 * UPROBE_NAME_SIZE)

/* Ends `text` at `at`, and gives what follows; NULL for NULL. */
static char *cut(char *at)
{
	if (!at)
		return NULL;
	*at = '\0';
	return at + 1;
}

static bool parse_hex(char **text, uint64_t *number)
{
	if (strncmp(*text, "0x", 2) != 0 || !char_is_hex_digit((*text)[2]))
		return false;
	errno = 0;
	*number = strtoull(*text, text, 16);
	return errno == 0;
}

/* Names become parts of paths in tracefs. */
static bool is_name(const char *name)
{
	return name && *name && strlen(name) < UPROBE_NAME_SIZE && !strpbrk(name, "/.");
}

static bool parse_name(char *word, struct uprobe_entry *entry)
{
	if ((word[0] != 'p' && word[0] != 'r') || word[1] != ':')
		return false;
	entry->is_return = word[0] == 'r';
	entry->group = word + 2;
	entry->event = cut(strchr(word, '/'));
	return is_name(entry->group) && is_name(entry->event);
}

/* A path may hold colons, but no spaces. */
static bool parse_target(char *word, struct uprobe_entry *entry)
{
	char *at = word ? cut(strrchr(word, ':')) : NULL;

	entry->path = word;
	if (!at || !parse_hex(&at, &entry->offset))
		return false;
	if (*at != '(')
		return *at == '\0';
	at++;
	return parse_hex(&at, &entry->semaphore_offset) && strcmp(at, ")") == 0;
}

static bool parse_field(char *word, struct uprobe_field *field)
{
	char *expression = cut(strchr(word, '='));
	const char *type = expression ? cut(strchr(expression, ':')) : NULL;

	*field = (struct uprobe_field){ word, expression, type ? type : "" };
	return expression;
}

struct sdt_error *uprobe_entry_parse(const char *line, size_t size, struct arena *arena,
				     struct uprobe_entry *entry)
{
	char *rest = arena_copy(arena, line, size);
	struct uprobe_field *fields;
	size_t spaces = 0;
	bool good;

	for (size_t i = 0; i < size; i++)
		spaces += line[i] == ' ';
	fields = arena_alloc(arena, spaces + 1, sizeof(*fields));
	*entry = (struct uprobe_entry){ .fields = fields, .line = arena_copy(arena, line, size) };
	TRY_ALLOC(rest && fields && entry->line);
	good = strlen(rest) == size && parse_name(strsep(&rest, " "), entry) &&
	       parse_target(strsep(&rest, " "), entry);
	while (good && rest)
		good = parse_field(strsep(&rest, " "), &fields[entry->field_count++]);
	if (!good)
		return error_new(ERROR_DAMAGED, "cannot understand the uprobe entry '%.200s'",
				 entry->line);
	return NULL;
}

static size_t make_key(char key[KEY_SIZE], const char *group, const char *event)
{
	int length = snprintf(key, KEY_SIZE, "%s/%s", group, event);

	return length < KEY_SIZE ? (size_t)length : 0;
}

static struct uprobe_event *find(const struct uprobe_table *table, const char *group,
				 const char *event)
{
	char key[KEY_SIZE];

	return strmap_get(&table->by_name, key, make_key(key, group, event));
}

const struct uprobe_event *uprobe_table_find(const struct uprobe_table *table, const char *group,
					     const char *event)
{
	return find(table, group, event);
}

static struct sdt_error *count_entry(struct uprobe_table *table, const struct uprobe_entry *entry)
{
	struct uprobe_event *event = find(table, entry->group, entry->event);
	char key[KEY_SIZE];

	if (!event) {
		event = arena_alloc(&table->arena, 1, sizeof(*event));
		TRY_ALLOC(event);
		*event = (struct uprobe_event){ .group = entry->group, .name = entry->event };
		TRY(strmap_put(&table->by_name, key, make_key(key, entry->group, entry->event),
			       event));
		TRY(vec_push(&table->events, event));
	}
	event->count++;
	return NULL;
}

/* The entries of one event need not be adjacent. */
static struct sdt_error *gather_events(struct uprobe_table *table)
{
	vec_each(entry, table)
		TRY(count_entry(table, entry));
	vec_each(item, &table->events) {
		struct uprobe_event *event = *item;

		event->entries = arena_alloc(&table->arena, event->count, sizeof(*event->entries));
		TRY_ALLOC(event->entries);
		event->count = 0;
	}
	vec_each(entry, table) {
		struct uprobe_event *event = find(table, entry->group, entry->event);

		event->entries[event->count++] = entry;
	}
	return NULL;
}

struct sdt_error *uprobe_table_parse(const char *text, size_t size, struct uprobe_table *table)
{
	uprobe_table_release(table);
	for (size_t at = 0; at < size;) {
		const char *end = memchr(text + at, '\n', size - at);
		size_t length = end ? (size_t)(end - text) - at : size - at;
		struct uprobe_entry entry;

		TRY(uprobe_entry_parse(text + at, length, &table->arena, &entry));
		TRY(vec_push(table, entry));
		at += length + 1;
	}
	return gather_events(table);
}

void uprobe_table_release(struct uprobe_table *table)
{
	vec_free(table);
	vec_free(&table->events);
	strmap_release(&table->by_name);
	arena_release(&table->arena);
	*table = (struct uprobe_table){ 0 };
}

bool uprobe_event_equal(const struct uprobe_event *left, const struct uprobe_event *right)
{
	if (left->count != right->count)
		return false;
	for (size_t i = 0; i < left->count; i++)
		if (strcmp(left->entries[i]->line, right->entries[i]->line) != 0)
			return false;
	return true;
}

bool uprobe_entry_has_string(const struct uprobe_entry *entry)
{
	for (size_t i = 0; i < entry->field_count; i++) {
		const struct uprobe_field *field = &entry->fields[i];

		/* string, ustring and symstr; the other two are strings without saying so. */
		if (strstr(field->type, "str") || strchr(field->expression, '"') ||
		    strcasecmp(field->expression, "$comm") == 0)
			return true;
	}
	return false;
}

bool uprobe_event_has_string(const struct uprobe_event *event)
{
	for (size_t i = 0; i < event->count; i++)
		if (uprobe_entry_has_string(event->entries[i]))
			return true;
	return false;
}

void uprobe_line_start(struct buf *line, const char *group, const char *event, const char *path,
		       uint64_t offset, uint64_t semaphore_offset)
{
	buf_printf(line, "p:%s/%s %s:0x%016" PRIx64, group, event, path, offset);
	if (semaphore_offset)
		buf_printf(line, "(0x%" PRIx64 ")", semaphore_offset);
}

bool uprobe_field_is_text_buffer(const struct uprobe_field *field)
{
	return strchr(field->type, '[') && strstr(field->name, "_bytes");
}
