#include "select/spec/arguments.h"

#define TYPE_NAMES                                                                                 \
	"s8..s64, u8..u64, x8..x64, be16..be64, bool, f32, f64, ptr, errno, ip4, ip6, str, "       \
	"str16, str32, typename and bytes; [COUNT] or [ARG] after one gives a length"

int argument_position(struct word name)
{
	int position = 0;

	if (name.size < 4 || name.size > 5 || memcmp(name.text, "arg", 3) != 0 ||
	    (name.size == 5 && name.text[3] == '0'))
		return -1;
	for (size_t i = 3; i < name.size; i++) {
		if (!char_is_digit(name.text[i]))
			return -1;
		position = position * 10 + name.text[i] - '0';
	}
	return position < OPERANDS_MAX ? position : -1;
}

size_t spec_find_outside(struct word text, char wanted)
{
	size_t depth = 0;

	for (size_t i = 0; i < text.size; i++) {
		if (text.text[i] == wanted && !depth)
			return i;
		if (text.text[i] == '\\')
			i++;
		else if (text.text[i] == '(')
			depth++;
		else if (text.text[i] == ')' && depth)
			depth--;
	}
	return text.size;
}

struct word spec_split(struct word *rest, char separator)
{
	struct word head = { rest->text, spec_find_outside(*rest, separator) };

	if (head.size == rest->size)
		*rest = (struct word){ 0 };
	else
		*rest = (struct word){ rest->text + head.size + 1, rest->size - head.size - 1 };
	return word_trim(head);
}

static int find_argument(const struct spec *spec, struct word name)
{
	for (int i = 0; i < spec->argument_count; i++)
		if (spec->arguments[i].name && word_is(name, spec->arguments[i].name))
			return i;
	return -1;
}

const struct spec_argument *spec_find_further(const struct spec *spec, struct word name)
{
	for (int i = 0; i < spec->further_count; i++)
		if (word_is(name, spec->further[i].name))
			return &spec->further[i];
	return NULL;
}

static struct sdt_error *check_name(const struct spec *spec, struct word name)
{
	int position = argument_position(name);

	if (!word_is_identifier(name))
		return error_hint(error_new(ERROR_USAGE, "'%.*s' is not a name for an argument",
					    WORD_ARGS(name)),
				  "write NAME or NAME:TYPE, or _ to drop the argument");
	if (name.size > ARGUMENT_NAME_MAX)
		return error_new(ERROR_USAGE, "a name is over the limit of %d bytes",
				 ARGUMENT_NAME_MAX);
	if (find_argument(spec, name) >= 0 || spec_find_further(spec, name))
		return error_new(ERROR_USAGE, "two arguments are named '%.*s'", WORD_ARGS(name));
	if (position >= 0 && position != spec->argument_count)
		return error_hint(error_new(ERROR_USAGE, "'%.*s' stands in the place of arg%d",
					    WORD_ARGS(name), spec->argument_count),
				  "arguments go by position; _ drops one");
	return NULL;
}

/* Leaves what stands in the brackets in `length`, for when all names are known. */
static struct sdt_error *parse_type(struct word text, struct spec_argument *argument,
				    struct word *length)
{
	struct word name = spec_split(&text, '[');

	if (!value_type_parse(name.text, name.size, &argument->type))
		return error_hint(error_new(ERROR_USAGE, "'%.*s' is not a type", WORD_ARGS(name)),
				  "the types are " TYPE_NAMES);
	argument->has_type = true;
	if (!text.text)
		return NULL;
	if (argument->type >= TYPE_IP4 && argument->type <= TYPE_BE64)
		return error_new(ERROR_USAGE, "%s takes no length",
				 value_type_name(argument->type));
	if (!text.size || text.text[text.size - 1] != ']')
		return error_new(ERROR_USAGE, "'%.*s[' must end with ']'", WORD_ARGS(name));
	if (!value_type_is_buffer(argument->type))
		argument->type = value_type_array(argument->type);
	*length = word_trim((struct word){ text.text, text.size - 1 });
	return NULL;
}

/* "EXPRESSION" or "EXPRESSION:TYPE" */
static struct sdt_error *parse_expression(struct arena *arena, const struct spec *spec,
					  struct word text, struct spec_argument *argument,
					  struct word *length)
{
	*argument = (struct spec_argument){
		.length_position = -1,
		.previous = spec->further_count ? &spec->further[spec->further_count - 1] : NULL
	};
	TRY(expression_parse(&text, arena, &argument->expression));
	if (!text.size)
		return NULL;
	if (*text.text != ':')
		return error_new(ERROR_USAGE, "'%.*s' follows '%s'", WORD_ARGS(text),
				 argument->expression->text);
	return parse_type((struct word){ text.text + 1, text.size - 1 }, argument, length);
}

static struct sdt_error *parse_further(struct arena *arena, struct spec *spec, struct word text,
				       struct word *length)
{
	struct word name = spec_split(&text, '=');
	struct spec_argument *argument;

