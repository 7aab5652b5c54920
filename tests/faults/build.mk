# The fault catalogue.
.PHONY: gate-demo

FAULTS := $(call objects,$(patsubst %,tests/faults/%.c,attention backend catalogue harness honest))

$(BUILD)/tests/gate-demo: $(call objects,tests/faults/demo.c) $(FAULTS) $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(LIBRARIES) -o $@

gate-demo: $(BUILD)/tests/gate-demo ## show what the gate catches that looser checks let through
	@$<

run-gate-test run-declared-test: $(BUILD)/tests/gate-demo
$(BUILD)/tests/attention_gate_test $(BUILD)/tests/declared_test $(BUILD)/tests/diagnosis_test: $(FAULTS)
$(BUILD)/tests/attention_test $(BUILD)/tests/kernels_test $(BUILD)/tests/tuning_test: $(NATIVE_BACKEND)
