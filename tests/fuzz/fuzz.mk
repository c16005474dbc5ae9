# tests/fuzz/fuzz_NAME.c is a libFuzzer target, with its seeds in tests/fuzz/seeds/NAME.
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -timeout=10 -rss_limit_mb=2048 -print_final_stats=1
FUZZ_ENV := LSAN_OPTIONS=suppressions=tests/fuzz/leaks.supp

$(BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/core.a
	$(COMPILE) -fsanitize=fuzzer -o $@ $< $(BUILD)/core.a $(SDT_LIBS)

.PHONY: fuzzers fuzz fuzz-replay
fuzzers:
	$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' \
		$(FUZZ:%=$(FUZZ_BUILD)/fuzz_%)

# What a run finds is kept under the build folder, never among the seeds.
fuzz: $(FUZZ:%=fuzz-run-%)
fuzz-run-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_ENV) $(FUZZ_BUILD)/fuzz_$* $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$* tests/fuzz/seeds/$* \
		2>$(FUZZ_BUILD)/$*.log || { tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@echo "$*: $$(grep '^Done' $(FUZZ_BUILD)/$*.log)"

fuzz-replay: fuzzers
	for name in $(FUZZ); do \
		$(FUZZ_ENV) $(FUZZ_BUILD)/fuzz_$$name $(FUZZ_FLAGS) -runs=0 tests/fuzz/seeds/$$name \
			2>$(FUZZ_BUILD)/$$name.log || { cat $(FUZZ_BUILD)/$$name.log; exit 1; }; \
	done

-include $(wildcard $(BUILD)/fuzz_*.d)