	if (memchr(name.text, ':', name.size) || argument_position(name) >= 0 || word_is(name, "_"))
		return error_hint(
			error_new(ERROR_USAGE, "'%.*s' cannot stand before '='", WORD_ARGS(name)),
			"write NAME=EXPRESSION or NAME=EXPRESSION:TYPE, with a new name");
	TRY(check_name(spec, name));
	if (!spec->further)
		TRY_ALLOC(spec->further = arena_alloc(arena, ARGS_MAX, sizeof(*spec->further)));
	argument = &spec->further[spec->further_count];
	TRY(parse_expression(arena, spec, text, argument, length));
	TRY_ALLOC(argument->name = arena_copy(arena, name.text, name.size));
	spec->further_count++;
	return NULL;
}

static struct sdt_error *parse_argument(struct arena *arena, struct spec *spec, struct word text,
					struct word *length)
{
	struct spec_argument argument = { .length_position = -1 };
	struct word name = spec_split(&text, ':');

	if (text.text)
		TRY(parse_type(text, &argument, length));
	else if (value_type_parse(name.text, name.size, &argument.type))
		return error_hint(error_new(ERROR_USAGE, "the type '%.*s' has no name before it",
					    WORD_ARGS(name)),
				  "write NAME:%.*s", WORD_ARGS(name));
	if (!word_is(name, "_")) {
		TRY(check_name(spec, name));
		TRY_ALLOC(argument.name = arena_copy(arena, name.text, name.size));
	}
	spec->arguments[spec->argument_count++] = argument;
	return NULL;
}

static struct sdt_error *parse_count(struct word text, struct spec_argument *buffer)
{
	struct word rest = text;
	int64_t count;

	if (!expression_take_number(&rest, &count) || rest.size || !count || count > TEXT_MAX)
		return error_new(ERROR_USAGE, "the count '%.*s' is not a number from 1 to %d",
				 WORD_ARGS(text), TEXT_MAX);
	buffer->count = (uint32_t)count;
	return NULL;
}

/* A number, another argument, or an expression. After "=", a name may also be a variable's. */
static struct sdt_error *resolve_length(struct arena *arena, const struct spec *spec,
					struct spec_argument *buffer, struct word text)
{
	int position = MAX(find_argument(spec, text), argument_position(text));
	bool is_name = !text.size || word_is_identifier(text);
	struct spec_argument *counter;
	struct word inner_length;

	if (text.size && char_is_digit(*text.text))
		return parse_count(text, buffer);
	buffer->length_position = (int8_t)position;
	buffer->counter = spec_find_further(spec, text);
	if (position >= 0 ? &spec->arguments[position] == buffer
			  : buffer->counter == buffer ||
				    (is_name && !buffer->counter && !buffer->expression))
		return error_hint(error_new(ERROR_USAGE,
					    "the length '%.*s' is not another argument",
					    WORD_ARGS(text)),
				  "give a number, a name from this spec, or argN for position N");
	if (position >= 0 || buffer->counter)
		return NULL;
	TRY_ALLOC(buffer->counter = counter = arena_alloc(arena, 1, sizeof(*counter)));
	return parse_expression(arena, spec, text, counter, &inner_length);
}

static struct sdt_error *parse_item(struct arena *arena, struct spec *spec, struct word text,
				    struct word *lengths, struct word *further_lengths)
{
	if (spec_find_outside(text, '=') < text.size) {
		if (spec->further_count == ARGS_MAX)
			return error_new(ERROR_USAGE, "a spec has at most %d items with '='",
					 ARGS_MAX);
		return parse_further(arena, spec, text, &further_lengths[spec->further_count]);
	}
	if (spec->argument_count == OPERANDS_MAX)
		return error_new(ERROR_USAGE, "a probe has at most %d arguments", OPERANDS_MAX);
	return parse_argument(arena, spec, text, &lengths[spec->argument_count]);
}

struct sdt_error *spec_parse_arguments(struct arena *arena, struct spec *spec, struct word text)
{
	struct word lengths[OPERANDS_MAX] = { 0 }, further_lengths[ARGS_MAX] = { 0 };
	struct word list = spec_split(&text, ')');

	if (!text.text)
		return error_new(ERROR_USAGE, "')' is missing");
	if (text.size)
		return error_hint(error_new(ERROR_USAGE, "'%.*s' follows the ')'", WORD_ARGS(text)),
				  *text.text == '@' ? "write PROVIDER:NAME@BINARY(ARGUMENTS)"
						    : "separate specs with commas");
	spec->has_arguments = list.size;
	while (spec->has_arguments && list.text)
		TRY(parse_item(arena, spec, spec_split(&list, ','), lengths, further_lengths));
	for (int i = 0; i < spec->argument_count; i++)
		if (lengths[i].text)
			TRY(resolve_length(arena, spec, &spec->arguments[i], lengths[i]));
	for (int i = 0; i < spec->further_count; i++)
		if (further_lengths[i].text)
			TRY(resolve_length(arena, spec, &spec->further[i], further_lengths[i]));
	return NULL;
}
