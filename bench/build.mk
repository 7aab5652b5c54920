# bench/NAME.c is the main of build/bin/NAME; the subdirectories hold what the mains share.
PROGRAMS := $(patsubst bench/%.c,$(BUILD)/bin/%,$(wildcard bench/*.c))
BENCH_PARTS := anatomy attention cli commands commands/bench gate gate/attention gate/diagnose gemm host load \
    model $(addprefix model/,contest engine native runtime text tune) report report/document results worker

$(call archive,bench): $(call objects,$(wildcard $(BENCH_PARTS:%=bench/%/*.c)) bench/backends/trials.c bench/backends/tuning.c)
$(call archive,base): $(call objects,$(wildcard bench/base/*.c))

# The assembler includes these files, which the compiler's list of dependencies misses.
$(call objects,bench/model/text/corpus.c): $(wildcard bench/model/text/corpus/*)
$(call objects,bench/report/document/html.c): bench/report/document/report.css

# openmp.c acts by being linked.
$(BUILD)/bin/%: $(BUILD)/obj/bench/%.o $(call objects,bench/base/openmp.c) $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(LIBRARIES) -o $@
$(BUILD)/bin/quantbench-worker: private LIBRARIES = $(ALLOCATOR) $(WORKER_LIBRARIES)

include bench/host/build.mk bench/worker/build.mk bench/commands/bench/build.mk
include bench/install/build.mk
