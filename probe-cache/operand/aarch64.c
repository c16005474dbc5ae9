/* Operands of aarch64: "x0", "5", "[sp, 112]", "[x0, w1, sxtw 2]", "[x0, #:lo12:symbol]". */
#include "probe-cache/operand/lexer.h"

#define SHIFT_MAX 4

static const char registers[][4] = { "x0",  "x1",  "x2",  "x3",	 "x4",	"x5",  "x6",  "x7",
				     "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
				     "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
				     "x24", "x25", "x26", "x27", "x28", "x29", "x30" };

static bool lex_register(const char **at, struct cpu_register *found)
{
	const char *next = *at;
	struct word word;
	int number;

	if (!lex_word(&next, &word))
		return false;
	number = MAX(word_number_after(word, "x"), word_number_after(word, "w"));
	if (word_is_keyword(word, "fp"))
		number = 29;
	if (word_is_keyword(word, "lr"))
		number = 30;
	if (word_is_keyword(word, "sp") || word_is_keyword(word, "wsp"))
		found->name = "sp";
	else if (number >= 0 && number < (int)ARRAY_SIZE(registers))
		found->name = registers[number];
	else
		return false;
	found->size = (*word.text | 0x20) == 'w' ? 4 : 8;
	*at = next;
	return true;
}

static bool is_vector_register(const char *text)
{
	return *text && strchr("vqdshbz", *text) && text[1] >= '0' && text[1] <= '9';
}

/* What may follow an index register: ", lsl 2", ", sxtw" or ", uxtw #3". */
static bool parse_extension(const char **at, struct location *location)
{
	uint64_t shift = 0;

	if (!lex_char(at, ','))
		return location->index.size == 8;
	location->index_signed = lex_keyword(at, "sxtw");
	if (location->index_signed || lex_keyword(at, "uxtw"))
		location->index.size = 4;
	else if (!lex_keyword(at, "lsl") && !lex_keyword(at, "sxtx"))
		return false;
	lex_char(at, '#');
	if (lex_number(at, &shift) && shift > SHIFT_MAX)
		return false;
	location->scale = (uint8_t)(1U << (shift & 7));
	return true;
}

static bool parse_displacement(const char **at, struct location *location)
{
	lex_char(at, '#');
	if (!lex_char(at, ':'))
		return lex_sum(at, location) && !location->symbol.size;
	if (!lex_keyword(at, "lo12") || !lex_char(at, ':') || !lex_sum(at, location) ||
	    location->use != SYMBOL_ADDRESS)
		return false;
	location->use = SYMBOL_LOW_12;
	return location->symbol.size;
}

static bool parse_memory(const char **at, struct location *location)
{
	location->kind = LOCATION_MEMORY;
	if (!lex_register(at, &location->base) || location->base.size != 8)
		return false;
	if (lex_char(at, ',') &&
	    !(lex_register(at, &location->index) ? parse_extension(at, location)
						 : parse_displacement(at, location)))
		return false;
	return lex_char(at, ']');
}

static bool parse(const char **at, struct location *location)
{
	if (lex_char(at, '['))
		return parse_memory(at, location);
	if (lex_register(at, &location->base)) {
		location->kind = LOCATION_REGISTER;
		return true;
	}
	location->kind = LOCATION_CONSTANT;
	if (lex_keyword(at, "xzr") || lex_keyword(at, "wzr"))
		return true;
	lex_char(at, '#');
	return lex_sum(at, location) && !location->symbol.size;
}

struct location aarch64_parse(const char *text)
{
	struct location location = { .scale = 1 };

	if (is_vector_register(text))
		return location_unreachable(REASON_VECTOR);
	if (strstr(text, ":tprel") || strstr(text, ":dtprel"))
		return location_unreachable(REASON_THREAD_LOCAL);
	if (!parse(&text, &location) || !lex_end(&text) || location.reason)
		return location_unreachable(REASON_SYNTAX);
	return location;
}
