#include "select/signature/build.h"

#include "probe-cache/elf/exports.h"

static void find_version(const struct signatures *signatures, struct binary *binary)
{
	const struct declarations *layer;
	struct word constants = { 0 };
	AUTO(arena) arena = { 0 };

	for (size_t i = 0; (layer = signatures_layer(signatures, i)); i++) {
		vec_each(version, &layer->versions) {
			if (!constants.text)
				constants = binary_constants(binary, &arena);
			if (memmem(constants.text, constants.size, version->text,
				   strlen(version->text)) &&
			    binary_meets(binary, version->symbol)) {
				binary->version = version->name;
				return;
			}
		}
	}
}

static bool has_provider(const struct binary *binary, const char *provider)
{
	for (size_t i = 0; i < binary->site_count; i++)
		if (strcmp(binary->sites[i].provider, provider) == 0)
			return true;
	return false;
}

/* The operands are those that a note would give for the registers of the calling convention. */
static struct sdt_error *add_entry(const struct entry *entry, struct binary *binary)
{
	static const char *const x86[ENTRY_ARGUMENTS_MAX] = { "%rdi", "%rsi", "%rdx",
							      "%rcx", "%r8",  "%r9" };
	static const char *const arm[ENTRY_ARGUMENTS_MAX] = { "x0", "x1", "x2", "x3", "x4", "x5" };
	const struct signature *signature = entry->signature;
	struct site site = { .provider = signature->provider, .name = signature->name };
	AUTO(buf) operands = { 0 };

	for (uint8_t i = 0; i < signature->parameter_count; i++) {
		const struct ctype *type = &signature->parameters[i].type;
		bool is_address = type->kind == CTYPE_POINTER || type->kind == CTYPE_TEXT;

		buf_printf(&operands, "%s%s%d@%s", i ? " " : "",
			   type->kind == CTYPE_SIGNED ? "-" : "",
			   is_address || type->size == SIZE_OF_WORD ? 8 : type->size,
			   binary->arch == ARCH_AARCH64 ? arm[i] : x86[i]);
	}
	TRY_ALLOC(site.operand_text = arena_strdup(&binary->arena, buf_text(&operands)));
	if (binary->arch != ARCH_X86_64 && binary->arch != ARCH_AARCH64)
		site.unsafe = "sdt probes the entry of a function only on x86-64 and aarch64";
	return error_first(buf_check(&operands), binary_add_entry(binary, entry->function, site));
}

struct sdt_error *signatures_prepare(const struct signatures *signatures, struct binary *binary)
{
	const struct declarations *layer;

	if (!binary->site_count)
		return NULL;
	find_version(signatures, binary);
	for (size_t i = 0; (layer = signatures_layer(signatures, i)); i++)
		vec_each(entry, &layer->entries)
			if (has_provider(binary, entry->signature->provider))
				TRY(add_entry(entry, binary));
	return NULL;
}

bool signatures_offset(const struct signatures *signatures, const struct binary *binary,
		       const char *name, int64_t *offset)
{
	const struct declarations *layer;

	for (size_t i = 0; signatures && (layer = signatures_layer(signatures, i)); i++) {
		vec_each(named, &layer->offsets) {
			if (strcmp(named->name, name) == 0 && binary_meets(binary, named->symbol)) {
				*offset = named->value;
				return true;
			}
		}
	}
	return false;
}
