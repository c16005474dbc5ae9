#include "analyze/calls/pair_kinds.h"

#include "base/buf.h"

#define PROBES_IN_HINT 8

/* The last words of partners' names. A probe takes the first partner that is still free. */
static const struct endings {
	const char *begin, *end;
} endings[] = {
	{ "start", "done" },	{ "entry", "return" }, { "begin", "end" },   { "start", "end" },
	{ "start", "stop" },	{ "start", "finish" }, { "begin", "done" },  { "entry", "exit" },
	{ "enter", "entered" }, { "enter", "exit" },   { "enter", "leave" },
};

struct named_probe {
	struct pair_kind *kind; /* or NULL */
	bool begins;
};

struct sdt_error *pair_rules_add(struct pair_rules *rules, const char *text)
{
	AUTO(buf) full = { 0 };
	struct specs *list;

	if (rules->count == PAIR_RULES_MAX)
		return error_new(ERROR_USAGE, "at most %d pairs can be named", PAIR_RULES_MAX);
	list = &rules->lists[rules->count++];
	for (const char *at = text; *at; at += *at == ',') {
		size_t size = strcspn(at, ",");

		if (full.size)
			buf_putc(&full, ',');
		if (size && !memchr(at, ':', size))
			buf_puts(&full, "*:");
		buf_put(&full, at, size);
		at += size;
	}
	TRY(buf_check(&full));
	if (strchr(buf_text(&full), ','))
		TRY(specs_parse(list, buf_text(&full)));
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

struct sdt_error *pair_kinds_add_site(struct pair_kinds *kinds, const struct trace_site *site)
{
	struct named_probe *probe;

	if (site->id != kinds->sites.count)
		return error_new(ERROR_DAMAGED, "site %u of the trace is out of order", site->id);
	TRY(vec_push(&kinds->sites, (struct site_roles){ site, NULL }));
	if (strmap_get(&kinds->probes, site->probe, strlen(site->probe)))
		return NULL;
	TRY_ALLOC(probe = arena_alloc(&kinds->arena, 1, sizeof(*probe)));
	return strmap_put(&kinds->probes, site->probe, strlen(site->probe), probe);
}

static struct sdt_error *add_kind(struct pair_kinds *kinds, struct pair_kind **kind)
{
	TRY_ALLOC(*kind = arena_alloc(&kinds->arena, 1, sizeof(**kind)));
	(*kind)->index = (uint32_t)kinds->list.count;
	return vec_push(&kinds->list, *kind);
}

static bool is_separator(char byte)
{
	return byte == '_' || byte == '-' || byte == ':';
}

/* The length of what comes before the probe's last word, or 0 if that is another word. */
static size_t stem_before(const char *probe, const char *word)
{
	size_t length = strlen(probe), stem = length - strlen(word);

	if (length <= strlen(word) || strcmp(probe + stem, word) != 0)
		return 0;
	return is_separator(probe[stem - 1]) ? stem : 0;
}

/* "postgresql:query" for query__start and query__done; else both names. */
static const char *name_kind(struct arena *arena, const char *begin, const char *end)
{
	size_t common = 0;

	for (size_t at = 0; begin[at] && begin[at] == end[at]; at++)
		if (is_separator(begin[at]))
			common = at + 1;
	if (strcmp(begin, end) == 0)
		return begin;
	if (!common || strpbrk(begin + common, "_-") || strpbrk(end + common, "_-"))
		return arena_printf(arena, "%s,%s", begin, end);
	while (common > 1 && is_separator(begin[common - 1]))
		common--;
	return arena_copy(arena, begin, common);
}

static struct sdt_error *try_endings(struct pair_kinds *kinds, const char *probe,
				     const struct endings *words)
{
	size_t stem = MAX(stem_before(probe, words->begin), stem_before(probe, words->end));
	struct named_probe *begin, *end;
	const char *begin_name, *end_name;
	struct pair_kind *kind;

	if (!stem)
		return NULL;
	TRY_ALLOC(begin_name =
			  arena_printf(&kinds->arena, "%.*s%s", (int)stem, probe, words->begin));
	TRY_ALLOC(end_name = arena_printf(&kinds->arena, "%.*s%s", (int)stem, probe, words->end));
	begin = strmap_get(&kinds->probes, begin_name, strlen(begin_name));
	end = strmap_get(&kinds->probes, end_name, strlen(end_name));
	if (!begin || !end || begin->kind || end->kind)
		return NULL;
	TRY(add_kind(kinds, &kind));
	kind->begin = begin_name;
	kind->end = end_name;
	TRY_ALLOC(kind->name = name_kind(&kinds->arena, begin_name, end_name));
	*begin = (struct named_probe){ kind, true };
	*end = (struct named_probe){ kind, false };
	return NULL;
}

static bool is_positional(const char *name)
{
	return strncmp(name, "arg", 3) == 0 && !name[3 + strspn(name + 3, "0123456789")];
}

/* The first site of a kind, begin or end, says which arguments the others might share. */
static void take_clues(struct pair_kind *kind, const struct trace_site *site)
{
	for (uint8_t i = 0; i < site->argument_count; i++)
		kind->clues[kind->clue_count++] = (struct clue){
			.name = site->arguments[i].name,
			.is_buffer = value_type_is_buffer(site->arguments[i].type),
			.is_named = !is_positional(site->arguments[i].name),
		};
}

static struct sdt_error *add_role(struct pair_kinds *kinds, struct site_roles *roles,
				  struct pair_kind *kind, bool begins, bool ends)
{
	const struct trace_site *site = roles->site;
	struct role *role = arena_alloc(&kinds->arena, 1, sizeof(*role));

