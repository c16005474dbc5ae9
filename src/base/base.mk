SYSCALL_FOLDER := $(BUILD)/obj/syscalls

# The names of system calls, as initialisers of an array. Only x86 has the second header.
$(SYSCALL_FOLDER)/native_syscalls.h:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' >$@
	test -s $@

$(SYSCALL_FOLDER)/i386_syscalls.h:
	@mkdir -p $(@D)
	printf '#ifdef __x86_64__\n#include <asm/unistd_32.h>\n#endif\n' | $(CC) -dM -E - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' >$@

$(BUILD)/obj/src/base/syscalls.o: $(SYSCALL_FOLDER)/native_syscalls.h $(SYSCALL_FOLDER)/i386_syscalls.h
lint $(BUILD)/obj/src/base/syscalls.o: private SDT_CPPFLAGS += -I$(SYSCALL_FOLDER)
