# Against llama.cpp: the logits of our forward pass, what we say of llama.cpp as a runtime, and our
# kernels inside it.
.PHONY: conformance-forward conformance-architectures conformance-runtime conformance-accelerator \
        bench-accelerator bench-heaptrack

conformance: conformance-forward conformance-architectures conformance-runtime conformance-accelerator

FLAGS_tests/conformance/llama_driver.c = $(LLAMA_FLAGS)
LINT_NEEDS_tests/conformance/llama_driver.c = $(or $(LLAMA_PREFIX),$(LLAMA_SOURCE))

$(CONFORMANCE)/llama_driver: tests/conformance/llama_driver.c | $(PLUGIN_DIR)/llama.cpp.so
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(LLAMA_FLAGS) $< $(LIBRARIES_llama.cpp) -o $@

conformance-forward: $(PROGRAMS) $(PLUGINS) $(CONFORMANCE)/llama_driver $(CONFORMANCE_VENV) \
                     $(firstword $(TRAINED_MODELS))
	$(Q)$(CONFORMANCE_PYTHON) tests/conformance/check_forward.py $(BUILD)/bin/quantbench-model \
	    $(CONFORMANCE)/llama_driver $(firstword $(TRAINED_MODELS))

WITH_LLAMA := $(PROGRAMS) $(PLUGINS) $(PLUGIN_DIR)/llama.cpp.so $(CONFORMANCE_VENV) \
    $(LLAMA_TOOLS)/$(if $(OWN_LLAMA),test-backend-ops,llama-quantize)
IN_PATH = PATH='$(abspath $(BUILD)/bin):$(abspath $(LLAMA_TOOLS))':"$$PATH"

conformance-architectures: $(WITH_LLAMA)
	$(Q)$(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_architectures.py

# It compares times, so it waits for the other checks.
conformance-runtime: $(WITH_LLAMA) $(CONVERTED_MODELS) | $(if $(filter conformance,$(MAKECMDGOALS)), \
        $(addprefix conformance-,forward architectures accelerator dequantize quantizers benchmarks nbits google))
	$(Q)$(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_runtime.py \
	    bench/model/text/corpus/text.txt $(CONVERTED_MODELS)

CHECK_ACCELERATOR = $(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_accelerator.py $(BUILD) \
    bench/model/text/corpus/text.txt $(firstword $(TRAINED_MODELS))

conformance-accelerator: $(WITH_LLAMA) $(TRAINED_MODELS) $(BUILD)/tests/modest_backend.so
	$(Q)$(CHECK_ACCELERATOR) $(word 2,$(TRAINED_MODELS))
	$(Q)$(CHECK_ACCELERATOR) $(word 3,$(TRAINED_MODELS)) quality memory

$(CONFORMANCE)/synthetic-0.6b-q4_k_m.gguf: | $(BUILD)/bin/quantbench
	$(Q)mkdir -p $(@D) && $(BUILD)/bin/quantbench synth $@ --layers 28 --vocabulary 151669 --types q4_k_m

TIMED_MODELS := $(word 2,$(TRAINED_MODELS)) $(CONFORMANCE)/synthetic-0.6b-q4_k_m.gguf

bench-accelerator: $(PROGRAMS) $(PLUGINS) $(TIMED_MODELS) | $(LLAMA_TOOLS)/llama-quantize ## time llama-bench with and without our kernels: [ARGS=--help]
	$(Q)$(IN_PATH) tests/peers/pair_llama_bench.py $(ARGS) $(TIMED_MODELS)

$(BUILD)/tests/c_loader: docs/examples/multiply.c $(call archive,loaders kernels)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -I. -Iloaders $^ -lm -o $@

$(BUILD)/tests/rust_loader: tests/conformance/load.rs | packages
	$(call say,RUSTC,$@)
	@mkdir -p $(@D)
	$(Q)MAKEFLAGS= rustc --edition 2021 -O $< -o $@

bench-heaptrack: $(word 2,$(TRAINED_MODELS)) $(BUILD)/tests/c_loader $(BUILD)/tests/rust_loader \
                 | $(PROGRAMS) $(PLUGINS) $(CONFORMANCE_VENV) $(LLAMA_TOOLS)/llama-quantize ## hold the heap profiler against heaptrack
	$(Q)$(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_heaptrack.py $^
