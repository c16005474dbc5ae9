/*
 *	any        = all { "||" all }
 *	all        = term { "&&" term }
 *	term       = "!" term | "(" any ")" | NAME [ "[" INDEX "]" ] [ RELATION literal ]
 *	literal    = NUMBER [ UNIT ] | TEXT | NETWORK | NAME | "true" | "false" | "null"
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/units.h"
#include "filter/tree.h"

struct parser {
	struct filter *filter;
	const char *text, *at;
	int depth;
};

/* Each comes before those that are a prefix of it. */
static const struct {
	const char *sign;
	enum relation relation;
} relations[] = {
	{ "==", RELATION_EQUAL },   { "!=", RELATION_UNEQUAL },	 { "!~", RELATION_NO_MATCH },
	{ "<=", RELATION_AT_MOST }, { ">=", RELATION_AT_LEAST }, { "<", RELATION_LESS },
	{ ">", RELATION_GREATER },  { "~", RELATION_MATCH },	 { "&", RELATION_MASK },
};

static void skip_spaces(struct parser *parser)
{
	while (char_is_space(*parser->at))
		parser->at++;
}

static bool take(struct parser *parser, const char *sign)
{
	skip_spaces(parser);
	if (strncmp(parser->at, sign, strlen(sign)) != 0)
		return false;
	parser->at += strlen(sign);
	return true;
}

static struct word peek_name(struct parser *parser)
{
	size_t size = 0;

	skip_spaces(parser);
	while (char_is_name(parser->at[size]))
		size++;
	return (struct word){ parser->at, size };
}

static ERROR_RESULT expected(const struct parser *parser, const char *what)
{
	if (!*parser->at)
		return error_new(ERROR_USAGE, "expected %s at its end", what);
	return error_new(ERROR_USAGE, "expected %s at column %td, before '%.20s'", what,
			 parser->at - parser->text + 1, parser->at);
}

static int hex_digit(char byte)
{
	if (char_is_digit(byte))
		return byte - '0';
	return (byte | 32) >= 'a' && (byte | 32) <= 'f' ? (byte | 32) - 'a' + 10 : -1;
}

/* `at` is after a backslash. */
static char take_escape(const char **at)
{
	char byte = *(*at)++;

	if (byte == 'x' && hex_digit((*at)[0]) >= 0 && hex_digit((*at)[1]) >= 0) {
		*at += 2;
		return (char)(hex_digit((*at)[-2]) * 16 + hex_digit((*at)[-1]));
	}
	return byte == 'n' ? '\n' : byte == 't' ? '\t' : byte == 'r' ? '\r' : byte;
}

/* In a glob an escaped byte keeps its backslash, so that it stays plain. */
static struct sdt_error *parse_text(struct parser *parser, bool is_glob, struct literal *literal)
{
	AUTO(buf) text = { 0 };
	char quote = *parser->at++;

	while (*parser->at != quote) {
		char byte = *parser->at;

		if (!byte)
			return expected(parser, "a closing quote");
		if (*parser->at++ == '\\' && *parser->at) {
			byte = take_escape(&parser->at);
			buf_fill(&text, '\\', is_glob);
		}
		buf_putc(&text, byte);
	}
	parser->at++;
	literal->kind = LITERAL_TEXT;
	literal->text.size = text.size;
	TRY_ALLOC(literal->text.text =
			  arena_copy(&parser->filter->arena, buf_text(&text), text.size));
	return buf_check(&text);
}

static void set_real(struct literal *literal, double real)
{
	double whole = floor(real);

	literal->real = real;
	literal->negative = whole < 0;
	literal->has_fraction = whole != real;
	literal->too_large = fabs(whole) >= 0x1p64;
	literal->magnitude = literal->too_large ? 0 : (uint64_t)fabs(whole);
}

static struct sdt_error *parse_numeral(struct parser *parser, struct literal *literal)
{
	bool negative = *parser->at == '-';
	const char *digits = parser->at + (negative || *parser->at == '+');
	bool is_hex = digits[0] == '0' && (digits[1] | 32) == 'x';
	char *end;

	if (!char_is_digit(digits[*digits == '.']))
		return expected(parser, "a number, a quoted text, true, false or null");
	errno = 0;
	literal->magnitude = strtoull(digits, &end, is_hex ? 16 : 10);
	if (!is_hex && (*end == '.' || (*end | 32) == 'e')) {
		set_real(literal, strtod(parser->at, &end));
	} else if (errno == ERANGE) {
		return expected(parser, "an integer of at most 64 bits");
	} else {
		literal->negative = negative && literal->magnitude;
		literal->real = negative ? -(double)literal->magnitude : (double)literal->magnitude;
	}
	if (*end == '.' || (is_hex && char_is_name(*end)))
		return expected(parser, "a number");
	parser->at = end;
	return NULL;
}

