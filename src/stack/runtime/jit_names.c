#include "stack/runtime/jit_names.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>

#define NODE_BYTES 80

/* Those that overlap count as equal. */
static int compare(const void *left, const void *right)
{
	const struct jit_function *one = left, *other = right;

	return one->last < other->start ? -1 : one->start > other->last;
}

static struct jit_function *find(const struct jit_names *names, uint64_t start, uint64_t last)
{
	struct jit_function **node =
		tfind(&(struct jit_function){ start, last }, &names->tree, compare);

	return node ? *node : NULL;
}

static void remove_range(struct jit_names *names, uint64_t start, uint64_t last)
{
	for (struct jit_function *old; (old = find(names, start, last)); free(old)) {
		*names->bytes -= NODE_BYTES + strlen(old->name);
		tdelete(old, &names->tree, compare);
	}
}

struct sdt_error *jit_names_add(struct jit_names *names, uint64_t start, uint64_t size,
				struct word name)
{
	size_t length = strnlen(name.text, MIN(name.size, (size_t)JIT_NAME_MAX + 1));
	AUTO_FREE struct jit_function *function = NULL;

	if (!size || !length || start + size < start)
		return NULL;
	remove_range(names, start, start + size - 1);
	if (*names->bytes > JIT_BYTES_MAX)
		return NULL;
	TRY_ALLOC(function = malloc(sizeof(*function) + length + sizeof("...")));
	*function = (struct jit_function){ start, start + size - 1 };
	length = (size_t)sprintf(function->name, "%.*s%s", (int)MIN(length, (size_t)JIT_NAME_MAX),
				 name.text, length > JIT_NAME_MAX ? "..." : "");
	TRY_ALLOC(tsearch(function, &names->tree, compare));
	*names->bytes += NODE_BYTES + length;
	function = NULL;
	return NULL;
}

const struct jit_function *jit_names_find(const struct jit_names *names, uint64_t address)
{
	return find(names, address, address);
}

/* False unless the line starts with a number in hex, and blanks follow that. */
static bool take_number(struct word *line, uint64_t *number)
{
	char start[32] = "", *end;
	size_t blanks, size;

	memcpy(start, line->text, MIN(line->size, sizeof(start) - 1));
	*number = strtoull(start, &end, 16);
	blanks = strspn(end, " \t");
	size = (size_t)(end - start) + blanks;
	*line = (struct word){ line->text + size, line->size - size };
	return isxdigit((unsigned char)*start) && blanks;
}

struct sdt_error *jit_names_parse(struct jit_names *names, struct word text)
{
	for (size_t at = 0; at < text.size;) {
		const char *end = memchr(text.text + at, '\n', text.size - at);
		struct word line = { text.text + at,
				     (size_t)((end ? end : text.text + text.size) - text.text) -
					     at };
		uint64_t start, size;

		at += line.size + 1;
		line.size -= line.size && line.text[line.size - 1] == '\r';
		if (take_number(&line, &start) && take_number(&line, &size))
			TRY(jit_names_add(names, start, size, line));
	}
	return NULL;
}

void jit_names_release(struct jit_names *names)
{
	remove_range(names, 0, UINT64_MAX);
}
