#include "stack/frame.h"

#include <dwarf.h>

#define EXPRESSION_OPS_MAX 64
#define EXPRESSION_DEPTH_MAX 16

static struct sdt_error *keep_expression(enum rule_kind kind, const Dwarf_Op *ops, size_t count,
					 struct arena *arena, struct rule *rule)
{
	Dwarf_Op *copy;

	if (count > EXPRESSION_OPS_MAX)
		return NULL;
	TRY_ALLOC(copy = arena_alloc(arena, count, sizeof(*ops)));
	memcpy(copy, ops, count * sizeof(*ops));
	*rule = (struct rule){ kind, (uint16_t)count, .ops = copy };
	return NULL;
}

static struct sdt_error *find_base(Dwarf_Frame *frame, struct arena *arena, struct rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return NULL;
	if (count > 1 || ops->atom != DW_OP_bregx || ops->number >= REGISTER_NUMBERS)
		return keep_expression(RULE_EXPRESSION, ops, count, arena, rule);
	*rule = (struct rule){ RULE_REGISTER, (uint16_t)ops->number,
			       .offset = (int64_t)ops->number2 };
	return NULL;
}

/* What libdw answers for a register that has no rule of its own. */
enum absence {
	HAS_RULE,
	SAME_VALUE,
	UNDEFINED
};

static struct sdt_error *find_register(Dwarf_Frame *frame, int number, struct arena *arena,
				       struct rule *rule, enum absence *absence)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*absence = HAS_RULE;
	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return NULL;
	if (!count)
		*absence = ops ? UNDEFINED : SAME_VALUE;
	else if (count == 1 && ops->atom == DW_OP_regx && ops->number < REGISTER_NUMBERS)
		*rule = (struct rule){ RULE_REGISTER, (uint16_t)ops->number, .offset = 0 };
	else if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
		 ops[1].atom == DW_OP_plus_uconst)
		*rule = (struct rule){ RULE_SAVED, .offset = (int64_t)ops[1].number };
	else if (ops[count - 1].atom == DW_OP_stack_value)
		return keep_expression(RULE_EXPRESSION, ops, count - 1, arena, rule);
	else
		return keep_expression(RULE_SAVED_AT_EXPRESSION, ops, count, arena, rule);
	return NULL;
}

static struct sdt_error *copy_rules(Dwarf_Frame *frame, const struct register_set *set,
				    struct arena *arena, struct frame_rules *rules)
{
	int link = dwarf_frame_info(frame, NULL, NULL, &rules->is_signal);
	enum absence absence;

	TRY(find_base(frame, arena, &rules->base));
	TRY(find_register(frame, link, arena, &rules->return_address, &absence));
	rules->is_outermost = absence == UNDEFINED;
	if (absence == SAME_VALUE && link != set->pc_number && link < REGISTER_NUMBERS)
		rules->return_address = (struct rule){ RULE_REGISTER, (uint16_t)link, .offset = 0 };
	/* libdw's own list of the registers that calls preserve has %rax in place of %rbx. */
	for (uint8_t i = 0; i < set->count; i++) {
		TRY(find_register(frame, set->numbers[i], arena, &rules->registers[i], &absence));
		if (absence != HAS_RULE && i < set->preserved_count)
			rules->registers[i] =
				(struct rule){ RULE_REGISTER, set->numbers[i], .offset = 0 };
	}
	return NULL;
}

struct sdt_error *frame_rules_find(Dwarf_CFI *cfi, uint64_t address, const struct register_set *set,
				   struct arena *arena, const struct frame_rules **rules)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct frame_rules *made;

	*rules = NULL;
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
		return NULL;
	TRY_ALLOC(made = arena_alloc(arena, 1, sizeof(*made) + set->count * sizeof(struct rule)));
	TRY(copy_rules(frame, set, arena, made));
	*rules = made;
	return NULL;
}

