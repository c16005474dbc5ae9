#include "calls/key/key.h"

#include "calls/key/normalize.h"
#include "select/spec/nearest.h"
#include "select/spec/spec.h"

#define NAMES_IN_HINT 16

/* A part is a tag, then for a value its 8 bytes, or a size of 4 bytes and a text. The name
 * of a value goes before it, as a text. */
enum tag {
	TAG_TYPE = 0x3f, /* enum value_type, or one of the next four */
	TAG_ABSENT = 0x1f,
	TAG_NULL = 0x1e,
	TAG_UNAVAILABLE = 0x1d,
	TAG_LABEL = 0x1c,
	TAG_TRUNCATED = 0x40,
};

struct sdt_error *key_parse(struct key *key, const char *text)
{
	for (const char *at = text;; at++) {
		size_t size = strcspn(at, ",");
		struct word name = word_trim((struct word){ at, size });

		if (!name.size || name.size >= KEY_NAME_SIZE)
			return error_new(ERROR_USAGE, "'%s' is not a name or a list of names",
					 text);
		if (key->count == KEY_PARTS_MAX)
			return error_new(ERROR_USAGE, "a key has at most %d parts", KEY_PARTS_MAX);
		key->positional |= (argument_position(name) >= 0) << key->count;
		memcpy(key->names[key->count++], name.text, name.size);
		at += size;
		if (!*at)
			return NULL;
	}
}

void key_keep_verbatim(struct key *key, const char *names)
{
	for (size_t size; (size = strcspn(names, ",")); names += size + (names[size] == ','))
		for (uint8_t i = 0; i < key->count; i++)
			key->verbatim |= word_is((struct word){ names, size }, key->names[i]) << i;
}

void key_release(struct key *key)
{
	vec_free(&key->sources);
	vec_free(&key->seen);
	normalizer_free(TAKE(key->normalizer));
}

enum key_source key_fact_named(const char *name)
{
	static const char *const facts[] = { "probe", "site", "pid", "tid", "comm", "cpu" };

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (strcmp(facts[i], name) == 0)
			return (enum key_source)(SOURCE_PROBE + i);
	return SOURCE_NONE;
}

enum key_source key_source_of(const struct trace_site *site, const char *name)
{
	unsigned long position = ARGS_MAX;
	char *end = NULL;

	for (uint8_t i = 0; i < site->argument_count; i++)
		if (strcmp(site->arguments[i].name, name) == 0)
			return (enum key_source)i;
	if (strncmp(name, "arg", 3) == 0 && name[3] >= '0' && name[3] <= '9')
		position = strtoul(name + 3, &end, 10);
	for (uint8_t i = 0; end && !*end && i < site->argument_count; i++)
		if (site->positions[i] == position && position != NO_POSITION)
			return (enum key_source)i;
	return key_fact_named(name);
}

static struct sdt_error *note_name(struct key *key, const char *name)
{
	vec_each(seen, &key->seen)
		if (strcmp(*seen, name) == 0)
			return NULL;
	return vec_push(&key->seen, name);
}

struct sdt_error *key_bind(struct key *key, const struct trace_site *site)
{
	if (!key->count)
		return NULL;
	for (uint8_t i = 0; i < site->argument_count && key->seen.count < NAMES_IN_HINT; i++)
		TRY(note_name(key, site->arguments[i].name));
	if (key->normalize && !key->normalizer)
		TRY_ALLOC(key->normalizer = calloc(1, sizeof(*key->normalizer)));
	TRY(vec_reserve(&key->sources, (size_t)site->id + 1));
	for (uint8_t i = 0; i < key->count; i++) {
		key->sources.items[site->id][i] = key_source_of(site, key->names[i]);
		if (key->sources.items[site->id][i] != SOURCE_NONE)
			key->found |= 1U << i;
	}
	return NULL;
}

struct sdt_error *key_check(const struct key *key, const char *flag)
{
	AUTO(buf) names = { 0 };

	for (uint8_t i = 0; i < key->count; i++) {
		if (key->found & 1U << i || key_fact_named(key->names[i]) != SOURCE_NONE)
			continue;
		vec_each(name, &key->seen)
			buf_printf(&names, "%s%s", names.size ? ", " : "", *name);
		return error_hint(error_new(ERROR_USAGE, "%s: no probe has an argument '%s'", flag,
					    key->names[i]),
				  "the trace has %s%s", names.size ? buf_text(&names) : "none",
				  key->seen.count == NAMES_IN_HINT ? ", ..." : "");
	}
	return NULL;
}

struct sdt_error *key_check_so_far(const struct key *key, const char *flag,
				   const struct notifier *notifier)
{
	AUTO_PTR(sdt_error) error = key_check(key, flag);

	for (uint8_t i = 0; error && i < key->count; i++)
		if (!(key->found & 1U << i) && key_fact_named(key->names[i]) == SOURCE_NONE &&
		    nearest_any(&key->seen, key->names[i]))
			return TAKE(error);
	if (error)
		notify(notifier, NOTICE_WARNING, "%s so far", error->message);
	return NULL;
}

void key_warn_absent(const struct key *key, uint8_t present, const struct notifier *notifier)
{
	for (uint8_t i = 0; i < key->count; i++)
		if (!(present >> i & 1))
			notify(notifier, NOTICE_WARNING,
			       "--by: nothing that is selected has an argument '%s', or lies in a "
			       "call that has",
			       key->names[i]);
}

/* Equal integers get equal bytes, whatever their size and sign at each site. */
static void put_number(struct buf *out, enum value_type type, uint64_t bits)
{
	if (type <= TYPE_U64)
		type = value_type_is_signed(type) && (int64_t)bits < 0 ? TYPE_S64 : TYPE_U64;
	else if (type <= TYPE_X64)
		type = TYPE_X64;
	buf_putc(out, (char)type);
	buf_put(out, &bits, sizeof(bits));
}