	TRY_ALLOC(role);
	*role = (struct role){ .kind = kind, .begins = begins, .ends = ends, .next = roles->first };
	roles->first = role;
	if (!kind->has_begin && !kind->has_end)
		take_clues(kind, site);
	kind->has_begin |= begins;
	kind->has_end |= ends;
	memset(role->clue_at, ARGS_MAX, sizeof(role->clue_at));
	/* From one hit of a probe to its next, the arguments are expected to change. */
	for (uint8_t clue = 0; begins != ends && clue < kind->clue_count; clue++)
		for (uint8_t i = 0; i < site->argument_count; i++)
			if (strcmp(site->arguments[i].name, kind->clues[clue].name) == 0 &&
			    value_type_is_buffer(site->arguments[i].type) ==
				    kind->clues[clue].is_buffer)
				role->clue_at[clue] = i;
	return NULL;
}

static struct sdt_error *settle_by_name(struct pair_kinds *kinds)
{
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		for (size_t id = kinds->settled; id < kinds->sites.count; id++)
			TRY(try_endings(kinds, kinds->sites.items[id].site->probe, &endings[i]));
	for (size_t id = kinds->settled; id < kinds->sites.count; id++) {
		struct site_roles *roles = &kinds->sites.items[id];
		const char *name = roles->site->probe;
		const struct named_probe *probe = strmap_get(&kinds->probes, name, strlen(name));

		if (probe->kind)
			TRY(add_role(kinds, roles, probe->kind, probe->begins, !probe->begins));
	}
	return NULL;
}

/* The probe's own name while it is the only one that matches; from the second on, the patterns. */
static struct sdt_error *name_side(struct pair_kinds *kinds, const char **side, const char *probe,
				   const struct spec *specs, size_t count)
{
	AUTO(buf) patterns = { 0 };

	if (!*side || strcmp(*side, probe) == 0) {
		*side = probe;
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		buf_printf(&patterns, "%s%s", i ? "," : "",
			   specs[i].pattern + (strncmp(specs[i].pattern, "*:", 2) == 0 ? 2 : 0));
	TRY(buf_check(&patterns));
	TRY_ALLOC(*side = arena_strdup(&kinds->arena, buf_text(&patterns)));
	return NULL;
}

static struct sdt_error *settle_by_rule(struct pair_kinds *kinds, const struct specs *rule,
					struct pair_kind *kind)
{
	for (size_t id = kinds->settled; id < kinds->sites.count; id++) {
		const struct trace_site *site = kinds->sites.items[id].site;
		bool begins = spec_matches(&rule->items[0], site->provider, site->name),
		     ends = false;

		for (size_t i = 1; i < rule->count; i++)
			ends |= spec_matches(&rule->items[i], site->provider, site->name);
		if (begins)
			TRY(name_side(kinds, &kind->begin, site->probe, rule->items, 1));
		if (ends)
			TRY(name_side(kinds, &kind->end, site->probe, rule->items + 1,
				      rule->count - 1));
		if (begins || ends)
			TRY(add_role(kinds, &kinds->sites.items[id], kind, begins, ends));
	}
	kind->name = kind->begin ? kind->begin : kind->end;
	if (kind->begin && kind->end)
		TRY_ALLOC(kind->name = name_kind(&kinds->arena, kind->begin, kind->end));
	return NULL;
}

struct sdt_error *pair_kinds_settle(struct pair_kinds *kinds)
{
	for (uint8_t i = 0; i < kinds->rules->count; i++) {
		struct pair_kind *kind;

		if (i == kinds->list.count)
			TRY(add_kind(kinds, &kind));
		TRY(settle_by_rule(kinds, &kinds->rules->lists[i], kinds->list.items[i]));
	}
	if (!kinds->rules->count)
		TRY(settle_by_name(kinds));
	kinds->settled = kinds->sites.count;
	return NULL;
}

static bool has_match(const struct pair_kinds *kinds, const struct spec *spec)
{
	vec_each(roles, &kinds->sites)
		if (spec_matches(spec, roles->site->provider, roles->site->name))
			return true;
	return false;
}

static struct sdt_error *no_such_probe(const struct pair_kinds *kinds, const struct spec *spec)
{
	const char *pattern = spec->pattern + (strncmp(spec->pattern, "*:", 2) == 0 ? 2 : 0);
	struct sdt_error *error =
		error_new(ERROR_USAGE, "--latency: the trace has no probe '%s'", pattern);
	AUTO(buf) names = { 0 };

	if (!kinds->probes.count || kinds->probes.count > PROBES_IN_HINT)
		return error_hint(error, "'sdt info' lists the probes that were recorded");
	for (size_t id = 0; id < kinds->sites.count; id++) {
		const char *probe = kinds->sites.items[id].site->probe;

		if (!strstr(buf_text(&names), probe))
			buf_printf(&names, "%s%s", id ? ", " : "", probe);
	}
	return error_hint(error, "it has %s", buf_text(&names));
}

struct sdt_error *pair_kinds_check(const struct pair_kinds *kinds)
{
	for (uint8_t i = 0; i < kinds->rules->count; i++)
		vec_each(spec, &kinds->rules->lists[i])
			if (!has_match(kinds, spec))
				return no_such_probe(kinds, spec);
	return NULL;
}

void pair_kinds_release(struct pair_kinds *kinds)
{
	vec_free(&kinds->list);
	vec_free(&kinds->sites);
	strmap_release(&kinds->probes);
	arena_release(&kinds->arena);
}
