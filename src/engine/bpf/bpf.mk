# A .bpf.c file becomes an object for the kernel, which the assembler embeds in sdt. It is the same
# for every architecture, so it is built with this machine's headers also in a cross build.
BPF_FOLDER := $(BUILD)/obj/bpf
BPF_OBJECTS := $(patsubst src/engine/bpf/%.c,$(BPF_FOLDER)/%.o,$(wildcard src/engine/bpf/*.bpf.c))
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -Isrc -idirafter /usr/include/$(shell uname -m)-linux-gnu

# The loader and the verifier need the types that -g describes.
$(BPF_FOLDER)/%.bpf.o: src/engine/bpf/%.bpf.c $(wildcard src/engine/bpf/*.bpf.h) src/engine/bpf/tables.h
	@mkdir -p $(@D)
	$(BPF_CLANG) $(BPF_FLAGS) -O2 -g -fdebug-compilation-dir=. -Wall $(WERROR) -c -o $@ $<

# The names of system calls, as initialisers of an array. Only x86 has the second header.
$(BPF_FOLDER)/native_syscalls.h:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' >$@
	test -s $@

$(BPF_FOLDER)/i386_syscalls.h:
	@mkdir -p $(@D)
	printf '#ifdef __x86_64__\n#include <asm/unistd_32.h>\n#endif\n' | $(CC) -dM -E - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' >$@

$(BUILD)/obj/src/engine/bpf/off_cpu.o: $(BPF_FOLDER)/native_syscalls.h $(BPF_FOLDER)/i386_syscalls.h

ifeq ($(WITH_BPF),yes)
$(filter $(BUILD)/obj/src/engine/bpf/%,$(CORE_OBJECTS)): $(BPF_OBJECTS)
lint: private SDT_CPPFLAGS += -I$(BPF_FOLDER)
$(BUILD)/obj/src/engine/bpf/%.o: private SDT_CPPFLAGS += -I$(BPF_FOLDER)
endif
