#include "calls/pairs.h"

#include "select/spec/partners.h"

struct sdt_error *pair_probes_parse(struct specs *specs, const char *text)
{
	AUTO(buf) full = { 0 };

	for (const char *at = text; *at; at += *at == ',') {
		size_t size;

		at += strspn(at, " \t");
		size = strcspn(at, ",");
		if (full.size)
			buf_putc(&full, ',');
		if (size && !memchr(at, ':', size))
			buf_puts(&full, "*:");
		buf_put(&full, at, size);
		at += size;
	}
	TRY(buf_check(&full));
	if (full.size)
		TRY(specs_parse(specs, buf_text(&full)));
	vec_each(spec, specs)
		if (spec->binary)
			return error_hint(error_new(ERROR_USAGE,
						    "a pair cannot name a binary, as '%s' does",
						    pair_probe_as_typed(spec)),
					  "choose the binary with -e '*@%s'", spec->binary);
	return NULL;
}

struct sdt_error *pair_rules_add(struct pair_rules *rules, const char *text)
{
	struct specs *list;

	if (rules->count == PAIR_RULES_MAX)
		return error_new(ERROR_USAGE, "at most %d pairs can be named", PAIR_RULES_MAX);
	list = &rules->lists[rules->count++];
	if (strchr(text, ','))
		TRY(pair_probes_parse(list, text));
	if (list->count < 2)
		return error_hint(error_new(ERROR_USAGE, "'%s' is not two probes", text),
				  "give BEGIN,END, such as query__start,query__done, or 'auto'");
	return NULL;
}

void pair_rules_release(struct pair_rules *rules)
{
	for (uint8_t i = 0; i < rules->count; i++)
		specs_release(&rules->lists[i]);
}

const char *pair_name(struct arena *arena, const char *begin, const char *end)
{
	size_t common = 0;

	for (size_t at = 0; begin[at] && begin[at] == end[at]; at++)
		if (char_parts_words(begin[at]))
			common = at + 1;
	if (strcmp(begin, end) == 0)
		return begin;
	if (!common || strpbrk(begin + common, "_-") || strpbrk(end + common, "_-"))
		return arena_printf(arena, "%s,%s", begin, end);
	while (common > 1 && char_parts_words(begin[common - 1]))
		common--;
	return arena_copy(arena, begin, common);
}

const char *pair_probe_as_typed(const struct spec *spec)
{
	return spec->pattern + (strncmp(spec->pattern, "*:", 2) == 0 ? 2 : 0);
}
