VERSION := 0.2.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
# Put before the steps that need root, as in 'make test SUDO=sudo'.
SUDO ?=

.DEFAULT_GOAL := all
PACKAGES := libelf libdw libtraceevent libzstd liblzma zlib

# The BPF engine is built if libbpf 1.0 and a clang for BPF are there. WITH_BPF=no leaves it out.
BPF_CLANG ?= clang
ifndef WITH_BPF
WITH_BPF := $(shell $(PKG_CONFIG) --atleast-version=1.0 libbpf 2>/dev/null && \
	$(BPF_CLANG) -target bpf -mcpu=v3 -E -xc /dev/null >/dev/null 2>&1 && echo yes || echo no)
endif
ifeq ($(WITH_BPF),yes)
PACKAGES += libbpf
LEFT_OUT := src/engine/bpf/absent.c
else
LEFT_OUT := $(filter-out %/absent.c,$(wildcard src/engine/bpf/*.c))
endif

# The jump engine is built for arm64, and for x86-64 if Zydis 4 is there. WITH_JUMP=no leaves it out.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ifndef WITH_JUMP
WITH_JUMP := $(shell test $(MACHINE) = aarch64 || { test $(MACHINE) = x86_64 && \
	$(CC) $(CPPFLAGS) -E -xc -include Zydis/Encoder.h /dev/null >/dev/null 2>&1; } && echo yes || echo no)
endif
ifeq ($(WITH_JUMP),yes)
LEFT_OUT += src/engine/jump/absent.c $(filter-out %_$(MACHINE).c,$(wildcard src/engine/jump/code_*.c))
JUMP_LIBS := $(if $(filter x86_64,$(MACHINE)),-lZydis) -ldl
else
LEFT_OUT += $(filter-out %/absent.c,$(wildcard src/engine/jump/*.c))
endif
LEFT_OUT += src/engine/jump/preload/%

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wundef -Wvla -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough $(WERROR)
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null))
SDT_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DSDT_VERSION='"$(VERSION)"' \
	-Isrc -Iinclude -I. $(PACKAGE_CFLAGS)
SDT_CFLAGS := -std=gnu11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(SANITIZE)
# libc has ldexp and frexp too, so an optimised build need not load libm.
SDT_LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null) $(JUMP_LIBS) \
	-liberty -lc -lm

COMPILE = $(CC) $(SDT_CPPFLAGS) $(CPPFLAGS) $(SDT_CFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SDT_CFLAGS) $(CFLAGS) $(LDFLAGS)

# A .bpf.c file is built for the kernel, by rules in its folder.
SOURCES := $(filter-out $(LEFT_OUT),$(sort $(shell find probe-cache src -name '*.c' ! -name '*.bpf.c')))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter src/cli/%,$(SOURCES)))
CORE_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out src/cli/%,$(SOURCES)))

.PHONY: all clean demo
.DELETE_ON_ERROR:
all: $(BUILD)/sdt

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# These hold the version.
$(addprefix $(BUILD)/obj/src/,cli/main.o lib/public_error.o record/recording.o): Makefile

$(BUILD)/core.a: $(CORE_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/sdt: $(CLI_OBJECTS) $(BUILD)/core.a
	$(LINK) -o $@ $^ $(SDT_LIBS) $(shell $(PKG_CONFIG) --libs ncursesw)

# A probe on a private copy cannot slow anyone else's Python.
demo: $(BUILD)/sdt
	mkdir -p $(BUILD)/demo
	cp /usr/bin/python3.11 $(BUILD)/demo/
	$(BUILD)/sdt record -o $(BUILD)/demo/sdt.evtr -e 'python:import*' -- \
		$(BUILD)/demo/python3.11 -I -c 'import argparse, decimal, json'
	$(BUILD)/sdt report $(BUILD)/demo/sdt.evtr

clean:
	rm -rf $(BUILD)

# A folder with rules of its own keeps them in a .mk file.
include $(sort $(shell find src tests -name '*.mk'))

-include $(CLI_OBJECTS:.o=.d) $(CORE_OBJECTS:.o=.d)
