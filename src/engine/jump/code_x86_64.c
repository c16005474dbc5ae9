/*
 * A site's nop has one byte, and a jump takes five. Any of the instructions after it may be the
 * target of a branch, so none of their starts may get another meaning.
 *
 * The nop therefore becomes only the jump's opcode, and the next four bytes, as they are, serve as
 * its distance. The stub is put where that leads. If it leads nowhere that can be free, one of
 * those instructions is moved to a stub of its own and becomes a jump too, which changes the bytes.
 * A branch to that instruction still runs it, and does not fire the probe.
 *
 * A jump borrows only bytes that follow it, so the search goes from the last instruction to the
 * first, and backs up where a site finds no place.
 */
#include <Zydis/Zydis.h>

#include "engine/jump/code.h"

#define JUMP 0xe9
#define JUMP_SIZE 5
#define ENDBR64 "\xf3\x0f\x1e\xfa"
/* An instruction that starts up to here after a site may be moved. */
#define MOVE_REACH 8
#define TRIES 64
#define PLACEMENTS_MAX 40000

const int64_t code_reach = 4 + MOVE_REACH + JUMP_SIZE;

struct step {
	size_t at; /* in the cluster's code */
	const struct patch_site *site;
	ZydisDecodedInstruction instruction;
	bool may_fault;
	bool is_gap; /* no instruction, but bytes between two sections, which may be anything */
};

DEFINE_LIST(steps, struct step)

/* Each round of the search allows more than the one before. */
static const struct round {
	unsigned int moves_max; /* after each site */
	bool may_limit_heap, may_move_faults;
} rounds[] = { { 1, false, false }, { 1, true, false }, { 2, true, false },
	       { 1, true, true },   { 2, true, true },	{ 4, true, true } };

struct search {
	struct patcher *patcher;
	const struct cluster *cluster;
	const struct steps *steps;
	uint8_t *code; /* with the jumps so far */
	struct round round;
	unsigned int placements;
	uint8_t tops[256]; /* the highest bytes of the distances that lead to free addresses */
	unsigned int top_count;
};

static bool is_call(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_CALL;
}

static bool is_nop(const ZydisDecodedInstruction *instruction)
{
	return instruction->mnemonic == ZYDIS_MNEMONIC_NOP;
}

static bool is_relative_branch(const ZydisDecodedInstruction *instruction)
{
	return instruction->raw.imm[0].is_relative;
}

/* A handler of the fault would see the stub's address, so these are moved last. */
static bool may_fault(const ZydisDecodedInstruction *instruction,
		      const ZydisDecodedOperand *operands)
{
	for (uint8_t i = 0; i < instruction->operand_count && !is_nop(instruction); i++) {
		const ZydisDecodedOperandMem *memory = &operands[i].mem;

		if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    memory->type == ZYDIS_MEMOP_TYPE_AGEN)
			continue;
		if (memory->index != ZYDIS_REGISTER_NONE ||
		    (memory->base != ZYDIS_REGISTER_RSP && memory->base != ZYDIS_REGISTER_RIP &&
		     (memory->base != ZYDIS_REGISTER_NONE || memory->segment != ZYDIS_REGISTER_FS)))
			return true;
	}
	return instruction->mnemonic == ZYDIS_MNEMONIC_DIV ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_IDIV;
}

static bool is_movable(const ZydisDecodedInstruction *instruction,
		       const ZydisDecodedOperand *operands)
{
	const uint8_t opcode = instruction->opcode;

	/* Some code jumps over a lock prefix, into the instruction. */
	if (instruction->attributes & (ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	    instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    (instruction->attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE && !is_nop(instruction)))
		return false;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return is_relative_branch(instruction) ||
		       (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER
				? operands[0].reg.value
				: operands[0].mem.base) != ZYDIS_REGISTER_RSP;
	case ZYDIS_CATEGORY_COND_BR: /* but not loop, jrcxz or xbegin */
		return opcode >> 4 == 7 || opcode >> 4 == 8;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->mnemonic == ZYDIS_MNEMONIC_JMP;
	case ZYDIS_CATEGORY_CET:
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSTEM:
		return false;
	default:
		return instruction->mnemonic != ZYDIS_MNEMONIC_UD2 &&
		       instruction->mnemonic != ZYDIS_MNEMONIC_UD1 &&
		       instruction->mnemonic != ZYDIS_MNEMONIC_UD0;
	}
}

static bool ends_flow(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_RET ||
	       instruction->meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
	       instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_HLT;
}

