/* Operands of x86-64 and i386, in AT&T's syntax and in Intel's (gcc -masm=intel). */
#include "probe-cache/operand/lexer.h"

#define I386_REGISTERS 8

/* The kernel's name, then the parts of 8, 4, 2 and 1 bytes, then the second byte. */
static const char registers[][6][5] = {
	{ "ax", "rax", "eax", "ax", "al", "ah" }, { "bx", "rbx", "ebx", "bx", "bl", "bh" },
	{ "cx", "rcx", "ecx", "cx", "cl", "ch" }, { "dx", "rdx", "edx", "dx", "dl", "dh" },
	{ "si", "rsi", "esi", "si", "sil" },	  { "di", "rdi", "edi", "di", "dil" },
	{ "bp", "rbp", "ebp", "bp", "bpl" },	  { "sp", "rsp", "esp", "sp", "spl" },
	{ "r8", "r8", "r8d", "r8w", "r8b" },	  { "r9", "r9", "r9d", "r9w", "r9b" },
	{ "r10", "r10", "r10d", "r10w", "r10b" }, { "r11", "r11", "r11d", "r11w", "r11b" },
	{ "r12", "r12", "r12d", "r12w", "r12b" }, { "r13", "r13", "r13d", "r13w", "r13b" },
	{ "r14", "r14", "r14d", "r14w", "r14b" }, { "r15", "r15", "r15d", "r15w", "r15b" },
};

struct parser {
	const char *at;
	enum arch arch;
	struct location location;
	bool from_pc;
};

static bool find_register(struct word word, enum arch arch, struct cpu_register *found)
{
	static const uint8_t sizes[] = { 0, 8, 4, 2, 1, 1 };
	const bool is_i386 = arch == ARCH_I386;
	char name[sizeof(registers[0][0])] = { 0 };

	if (word.size >= sizeof(name))
		return false;
	for (size_t i = 0; i < word.size; i++)
		name[i] = (char)(word.text[i] | 0x20);
	for (size_t part = is_i386 ? 2 : 1; part < ARRAY_SIZE(sizes); part++)
		for (size_t i = 0; i < (is_i386 ? I386_REGISTERS : ARRAY_SIZE(registers)); i++)
			if (memcmp(name, registers[i][part], sizeof(name)) == 0) {
				*found = (struct cpu_register){ registers[i][0], sizes[part],
								part == 5 ? 8 : 0 };
				return true;
			}
	return false;
}

static bool is_vector_register(struct word word)
{
	static const char *const families[] = { "xmm", "ymm", "zmm", "mm", "k" };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (word_number_after(word, families[i]) >= 0)
			return true;
	return word_is_keyword(word, "st");
}

static bool is_pc(struct word word)
{
	return word_is_keyword(word, "rip") || word_is_keyword(word, "eip");
}

/* "%fs:" or "fs:". The other segments all start at 0. */
static void skip_segment(struct parser *parser)
{
	const char *at = parser->at;
	struct word word;

	lex_char(&at, '%');
	if (!lex_word(&at, &word) || word.size != 2 || (word.text[1] | 0x20) != 's' ||
	    !lex_char(&at, ':'))
		return;
	if (word_is_keyword(word, "fs") || word_is_keyword(word, "gs"))
		parser->location.reason = REASON_THREAD_LOCAL;
	parser->at = at;
}

static bool parse_register(struct parser *parser)
{
	struct word word;

	parser->location.kind = LOCATION_REGISTER;
	if (!lex_word(&parser->at, &word))
		return false;
	if (find_register(word, parser->arch, &parser->location.base))
		return true;
	parser->location.reason =
		is_vector_register(word) ? REASON_VECTOR : "a probe cannot read this register";
	return true;
}

static bool set_address_register(struct parser *parser, struct word word, bool is_index)
{
	struct cpu_register *slot = is_index ? &parser->location.index : &parser->location.base;

	if (is_pc(word) && !is_index) {
		parser->from_pc = true;
		return true;
	}
	return !slot->name && find_register(word, parser->arch, slot) && slot->size >= 4;
}

static bool parse_scale(struct parser *parser)
{
	uint64_t scale;

	if (!lex_number(&parser->at, &scale))
		return false;
	parser->location.scale = (uint8_t)scale;
	return scale == 1 || scale == 2 || scale == 4 || scale == 8;
}

/* What follows the "(" of "(%base,%index,scale)". */
static bool parse_att_registers(struct parser *parser)
{
	const char **at = &parser->at;
	struct word word;

	if (lex_char(at, '%') &&
	    !(lex_word(at, &word) && set_address_register(parser, word, false)))
		return false;
	if (lex_char(at, ',')) {
		if (!lex_char(at, '%') || !lex_word(at, &word) ||
		    !set_address_register(parser, word, true))
			return false;
		if (lex_char(at, ',') && !parse_scale(parser))
			return false;
	}
	return lex_char(at, ')');
}

