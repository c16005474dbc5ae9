# A .bpf.c file becomes an object for the kernel, which the assembler embeds in sdt. It is the same
# for every architecture, so it is built with this machine's headers also in a cross build.
BPF_FOLDER := $(BUILD)/obj/bpf
BPF_OBJECTS := $(patsubst src/engine/bpf/%.c,$(BPF_FOLDER)/%.o,$(wildcard src/engine/bpf/*.bpf.c))
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -Isrc -idirafter /usr/include/$(shell uname -m)-linux-gnu

# The loader and the verifier need the types that -g describes.
$(BPF_FOLDER)/%.bpf.o: src/engine/bpf/%.bpf.c $(wildcard src/engine/bpf/*.bpf.h) src/engine/bpf/tables.h \
		src/engine/fetch_tables.h src/stack/runtime/python_frames.h
	@mkdir -p $(@D)
	$(BPF_CLANG) $(BPF_FLAGS) -O2 -g -fdebug-compilation-dir=. -Wall $(WERROR) -c -o $@ $<

ifeq ($(WITH_BPF),yes)
$(filter $(BUILD)/obj/src/engine/bpf/%,$(CORE_OBJECTS)): $(BPF_OBJECTS)
lint: private SDT_CPPFLAGS += -I$(BPF_FOLDER)
$(BUILD)/obj/src/engine/bpf/%.o: private SDT_CPPFLAGS += -I$(BPF_FOLDER)
endif
