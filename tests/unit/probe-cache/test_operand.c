#include <inttypes.h>

#include "../unit.h"
#include "base/buf.h"
#include "probe-cache/operand/operand.h"

/* The site is at 0x401100, which is 0x1100 in the file. Every symbol is at 0x404000. */
static const struct symbol_value fixed = { NULL, 0x404000, 0x403000, true };
static const struct symbol_value movable = { NULL, 0x404000, 0x403000, false };

static void put_memory(struct buf *out, const struct fetch *fetch)
{
	const char *anchor = fetch->anchor == ANCHOR_FILE ? "file" : "zero";

	buf_printf(out, "[%s%+" PRId64, fetch->anchor == ANCHOR_REGISTER ? fetch->base : anchor,
		   fetch->offset);
	if (fetch->kind == FETCH_INDEXED)
		buf_printf(out, " %s.%c%d*%d", fetch->index, fetch->index_signed ? 's' : 'u',
			   fetch->index_size, fetch->scale);
	buf_puts(out, fetch->may_wrap ? " wraps]" : "]");
}

static void put_operand(struct buf *out, const struct operand *operand)
{
	const struct fetch *fetch = &operand->fetch;

	buf_printf(out, "%s%" PRIu32 " ",
		   operand->is_float	? "f"
		   : operand->is_signed ? "s"
					: "u",
		   operand->size);
	if (fetch->kind == FETCH_UNAVAILABLE)
		buf_printf(out, "null: %s", fetch->reason);
	else if (fetch->kind == FETCH_CONSTANT)
		buf_printf(out, "=%" PRIx64, fetch->constant);
	else if (fetch->kind == FETCH_REGISTER)
		buf_printf(out, "%s%s", fetch->base, fetch->shift == 8 ? ">>8" : "");
	else
		put_memory(out, fetch);
}

/* A description that ends in "..." need only start the real one. */
static void check_with(enum arch arch, const struct symbol_value *symbol, const char *text,
		       const char *expected)
{
	struct binary binary = { .arch = arch, .pointer_size = arch == ARCH_I386 ? 4 : 8 };
	struct site site = { .operand_text = text, .address = 0x401100, .offset = 0x1100 };
	const char *dots = strstr(expected, "...");
	struct location locations[OPERANDS_MAX];
	AUTO(buf) found = { 0 };

	assert_ok(operands_parse(&binary, &site, locations));
	for (uint8_t i = 0; i < site.operand_count; i++) {
		operand_plan(&binary, &site, &locations[i],
			     locations[i].symbol.size ? symbol : NULL, &site.operands[i]);
		buf_puts(&found, i ? "; " : "");
		put_operand(&found, &site.operands[i]);
	}
	if (site.unsafe)
		buf_puts(&found, "; unsafe");
	if (dots ? strncmp(buf_text(&found), expected, dots - expected) != 0
		 : strcmp(buf_text(&found), expected) != 0)
		fail_msg("'%s' gives '%s', not '%s'", text, buf_text(&found), expected);
	arena_release(&binary.arena);
}

#define X86_64(text, expected) check_with(ARCH_X86_64, &fixed, text, expected)
#define I386(text, expected) check_with(ARCH_I386, &fixed, text, expected)
#define AARCH64(text, expected) check_with(ARCH_AARCH64, &movable, text, expected)

TEST(lists_are_split_at_blanks_outside_brackets)
{
	X86_64("", "");
	X86_64(":", "");
	X86_64("  8@%rax \t -4@8( %rbx , %rcx , 4 ) ", "u8 ax; s4 [bx+8 cx.u8*4]");
	AARCH64("8@[x0], 8 4@w1", "u8 null: " REASON_SYNTAX "; u4 x1");
	X86_64("1@$1 1@$2 1@$3 1@$4 1@$5 1@$6 1@$7 1@$8 1@$9 1@$10 1@$11 1@$12 1@$13",
	       "u1 =1; u1 =2; u1 =3; u1 =4; u1 =5; u1 =6; u1 =7; u1 =8; u1 =9; u1 =a; u1 =b; "
	       "u1 =c; unsafe");
}

