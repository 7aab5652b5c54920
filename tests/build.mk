# tests/NAME_test.c is one cmocka program. `make test TESTS="a b"` runs only those.
.PHONY: test test-gnuplot

TESTS ?= $(patsubst tests/%_test.c,%,$(wildcard tests/*_test.c))

$(call archive,support): $(call objects,$(wildcard tests/support/*.c))

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(call archive,support) $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(LIBRARIES) -o $@

# These tests profile themselves. The profiler goes before jemalloc, as if it were preloaded.
$(BUILD)/tests/heap_test $(BUILD)/tests/kernels_test: private ALLOCATOR := $(if $(SANITIZE),,\
    -Wl,--push-state,--no-as-needed $(PROFILER) -Wl,--pop-state,-rpath,'$$ORIGIN/../lib/quantbench/profiler' $(ALLOCATOR))
$(BUILD)/tests/heap_test $(BUILD)/tests/kernels_test: | $(PROFILER)

# A plug-in for the tests, from the objects that it is given.
$(BUILD)/tests/%.so:
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $(filter %.o,$^) $(filter %.a,$^) -ldl -lm -o $@

include tests/plugins/build.mk

# Tests run from the repository's root, and find the programs through QB_BUILD. No worker of theirs
# spends time on choosing how to fetch weights.
test check-runtime check-accelerator: export QUANTBENCH_TUNING := streams=3,lead=1024,direct_lead=2048
run-%-test: $(BUILD)/tests/%_test $(PROGRAMS) $(PLUGINS) $(TEST_PLUGINS)
	@QB_BUILD='$(abspath $(BUILD))' $< >$<.log 2>&1 || { cat $<.log; false; }
	@printf '%s  %s\n' "$$(grep -E '^. +(PASSED|SKIPPED)' $<.log | paste -sd ' ')" $*

test: $(TESTS:%=run-%-test) ## run the tests

# gnuplot's versions differ in what they take, so CI draws with the newest too.
NEWEST_GNUPLOT := $(BUILD)/gnuplot/bin
$(NEWEST_GNUPLOT)/gnuplot:
	$(call say,CONDA,gnuplot)
	$(Q)$(or $(CONDA),$(error this needs micromamba)) create -q -y -p $(abspath $(@D)/..) -c conda-forge gnuplot >/dev/null

test-gnuplot: $(NEWEST_GNUPLOT)/gnuplot $(BUILD)/tests/plots_test $(PROGRAMS) ## draw the plots with conda-forge's gnuplot
	$(Q)export PATH='$(abspath $(NEWEST_GNUPLOT))':"$$PATH" && gnuplot --version && \
	    QB_BUILD='$(abspath $(BUILD))' $(BUILD)/tests/plots_test >$(<D)/log 2>&1 || { cat $(<D)/log; false; }
	$(Q)PATH='$(abspath $(NEWEST_GNUPLOT))':"$$PATH" $(BUILD)/bin/quantbench report results/reference -o $(<D)/../report >/dev/null

include tests/faults/build.mk tests/peers/build.mk tests/tiers/build.mk tests/fuzz/build.mk tests/conformance/build.mk
include tests/programs/build.mk
