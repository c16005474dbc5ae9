/* What --by and --match name, and its value in a hit as a run of bytes that can be compared. */
#pragma once

#include "base/labels.h"
#include "base/notice.h"
#include "base/vec.h"
#include "trace/event.h"

#define KEY_PARTS_MAX 4
#define KEY_NAME_SIZE 128

/* Where one part of a key is found: an argument's index, or one of these. */
enum key_source {
	SOURCE_NONE = ARGS_MAX,
	SOURCE_PROBE,
	SOURCE_SITE,
	SOURCE_PID,
	SOURCE_TID,
	SOURCE_COMM,
	SOURCE_CPU,
};

/* All zeros is the key without parts, which all hits share. */
struct key {
	char names[KEY_PARTS_MAX][KEY_NAME_SIZE];
	uint8_t count;
	bool normalize;
	uint8_t verbatim;		     /* a bit for each part that is never normalized */
	uint8_t positional;		     /* a bit for each part that is named argN */
	uint8_t found;			     /* a bit for each part that some site has */
	struct normalizer *normalizer;	     /* with `normalize`, once a site is bound */
	struct strings seen;		     /* the first few names of arguments, for a hint */
	VEC(uint8_t[KEY_PARTS_MAX]) sources; /* by the site's id */
};

/* Appends the parts of a list with commas. Fails with ERROR_USAGE. */
struct sdt_error *key_parse(struct key *key, const char *text);
/* Sets `verbatim` for the parts that a list with commas names, such as a database. */
void key_keep_verbatim(struct key *key, const char *names);
void key_release(struct key *key);

/* SOURCE_PROBE to SOURCE_CPU, or SOURCE_NONE. */
enum key_source key_fact_named(const char *name);
/* An argument by its name, or as argN; else a fact of the hit; else SOURCE_NONE. */
enum key_source key_source_of(const struct trace_site *site, const char *name);
/* Each site is bound before its hits. */
struct sdt_error *key_bind(struct key *key, const struct trace_site *site);
/* Fails with ERROR_USAGE if no site has had some part. */
struct sdt_error *key_check(const struct key *key, const char *flag);
/* The same while more sites may come: a name that is like none so far gets only a warning. */
struct sdt_error *key_check_so_far(const struct key *key, const char *flag,
				   const struct notifier *notifier);
/* Warns of each part of --by whose bit is not set in `present`. */
void key_warn_absent(const struct key *key, uint8_t present, const struct notifier *notifier);

/*
 * Replaces the contents of `out` with the hit's key. A part that the hit lacks comes from
 * `other`, which may be NULL. Returns whether every part has a value.
 */
bool key_encode(const struct key *key, const struct trace_event *hit,
		const struct trace_event *other, struct buf *out);

/* Appends one part, and returns whether it has a value. */
bool key_encode_part(const struct key *key, uint8_t part, const struct trace_event *hit,
		     struct buf *out);

/* Appends a part that is this text. */
void key_encode_text(struct buf *out, const struct value *text);

/* An encoded key of any length whose parts are all unavailable. */
#define KEY_UNAVAILABLE "\x1d\x1d\x1d\x1d"

static inline bool key_has_part(const struct key *key, uint8_t part, const struct trace_event *hit)
{
	return key->sources.items[hit->hit.site->id][part] != SOURCE_NONE;
}

struct key_part {
	bool absent; /* the hit has no such argument */
	enum value_type type;
	struct value value; /* without a reason, if it is unavailable */
	struct word label;  /* the value's name, or empty */
};

/* Decodes one part, and returns the start of the next. */
const char *key_decode(const char *bytes, struct key_part *part);
