#include "calls/key/normalize.h"

#include <strings.h>

#include "calls/key/secrets.h"
#include "calls/key/tokens.h"

/* Brackets that lie deeper are copied as they are. */
#define LEVELS_MAX 32
#define LONG_LIST_ITEMS 16

/* Of the output, by offsets. */
struct range {
	size_t from, to;
};

/* What lies in one pair of brackets, or outside all. */
struct level {
	size_t opened;	  /* where its bracket is */
	bool is_list;	  /* IN (...) or [...], which may have any length */
	bool has_values;  /* of IN or VALUES, where MySQL has double quotes around texts */
	bool had_values;  /* the last brackets in it */
	size_t item_from; /* where the item after the last comma starts */
	struct range last_item;
	struct range last_row; /* the last brackets that were closed in it */
};

struct shape {
	struct buf *out;
	size_t start;
	struct level levels[LEVELS_MAX];
	size_t depth;
	struct word previous; /* the last token of the text */
	size_t repeats;	      /* items or rows that were dropped from the last list */
	bool has_gap;	      /* after that */
	bool has_list;	      /* then the numbers of parameters, as in $7, depend on its length */
};

static bool is_keyword(struct word word, const char *keyword)
{
	return word.size == strlen(keyword) && strncasecmp(word.text, keyword, word.size) == 0;
}

static bool is_one_of(struct word word, const char *bytes)
{
	for (; word.size == 1 && *bytes; bytes++)
		if (*bytes == word.text[0])
			return true;
	return false;
}

static struct word text_of(const struct shape *shape, struct range range)
{
	return word_trim((struct word){ shape->out->data + range.from, range.to - range.from });
}

/* Whether the output from the end of the level's last row up to `to` is just a comma. */
static bool follows_row(const struct shape *shape, const struct level *level, size_t to)
{
	return level->last_row.to && level->last_row.to < to && to - level->last_row.to <= 2 &&
	       word_is(text_of(shape, (struct range){ level->last_row.to, to }), ",");
}

/* Drops the output from `from` on if it repeats the earlier range, which it otherwise becomes. */
static void drop_repeat(struct shape *shape, struct range *earlier, size_t from)
{
	struct range latest = { from, shape->out->size };

	if (earlier->to && word_equal(text_of(shape, *earlier), text_of(shape, latest))) {
		shape->out->size = earlier->to;
		shape->repeats++;
	} else {
		*earlier = latest;
	}
}

static void end_item(struct shape *shape, struct level *level)
{
	if (!level->is_list)
		return;
	drop_repeat(shape, &level->last_item, level->item_from);
	level->item_from = shape->out->size + strlen(",");
	level->last_row = (struct range){ 0 };
}

static void open_level(struct shape *shape, char bracket)
{
	size_t at = shape->out->size;
	bool is_list = bracket == '[' || is_keyword(shape->previous, "in");
	bool is_row = is_keyword(shape->previous, "values");

	shape->has_list |= is_list || is_row;
	shape->repeats = is_list || is_row ? 0 : shape->repeats;
	if (++shape->depth < LEVELS_MAX) {
		struct level *level = &shape->levels[shape->depth];

		is_row |= level[-1].had_values && follows_row(shape, &level[-1], at);
		level[-1].had_values = is_row;
		*level = (struct level){ .opened = at,
					 .is_list = is_list,
					 .has_values = is_row || (is_list && bracket == '('),
					 .item_from = at + 1 };
	}
	buf_putc(shape->out, bracket);
}

/* Rows such as those of VALUES (?, ?), (?, ?) count once. */
static void close_level(struct shape *shape, char bracket)
{
	struct level *level = shape->depth < LEVELS_MAX ? &shape->levels[shape->depth] : NULL;

	if (level)
		end_item(shape, level);
	buf_putc(shape->out, bracket);
	shape->depth--;
	if (!level)
		return;
	if (!follows_row(shape, &level[-1], level->opened))
		level[-1].last_row = (struct range){ 0 };
	drop_repeat(shape, &level[-1].last_row, level->opened);
}

/* As a value, and not as in IS NULL. */
static bool is_constant_word(const struct shape *shape, struct word word)
{
	if (word.text[0] == '$')
		return shape->has_list && word.size > 1 && char_is_digit(word.text[1]);
	return (word.size == 4 || word.size == 5) && is_one_of(shape->previous, "=,([") &&
	       (is_keyword(word, "null") || is_keyword(word, "true") || is_keyword(word, "false"));
}

static bool is_quoted_value(struct shape *shape, struct word word, const char *end)
{
	struct level *level = &shape->levels[MIN(shape->depth, LEVELS_MAX - 1)];

	if (level->has_values && is_keyword(word, "select"))
		level->has_values = false;
	if (word.text[0] != '"' || (word.text + word.size < end && word.text[word.size] == '.'))
		return false;
	return is_keyword(shape->previous, "like") ||
	       (level->has_values && is_one_of(shape->previous, "(,"));
}