static bool parse_att(struct parser *parser)
{
	const char **at = &parser->at;

	if (lex_char(at, '$')) {
		parser->location.kind = LOCATION_CONSTANT;
		return lex_sum(at, &parser->location);
	}
	skip_segment(parser);
	if (lex_char(at, '%'))
		return parse_register(parser);
	parser->location.kind = LOCATION_MEMORY;
	if (lex_char(at, '('))
		return parse_att_registers(parser);
	return lex_sum(at, &parser->location) &&
	       (!lex_char(at, '(') || parse_att_registers(parser));
}

/* One of "rax", "rbx*4", "4*rbx", a number or a symbol. */
static bool parse_intel_term(struct parser *parser, bool negated)
{
	const char **at = &parser->at, *start = *at;
	struct cpu_register known;
	struct word word;
	uint64_t number;

	if (lex_number(at, &number) && lex_char(at, '*')) {
		*at = start;
		return !negated && parse_scale(parser) && lex_char(at, '*') &&
		       lex_word(at, &word) && set_address_register(parser, word, true);
	}
	*at = start;
	if (lex_word(at, &word) && (is_pc(word) || find_register(word, parser->arch, &known))) {
		bool scaled = lex_char(at, '*');

		return !negated && (!scaled || parse_scale(parser)) &&
		       set_address_register(parser, word, scaled || parser->location.base.name);
	}
	*at = start;
	return lex_term(at, negated, &parser->location);
}

/* What follows the "[" of "[base+index*scale+displacement]". */
static bool parse_intel_brackets(struct parser *parser)
{
	bool negated;

	lex_signs(&parser->at, &negated);
	do {
		if (!parse_intel_term(parser, negated))
			return false;
	} while (lex_signs(&parser->at, &negated));
	return lex_char(&parser->at, ']');
}

/* "DWORD PTR" and its like. */
static bool skip_intel_size(const char **at)
{
	const char *next = *at;
	struct word word;

	if (!lex_word(&next, &word) || !lex_keyword(&next, "ptr"))
		return false;
	*at = next;
	return true;
}

/* In i386 notes a register has its 32-bit name, so a bare "si" there is a variable. */
static bool is_bare_register(const char *text, enum arch arch)
{
	struct cpu_register found;
	struct word word;

	if (!lex_word(&text, &word) || !lex_end(&text))
		return false;
	if (find_register(word, arch, &found))
		return arch != ARCH_I386 || found.size == 4;
	return word_number_after(word, "xmm") >= 0;
}

static bool parse_intel(struct parser *parser)
{
	const char **at = &parser->at;
	bool is_memory;

	if (is_bare_register(*at, parser->arch))
		return parse_register(parser);
	is_memory = skip_intel_size(at) || strchr(*at, '[');
	parser->location.kind = is_memory ? LOCATION_MEMORY : LOCATION_CONSTANT;
	skip_segment(parser);
	if (lex_char(at, '['))
		return parse_intel_brackets(parser);
	if (!lex_sum(at, &parser->location) || (!is_memory && parser->location.symbol.size))
		return false;
	return !lex_char(at, '[') || parse_intel_brackets(parser);
}

/* No variable lies within a page of address 0. */
static bool is_small_number(const char *text)
{
	uint64_t number;

	lex_char(&text, '-');
	return lex_number(&text, &number) && lex_end(&text) && number < 4096;
}

enum x86_syntax x86_syntax_of(const char *text, enum arch arch)
{
	if (*text == '$' || strchr(text, '%'))
		return SYNTAX_ATT;
	if (strchr(text, '[') || is_bare_register(text, arch) || is_small_number(text) ||
	    skip_intel_size(&text))
		return SYNTAX_INTEL;
	return SYNTAX_UNKNOWN;
}

struct location x86_parse(const char *text, enum arch arch, enum x86_syntax syntax)
{
	struct parser parser = { .at = text, .arch = arch, .location.scale = 1 };
	struct location *location = &parser.location;
	bool parsed = syntax == SYNTAX_INTEL ? parse_intel(&parser) : parse_att(&parser);

	if (location->reason)
		return location_unreachable(location->reason);
	if (!parsed || !lex_end(&parser.at))
		return location_unreachable(REASON_SYNTAX);
	if (syntax == SYNTAX_UNKNOWN && !location->symbol.size &&
	    x86_syntax_of(text, arch) == SYNTAX_UNKNOWN)
		return location_unreachable("a bare number can be an address or a constant");
	if (!parser.from_pc)
		return *location;
	if (!location->symbol.size || location->use != SYMBOL_ADDRESS || location->base.name ||
	    location->index.name)
		return location_unreachable("it is relative to an instruction that does not exist");
	location->use = SYMBOL_FROM_PC;
	return *location;
}
