# Against llama.cpp: the logits of our forward pass, what we say of llama.cpp as a runtime, and our
# kernels inside it.
.PHONY: conformance-forward conformance-architectures conformance-runtime conformance-accelerator \
        conformance-tune bench-accelerator bench-heaptrack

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

conformance-tune: $(WITH_LLAMA) $(CONVERTED_MODELS) $(CONFORMANCE)/smollm2-360m-f16.gguf ## hold `quantbench tune` to its promises in the real server (half an hour)
	$(Q)$(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_tune.py $(CONFORMANCE) $(ARGS)

# Whichever releases conda-forge has today. Its llama-cpp-python asks for an older llama.cpp.
$(CONFORMANCE)/packaged/%/:
	$(call say,CONDA,$*)
	$(Q)$(or $(CONDA),$(error this needs micromamba)) create -q -y -p $(abspath $@) -c conda-forge $* 'llama.cpp=*=cpu*' >/dev/null

conformance-accelerator: $(WITH_LLAMA) $(TRAINED_MODELS) $(BUILD)/tests/modest_backend.so $(CONFORMANCE)/llama_driver \
                         $(patsubst %,$(CONFORMANCE)/packaged/%/,llama.cpp llama-cpp-python)
	+$(Q)$(MAKE) -s install PREFIX=$(abspath $(BUILD))/installed DESTDIR= >/dev/null
	$(Q)$(IN_PATH) $(CONFORMANCE_PYTHON) tests/conformance/check_accelerator.py $(BUILD) $(TRAINED_MODELS) $(ARGS)

$(CONFORMANCE)/synthetic-0.6b-q4_k_m.gguf: | $(BUILD)/bin/quantbench
	$(Q)mkdir -p $(@D) && $(BUILD)/bin/quantbench synth $@ --layers 28 --vocabulary 151669 --types q4_k_m

$(CONFORMANCE)/two-layers-of-8b.gguf: tests/conformance/make_wide_model.py \
                                      $(CONFORMANCE)/synthetic-0.6b-q4_k_m.gguf | $(CONFORMANCE_VENV)
	$(Q)$(CONFORMANCE_PYTHON) $^ $@

TIMED_MODELS := $(word 2,$(TRAINED_MODELS)) $(patsubst %,$(CONFORMANCE)/%.gguf,synthetic-0.6b-q4_k_m two-layers-of-8b)

bench-accelerator: $(PROGRAMS) $(PLUGINS) $(TIMED_MODELS) | $(LLAMA_TOOLS)/llama-quantize ## time llama-bench with and without our kernels: [ISA=avx2] [ARGS=--help]
	$(Q)$(IN_PATH) QUANTBENCH_ISA=$(ISA) tests/peers/pair_llama_bench.py $(ARGS) $(TIMED_MODELS)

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
