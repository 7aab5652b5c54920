# A whole run, and its plots.
.PHONY: bench plots

RESULTS ?= results/latest

# Users' values reach the recipes through the environment, so that neither make nor the shell reads
# the spaces, quotes and dollars in them.
unexport MODEL THREADS RESULTS
bench plots: export QB_RESULTS := $(value RESULTS)
bench: export QB_MODEL := $(value MODEL)
bench: export QB_THREADS := $(value THREADS)

# Other goals go first: they would take CPUs from the measurement.
bench: all | $(filter test lint peers,$(MAKECMDGOALS)) ## measure, check and plot: [MODEL=f.gguf] [THREADS=1,2] [QUICK=1] [RESULTS=dir]
	$(Q)case $$QB_MODEL in '~/'*) QB_MODEL=$$HOME/$${QB_MODEL#??} ;; esac; \
	exec $(BUILD)/bin/quantbench bench -o "$$QB_RESULTS" $(if $(QUICK),--quick) \
	    $${QB_MODEL:+"--model=$$QB_MODEL"} $${QB_THREADS:+"--threads=$$QB_THREADS"}

plots: $(BUILD)/bin/quantbench | $(filter bench,$(MAKECMDGOALS)) ## redraw and summarize the last run: [RESULTS=dir]
	$(Q)$< plots -- "$$QB_RESULTS"
