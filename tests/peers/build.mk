# Whether the peers are right and at their best, and how our kernels do against them.
.PHONY: check-peers check-runtime check-accelerator check-openvino bench-peers bench-attention bench-tuning

# ik is left to `quantbench check ik`, as it has a known fault: see docs/plugins.md.
check-peers: all peers check-runtime check-accelerator $(if $(OPENVINO_PACKAGES),check-openvino) $(BUILD)/tests/peers/peer_test ## put the peers through the gate; ARGS='--seeds 20' for more
	$(Q)for peer in $(PEERS); do \
	    echo "$$peer:" && { [ $$peer = ik ] || $(BUILD)/bin/quantbench check $$peer $(ARGS); } && \
	    PEER=$$peer QB_BUILD='$(abspath $(BUILD))' LD_LIBRARY_PATH=$(PLUGIN_DIR)/$$peer.so.libs \
	        $(BUILD)/tests/peers/peer_test >$(PEER_DIR)/test.log 2>&1 && \
	    grep PASSED $(PEER_DIR)/test.log || { cat $(PEER_DIR)/test.log; exit 1; }; done

check-openvino: all $(PLUGIN_DIR)/openvino.py ## put OpenVINO through the gate
	$(Q)$(BUILD)/bin/quantbench check openvino --types f32,f16,bf16,q8_0 $(ARGS)

RUNTIME_TESTS := $(BUILD)/tests/peers/runtime_test $(BUILD)/tests/peers/tune_test

check-runtime: all $(PLUGIN_DIR)/llama.cpp.so accelerator $(BUILD)/tests/corrupted_runtime.so $(BUILD)/tests/modest_backend.so $(RUNTIME_TESTS) ## test `quantbench model` and `tune` in llama.cpp
	$(Q)for test in $(RUNTIME_TESTS); do \
	    QB_BUILD='$(abspath $(BUILD))' $$test >$(PEER_DIR)/runtime.log 2>&1 && \
	    echo "$${test##*/}: $$(grep PASSED $(PEER_DIR)/runtime.log)" || { cat $(PEER_DIR)/runtime.log; exit 1; }; done

$(BUILD)/tests/corrupted_runtime.so: $(call objects,tests/peers/corrupted_runtime.c)
$(BUILD)/tests/modest_backend.so: $(call objects,tests/peers/modest_backend.c)

INSIDE_TESTS := tests/peers/inside_ggml_test tests/peers/inside_llama_test
$(foreach test,$(INSIDE_TESTS),$(eval FLAGS_$(test).c = $$(LLAMA_FLAGS)) \
    $(eval LINT_NEEDS_$(test).c = $$(or $$(LLAMA_PREFIX),$$(LLAMA_SOURCE))))
$(call objects,$(INSIDE_TESTS:=.c)): $(LLAMA_CHOICE) | $(addsuffix /bin/libllama.so,$(OWN_LLAMA))
$(INSIDE_TESTS:%=$(BUILD)/%): private LDLIBS += $(LIBRARIES_llama.cpp)

# Each test runs with native, and with a plug-in that has only the entries that it must have.
check-accelerator: accelerator $(BUILD)/tests/modest_backend.so $(INSIDE_TESTS:%=$(BUILD)/%) ## test libggml-quantbench.so in ggml and llama.cpp
	$(Q)for test in $(INSIDE_TESTS); do for plugin in '' $(BUILD)/tests/modest_backend.so; do \
	    env -u QUANTBENCH_BACKEND $${plugin:+QUANTBENCH_BACKEND=$$plugin} NATIVE=$(PLUGIN_DIR)/native.so THREADS=2 \
	        OMP_WAIT_POLICY=passive QB_BUILD='$(abspath $(BUILD))' $(BUILD)/$$test >$(PEER_DIR)/inside.log 2>&1 && \
	    echo "$${test##*/} $${plugin##*/}: $$(grep PASSED $(PEER_DIR)/inside.log)" || \
	    { cat $(PEER_DIR)/inside.log; exit 1; }; done; done

$(BUILD)/tests/sweep_fetching: $(call objects,tests/peers/sweep_fetching.c) $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(LIBRARIES) -o $@

bench-tuning: $(BUILD)/tests/sweep_fetching ## hold the way of fetching that native chooses against an exhaustive sweep
	$(Q)$<

PEER_RESULTS = results/peers-$(GGML_ISA)
COMMA := ,
PEER_BACKENDS = native,ggml$(if $(IK_PREFIX),$(COMMA)ik)
USUAL_TYPES := q4_0,q4_1,q5_0,q5_1,q8_0,q4_k,q5_k,q6_k,f16,bf16,f32
OTHER_TYPES := q2_k,q3_k,iq1_s,iq1_m,iq2_xxs,iq2_xs,iq2_s,iq3_xxs,iq3_s,iq4_nl,iq4_xs,tq1_0,tq2_0,mxfp4,nvfp4
# Rows that the scorecard does without. native#2 is the BASELINE.
UNSCORED := /B?F(16|32)/.*/M:(8|512)/|/ggml/.*/M:8/|/native.2/.*/M:[18]/

# Status 1 is a rejected row, which the scorecard names and leaves out.
score = $(BUILD)/bin/quantbench-gemm --scorecard --shapes 3072x1024,1024x3072,4096x4096 --threads 1,2 \
    $(if $(ISA),--isa $(ISA)) --benchmark_filter='-$(UNSCORED)' --benchmark_repetitions=6 \
    --benchmark_min_time=0.004s --benchmark_out=$(PEER_RESULTS)/$(1).json $(2) $(ARGS) || test $$? = 1

bench-peers: all $(PLUGIN_DIR)/ggml.so $(if $(IK_PREFIX),$(PLUGIN_DIR)/ik.so) ## measure native against the peers: [ISA=avx2] [IK_PREFIX=dir] [BASELINE=native.so]
	@rm -rf $(PEER_RESULTS) && mkdir -p $(PEER_RESULTS)
	$(Q)$(call score,usual,--types $(USUAL_TYPES) --tokens 1$(COMMA)8$(COMMA)512 \
	    --backends $(PEER_BACKENDS)$(addprefix $(COMMA),$(BASELINE)))
	$(Q)$(call score,others,--types $(OTHER_TYPES) --tokens 1$(COMMA)512 \
	    --backends $(PEER_BACKENDS) --benchmark_repetitions=4)

bench-attention: all $(PLUGIN_DIR)/ggml.so $(if $(IK_PREFIX),$(PLUGIN_DIR)/ik.so) ## the same for attention: [ISA=avx2] [IK_PREFIX=dir] [DEPTH=4096]
	$(Q)$(BUILD)/bin/quantbench-attention --scorecard --heads 32/8/128,16/8/128,9/3/64 --threads 1,2 \
	    --depth $(or $(DEPTH),4096) --backends $(PEER_BACKENDS) $(if $(ISA),--isa $(ISA)) \
	    --benchmark_repetitions=4 --benchmark_min_time=0.004s $(ARGS)