/* Whether the operation pushes a value without taking any, and that value is known. */
static bool produce(const struct frame_state *state, const Dwarf_Op *op, const uint64_t *base,
		    uint64_t *value)
{
	bool is_numbered = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31;

	if (is_numbered || op->atom == DW_OP_bregx) {
		if (!frame_state_get(state,
				     is_numbered ? op->atom - (uint64_t)DW_OP_breg0 : op->number,
				     value))
			return false;
		*value += is_numbered ? op->number : op->number2;
	} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
	} else if (op->atom == DW_OP_call_frame_cfa && base) {
		*value = *base;
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* False if it needs a value that is not known, or an operation that sdt lacks, such as a jump. */
static bool evaluate(struct frame_state *state, const Dwarf_Op *ops, size_t count,
		     const uint64_t *base, uint64_t *result)
{
	uint64_t stack[EXPRESSION_DEPTH_MAX];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth < EXPRESSION_DEPTH_MAX && produce(state, op, base, &stack[depth]))
			depth++;
		else if (depth && op->atom == DW_OP_plus_uconst)
			stack[depth - 1] += op->number;
		else if (depth && op->atom == DW_OP_deref &&
			 frame_state_load(state, stack[depth - 1], &stack[depth - 1]))
			continue;
		else if ((depth && op->atom == DW_OP_drop) ||
			 (depth > 1 && combine(op->atom, &stack[depth - 2], stack[depth - 1])))
			depth--;
		else
			return false;
	}
	if (depth)
		*result = stack[depth - 1];
	return depth;
}

/* `base` is NULL while the base itself is sought. */
static inline bool apply(struct frame_state *state, const struct rule *rule, const uint64_t *base,
			 uint64_t *value)
{
	switch (rule->kind) {
	case RULE_REGISTER:
		if (!frame_state_get(state, rule->number, value))
			return false;
		*value += (uint64_t)rule->offset;
		return true;
	case RULE_SAVED:
		return base && frame_state_load(state, *base + (uint64_t)rule->offset, value);
	case RULE_EXPRESSION:
		return evaluate(state, rule->ops, rule->number, base, value);
	case RULE_SAVED_AT_EXPRESSION:
		return evaluate(state, rule->ops, rule->number, base, value) &&
		       frame_state_load(state, *value, value);
	default:
		return false;
	}
}

const char *frame_step(struct frame_state *state, const struct frame_rules *rules)
{
	const struct register_set *set = state->set;
	uint64_t base, pc, values[REGISTERS_MAX];
	uint64_t stack = state->values[set->stack_number];
	uint32_t known = 0;

	if (!apply(state, &rules->base, NULL, &base) ||
	    !apply(state, &rules->return_address, &base, &pc))
		return state->ran_out ? "deeper than the stack bytes that fit in a record"
				      : "a frame depends on a value that was not recorded";
	pc &= set->code_mask;
	/* Only a signal handler can have a stack of its own, below its caller's. */
	if (!pc || (base < stack && !rules->is_signal) ||
	    (base == stack && pc == state->values[set->pc_number]))
		return NO_CALLER;
	for (uint8_t i = 0; i < set->count; i++)
		known |= (uint32_t)apply(state, &rules->registers[i], &base, &values[i]) << i;
	state->known = 0;
	frame_state_set(state, set->stack_number, base);
	for (uint8_t i = 0; i < set->count; i++)
		if (known >> i & 1)
			frame_state_set(state, set->numbers[i], values[i]);
	frame_state_set(state, set->pc_number, pc);
	return NULL;
}

bool frame_follow_pointer(struct frame_state *state)
{
	const struct register_set *set = state->set;
	uint64_t frame, callers_frame, pc;

	if (!frame_state_get(state, set->frame_number, &frame) || frame % set->word_size ||
	    frame < state->values[set->stack_number] ||
	    !frame_state_load(state, frame, &callers_frame) ||
	    !frame_state_load(state, frame + set->word_size, &pc))
		return false;
	state->known = 0;
	frame_state_set(state, set->stack_number, frame + 2 * (uint64_t)set->word_size);
	frame_state_set(state, set->frame_number, callers_frame);
	frame_state_set(state, set->pc_number, pc & set->code_mask);
	return true;
}
