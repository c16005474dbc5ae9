# The library runs between any two instructions of a program. So it is built with flags of its own,
# without sanitizers, and without the vector registers, which its stubs do not save. valgrind
# 3.19 gives up on a process that loads clang's DWARF 5.
ifeq ($(WITH_JUMP),yes)
PRELOAD_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard src/engine/jump/preload/*.[cS]))
PRELOAD_FLAGS := -O2 -gdwarf-4 -std=gnu11 -fPIC -fvisibility=hidden -ffreestanding -fno-stack-protector \
	-U_FORTIFY_SOURCE -fasynchronous-unwind-tables -ftls-model=initial-exec -mgeneral-regs-only \
	$(if $(filter aarch64,$(MACHINE)),-mno-outline-atomics)

$(PRELOAD_OBJECTS): $(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Isrc $(PRELOAD_FLAGS) $(WARNINGS) -MMD -MP -c -o $@ $<

$(BUILD)/libsdt-jump.so: $(PRELOAD_OBJECTS)
	$(CC) $(LDFLAGS) -shared -nostartfiles -Wl,-z,initfirst,-z,now,-z,defs,--as-needed -o $@ $^ -ldl

$(BUILD)/sdt: | $(BUILD)/libsdt-jump.so

-include $(PRELOAD_OBJECTS:.o=.d)
endif
