/* Here a site's nop has room for a branch, to a stub within 128 MiB. */
#include "engine/jump/code.h"

#define NOP 0xd503201fU
#define BRANCH_REACH (1 << 27)
#define TRIES 4096

const int64_t code_reach = 1;

/* bti and paciasp: a function's entry must stay a target of indirect calls. */
static bool is_landing_pad(uint32_t instruction)
{
	return (instruction & ~0xc0U) == 0xd503241f || (instruction & ~0x40U) == 0xd503233f;
}

static bool make_branch(int64_t from, int64_t to, uint32_t *branch)
{
	*branch = 0x14000000 | ((uint32_t)((to - from) / 4) & 0x03ffffff);
	return llabs(to - from) < BRANCH_REACH;
}

/* The signed field of that many bits from bit `low` on. */
static int64_t field_of(uint32_t instruction, int low, int bits)
{
	return (int32_t)(instruction << (32 - low - bits)) >> (32 - bits);
}

static bool is_adrp(uint32_t instruction)
{
	return (instruction & 0x9f000000) == 0x90000000;
}

/* Of the distance in b, cbz, cbnz, tbz and tbnz; or 0. */
static int branch_bits(uint32_t instruction)
{
	if ((instruction & 0xfc000000) == 0x14000000)
		return 26;
	if ((instruction & 0x7c000000) == 0x34000000)
		return instruction & 0x02000000 ? 14 : 19;
	return 0;
}

/* What functions start with: those, arithmetic but for adr, and plain loads and stores. */
static bool is_movable(uint32_t instruction)
{
	return instruction == NOP || is_adrp(instruction) || branch_bits(instruction) ||
	       (instruction & 0x0e000000) == 0x0a000000 ||
	       ((instruction & 0x1c000000) == 0x10000000 && instruction & 0x03000000) ||
	       (instruction & 0x2a000000) == 0x28000000;
}

/* Three instructions at `to` that do what the one at `from` did, and go on after that. */
static bool move(uint32_t instruction, int64_t from, int64_t to, uint32_t *code)
{
	const int bits = branch_bits(instruction), low = bits == 26 ? 0 : 5;

	code[0] = instruction;
	code[2] = NOP;
	if (is_adrp(instruction)) {
		int64_t pages = field_of(instruction, 5, 19) * 4 + (instruction >> 29 & 3) +
				(from >> 12) - (to >> 12);

		code[0] = (instruction & 0x9f00001f) | ((uint32_t)pages & 3) << 29 |
			  ((uint32_t)pages >> 2 & 0x7ffff) << 5;
		if (llabs(pages) >= 1 << 20)
			return false;
	} else if (bits) {
		code[0] = (instruction & ~(((1U << bits) - 1) << low)) | 2U << low;
		if (!make_branch(to + 8, from + 4 * field_of(instruction, low, bits), &code[2]))
			return false;
	}
	return make_branch(to + 4, from + 4, &code[1]);
}

static bool make_stub(const struct patch_site *site, uint32_t instruction, struct patch *patch)
{
	const int64_t start = patch->stub + (int64_t)sizeof(struct stub_head);
	uint32_t jump, code[8] = {
		0xa9bf7bf0, /* stp x16, x30, [sp, -16]! */
		0x58ffff70, /* ldr x16, entry */
		0xd63f0200, /* blr x16 */
		0xa8c17bf0, /* ldp x16, x30, [sp], 16 */
	};

	if (!make_branch(patch->address, start, &jump) ||
	    !move(instruction, patch->address, start + 16, &code[4]))
		return false;
	memcpy(patch->after, &jump, 4);
	patch->stub_size = 0;
	stub_put_head(patch, site);
	stub_put(patch, code, sizeof(code));
	return true;
}

/* Stubs follow each other while they can, so that a few pages hold them all. */
struct sdt_error *code_patch(struct patcher *patcher, const struct cluster *cluster,
			     const char **refusal)
{
	const struct patches *patches = &patcher->patches;
	struct patch patch = { .address = cluster->sites->address,
			       .before_size = 4,
			       .after_size = 4 };
	uint32_t instruction;

	memcpy(&instruction, cluster->code, 4);
	if (is_landing_pad(instruction) && cluster->code_size >= 8) {
		memcpy(&instruction, cluster->code + 4, 4);
		patch.address += 4;
	}
	memcpy(patch.before, &instruction, 4);
	*refusal = is_movable(instruction) ? NULL : "its instruction cannot be moved";
	vec_each(other, patches)
		if (other->address == patch.address)
			*refusal = "another site has the same address";
	for (int i = 0; i < 2 * TRIES && !*refusal; i++) {
		int64_t anywhere = rand_r(&patcher->seed) % (2 * BRANCH_REACH) - BRANCH_REACH;

		patch.stub = (patch.address + anywhere) & -(int64_t)patcher->page_size;
		if (i % TRIES == 0 && patches->count)
			patch.stub = patches->items[patches->count - 1].stub +
				     patches->items[patches->count - 1].stub_size;
		if (make_stub(cluster->sites, instruction, &patch) &&
		    stub_has_place(patcher, &patch, i >= TRIES))
			return vec_push(&patcher->patches, patch);
	}
	*refusal = *refusal ?: REFUSAL_NO_PLACE;
	return NULL;
}
