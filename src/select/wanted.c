#include "select/wanted.h"

#include <inttypes.h>

#include "base/units.h"
#include "select/resolve.h"

static const char *const plain_names[OPERANDS_MAX] = {
	"arg0", "arg1", "arg2", "arg3", "arg4",	 "arg5",
	"arg6", "arg7", "arg8", "arg9", "arg10", "arg11",
};

static const char *arguments_text(const struct spec *spec)
{
	return spec->text + strlen(spec->pattern);
}

/* A probe's own name goes before a glob, and a spec with a binary before one without. */
static int precedence(const struct spec *spec)
{
	return 2 * !spec->is_glob + (spec->binary != NULL);
}

/* Of two globs, the earlier one is taken. */
static struct sdt_error *choose_spec(const struct specs *specs, const struct wanted_site *wanted,
				     const struct spec **chosen)
{
	const struct site *site = wanted->site;

	vec_each(spec, specs) {
		const struct spec *best = *chosen;

		if (!spec->has_arguments ||
		    !spec_matches_in(spec, wanted->binary->path, site->provider, site->name))
			continue;
		if (!best || precedence(spec) > precedence(best))
			*chosen = spec;
		else if (precedence(spec) == precedence(best) && !spec->is_glob &&
			 strcmp(arguments_text(spec), arguments_text(best)) != 0)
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

	if (typed->type == TYPE_BYTES && typed->length_position < 0 && !typed->count &&
	    !typed->counter)
		return operand_is_scalar(operand) ? "bytes needs a length, as in bytes[len]" : NULL;
	if (value_type_address_size(typed->type) == operand->size && !operand->is_float)
		return NULL;
	if (value_type_is_buffer(typed->type) && operand_may_be_array(binary, operand))
		return NULL;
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

static bool has_argument(const struct wanted_site *wanted, const char *name)
{
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		if (strcmp(wanted->arguments[i].name, name) == 0)
			return true;
	return false;
}

/* The spec's arguments come first, so all the names that it gives are in `wanted` by now. */
static bool name_is_free(const struct wanted_site *wanted, const char *name, uint8_t position)
{
	int claimed = name ? argument_position(word_of(name)) : -1;

	return name && (claimed < 0 || claimed == position) && !has_argument(wanted, name);
}

static void add_argument(struct wanted_site *wanted, uint8_t position,
			 const struct spec_argument *typed, const struct parameter *parameter)
{
	struct wanted_argument argument = { .position = position,
					    .length_position = -1,
					    .item = typed };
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

/* A name that the user gives to a further argument is not also taken from elsewhere. */
static struct sdt_error *add_further(struct wanted_site *wanted, const struct spec *spec)
{
	for (uint8_t i = 0; i < spec->further_count; i++)
		TRY(resolve_further_argument(wanted, &spec->further[i]));
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		struct wanted_argument *argument = &wanted->arguments[i];

		if (!argument->item && spec_find_further(spec, word_of(argument->name)))
			argument->name = plain_names[argument->position];
	}
	return NULL;
}

/* A signature cannot know each build of its program, so what it adds may be missing. */
static struct sdt_error *add_declared(struct wanted_site *wanted, const struct spec *declared,
				      const struct notifier *notifier)
{
	for (uint8_t i = 0; i < declared->further_count; i++) {
		const struct spec_argument *item = &declared->further[i];
		AUTO_PTR(sdt_error) error = has_argument(wanted, item->name)
						    ? NULL
						    : resolve_further_argument(wanted, item);

		if (error && error->kind == ERROR_MEMORY)
			return TAKE(error);
		if (error)
			notify(notifier, NOTICE_WARNING, "'%s' is left out: %s", item->name,
			       error->message);
	}
	return NULL;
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

static size_t further_count(const struct spec *spec)
{
	return spec ? spec->further_count : 0;
}

struct sdt_error *wanted_site_make(struct binary *binary, struct site *site,
				   const struct specs *specs, const struct signatures *signatures,
				   const struct notifier *notifier, struct wanted_site *wanted)
{
	struct signature_match match = { 0 };
	const struct spec *spec = NULL;
	size_t most;

	*wanted = (struct wanted_site){ .binary = binary, .site = site, .signatures = signatures };
	TRY_ALLOC(wanted->probe = probe_name(&binary->arena, site));
	TRY(binary_describe(binary));
	if (specs)
		TRY(choose_spec(specs, wanted, &spec));
	if (signatures)
		TRY(signatures_match(signatures, binary, site, &match));
	spec = spec ? spec : match.typed;
	if (spec)
		TRY(check_spec(spec, wanted));
	if (match.passed_over)
		warn_passed_over(notifier, match.passed_over, wanted);
	wanted->silence_hint = match.silence_hint ? match.silence_hint->text : NULL;
	wanted->code_hint = match.code ? match.code->text : NULL;
	wanted->warning = match.warning;
	most = site->operand_count + further_count(spec) + further_count(match.further);
	TRY_ALLOC(wanted->arguments =
			  arena_alloc(&binary->arena, most, sizeof(*wanted->arguments)));
	for (uint8_t i = 0; i < site->operand_count; i++) {
		const struct spec_argument *typed =
			spec && i < spec->argument_count ? &spec->arguments[i] : NULL;

		if (!typed || typed->name)
			add_argument(wanted, i, typed,
				     match.signature ? &match.signature->parameters[i] : NULL);
	}
	TRY(resolve_own_arguments(wanted));
	if (spec)
		TRY(add_further(wanted, spec));
	return match.further ? add_declared(wanted, match.further, notifier) : NULL;
}

/* An item with its root in the probe's own arguments cannot be read without a hit. */
struct sdt_error *wanted_state_make(const struct wanted_site *armed, const struct spec *spec,
				    const struct notifier *notifier, struct wanted_site *wanted)
{
	struct arena *arena = &armed->binary->arena;
	struct signature_match match;

	TRY(signatures_match(armed->signatures, armed->binary, armed->site, &match));
	*wanted = (struct wanted_site){ armed->binary, .signatures = armed->signatures,
					.probe = armed->probe };
	TRY_ALLOC(wanted->site = arena_copy(arena, armed->site, sizeof(*armed->site)));
	wanted->site->operand_count = 0;
	wanted->site->scope = NULL;
	TRY_ALLOC(wanted->arguments = arena_alloc(arena, ARGS_MAX, sizeof(*wanted->arguments)));
	TRY(add_declared(wanted, spec, notifier));
	if (match.further)
		TRY(add_declared(wanted, match.further, NULL));
	/* An argument has the names of values that it has in a true hit. */
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		for (uint8_t at = 0; at < armed->argument_count; at++)
			if (strcmp(wanted->arguments[i].name, armed->arguments[at].name) == 0 &&
			    value_type_is_integer(wanted->arguments[i].type))
				wanted->arguments[i].labels = armed->arguments[at].labels;
	return NULL;
}
