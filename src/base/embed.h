/* Files of the source tree, built into the program. */
#pragma once

/*
 * Defines `name` as the file's bytes, and `name_end` as a NUL after them. The compiler does not
 * list the file as a dependency, so the folder's .mk file must.
 */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n"                                                           \
		".globl " #name "\n"                                                               \
		".globl " #name "_end\n"                                                           \
		".hidden " #name "_end\n"                                                          \
		".balign 8\n"                                                                      \
		".hidden " #name "\n" #name ":\n"                                                  \
		".incbin \"" path "\"\n" #name "_end:\n"                                           \
		".byte 0\n"                                                                        \
		".popsection");                                                                    \
	extern const char name##_end[] __attribute__((visibility("hidden")));                      \
	extern const char(name)[] __attribute__((visibility("hidden")))
