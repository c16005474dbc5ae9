#include "select/signature/fit.h"

#include "probe-cache/elf/exports.h"
#include "select/spec/arguments.h"

static uint8_t size_in(const struct binary *binary, struct ctype type)
{
	return type.size == SIZE_OF_WORD ? binary->pointer_size : type.size;
}

/* A literal is an int in the note, whatever the parameter is. */
static bool literal_fits(const struct operand *operand, enum ctype_kind kind, uint8_t size)
{
	uint64_t number = bits_extend(operand->fetch.constant, 4, true);

	if (operand->fetch.kind != FETCH_CONSTANT || operand->size != 4 || !operand->is_signed)
		return false;
	if (kind == CTYPE_POINTER || kind == CTYPE_TEXT)
		return number == 0;
	if (kind == CTYPE_UNSIGNED && (int64_t)number < 0)
		return false;
	return number == bits_extend(number, size, kind != CTYPE_UNSIGNED);
}

static enum fit parameter_fit(const struct parameter *parameter, const struct binary *binary,
			      const struct operand *operand)
{
	enum ctype_kind kind = parameter->type.kind;
	uint8_t size = size_in(binary, parameter->type);

	if (kind == CTYPE_UNKNOWN)
		return FIT_EXACT;
	if (kind == CTYPE_FLOAT) /* an old sys/sdt.h does not mark floats */
		return operand->size == size ? FIT_EXACT : FIT_NONE;
	if (kind == CTYPE_VOID || operand->is_float)
		return FIT_NONE;
	if (kind == CTYPE_BOOL && operand->size == 4) /* a comparison in C is an int */
		return FIT_EXACT;
	if (operand->size == size || literal_fits(operand, kind, size))
		return FIT_EXACT;
	/* In memory, an operand of that size may as well be a struct that is passed by value. */
	if (kind == CTYPE_TEXT && operand->names_whole_register &&
	    operand_may_be_array(binary, operand))
		return FIT_EXACT;
	if (kind == CTYPE_POINTER || kind == CTYPE_TEXT || !operand_is_scalar(operand))
		return FIT_NONE;
	return FIT_OTHER_WIDTHS;
}

bool parameter_type(const struct parameter *parameter, const struct binary *binary,
		    const struct operand *operand, enum value_type *type)
{
	uint8_t size = size_in(binary, parameter->type);
	bool is_signed = parameter->type.kind == CTYPE_SIGNED;

	switch (parameter->type.kind) {
	case CTYPE_SIGNED:
	case CTYPE_UNSIGNED:
		/* A wider operand is kept whole, and a narrower one has only its own sign. */
		if (parameter_fit(parameter, binary, operand) == FIT_EXACT)
			*type = value_type_integer(size, is_signed);
		else
			*type = value_type_integer((uint8_t)operand->size,
						   operand->size > size ? is_signed
									: operand->is_signed);
		return true;
	case CTYPE_BOOL:
		*type = TYPE_BOOL;
		return true;
	case CTYPE_FLOAT:
		*type = size == 4 ? TYPE_F32 : TYPE_F64;
		return true;
	case CTYPE_POINTER:
		*type = parameter->length_position < 0 ? TYPE_PTR : TYPE_BYTES;
		return true;
	case CTYPE_TEXT:
		*type = TYPE_STR;
		return true;
	default:
		return false;
	}
}

enum fit signature_fit(const struct signature *signature, const struct binary *binary,
		       const struct site *site)
{
	enum fit worst = FIT_EXACT;

	if (signature->parameter_count != site->operand_count)
		return FIT_NONE;
	for (uint8_t i = 0; i < site->operand_count; i++) {
		const struct parameter *parameter = &signature->parameters[i];
		enum fit fit = parameter_fit(parameter, binary, &site->operands[i]);

		worst = MIN(worst, fit);
		if (parameter->length_position >= 0 &&
		    !operand_is_integer(&site->operands[parameter->length_position]))
			return FIT_NONE;
	}
	return worst;
}

static bool meets_one(const struct binary *binary, struct word symbol)
{
	if (word_is(symbol, "__LP64__"))
		return binary->pointer_size == 8;
	if (word_is(symbol, "__ILP32__"))
		return binary->pointer_size == 4;
	return binary_exports(binary, symbol);
}

bool binary_meets(const struct binary *binary, const char *symbols)
{
	if (!symbols)
		return true;
	/* The version goes first, as it costs nothing to test. */
	for (struct word rest = word_of(symbols); rest.text && binary->version;)
		if (word_is(spec_split(&rest, ','), binary->version))
			return true;
	for (struct word rest = word_of(symbols); rest.text;)
		if (meets_one(binary, spec_split(&rest, ',')))
			return true;
	return false;
}

const struct labels *parameter_labels(const struct parameter *parameter,
				      const struct binary *binary)
{
	const struct enumeration *enumeration = parameter->type.enumeration;

	if (!enumeration || !enumeration->labels.count ||
	    !binary_meets(binary, enumeration->symbol))
		return NULL;
	return &enumeration->labels;
}