/* Returns where the text will start. */
static size_t open_text(struct buf *out, unsigned int tag)
{
	buf_putc(out, (char)tag);
	buf_put(out, &(uint32_t){ 0 }, sizeof(uint32_t));
	return out->size;
}

static void close_text(struct buf *out, size_t start)
{
	uint32_t size = (uint32_t)(out->size - start);

	if (!out->failed)
		memcpy(out->data + start - sizeof(size), &size, sizeof(size));
}

static void put_text(struct buf *out, const char *text, size_t size, unsigned int tag,
		     struct normalizer *normalizer)
{
	size_t start = open_text(out, tag);

	if (normalizer)
		normalizer_put(normalizer, out, text, size, tag & TAG_TRUNCATED);
	else
		buf_put(out, text, size);
	close_text(out, start);
}

static void put_site(struct buf *out, const struct trace_site *site)
{
	size_t start = open_text(out, TYPE_STR);

	buf_puts(out, site->probe);
	buf_puts(out, " at ");
	buf_puts(out, site->binary ? site->binary : "?");
	buf_putc(out, ':');
	buf_hex(out, site->address);
	if (site->function) {
		buf_puts(out, " in ");
		buf_puts(out, site->function);
	}
	close_text(out, start);
}

static bool put_id(struct buf *out, int32_t id)
{
	if (id < 0)
		buf_putc(out, TAG_UNAVAILABLE);
	else
		put_number(out, TYPE_U64, (uint64_t)id);
	return id >= 0;
}

static bool put_argument(struct buf *out, enum value_type type, const struct value *value,
			 struct normalizer *normalizer)
{
	if (value->state != VALUE_PRESENT)
		buf_putc(out, value->state == VALUE_NULL ? TAG_NULL : TAG_UNAVAILABLE);
	else if (value_type_is_buffer(type))
		put_text(out, value->bytes, value->size,
			 type | (value->truncated ? TAG_TRUNCATED : 0),
			 type == TYPE_STR ? normalizer : NULL);
	else
		put_number(out, type, value->u);
	return value->state == VALUE_PRESENT;
}

void key_encode_text(struct buf *out, const struct value *text)
{
	put_argument(out, TYPE_STR, text, NULL);
}

static bool put_part(struct buf *out, enum key_source source, const struct trace_event *hit,
		     struct normalizer *normalizer)
{
	const struct trace_site *site = hit->hit.site;

	switch (source) {
	case SOURCE_NONE:
		buf_putc(out, TAG_ABSENT);
		return false;
	case SOURCE_PROBE:
		put_text(out, site->probe, strlen(site->probe), TYPE_STR, NULL);
		return true;
	case SOURCE_SITE:
		put_site(out, site);
		return true;
	case SOURCE_PID:
		return put_id(out, hit->thread.pid);
	case SOURCE_TID:
		return put_id(out, hit->thread.tid);
	case SOURCE_CPU:
		return put_id(out, hit->cpu);
	case SOURCE_COMM:
		put_text(out, hit->thread.comm, strlen(hit->thread.comm), TYPE_STR, normalizer);
		return true;
	default:
		return put_argument(out, site->arguments[source].type, &hit->hit.values[source],
				    normalizer);
	}
}

static void put_label(struct buf *out, const struct argument *argument, const struct value *value)
{
	size_t before = out->size, start = open_text(out, TAG_LABEL);

	if (label_put(out, argument, value))
		close_text(out, start);
	else
		out->size = before;
}

bool key_encode_part(const struct key *key, uint8_t part, const struct trace_event *hit,
		     struct buf *out)
{
	const struct trace_site *site = hit->hit.site;
	enum key_source source = key->sources.items[site->id][part];

	if (source < SOURCE_NONE && unlikely(site->arguments[source].labels))
		put_label(out, &site->arguments[source], &hit->hit.values[source]);
	return put_part(out, source, hit, key->verbatim >> part & 1 ? NULL : key->normalizer);
}

bool key_encode(const struct key *key, const struct trace_event *hit,
		const struct trace_event *other, struct buf *out)
{
	bool whole = true;

	out->size = 0;
	for (uint8_t i = 0; i < key->count; i++)
		whole &= key_encode_part(key, i, other && !key_has_part(key, i, hit) ? other : hit,
					 out);
	return whole;
}

static const char *decode_text(const char *bytes, struct word *text)
{
	uint32_t size;

	memcpy(&size, bytes, sizeof(size));
	*text = (struct word){ bytes + sizeof(size), size };
	return text->text + size;
}

const char *key_decode(const char *bytes, struct key_part *part)
{
	struct word label = { "", 0 }, text;
	unsigned int tag, type;

	if (*bytes == TAG_LABEL)
		bytes = decode_text(bytes + 1, &label);
	tag = (uint8_t)*bytes++;
	type = tag & TAG_TYPE;
	*part = (struct key_part){ .absent = type == TAG_ABSENT, .label = label };
	if (type >= TAG_UNAVAILABLE && type <= TAG_ABSENT) {
		part->value.state = type == TAG_UNAVAILABLE ? VALUE_UNAVAILABLE : VALUE_NULL;
		return bytes;
	}
	part->type = (enum value_type)type;
	if (!value_type_is_buffer(part->type)) {
		memcpy(&part->value.u, bytes, sizeof(part->value.u));
		return bytes + sizeof(part->value.u);
	}
	bytes = decode_text(bytes, &text);
	part->value = (struct value){ .truncated = tag & TAG_TRUNCATED,
				      .size = (uint32_t)text.size,
				      .bytes = text.text };
	return bytes;
}