TEST(registers_of_every_width)
{
	X86_64("8@%rdi -4@%r9d 2@%r15w -1@%sil 1@%r8b 1@%ch",
	       "u8 di; s4 r9; u2 r15; s1 si; u1 r8; u1 cx>>8");
	X86_64("8@%eax 1@%rdx 8f@%rdx", "u8 ax; u1 dx; f8 dx");
	X86_64("8@%xmm1", "u8 null: " REASON_VECTOR);
	X86_64("16f@%st(1) 4@%edx", "f16 null: " REASON_VECTOR "; u4 dx");
	X86_64("-16@%rax", "s16 null: it spans two...");
	X86_64("2@%ah", "u2 null: it spans two...");
	X86_64("3@%eax", "u3 null...");
	I386("-4@%eax 1@%esi", "s4 ax; u1 si");
	I386("-8@%eax", "s8 null: it spans two...");
	I386("4@%r8d", "u4 null...");
	AARCH64("8@x0 -4@w19 8@sp 8@lr 8@fp 8@xzr", "u8 x0; s4 x19; u8 sp; u8 x30; u8 x29; u8 =0");
	AARCH64("8f@v0", "f8 null: " REASON_VECTOR);
	AARCH64("8@x31", "u8 null: " REASON_SYNTAX);
}

TEST(a_missing_size_is_the_natural_one)
{
	X86_64("%eax %bl 8(%rsp) $-2 $7", "u4 ax; u1 bx; u8 [sp+8]; s8 =fffffffffffffffe; u8 =7");
	I386("-8(%ebp)", "u4 [bp-8]");
	X86_64("0@(%rax)", "u0 null...");
}

TEST(constants_of_any_size)
{
	X86_64("8@$4294967296 -4@$-1 4@$-1 1@$0x1ff 2@$010",
	       "u8 =100000000; s4 =ffffffffffffffff; u4 =ffffffff; u1 =ff; u2 =8");
	X86_64("8@$18446744073709551615 -8@$-9223372036854775808",
	       "u8 =ffffffffffffffff; s8 =8000000000000000");
	X86_64("16@$0", "u16 null: it is a constant of more...");
	X86_64("16@$0x10000000000000000", "u16 null...");
	X86_64("8f@$2.5e+0 4f@$0x3fc00000 4f@$-1.5",
	       "f8 =4004000000000000; f4 =3fc00000; f4 =bfc00000");
	AARCH64("-4@-1 4@#5 8f@1.0e+0", "s4 =ffffffffffffffff; u4 =5; f8 =3ff0000000000000");
}

TEST(every_addressing_form)
{
	X86_64("8@(%rsp) -4@-0x14(%rbp) 24@(%rdi)", "u8 [sp+0]; s4 [bp-20]; u24 [di+0]");
	X86_64("-4@8(%rax,%rbx,4) 1@(%rax,%rbx)", "s4 [ax+8 bx.u8*4]; u1 [ax+0 bx.u8*1]");
	X86_64("4@8(,%rbx,1) 4@4096(,%rbx,8)", "u4 [bx+8]; u4 [zero+4096 bx.u8*8]");
	X86_64("4@%ds:4(%rax) 4@65536", "u4 [ax+4]; u4 [zero+65536]");
	X86_64("4@65536", "u4 null: a bare number...");
	X86_64("4@(%rax,%rbx,3)", "u4 null: " REASON_SYNTAX);
	X86_64("4@(%rax", "u4 null: " REASON_SYNTAX);
	X86_64("4@(%eax)", "u4 null: sdt cannot form...");
	X86_64("4@16(%rip)", "u4 null...");
	X86_64("4@1f(%rip)", "u4 null: " REASON_SYNTAX);
	I386("4@4294967292(%eax) 4@-16", "u4 [ax-4]; u4 [zero+4294967280]");
	AARCH64("-4@[sp, 112] 8@[x8] 8@[x29, #-16]", "s4 [sp+112]; u8 [x8+0]; u8 [x29-16]");
	AARCH64("1@[x0, x1] 4@[x0, x1, lsl 2] 4@[x0, w1, sxtw #2] 1@[x0, w1, uxtw]",
		"u1 [x0+0 x1.u8*1]; u4 [x0+0 x1.u8*4]; u4 [x0+0 x1.s4*4]; u1 [x0+0 x1.u4*1]");
	AARCH64("8@[x0, 8]!", "u8 null: " REASON_SYNTAX);
}

