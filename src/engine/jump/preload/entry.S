/*
 * jump_entry is what a site's stub calls. It lays the registers out as the kernel's struct pt_regs,
 * calls jump_hit(), and restores them. No code behind it touches a vector register. To an unwinder
 * it looks like a signal that came at the site.
 *
 * A wrapper calls before_NAME() with the arguments, and jumps to the function that this gives, so
 * that the function sees its caller's own stack.
 */
.macro function name
	.text
	.balign 16
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

#if defined(__x86_64__)

#define FRAME (21 * 8)
#define RED_ZONE 128
#define CFA (FRAME + 8 + RED_ZONE)
#define HEAD_TO_RETURN 27

.hidden jump_entry
function jump_entry
	.cfi_signal_frame
	.cfi_undefined rip
	endbr64
	lea -16(%rsp), %rsp
	pushfq
	lea -24(%rsp), %rsp
	.irp name, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
	push %\name
	.endr
	lea CFA(%rsp), %rax
	mov %rax, 19 * 8(%rsp)
	mov FRAME(%rsp), %rsi
	sub $HEAD_TO_RETURN, %rsi
	movslq 12(%rsi), %rax
	add %rsi, %rax
	mov %rax, 16 * 8(%rsp)
	mov %rsp, %rbx
	.cfi_def_cfa rbx, CFA
	.set at, -CFA
	.irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
	.cfi_offset \name, at
	.set at, at + 8
	.endr
	.cfi_offset rip, 16 * 8 - CFA
	mov %rsp, %rdi
	and $-16, %rsp
	testb $4, 18 * 8 + 1(%rbx) /* the direction flag */
	jnz 2f
	call jump_hit
	/* popfq is slow, and only the arithmetic flags have changed: overflow first, then the rest. */
	movzwl 18 * 8(%rbx), %eax
	xchg %al, %ah
	and $8, %al
	add $0x7f, %al
	sahf
1:	.cfi_remember_state
	.cfi_undefined rip
	lea 5 * 8(%rbx), %rsp /* jump_hit() has kept those five */
	.irp name, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
	pop %\name
	.endr
	lea 48(%rsp), %rsp
	ret
	.cfi_restore_state
2:	cld
	call jump_hit
	push 18 * 8(%rbx)
	popfq
	jmp 1b
end jump_entry

.hidden raw_syscall
function raw_syscall
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	mov %r8, %r10
	mov %r9, %r8
	mov 8(%rsp), %r9
	syscall
	ret
end raw_syscall

.macro wrapper name
function \name
	endbr64
	.irp saved, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\saved
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rdi
	call before_\name
	mov %rax, %r11
	.irp saved, rdi, rsi, rdx, rcx, r8, r9, rax
	pop %\saved
	.cfi_adjust_cfa_offset -8
	.endr
	jmp *%r11
end \name
.endm

#elif defined(__aarch64__)

#define FRAME (36 * 8) /* the last words keep the way back to the stub */
#define CFA (FRAME + 16)
#define HEAD_TO_RETURN 28

.macro pairs operation
	\operation x0, x1, [sp, 0]
	\operation x2, x3, [sp, 16]
	\operation x4, x5, [sp, 32]
	\operation x6, x7, [sp, 48]
.endm

.macro all_pairs operation
	pairs \operation
	\operation x8, x9, [sp, 64]
	\operation x10, x11, [sp, 80]
	\operation x12, x13, [sp, 96]
	\operation x14, x15, [sp, 112]
	\operation x16, x17, [sp, 128]
	\operation x18, x19, [sp, 144]
	\operation x20, x21, [sp, 160]
	\operation x22, x23, [sp, 176]
	\operation x24, x25, [sp, 192]
	\operation x26, x27, [sp, 208]
	\operation x28, x29, [sp, 224]
.endm

/* The stub has pushed x16 and x30, and pops them itself. */
.hidden jump_entry
function jump_entry
	.cfi_signal_frame
	.cfi_return_column 32
	.cfi_undefined 32
	hint 34 /* bti c */
	sub sp, sp, FRAME
	all_pairs stp
	ldp x2, x3, [sp, FRAME]
	add x4, sp, CFA
	str x2, [sp, 16 * 8]
	stp x3, x4, [sp, 30 * 8]
	sub x1, x30, HEAD_TO_RETURN
	ldrsw x2, [x1, 12]
	add x2, x2, x1
	mrs x3, nzcv
	stp x2, x3, [sp, 32 * 8]
	str x30, [sp, 34 * 8]
	.cfi_def_cfa sp, CFA
	.irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 32
	.cfi_offset \n, \n * 8 - CFA
	.endr
	mov x0, sp
	bl jump_hit
	.cfi_undefined 32
	ldp x3, x30, [sp, 33 * 8]
	msr nzcv, x3
	all_pairs ldp
	add sp, sp, FRAME
	ret
end jump_entry

/* A system call clears the parts of SVE's registers that the older ones lack. */
.arch_extension sve
.macro vectors operation
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\operation p\n, [sp, \n, mul vl]
	\operation z\n, [sp, \n + 3, mul vl]
	.endr
	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	\operation z\n, [sp, \n + 3, mul vl]
	.endr
.endm

.hidden raw_syscall
function raw_syscall
	mov x8, x0
	mov x0, x1
	mov x1, x2
	mov x2, x3
	mov x3, x4
	mov x4, x5
	mov x5, x6
	adrp x9, has_sve
	ldrb w9, [x9, :lo12:has_sve]
	cbnz w9, 1f
	svc 0
	ret
1:	mov x9, sp
	.cfi_def_cfa_register x9
	addvl sp, sp, -32
	addvl sp, sp, -3
	vectors str
	rdffr p0.b
	str p0, [sp, 16, mul vl]
	svc 0
	ldr p0, [sp, 16, mul vl]
	wrffr p0.b
	vectors ldr
	mov sp, x9
	ret
end raw_syscall

.macro wrapper name
function \name
	hint 34
	sub sp, sp, 80
	.cfi_adjust_cfa_offset 80
	pairs stp
	str x30, [sp, 64]
	.cfi_offset x30, -16
	mov x0, sp
	bl before_\name
	mov x16, x0
	pairs ldp
	ldr x30, [sp, 64]
	add sp, sp, 80
	.cfi_adjust_cfa_offset -80
	.cfi_restore x30
	br x16
end \name
.endm

#endif

wrapper vfork
wrapper clone
wrapper syscall
wrapper dlmopen
wrapper system
wrapper popen

.section .note.GNU-stack, "", %progbits
