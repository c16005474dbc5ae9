UNIT_SOURCES := $(sort $(shell find tests/unit -name 'test_*.c'))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
PYTHON ?= python3

$(BUILD)/unit/%: tests/unit/%.c $(BUILD)/core.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(BUILD)/core.a $(SDT_LIBS) -lcmocka

.PHONY: test-programs test test-sanitized lint format
test-programs: $(BUILD)/sdt $(UNIT_TESTS)

# ONLY=word runs the tests whose names contain the word.
test: all test-programs
	$(SUDO) $(PYTHON) -B tests/run.py --build $(BUILD) $(ONLY)

test-sanitized:
	$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all'

ALL_CODE = $(shell find src include probe-cache tests docs -name '*.[ch]' -o -name '*.cc' | sort)
FILES ?= $(ALL_CODE)

format:
	clang-format -i $(FILES)

lint: all
	clang-format --dry-run -Werror $(FILES)
	printf '%s\n' $(filter %.c,$(FILES)) | xargs -r -P$$(nproc) -I{} \
		clang-tidy --quiet {} -- -std=gnu11 $(SDT_CPPFLAGS)
	printf '%s\n' $(filter %.cc,$(FILES)) | xargs -r -I{} clang-tidy --quiet {} --
	shellcheck .ci/run .ci/quickstart tests/vm/guest.sh
	shellcheck --shell=bash src/packaging/completion/sdt.bash

-include $(UNIT_TESTS:=.d)
