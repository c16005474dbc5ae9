#include "select/wanted.h"

#include <inttypes.h>

#include "base/units.h"

static const char *const plain_names[ARGS_MAX] = {
	"arg0", "arg1", "arg2", "arg3", "arg4",	 "arg5",
	"arg6", "arg7", "arg8", "arg9", "arg10", "arg11",
};

static const char *arguments_text(const struct spec *spec)
{
	return spec->text + strlen(spec->pattern);
}

/* A probe's own name goes before a glob, and an earlier glob before a later one. */
static struct sdt_error *choose_spec(const struct specs *specs, const struct site *site,
				     const struct spec **chosen)
{
	vec_each(spec, specs) {
		const struct spec *best = *chosen;

		if (!spec->has_arguments || !spec_matches(spec, site->provider, site->name))
			continue;
		if (!best || (best->is_glob && !spec->is_glob))
			*chosen = spec;
		else if (!spec->is_glob && strcmp(arguments_text(spec), arguments_text(best)) != 0)
			return error_hint(error_new(ERROR_USAGE,
						    "'%s' and '%s' type the same probe", best->text,
						    spec->text),
					  "keep one of them");
	}
	return NULL;
}

/* Why the operand cannot be read as the type, or NULL. Integers are converted as by a cast. */
static const char *misfit(const struct spec_argument *typed, const struct binary *binary,
			  const struct operand *operand)
{
	bool is_null = operand->fetch.kind == FETCH_CONSTANT && operand->fetch.constant == 0;

	if (typed->type == TYPE_BYTES && typed->length_position < 0)
		return operand_is_scalar(operand) ? "bytes needs a length, as in bytes[len]" : NULL;
	if (!operand_is_scalar(operand))
		return "only bytes, without a length, fits a value of that size";
	if (value_type_is_float(typed->type))
		return operand->size == value_type_size(typed->type) ? NULL
								     : "f32 has 4 bytes, and f64 8";
	if (typed->type == TYPE_PTR || value_type_is_buffer(typed->type))
		return is_null || (!operand->is_float && operand->size >= binary->pointer_size)
			       ? NULL
			       : "it is not an address";
	if (operand->is_float && (typed->type < TYPE_X8 || typed->type > TYPE_X64))
		return "it is a float, whose bits x32 or x64 would show";
	return NULL;
}

static struct sdt_error *check_argument(const struct spec_argument *typed, uint8_t position,
					const struct wanted_site *wanted)
{
	const struct site *site = wanted->site;
	const struct operand *operand = &site->operands[position];
	const char *why = misfit(typed, wanted->binary, operand);

	if (why)
		return error_new(ERROR_USAGE,
				 "arg%d of %s (%s, %" PRIu32 " byte%s) cannot be read as %s: %s",
				 position, wanted->probe, operand->text, operand->size,
				 plural(operand->size), value_type_name(typed->type), why);
	if (typed->length_position >= site->operand_count)
		return error_new(ERROR_USAGE, "%s has no arg%d to give a length", wanted->probe,
				 typed->length_position);
	if (typed->length_position >= 0 &&
	    !operand_is_integer(&site->operands[typed->length_position]))
		return error_new(ERROR_USAGE, "arg%d of %s is not an integer, so it is no length",
				 typed->length_position, wanted->probe);
	return NULL;
}

static struct sdt_error *check_spec(const struct spec *spec, const struct wanted_site *wanted)
{
	uint8_t count = wanted->site->operand_count;
	struct sdt_error *error = NULL;

	if (spec->argument_count > count)
		error = error_new(ERROR_USAGE, "%s has %d argument%s, not %d", wanted->probe, count,
				  plural(count), spec->argument_count);
	for (uint8_t i = 0; i < spec->argument_count && !error; i++)
		if (spec->arguments[i].name && spec->arguments[i].has_type)
			error = check_argument(&spec->arguments[i], i, wanted);
	if (!error)
		return NULL;
	return error_hint(error_context(error, "bad spec '%s'", spec->text),
			  "see its arguments with: sdt list -e '%s' %s", wanted->probe,
			  wanted->binary->path);
}

static enum value_type type_in_note(const struct operand *operand)
{
	if (!operand_is_scalar(operand))
		return TYPE_BYTES;
	if (operand->is_float && operand->size >= 4)
		return operand->size == 4 ? TYPE_F32 : TYPE_F64;
	if (operand->is_float) /* half precision */
		return operand->size == 2 ? TYPE_X16 : TYPE_X8;
	return value_type_integer((uint8_t)operand->size, operand->is_signed);
}

