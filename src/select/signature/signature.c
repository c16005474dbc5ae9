#include "select/signature/signature.h"

#include <fcntl.h>

#include "base/embed.h"
#include "base/wildcard.h"

EMBED(signatures_hotspot, "src/select/signature/builtin/hotspot.d");
EMBED(signatures_hotspot_jni, "src/select/signature/builtin/hotspot_jni.d");
EMBED(signatures_libstdcxx, "src/select/signature/builtin/libstdcxx.d");
EMBED(signatures_postgresql, "src/select/signature/builtin/postgresql.d");
EMBED(signatures_python, "src/select/signature/builtin/python.d");

static const char *const built_in_files[] = {
	signatures_hotspot,    signatures_hotspot_jni, signatures_libstdcxx,
	signatures_postgresql, signatures_python,
};

struct signatures {
	struct providers given, built_in;
	struct strings files;
};

struct sdt_error *signatures_load(const struct strings *paths, struct signatures **signatures)
{
	AUTO_PTR(signatures) loaded = calloc(1, sizeof(*loaded));
	AUTO(buf) text = { 0 };

	TRY_ALLOC(loaded);
	for (size_t i = 0; paths && i < paths->count; i++) {
		const char *file = arena_strdup(&loaded->given.arena, paths->items[i]);

		TRY_ALLOC(file);
		TRY(vec_push(&loaded->files, file));
		TRY(io_read_file(AT_FDCWD, paths->items[i], PROVIDER_FILE_MAX, &text));
		TRY(providers_parse(&loaded->given, paths->items[i], text.data, text.size));
	}
	for (size_t i = 0; i < ARRAY_SIZE(built_in_files); i++)
		TRY(providers_parse(&loaded->built_in, "built-in", built_in_files[i],
				    strlen(built_in_files[i])));
	*signatures = TAKE(loaded);
	return NULL;
}

void signatures_free(struct signatures *signatures)
{
	if (!signatures)
		return;
	providers_release(&signatures->given);
	providers_release(&signatures->built_in);
	strings_release(&signatures->files);
	free(signatures);
}

const struct signature *signatures_probe(const struct signatures *signatures, size_t index)
{
	const struct providers *given = &signatures->given, *built_in = &signatures->built_in;

	if (index < given->probes.count)
		return given->probes.items[index];
	index -= given->probes.count;
	return index < built_in->probes.count ? built_in->probes.items[index] : NULL;
}

bool signatures_know(const struct signatures *signatures, const struct spec *spec)
{
	const struct signature *signature;

	for (size_t i = 0; (signature = signatures_probe(signatures, i)); i++)
		if (spec_matches(spec, signature->provider, signature->name))
			return true;
	return false;
}

const struct signature *signatures_built_in(const struct signatures *signatures, size_t index)
{
	const struct providers *providers = &signatures->built_in;

	return index < providers->probes.count ? providers->probes.items[index] : NULL;
}

static bool file_is_used(const struct providers *given, const char *file, probe_test *is_used,
			 const void *context)
{
	vec_each(first, &given->probes)
		for (const struct signature *each = *first; each; each = each->next)
			if (strcmp(each->file, file) == 0 &&
			    is_used(context, each->provider, each->name))
				return true;
	return false;
}

void signatures_warn_unused(const struct signatures *signatures, probe_test *is_used,
			    const void *context, const struct notifier *notifier)
{
	vec_each(file, &signatures->files)
		if (!file_is_used(&signatures->given, *file, is_used, context))
			notify(notifier, NOTICE_WARNING,
			       "'%s' declares none of these probes; check its provider's name",
			       *file);
}

static uint8_t size_in(const struct binary *binary, struct ctype type)
{
	return type.size == SIZE_OF_WORD ? binary->pointer_size : type.size;
}

bool parameter_type(const struct parameter *parameter, const struct binary *binary,
		    enum value_type *type)
{
	uint8_t size = size_in(binary, parameter->type);

	switch (parameter->type.kind) {
	case CTYPE_SIGNED:
	case CTYPE_UNSIGNED:
		*type = value_type_integer(size, parameter->type.kind == CTYPE_SIGNED);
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

static bool parameter_agrees(const struct parameter *parameter, const struct binary *binary,
			     const struct operand *operand)
{
	enum ctype_kind kind = parameter->type.kind;
	uint8_t size = size_in(binary, parameter->type);

	if (kind == CTYPE_UNKNOWN)
		return true;
	if (kind == CTYPE_FLOAT) /* an old sys/sdt.h does not mark floats */
		return operand->size == size;
	if (kind == CTYPE_VOID || operand->is_float)
		return false;
	if (kind == CTYPE_BOOL && operand->size == 4) /* a comparison in C is an int */
		return true;
	return operand->size == size || literal_fits(operand, kind, size);
}

static bool agrees(const struct signature *signature, const struct binary *binary,
		   const struct site *site)
{
	if (signature->parameter_count != site->operand_count)
		return false;
	for (uint8_t i = 0; i < site->operand_count; i++) {
		const struct parameter *parameter = &signature->parameters[i];

		if (!parameter_agrees(parameter, binary, &site->operands[i]))
			return false;
		if (parameter->length_position >= 0 &&
		    !operand_is_integer(&site->operands[parameter->length_position]))
			return false;
	}
	return true;
}

static bool glob_matches(struct word glob, struct word text)
{
	return wildcard_match(glob.text, glob.size, text.text, text.size);
}

/* Fills in what `match` still lacks. Returns the first declaration of the probe. */
static const struct signature *match_in(const struct providers *providers, const struct buf *key,
					const struct binary *binary, const struct site *site,
					struct signature_match *match)
{
	const struct signature *first = strmap_get(&providers->by_key, key->data, key->size);

	for (const struct signature *each = first; each && !match->signature; each = each->next)
		if (agrees(each, binary, site))
			match->signature = each;
	vec_each(remark, &providers->remarks) {
		const struct remark **found =
			remark->is_warning ? &match->warning : &match->silence_hint;

		if (!*found &&
		    glob_matches(remark->probes, (struct word){ key->data, key->size }) &&
		    glob_matches(remark->binaries, word_of(binary->path)))
			*found = remark;
	}
	return first;
}

struct sdt_error *signatures_match(const struct signatures *signatures, const struct binary *binary,
				   const struct site *site, struct signature_match *match)
{
	AUTO(buf) key = { 0 };
	const struct signature *given;

	*match = (struct signature_match){ 0 };
	probe_key(&key, site->provider, site->name);
	TRY(buf_check(&key));
	given = match_in(&signatures->given, &key, binary, site, match);
	if (!match->signature)
		match->passed_over = given;
	match_in(&signatures->built_in, &key, binary, site, match);
	return NULL;
}