static uint8_t gap_at(const struct patcher *patcher, uint64_t address, size_t most)
{
	for (size_t i = 0; i < patcher->elf.section_count; i++) {
		const GElf_Shdr *section = &patcher->elf.sections[i].header;

		if (section->sh_flags & SHF_ALLOC && address < section->sh_addr + section->sh_size)
			most = MIN(most, MAX(section->sh_addr, address) - address);
	}
	return (uint8_t)most;
}

/* The site's instruction, and those after it that may be moved. Data may follow a return. */
static struct sdt_error *find_steps(const struct patcher *patcher, const struct cluster *cluster,
				    size_t index, struct steps *steps, const char **refusal)
{
	const struct patch_site *site = &cluster->sites[index];
	const bool is_last = index + 1 == cluster->site_count;
	size_t start = (size_t)(site->address - cluster->sites->address);
	size_t end =
		is_last ? cluster->code_size : (size_t)(site[1].address - cluster->sites->address);
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	bool may_be_data = false;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (end - start > 4 && memcmp(cluster->code + start, ENDBR64, 4) == 0)
		start += 4; /* a function's entry must stay a target of indirect calls */
	*refusal = "its instruction cannot be moved";
	for (struct step step = { .at = start, .site = site };
	     step.at <= start + MOVE_REACH && step.at + JUMP_SIZE <= cluster->code_size;
	     step.at += step.instruction.length, step.site = NULL) {
		if (may_be_data)
			step.instruction.length =
				gap_at(patcher, (uint64_t)cluster->sites->address + step.at,
				       MIN(end - step.at, 4));
		if (may_be_data && step.instruction.length)
			return vec_push(steps, (struct step){ step.at, NULL, step.instruction,
							      .is_gap = true });
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, cluster->code + step.at,
							 end - step.at, &step.instruction,
							 operands)) ||
		    (may_be_data && !is_nop(&step.instruction)))
			break;
		may_be_data |= ends_flow(&step.instruction);
		if (!is_movable(&step.instruction, operands))
			continue;
		step.may_fault = may_fault(&step.instruction, operands);
		TRY(vec_push(steps, step));
		*refusal = step.site ? NULL : *refusal;
	}
	return NULL;
}

static bool write_distance(uint8_t *to, int64_t distance)
{
	int32_t field = (int32_t)distance;

	memcpy(to, &field, sizeof(field));
	return field == distance;
}

/* An instruction that ends with the distance to `target`. False if that is too far. */
static bool put_relative(struct patch *patch, const void *opcode, size_t size, int64_t target)
{
	stub_put(patch, opcode, size);
	patch->stub_size += 4;
	return write_distance(patch->stub_bytes + patch->stub_size - 4,
			      target - patch->stub - patch->stub_size);
}

#define PUT(patch, text) stub_put(patch, text, sizeof(text) - 1)
#define PUT_RELATIVE(patch, text, target) put_relative(patch, text, sizeof(text) - 1, target)

/* A call becomes a push of its old return address and a jump, so that exceptions find their way. */
static bool put_moved(struct patch *patch, const ZydisDecodedInstruction *instruction)
{
	const int64_t next = patch->address + instruction->length;
	bool fits = true;
	uint8_t *moved;

	if (is_call(instruction)) {
		PUT(patch, "\x50\x50");				  /* push %rax; push %rax */
		fits = PUT_RELATIVE(patch, "\x48\x8d\x05", next); /* lea next(%rip), %rax */
		PUT(patch, "\x48\x89\x44\x24\x08\x58");		  /* mov %rax, 8(%rsp); pop %rax */
	}
	if (is_relative_branch(instruction)) {
		const uint8_t conditional[] = { 0x0f, 0x80 | (instruction->opcode & 0xf) };
		const int64_t target = next + instruction->raw.imm[0].value.s;

		if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR)
			return put_relative(patch, conditional, sizeof(conditional), target);
		return PUT_RELATIVE(patch, "\xe9", target) && fits;
	}
	moved = patch->stub_bytes + patch->stub_size;
	stub_put(patch, patch->before, instruction->length);
	if (is_call(instruction))
		moved[instruction->raw.modrm.offset] ^= 0x30; /* from ff /2 to ff /4 */
	if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		fits &= write_distance(moved + instruction->raw.disp.offset,
				       next + instruction->raw.disp.value - patch->stub -
					       patch->stub_size);
	return fits;
}