/* Only its name can tell the unit of an argument: wait_ns, elapsed_usec, ms. Gives 0 if not. */
static uint64_t ns_in_unit_of(const char *name)
{
	const char *last = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
	AUTO_PTR(sdt_error) error = NULL;
	char one[32];
	uint64_t ns;

	snprintf(one, sizeof(one), "1 %s", last);
	error = parse_duration(one, &ns);
	return error || !*last || ns > NS_PER_S ? 0 : ns;
}

static bool succeeds(struct sdt_error *error)
{
	error_free(error);
	return !error;
}

/* A size ends in B and a million is M, so that neither is taken for minutes. */
static struct sdt_error *apply_unit(const char *text, char last, const char *name, uint64_t *number,
				    uint64_t *divisor)
{
	*divisor = 1;
	if ((last != 'm' && succeeds(parse_count(text, 0, UINT64_MAX, number))) ||
	    ((last | 32) == 'b' && succeeds(parse_size(text, number))))
		return NULL;
	if (!succeeds(parse_duration(text, number)))
		return error_new(ERROR_USAGE, "expected a number, a size or a time, not '%s'",
				 text);
	*divisor = ns_in_unit_of(name);
	if (*divisor)
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "sdt cannot tell the unit of time of '%s'", name),
			  "compare it with a plain number, or record it under a name that ends in "
			  "_ns, _us, _ms or _s");
}

static struct sdt_error *parse_quantity(struct parser *parser, const char *name,
					struct literal *literal)
{
	const char *digits = parser->at + (*parser->at == '-' || *parser->at == '+'), *end;
	bool negative = *parser->at == '-';
	AUTO_FREE char *text = NULL;
	uint64_t number, divisor;

	TRY(parse_numeral(parser, literal));
	skip_spaces(parser);
	for (end = parser->at; char_is_name(*end) || *end & 0x80;)
		end++;
	/* A stray "and" or "or" gets its own message. */
	if (end == parser->at || word_is(peek_name(parser), "and") ||
	    word_is(peek_name(parser), "or"))
		return NULL;
	TRY_ALLOC(text = strndup(digits, (size_t)(end - digits)));
	TRY(apply_unit(text, end[-1], name, &number, &divisor));
	set_real(literal, (negative ? -1.0 : 1.0) * (double)number / (double)divisor);
	parser->at = end;
	return NULL;
}

static struct sdt_error *parse_literal(struct parser *parser, struct comparison *comparison)
{
	enum relation relation = comparison->relation;
	struct literal *literal = &comparison->literal;
	struct word name = peek_name(parser);
	struct word bare = { parser->at, strspn(parser->at, "0123456789abcdefABCDEF.:/") };

	if (*parser->at == '"' || *parser->at == '\'')
		return parse_text(parser,
				  relation == RELATION_MATCH || relation == RELATION_NO_MATCH,
				  literal);
	if (network_parse(bare, &literal->network)) {
		literal->kind = LITERAL_TEXT;
		literal->text =
			(struct word){ arena_copy(&parser->filter->arena, bare.text, bare.size),
				       bare.size };
		parser->at += bare.size;
		TRY_ALLOC(literal->text.text);
		return NULL;
	}
	if (!word_is_identifier(name))
		return parse_quantity(parser, comparison->name, literal);
	if (word_is(name, "null")) {
		literal->kind = LITERAL_NULL;
	} else if (word_is(name, "true") || word_is(name, "false")) {
		set_real(literal, word_is(name, "true"));
	} else {
		*literal = (struct literal){ LITERAL_NAME, .text.size = name.size };
		TRY_ALLOC(literal->text.text =
				  arena_copy(&parser->filter->arena, name.text, name.size));
	}
	parser->at += name.size;
	return NULL;
}

/* What the relation needs on its right, if the literal is not that. */
static const char *misfit(enum relation relation, const struct literal *literal)
{
	if (relation == RELATION_MATCH || relation == RELATION_NO_MATCH)
		return literal->kind == LITERAL_TEXT ? NULL : "a quoted glob";
	if (relation == RELATION_MASK)
		return literal->kind == LITERAL_NULL || literal->has_fraction || literal->too_large
			       ? "an integer"
			       : NULL;
	if (relation != RELATION_EQUAL && relation != RELATION_UNEQUAL)
		return literal->kind == LITERAL_NULL ? "a number or a text" : NULL;
	return NULL;
}