static void put_token(struct shape *shape, enum token_kind kind, struct word token)
{
	char byte = token.size == 1 ? token.text[0] : '\0';

	if (shape->has_gap && shape->previous.size && !is_one_of(shape->previous, "([") &&
	    !is_one_of(token, ",;)]"))
		buf_putc(shape->out, ' ');
	if (byte == ',' && shape->depth < LEVELS_MAX)
		end_item(shape, &shape->levels[shape->depth]);
	if (kind == TOKEN_CONSTANT || is_constant_word(shape, token))
		buf_putc(shape->out, '?');
	else if (byte == '(' || byte == '[')
		open_level(shape, byte);
	else if ((byte == ')' || byte == ']') && shape->depth)
		close_level(shape, byte);
	else
		buf_put(shape->out, token.text, token.size);
	shape->previous = token;
	shape->has_gap = false;
}

/*
 * For speed: after a word, copies the further words that each follow one blank and come before
 * another. None of those can be a constant. Returns where they end.
 */
static const char *put_plain_words(struct shape *shape, const char *from, const char *end)
{
	const char *done = from;

	if (shape->has_gap || !shape->previous.size || !char_is_name(from[-1]))
		return from;
	while (end - done > 1 && *done == ' ' && (done[1] | 0x20) >= 'a' &&
	       (done[1] | 0x20) <= 'z') {
		const char *at = done + 2;

		while (at < end && char_is_name(*at))
			at++;
		if (at == end || *at != ' ')
			break;
		shape->previous = (struct word){ done + 1, (size_t)(at - done - 1) };
		done = at;
	}
	buf_put(shape->out, from, (size_t)(done - from));
	return done;
}

/* Of a list or a row of values that was cut, only the bracket is certain. Says if there was one. */
static bool drop_open_values(struct shape *shape)
{
	struct buf *out = shape->out;
	struct level *level = &shape->levels[MIN(shape->depth, LEVELS_MAX - 1)];
	size_t end = out->size;
	bool has_dropped = false;

	for (; level > shape->levels; level--) {
		size_t first = level->opened + 1;

		if (first < out->size && out->data[first] != '?' && out->data[first] != '(')
			break;
		has_dropped |= level->is_list || level->has_values;
		out->size = first;
		end = level->opened;
	}
	if (follows_row(shape, level, end))
		out->size = level->last_row.to;
	return has_dropped;
}

/*
 * Longer constants push more of a text past the cut. So keep only half of its size, which the texts
 * of one shape share unless their constants take more than the other half. A cut at the end of a
 * character may fall a few bytes early, which must not change that half. If the cut fell in a long
 * list, it is that which made the text long, and all before it counts.
 */
static void keep_certain_start(struct shape *shape, size_t size)
{
	size_t most = shape->start + MAX((size + 4) / 16 * 8, 8);
	struct buf *out = shape->out;

	if ((drop_open_values(shape) && shape->repeats >= LONG_LIST_ITEMS) || out->size <= most)
		return;
	for (out->size = most; out->size > shape->start && (out->data[out->size] & 0xc0) == 0x80;)
		out->size--;
}

static void put_shape(struct buf *out, const char *text, size_t size, bool is_cut, bool is_key)
{
	struct scan scan = scan_start(text, size, is_cut);
	struct shape shape;

	/* No token grows. The levels are many, and each is set as it is opened. */
	if (!size || !buf_reserve(out, size))
		return;
	shape.out = out;
	shape.start = out->size;
	shape.levels[0] = (struct level){ 0 };
	shape.depth = shape.repeats = 0;
	shape.previous = (struct word){ 0 };
	shape.has_gap = shape.has_list = false;
	while (scan.at < scan.end) {
		const char *from = scan.at = put_plain_words(&shape, scan.at, scan.end);
		enum token_kind kind = scan_token(&scan);
		bool is_unfinished = is_cut && scan.at == scan.end && kind == TOKEN_OTHER &&
				     shape.previous.size && *from != ')';
		struct word token = { from, (size_t)(scan.at - from) };

		if (kind == TOKEN_GAP)
			shape.has_gap = true;
		else if (!is_unfinished)
			put_token(&shape,
				  is_quoted_value(&shape, token, scan.end) ? TOKEN_CONSTANT : kind,
				  token);
	}
	if (is_cut && is_key)
		keep_certain_start(&shape, size);
	secrets_remove(out, shape.start, NULL, is_cut);
}

void normalize_text(struct buf *out, const char *text, size_t size, bool is_cut)
{
	put_shape(out, text, size, is_cut, true);
}

void normalize_literals(struct buf *out, const char *text, size_t size, bool is_cut)
{
	put_shape(out, text, size, is_cut, false);
}

void normalizer_put(struct normalizer *last, struct buf *out, const char *text, size_t size,
		    bool is_cut)
{
	if (is_cut != last->is_cut ||
	    !word_equal((struct word){ text, size },
			(struct word){ last->text.data, last->text.size })) {
		last->text.size = last->key.size = 0;
		last->is_cut = is_cut;
		buf_put(&last->text, text, size);
		normalize_text(&last->key, text, size, is_cut);
	}
	buf_put(out, last->key.data, last->key.size);
	out->failed |= last->text.failed || last->key.failed;
}

void normalizer_free(struct normalizer *last)
{
	if (!last)
		return;
	buf_release(&last->text);
	buf_release(&last->key);
	free(last);
}
