# A whole run, and its plots.
.PHONY: bench bench-full plots

RESULTS ?= results/latest
FULL_MODEL := $(BUILD)/models/synthetic-28-layers.gguf

# Users' values reach the recipes through the environment, so that neither make nor the shell reads
# the spaces, quotes and dollars in them.
unexport MODEL THREADS RESULTS
bench bench-full plots: export QB_RESULTS := $(value RESULTS)
bench: export QB_MODEL := $(value MODEL)
bench-full: export QB_MODEL := $(or $(value MODEL),$(FULL_MODEL))
bench bench-full: export QB_THREADS := $(value THREADS)

run_bench = $(Q)case $$QB_MODEL in '~/'*) QB_MODEL=$$HOME/$${QB_MODEL\#??} ;; esac; \
    exec $(BUILD)/bin/quantbench bench -o "$$QB_RESULTS" $(1) \
        $${QB_MODEL:+"--model=$$QB_MODEL"} $${QB_THREADS:+"--threads=$$QB_THREADS"}

# Other goals go first: they would take CPUs from the measurement.
bench: all | $(filter test lint peers,$(MAKECMDGOALS)) ## measure, check, plot and report: [MODEL=f.gguf] [THREADS=1,2] [QUICK=1] [RESULTS=dir]
	$(call run_bench,$(if $(QUICK),--quick))

bench-full: all $(if $(value MODEL),,$(FULL_MODEL)) | $(filter test lint peers bench,$(MAKECMDGOALS)) ## the same on all 28 layers, with prompts of up to 2048 tokens
	$(call run_bench,--full)

$(FULL_MODEL): | $(BUILD)/bin/quantbench
	$(call say,GGUF,$@)
	@mkdir -p $(@D)
	$(Q)$(BUILD)/bin/quantbench synth $@ --layers 28 --vocabulary 151669

plots: $(BUILD)/bin/quantbench | $(filter bench,$(MAKECMDGOALS)) ## write the last run's plots and report again: [RESULTS=dir]
	$(Q)$< report -- "$$QB_RESULTS"