static enum relation take_relation(struct parser *parser)
{
	skip_spaces(parser);
	for (size_t i = 0; i < ARRAY_SIZE(relations) && strncmp(parser->at, "&&", 2) != 0; i++)
		if (take(parser, relations[i].sign))
			return relations[i].relation;
	return RELATION_TRUE;
}

static struct sdt_error *parse_index(struct parser *parser, struct comparison *comparison)
{
	struct literal index = { 0 };

	comparison->has_index = take(parser, "[");
	if (!comparison->has_index)
		return NULL;
	skip_spaces(parser);
	if (!char_is_digit(*parser->at))
		return expected(parser, "the number of an element");
	TRY(parse_numeral(parser, &index));
	comparison->index = (uint32_t)MIN(index.magnitude, UINT32_MAX);
	return !index.has_fraction && !index.too_large && take(parser, "]")
		       ? NULL
		       : expected(parser, "a whole number and ]");
}

static struct sdt_error *parse_comparison(struct parser *parser, struct node *node)
{
	struct filter *filter = parser->filter;
	struct word name = peek_name(parser);
	struct comparison comparison = { 0 };

	if (!word_is_identifier(name))
		return expected(parser, "the name of an argument");
	TRY_ALLOC(comparison.name = arena_copy(&filter->arena, name.text, name.size));
	parser->at += name.size;
	TRY(parse_index(parser, &comparison));
	comparison.relation = take_relation(parser);
	skip_spaces(parser);
	if (comparison.relation != RELATION_TRUE) {
		struct parser before = *parser;
		const char *needed;

		TRY(parse_literal(parser, &comparison));
		if ((needed = misfit(comparison.relation, &comparison.literal)))
			return expected(&before, needed);
		comparison.literal.is_network =
			comparison.literal.kind == LITERAL_TEXT &&
			network_parse(comparison.literal.text, &comparison.literal.network);
	} else if (*parser->at == '=') {
		return expected(parser, "== or ~");
	}
	*node = (struct node){ NODE_COMPARISON, .comparison = filter->comparisons.count };
	return vec_push(&filter->comparisons, comparison);
}

static struct sdt_error *parse_list(struct parser *parser, enum node_kind kind, struct node *node);

static struct sdt_error *parse_term(struct parser *parser, struct node *node)
{
	if (parser->depth++ > FILTER_DEPTH_MAX)
		return error_new(ERROR_USAGE, "it nests over the limit of %d", FILTER_DEPTH_MAX);
	if (take(parser, "!")) {
		node->kind = NODE_NOT;
		TRY_ALLOC(node->child = arena_alloc(&parser->filter->arena, 1, sizeof(*node)));
		TRY(parse_term(parser, node->child));
	} else if (take(parser, "(")) {
		TRY(parse_list(parser, NODE_OR, node));
		if (!take(parser, ")"))
			return expected(parser, "&&, || or )");
	} else {
		TRY(parse_comparison(parser, node));
	}
	parser->depth--;
	return NULL;
}

static struct sdt_error *parse_list(struct parser *parser, enum node_kind kind, struct node *node)
{
	struct node **link = &node->child, *child;

	node->kind = kind;
	do {
		TRY_ALLOC(*link = child = arena_alloc(&parser->filter->arena, 1, sizeof(*child)));
		TRY(kind == NODE_OR ? parse_list(parser, NODE_AND, child)
				    : parse_term(parser, child));
		link = &child->next;
	} while (take(parser, kind == NODE_OR ? "||" : "&&"));
	if (node->child == child) /* a list of one */
		*node = *child;
	return NULL;
}

struct sdt_error *filter_parse(const char *text, struct filter **filter)
{
	AUTO_PTR(filter) parsed = calloc(1, sizeof(*parsed));
	struct parser parser = { parsed, text, text, 0 };
	struct sdt_error *error;

	TRY_ALLOC(parsed);
	if (strlen(text) > FILTER_SIZE_MAX)
		return error_new(ERROR_USAGE, "the filter is over the limit of %d bytes",
				 FILTER_SIZE_MAX);
	error = parse_list(&parser, NODE_OR, &parsed->root);
	if (!error && *parser.at)
		error = expected(&parser, "&& or ||");
	if (error)
		return error_context(error, "bad filter '%.100s%s'", text,
				     strlen(text) > 100 ? "..." : "");
	*filter = TAKE(parsed);
	return NULL;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	vec_free(&filter->comparisons);
	strings_release(&filter->seen_names);
	arena_release(&filter->arena);
	free(filter);
}