/* The patch for the jump that the search's code now has at this step. */
static bool make_patch(const struct search *search, const struct step *step, struct patch *patch)
{
	const uint8_t length = step->instruction.length;
	int32_t distance;

	memcpy(&distance, search->code + step->at + 1, sizeof(distance));
	*patch = (struct patch){ .address = search->cluster->sites->address + (int64_t)step->at,
				 .before_size = MAX(length, JUMP_SIZE),
				 .after_size = MIN(length, JUMP_SIZE) };
	memcpy(patch->before, search->cluster->code + step->at, patch->before_size);
	memcpy(patch->after, search->code + step->at, patch->after_size);
	if (step->is_gap)
		return true;
	patch->stub = patch->address + JUMP_SIZE + distance;
	if (step->site) {
		patch->stub -= (int64_t)sizeof(struct stub_head);
		stub_put_head(patch, step->site);
		PUT(patch, "\x48\x8d\x64\x24\x80");	      /* lea -128(%rsp), %rsp */
		PUT_RELATIVE(patch, "\xff\x15", patch->stub); /* call *entry(%rip) */
		PUT(patch, "\x48\x8d\xa4\x24\x80\0\0\0");     /* lea 128(%rsp), %rsp */
	}
	return (is_nop(&step->instruction) || put_moved(patch, &step->instruction)) &&
	       PUT_RELATIVE(patch, "\xe9", patch->address + length) &&
	       llabs(patch->address - patch->stub) < INT32_MAX - 4 &&
	       stub_has_place(search->patcher, patch, search->round.may_limit_heap);
}

/* Any byte of a jump may be the highest of an earlier one's distance. */
static uint8_t draw_byte(const struct search *search)
{
	unsigned int number = (unsigned int)rand_r(&search->patcher->seed) >> 8;

	return search->top_count && number & 0x100 ? search->tops[(number >> 9) % search->top_count]
						   : (uint8_t)number;
}

static void find_tops(struct search *search)
{
	for (int top = INT8_MIN; top <= INT8_MAX; top++) {
		const struct patch middle = {
			.stub = search->cluster->sites->address + top * 0x1000000LL + 0x800000,
			.stub_size = 1,
		};

		if (stub_has_place(search->patcher, &middle, true))
			search->tops[search->top_count++] = (uint8_t)top;
	}
}

/* Settles the first `count` steps. `moves` have been made since the site that follows them. */
static bool settle(struct search *search, size_t count, unsigned int moves)
{
	struct patches *patches = &search->patcher->patches;
	const struct step *step;
	uint8_t *jump, own;

	if (!count)
		return true;
	step = &search->steps->items[count - 1];
	if (!step->site && settle(search, count - 1, moves))
		return true;
	if ((!step->site && moves == search->round.moves_max) ||
	    (step->may_fault && !search->round.may_move_faults))
		return false;
	jump = search->code + step->at;
	own = MIN(step->instruction.length, JUMP_SIZE);
	jump[0] = JUMP;
	for (int i = 0;
	     i < (own > !step->is_gap ? TRIES : 1) && search->placements++ < PLACEMENTS_MAX; i++) {
		for (uint8_t byte = !step->is_gap; byte < own; byte++)
			jump[byte] = draw_byte(search);
		if (!make_patch(search, step, &patches->items[patches->count]))
			continue;
		patches->count++;
		if (settle(search, count - 1, step->site ? 0 : moves + 1))
			return true;
		patches->count--;
	}
	memcpy(jump, search->cluster->code + step->at, own);
	return false;
}

struct sdt_error *code_patch(struct patcher *patcher, const struct cluster *cluster,
			     const char **refusal)
{
	AUTO_FREE uint8_t *code = malloc(cluster->code_size);
	AUTO(steps) steps = { 0 };
	struct search search = { patcher, cluster, &steps, .code = code };

	TRY_ALLOC(code);
	memcpy(code, cluster->code, cluster->code_size);
	for (size_t i = 0; i < cluster->site_count && !*refusal; i++)
		TRY(find_steps(patcher, cluster, i, &steps, refusal));
	TRY(vec_reserve(&patcher->patches, patcher->patches.count + steps.count));
	for (unsigned int round = 0; round < ARRAY_SIZE(rounds) && !*refusal; round++) {
		if (round == 1)
			find_tops(&search);
		search.round = rounds[round];
		search.placements = 0;
		if (settle(&search, steps.count, 0))
			return NULL;
	}
	*refusal = *refusal ?: REFUSAL_NO_PLACE;
	return NULL;
}
