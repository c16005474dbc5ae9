#include "probe-cache/operand/x86_moves.h"

#define REX_W 8U
#define REX_R 4U
#define REX_X 2U
#define REX_B 1U
#define OPERAND_SIZE_PREFIX 0x66
#define DOUBLE_PREFIX 0xf2
#define SINGLE_PREFIX 0xf3
#define TWO_BYTE_OPCODE 0x0f

static const char registers[][4] = { "ax", "cx", "dx",	"bx",  "sp",  "bp",  "si",  "di",
				     "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" };

static struct fetch in_register(unsigned int number, bool is_extended)
{
	return (struct fetch){ .kind = FETCH_REGISTER,
			       .base = registers[(number & 7) + 8 * is_extended] };
}

/* The operand that a ModRM byte names beside its register. One with an index is unavailable. */
static struct fetch decode_operand(struct cursor *code, uint8_t modrm, uint8_t rex)
{
	unsigned int mode = modrm >> 6, base = modrm & 7;
	uint8_t sib = base == 4 && mode != 3 ? cursor_u8(code) : 0;
	bool has_sib = base == 4, has_index = has_sib && ((sib >> 3 & 7) != 4 || rex & REX_X);
	struct fetch fetch;

	if (mode == 3)
		return in_register(base, rex & REX_B);
	base = has_sib ? sib & 7 : base;
	fetch = in_register(base, rex & REX_B);
	fetch.kind = has_index ? FETCH_UNAVAILABLE : FETCH_MEMORY;
	if (mode == 1)
		fetch.offset = (int64_t)bits_extend(cursor_u8(code), 1, true);
	else if (mode == 2 || base == 5)
		fetch.offset = (int32_t)cursor_u32(code);
	if (mode == 0 && base == 5) {
		fetch.base = NULL;
		fetch.anchor = has_sib ? ANCHOR_ABSOLUTE : ANCHOR_FILE;
	}
	return fetch;
}

/* movzx and movsx, and the moves to and from a vector register. None copies an operand as it is. */
static bool decode_two_byte(struct cursor *code, uint8_t prefix, uint8_t rex, struct move *move)
{
	const uint8_t opcode = cursor_u8(code), modrm = cursor_u8(code);
	const struct fetch operand = decode_operand(code, modrm, rex);

	if ((opcode & 0xf6) == 0xb6) {
		move->to = in_register(modrm >> 3, rex & REX_R);
		return true;
	}
	if ((opcode == 0x11 || opcode == 0x29) && operand.kind != FETCH_REGISTER)
		move->to = operand;
	move->size = prefix == SINGLE_PREFIX ? 4 : prefix == DOUBLE_PREFIX ? 8 : 16;
	return (opcode & 0xfe) == 0x10 || (opcode & 0xfe) == 0x28;
}

static bool decode_move(struct cursor *code, struct move *move)
{
	uint8_t opcode = cursor_u8(code), prefix = 0, rex = 0, modrm;
	struct fetch named;

	if (opcode == OPERAND_SIZE_PREFIX || opcode == DOUBLE_PREFIX || opcode == SINGLE_PREFIX) {
		prefix = opcode;
		opcode = cursor_u8(code);
	}
	move->size = prefix == OPERAND_SIZE_PREFIX ? 2 : 4;
	if ((opcode & 0xf0) == 0x40) {
		rex = opcode;
		opcode = cursor_u8(code);
	}
	move->size = rex & REX_W ? 8 : move->size;
	if ((opcode & 0xf8) == 0xb8) { /* mov $constant, register */
		move->to = in_register(opcode, rex & REX_B);
		return cursor_bytes(code, move->size);
	}
	if (opcode == TWO_BYTE_OPCODE)
		return decode_two_byte(code, prefix, rex, move);
	modrm = cursor_u8(code);
	named = in_register(modrm >> 3, rex & REX_R);
	move->to = move->from = decode_operand(code, modrm, rex);
	switch (opcode) {
	case 0x89: /* mov register, operand */
		move->from = named;
		return true;
	case 0x8b: /* mov operand, register */
	case 0x8d: /* lea */
		move->takes_address = opcode == 0x8d;
		move->to = named;
		return true;
	case 0x63: /* movsxd */
		move->from = (struct fetch){ 0 };
		move->to = named;
		return true;
	case 0x88: /* mov of one byte from a register, and then from a constant */
	case 0xc6:
		move->from = (struct fetch){ 0 };
		move->size = 1;
		return move->to.kind != FETCH_REGISTER && (opcode == 0x88 || cursor_bytes(code, 1));
	case 0xc7: /* mov $constant, operand */
		move->from = (struct fetch){ 0 };
		return cursor_bytes(code, MIN(move->size, 4));
	case 0x83: /* arithmetic with a small constant */
		move->from = (struct fetch){ 0 };
		return cursor_bytes(code, 1);
	default: /* add, or, and, sub, xor and the like, in either direction */
		move->from = (struct fetch){ 0 };
		move->to = opcode & 2 ? named : move->to;
		return opcode < 0x40 && (opcode & 5) == 1;
	}
}

bool x86_moves_decode(struct cursor code, uint64_t address, struct moves *moves)
{
	const uint64_t end = address + code.left;

	for (moves->count = 0; code.left; moves->count++) {
		struct move move = { .address = end - code.left };

		if (moves->count == MOVES_MAX || !decode_move(&code, &move) || code.overrun)
			return false;
		/* The processor counts from the next instruction. */
		if (move.from.anchor == ANCHOR_FILE)
			move.from.offset = (int64_t)((uint64_t)move.from.offset + end - code.left);
		moves->items[moves->count] = move;
	}
	return true;
}

const struct move *moves_find_source(const struct moves *moves, size_t *position,
				     const struct fetch *fetch, uint32_t size)
{
	if (!fetch->base || fetch->shift || fetch->kind == FETCH_INDEXED)
		return NULL;
	while (*position) {
		const struct move *move = &moves->items[--*position];
		uint64_t distance = (uint64_t)move->to.offset - (uint64_t)fetch->offset;

		if (!move->to.base || strcmp(move->to.base, fetch->base) != 0)
			continue;
		if (move->to.kind == fetch->kind && !distance && move->size == size)
			return move->from.kind == FETCH_UNAVAILABLE ? NULL : move;
		if (move->to.kind == FETCH_REGISTER ||
		    (fetch->kind == FETCH_MEMORY && (distance < size || -distance < move->size)))
			return NULL;
	}
	return NULL;
}
