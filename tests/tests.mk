UNIT_SOURCES := $(sort $(shell find tests/unit -name 'test_*.c'))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
PYTHON ?= python3

$(BUILD)/unit/%: tests/unit/%.c $(BUILD)/core.a
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(BUILD)/core.a $(SDT_LIBS) -lcmocka

.PHONY: test-programs test test-sanitized lint lint-scripts format
test-programs: $(BUILD)/sdt $(UNIT_TESTS)

# ONLY=word runs the tests whose names contain the word, and JOBS=N runs N at a time.
test: all test-programs
	$(SUDO) $(PYTHON) -B tests/run.py --build $(BUILD) $(JOBS:%=--jobs %) $(ONLY)

test-sanitized:
	$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all'

ALL_CODE = $(shell find src include probe-cache tests docs -name '*.[ch]' -o -name '*.cc' | sort)
FILES ?= $(ALL_CODE)

format:
	clang-format -i $(FILES)

# Python and JavaScript, but for the files that are older than these checks.
LINT_EXEMPT = $(shell cat .ci/lint-exempt)
SCRIPTS = $(filter-out $(LINT_EXEMPT),$(sort $(shell find src tests docs -name '*.py' -o -name '*.js')))
PAGE_SCRIPTS = $(filter src/%.js,$(SCRIPTS))

lint-scripts:
	$(if $(filter %.py,$(SCRIPTS)),flake8 --max-line-length=120 $(filter %.py,$(SCRIPTS)))
	$(if $(filter %.js,$(SCRIPTS)),NODE_PATH=/usr/share/nodejs eslint -f unix --no-eslintrc -c .ci/eslint.json \
		$(filter %.js,$(SCRIPTS)))
	$(if $(PAGE_SCRIPTS),tsc --allowJs --checkJs --noEmit --strict --target es2020 $(PAGE_SCRIPTS))

lint: all lint-scripts
	clang-format --dry-run -Werror $(FILES)
	printf '%s\n' $(filter-out %.bpf.c,$(filter %.c,$(FILES))) | xargs -r -P$$(nproc) -I{} \
		clang-tidy --quiet {} -- -std=gnu11 $(SDT_CPPFLAGS)
	printf '%s\n' $(filter %.bpf.c,$(FILES)) | xargs -r -I{} \
		clang-tidy --quiet --checks=-misc-unused-parameters {} -- $(BPF_FLAGS) -O2 -g
	printf '%s\n' $(filter %.cc,$(FILES)) | xargs -r -I{} clang-tidy --quiet {} --
	shellcheck .ci/run .ci/quickstart tests/vm/guest.sh
	shellcheck --shell=bash src/packaging/completion/sdt.bash

-include $(UNIT_TESTS:=.d)