static void choose_type(const struct spec_argument *typed, const struct parameter *parameter,
			const struct wanted_site *wanted, struct wanted_argument *argument)
{
	const struct operand *operand = &wanted->site->operands[argument->position];

	if (typed && typed->has_type) {
		argument->type = typed->type;
		argument->length_position = typed->length_position;
	} else if (parameter &&
		   parameter_type(parameter, wanted->binary, operand, &argument->type)) {
		argument->length_position = parameter->length_position;
	} else {
		argument->type = operand->has_type ? operand->type : type_in_note(operand);
	}
	if (parameter && value_type_is_integer(argument->type))
		argument->labels = parameter_labels(parameter, wanted->binary);
}

/* The spec's arguments come first, so all the names that it gives are in `wanted` by now. */
static bool name_is_free(const struct wanted_site *wanted, const char *name, uint8_t position)
{
	int claimed = name ? argument_position(word_of(name)) : -1;

	if (!name || (claimed >= 0 && claimed != position))
		return false;
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		if (strcmp(wanted->arguments[i].name, name) == 0)
			return false;
	return true;
}

static void add_argument(struct wanted_site *wanted, uint8_t position,
			 const struct spec_argument *typed, const struct parameter *parameter)
{
	struct wanted_argument argument = { .position = position, .length_position = -1 };
	const char *from_dwarf = wanted->site->operands[position].name;

	if (typed)
		argument.name = typed->name;
	else if (parameter && name_is_free(wanted, parameter->name, position))
		argument.name = parameter->name;
	else if (name_is_free(wanted, from_dwarf, position))
		argument.name = from_dwarf;
	else
		argument.name = plain_names[position];
	choose_type(typed, parameter, wanted, &argument);
	wanted->arguments[wanted->argument_count++] = argument;
}

static struct sdt_error *plan_reading(struct wanted_site *wanted, struct wanted_argument *argument)
{
	const struct operand *operands = wanted->site->operands;
	struct arena *arena = &wanted->binary->arena;
	struct reading *reading = &argument->reading;

	*reading = (struct reading){ .at = access_of_operand(&operands[argument->position]) };
	if (!value_type_is_buffer(argument->type))
		return NULL;
	reading->unit = 1;
	reading->kind = READ_RUN;
	if (argument->length_position >= 0) {
		struct access counter = access_of_operand(&operands[argument->length_position]);

		TRY_ALLOC(reading->counter = arena_copy(arena, &counter, sizeof(counter)));
	} else if (argument->type == TYPE_BYTES) {
		reading->count = reading->at.size;
		return NULL;
	} else {
		reading->kind = READ_TEXT;
	}
	reading->is_nullable = true;
	return access_follow(&reading->at, 0, arena);
}

static void warn_passed_over(const struct notifier *notifier, const struct signature *signature,
			     const struct wanted_site *wanted)
{
	AUTO(buf) operands = { 0 };

	for (uint8_t i = 0; i < wanted->site->operand_count; i++)
		buf_printf(&operands, "%s%s", i ? " " : "", wanted->site->operands[i].text);
	notify(notifier, NOTICE_WARNING,
	       "%s:%" PRIu32 ": the signature is not used for %s at 0x%" PRIx64
	       ": the count of its arguments, or the size of a pointer or float, differs "
	       "from the note's (%s)",
	       signature->file, signature->line, wanted->probe, wanted->site->note_address,
	       operands.size ? buf_text(&operands) : "none");
}

static const char *probe_name(struct arena *arena, const struct site *site)
{
	char *name = arena_alloc(arena, 1, strlen(site->provider) + strlen(site->name) + 2);

	if (name)
		stpcpy(stpcpy(stpcpy(name, site->provider), ":"), site->name);
	return name;
}

struct sdt_error *wanted_site_make(struct binary *binary, struct site *site,
				   const struct specs *specs, const struct signatures *signatures,
				   const struct notifier *notifier, struct wanted_site *wanted)
{
	struct signature_match match = { 0 };
	const struct spec *spec = NULL;

	*wanted = (struct wanted_site){ .binary = binary, .site = site };
	TRY_ALLOC(wanted->probe = probe_name(&binary->arena, site));
	TRY(binary_describe(binary, site));
	if (specs)
		TRY(choose_spec(specs, site, &spec));
	if (spec)
		TRY(check_spec(spec, wanted));
	if (signatures)
		TRY(signatures_match(signatures, binary, site, &match));
	if (match.passed_over)
		warn_passed_over(notifier, match.passed_over, wanted);
	wanted->silence_hint = match.silence_hint ? match.silence_hint->text : NULL;
	wanted->warning = match.warning;
	for (uint8_t i = 0; i < site->operand_count; i++) {
		const struct spec_argument *typed =
			spec && i < spec->argument_count ? &spec->arguments[i] : NULL;

		if (!typed || typed->name)
			add_argument(wanted, i, typed,
				     match.signature ? &match.signature->parameters[i] : NULL);
	}
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		TRY(plan_reading(wanted, &wanted->arguments[i]));
	return NULL;
}