TEST(symbols_with_offsets)
{
	X86_64("-4@tbl+8(%rip) -4@8+tbl(%rip) 4@tbl-4(%rip) 4@n.0(%rip)",
	       "s4 [file+16392]; s4 [file+16392]; u4 [file+16380]; u4 [file+16384]");
	X86_64("4@tbl(,%rax,4) 1@tbl+1(%rax) 8@$tbl+2",
	       "u4 [file+16384 ax.u8*4]; u1 [ax+4210689]; u8 =404002");
	check_with(ARCH_X86_64, &movable, "8@$tbl", "u8 null: it needs the absolute...");
	check_with(ARCH_X86_64, &movable, "8@tbl(%rax)", "u8 null: it needs the absolute...");
	X86_64("4@a-b(%rip)", "u4 null: " REASON_SYNTAX);
	X86_64("8@tbl@GOTPCREL(%rip)", "u8 null: it names a linker's...");
	I386("4@tbl 4@si 4@tbl(%eax)", "u4 [file+16384]; u4 [file+16384]; u4 [ax+4210688 wraps]");
	I386("4@tbl@GOTOFF+4(%ebx) 4@8+tbl@GOTOFF(%ebx,%eax,4)",
	     "u4 [bx+4100]; u4 [bx+4104 ax.u4*4]");
	AARCH64("4@[x0, #:lo12:tbl+4]", "u4 [x0+4]");
}

TEST(thread_local_variables_are_null)
{
	X86_64("-4@%fs:own@tpoff", "s4 null: " REASON_THREAD_LOCAL);
	X86_64("-4@%fs:(%rax)", "s4 null: " REASON_THREAD_LOCAL);
	X86_64("-4@own@dtpoff(%rax)", "s4 null: " REASON_THREAD_LOCAL);
	I386("-4@%gs:own@ntpoff", "s4 null: " REASON_THREAD_LOCAL);
	AARCH64("4@[x0, :tprel_lo12_nc:own]", "u4 null: " REASON_THREAD_LOCAL);
}

TEST(intel_syntax)
{
	X86_64("-4@edi -4@5 8@QWORD PTR [rbp-24] 4@DWORD PTR -20[rbp]",
	       "s4 di; s4 =5; u8 [bp-24]; u4 [bp-20]");
	X86_64("4@DWORD PTR tbl[rip+8] 4@DWORD PTR [rax+8+rbx*4] 4@dword ptr [rax + 4*rbx]",
	       "u4 [file+16392]; u4 [ax+8 bx.u8*4]; u4 [ax+0 bx.u8*4]");
	X86_64("4@65536 -4@-1", "u4 =10000; s4 =ffffffffffffffff");
	X86_64("4@DWORD PTR fs:own@tpoff 8@xmm0",
	       "u4 null: " REASON_THREAD_LOCAL "; u8 null: " REASON_VECTOR);
}

TEST(other_architectures_keep_their_sizes)
{
	check_with(ARCH_OTHER, &fixed, "-4@8(%r31)", "s4 null: sdt does not read...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_are_split_at_blanks_outside_brackets),
		cmocka_unit_test(registers_of_every_width),
		cmocka_unit_test(a_missing_size_is_the_natural_one),
		cmocka_unit_test(constants_of_any_size),
		cmocka_unit_test(every_addressing_form),
		cmocka_unit_test(symbols_with_offsets),
		cmocka_unit_test(thread_local_variables_are_null),
		cmocka_unit_test(intel_syntax),
		cmocka_unit_test(other_architectures_keep_their_sizes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
