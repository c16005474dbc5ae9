/* The part of an operand list that all architectures share: "[-]SIZE[f]@WHERE", with blanks. */
#include "probe-cache/operand/operand.h"

#include <locale.h>

#include "probe-cache/operand/lexer.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define SIZE_DIGITS_MAX 9

/* Blanks occur inside "[sp, 8]", "[x0], 8" and "DWORD PTR [rax]" too. */
static bool continues_after_blank(const char *start, const char *blank)
{
	const char *next = blank;

	return blank[-1] == ',' || lex_keyword(&next, "ptr") ||
	       (blank - start > 4 && strncasecmp(blank - 4, " ptr", 4) == 0) ||
	       (blank - start >= 6 && strncmp(blank - 6, "OFFSET", 6) == 0 &&
		strncmp(blank, " FLAT:", 6) == 0);
}

static size_t operand_length(const char *start)
{
	const char *at = start;

	for (size_t depth = 0; *at; at++) {
		if (*at == '[' || *at == '(') {
			depth++;
		} else if (*at == ']' || *at == ')') {
			depth -= depth > 0;
		} else if (*at == ' ' || *at == '\t') {
			if (!depth && !continues_after_blank(start, at))
				break;
			at += strspn(at, BLANKS) - 1;
		}
	}
	return (size_t)(at - start);
}

/* Returns what follows the "@", or the whole text if it has no size. */
static const char *parse_size(struct operand *operand)
{
	const char *digits = operand->text + (*operand->text == '-');
	size_t count = strspn(digits, DIGITS);
	bool is_float = digits[count] == 'f';

	if (!count || count > SIZE_DIGITS_MAX || digits[count + is_float] != '@')
		return operand->text;
	for (size_t i = 0; i < count; i++)
		operand->size = operand->size * 10 + (uint32_t)(digits[i] - '0');
	operand->is_signed = digits != operand->text;
	operand->is_float = is_float;
	return digits + count + is_float + 1;
}

/* Without a size, an operand is as wide as its register, or else as a pointer. */
static void assume_size(const struct binary *binary, const struct location *location,
			struct operand *operand)
{
	operand->size =
		location->kind == LOCATION_REGISTER ? location->base.size : binary->pointer_size;
	operand->is_signed = location->kind == LOCATION_CONSTANT && strchr(operand->text, '-') &&
			     !location->symbol.size;
}

/* gcc writes some floating-point constants in decimal, as "$2.5e+0", and others as their bits. */
static bool parse_decimal_float(const char *text, uint32_t size, struct location *location)
{
	union {
		float single;
		uint32_t single_bits;
		double full;
		uint64_t full_bits;
	} number = { 0 };
	locale_t plain;
	char *end;

	text += *text == '$' || *text == '#';
	if (!strchr(text, '.') || text[strspn(text, DIGITS "+-.e")] || (size != 4 && size != 8))
		return false;
	plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!plain)
		return false;
	if (size == 4)
		number.single = strtof_l(text, &end, plain);
	else
		number.full = strtod_l(text, &end, plain);
	freelocale(plain);
	*location =
		(struct location){ .kind = LOCATION_CONSTANT,
				   .number = size == 4 ? number.single_bits : number.full_bits };
	return !*end;
}

static struct location parse_location(enum arch arch, enum x86_syntax syntax,
				      const struct operand *operand, const char *text)
{
	struct location location;

	if (arch == ARCH_OTHER)
		return location_unreachable("sdt does not read the operands of this architecture");
	if (operand->is_float && parse_decimal_float(text, operand->size, &location))
		return location;
	return arch == ARCH_AARCH64 ? aarch64_parse(text) : x86_parse(text, arch, syntax);
}

static struct sdt_error *split(struct arena *arena, struct site *site)
{
	struct word texts[OPERANDS_MAX];
	/* The first versions of sys/sdt.h wrote ":" for no operands. */
	const char *at = strcmp(site->operand_text, ":") == 0 ? "" : site->operand_text;
	uint8_t count = 0;

	for (at += strspn(at, BLANKS); *at && count < OPERANDS_MAX; at += strspn(at, BLANKS)) {
		texts[count] = (struct word){ at, operand_length(at) };
		at += texts[count++].size;
	}
	if (*at && !site->unsafe)
		site->unsafe = "it has more than the 12 operands that sys/sdt.h allows";
	TRY_ALLOC(site->operands = arena_alloc(arena, count, sizeof(*site->operands)));
	for (uint8_t i = 0; i < count; i++)
		TRY_ALLOC(site->operands[i].text = arena_copy(arena, texts[i].text, texts[i].size));
	site->operand_count = count;
	return NULL;
}

struct sdt_error *operands_parse(struct binary *binary, struct site *site,
				 struct location locations[OPERANDS_MAX])
{
	const char *places[OPERANDS_MAX] = { 0 };
	enum x86_syntax syntax = SYNTAX_UNKNOWN;

	TRY(split(&binary->arena, site));
	for (uint8_t i = 0; i < site->operand_count; i++) {
		enum x86_syntax shown;

		places[i] = parse_size(&site->operands[i]);
		shown = syntax == SYNTAX_ATT ? syntax : x86_syntax_of(places[i], binary->arch);
		if (shown != SYNTAX_UNKNOWN)
			syntax = shown;
	}
	for (uint8_t i = 0; i < site->operand_count; i++) {
		struct operand *operand = &site->operands[i];

		locations[i] = parse_location(binary->arch, syntax, operand, places[i]);
		if (places[i] == operand->text)
			assume_size(binary, &locations[i], operand);
		operand->names_whole_register = binary->arch == ARCH_X86_64 &&
						locations[i].kind == LOCATION_REGISTER &&
						locations[i].base.size == 8;
	}
	return NULL;
}
