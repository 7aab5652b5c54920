# Checks against other projects' tools and on trained weights. All that they download goes
# into $(CONFORMANCE). Each check is a target, conformance-NAME, that `conformance` depends on.
.PHONY: conformance conformance-dequantize conformance-quantizers \
        conformance-benchmarks conformance-nbits conformance-openvino compare-rates

CONFORMANCE := $(BUILD)/conformance
CONFORMANCE_PYTHON := $(CONFORMANCE)/venv/bin/python
CONFORMANCE_VENV := $(CONFORMANCE)/venv/ready
TRAINED_MODELS := $(patsubst %,$(CONFORMANCE)/smollm2-135m-%.gguf,f16 q8_0 q4_k_m)

conformance: conformance-dequantize conformance-quantizers conformance-benchmarks conformance-nbits conformance-openvino ## check against llama.cpp and other tools, on trained weights

$(CONFORMANCE_VENV): tests/conformance/requirements.txt | packages
	$(call say,PIP,$<)
	$(Q)python3 -m venv $(@D) && $(@D)/bin/pip install -q -r $< && touch $@

$(OWN_LLAMA)/bin/test-backend-ops: | $(OWN_LLAMA)/bin/llama-quantize
	$(call say,CMAKE,'the tests of llama.cpp (a few minutes)')
	+$(Q)cmake --build $(OWN_LLAMA) --target llama-perplexity test-llama-archs test-backend-ops >/dev/null

REPOSITORY_smollm2-135m := HuggingFaceTB/SmolLM2-135M-Instruct
REPOSITORY_smollm2-360m := HuggingFaceTB/SmolLM2-360M-Instruct
REPOSITORY_gpt2 := openai-community/gpt2
REPOSITORY_minilm := sentence-transformers/all-MiniLM-L6-v2
REPOSITORY_reranker := cross-encoder/ms-marco-MiniLM-L6-v2
CONVERTED_MODELS := $(patsubst %,$(CONFORMANCE)/%-f16.gguf,smollm2-135m gpt2 minilm reranker)

$(CONVERTED_MODELS) $(CONFORMANCE)/smollm2-360m-f16.gguf: $(CONFORMANCE)/%-f16.gguf: tests/conformance/convert_model.py \
                     tests/conformance/architectures.py | $(CONFORMANCE_VENV)
	$(call say,GGUF,$@)
	$(Q)$(CONFORMANCE_PYTHON) $< $(REPOSITORY_$*) $(CONFORMANCE)/hub $@

$(CONFORMANCE)/smollm2-135m-q%.gguf: $(CONFORMANCE)/smollm2-135m-f16.gguf \
                                     | $(LLAMA_TOOLS)/llama-quantize
	$(call say,GGUF,$@)
	$(Q)$(LLAMA_TOOLS)/llama-quantize $< $@ q$* >$@.log 2>&1 || { tail $@.log; false; }

conformance-dequantize: $(BUILD)/bin/quantbench $(TRAINED_MODELS) $(CONFORMANCE_VENV)
	$(Q)$(CONFORMANCE_PYTHON) tests/conformance/check_dequantize.py $< $(TRAINED_MODELS)

$(CONFORMANCE)/codecs.so: kernels/types.c $(wildcard kernels/codecs/*.[ch]) | packages
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) -O2 -fPIC -shared $(filter %.c,$^) -lm -o $@

conformance-quantizers: $(CONFORMANCE)/codecs.so $(firstword $(TRAINED_MODELS)) \
                        $(CONFORMANCE_VENV) $(LLAMA_TOOLS)/llama-quantize
	$(Q)$(CONFORMANCE_PYTHON) tests/conformance/check_quantizers.py $(abspath $<) \
	    $(call holder,$(LLAMA_TOOLS)/..,libggml-base.so)/libggml-base.so $(word 2,$^)

# Only the gate's verdict counts here, so the runs are as short as they can be.
conformance-benchmarks: $(PROGRAMS) $(PLUGINS) $(TRAINED_MODELS)
	$(Q)for model in $(TRAINED_MODELS); do for program in gemm load; do \
	    $(BUILD)/bin/quantbench-$$program --model $$model --backends native \
	        --benchmark_min_time=1x --benchmark_repetitions=1 \
	        --benchmark_out=$${model%.gguf}-$$program.json || exit; \
	done; done

conformance-nbits: $(BUILD)/bin/quantbench $(TRAINED_MODELS) $(CONFORMANCE_VENV)
	$(Q)$(CONFORMANCE_PYTHON) tests/conformance/check_nbits.py $< $(filter-out %f16.gguf,$(TRAINED_MODELS))

# Under the peer's interpreter, with its packages.
conformance-openvino: $(PROGRAMS) $(PLUGINS) $(PLUGIN_DIR)/openvino.py
	$(Q)PYTHONPATH=$(abspath $(PEER_DIR)/openvino) $(PEER_DIR)/openvino/python \
	    tests/conformance/check_openvino.py $(BUILD)/bin/quantbench

compare-rates: all $(BUILD)/tests/slowed_backend.so ## count the false alarms and catches of `quantbench compare` (minutes)
	$(Q)tests/conformance/compare_rates.sh $(BUILD) $(BUILD)/tests/slowed_backend.so 20 \
	    --types q4_0,f16 --tokens 32 --threads 1 $(ARGS) 2>$(BUILD)/compare-rates.log

include tests/conformance/llama.mk
include tests/conformance/google.mk
