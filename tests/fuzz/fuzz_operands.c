/* The operand text of one note, as each architecture reads it. */
#include "probe-cache/operand/operand.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A register's name goes to the kernel, so it must never be a piece of the note. */
static bool is_register_name(const char *name)
{
	return name && strlen(name) <= 3 && !name[strspn(name, "abcdiprsx0123456789")];
}

static bool is_sound(const struct operand *operand)
{
	const struct fetch *fetch = &operand->fetch;

	if (fetch->kind == FETCH_UNAVAILABLE)
		return *fetch->reason;
	if (fetch->kind == FETCH_CONSTANT)
		return operand->size && operand->size <= 8;
	if (fetch->kind == FETCH_REGISTER)
		return is_register_name(fetch->base) && operand->size * 8 + fetch->shift <= 64;
	if (fetch->kind == FETCH_INDEXED && (!is_register_name(fetch->index) || !fetch->scale))
		return false;
	return fetch->anchor != ANCHOR_REGISTER || is_register_name(fetch->base);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	const struct symbol_value symbol = { NULL, 0x4000, 0x3000, size % 2 };

	for (enum arch arch = ARCH_OTHER; text && arch <= ARCH_AARCH64; arch++) {
		struct binary binary = { .arch = arch, .pointer_size = arch == ARCH_I386 ? 4 : 8 };
		struct site site = { .operand_text = text };
		struct location locations[OPERANDS_MAX];

		error_free(operands_parse(&binary, &site, locations));
		for (uint8_t i = 0; i < site.operand_count; i++) {
			operand_plan(&binary, &site, &locations[i],
				     locations[i].symbol.size ? &symbol : NULL, &site.operands[i]);
			if (!is_sound(&site.operands[i]))
				abort();
		}
		arena_release(&binary.arena);
	}
	return 0;
}
