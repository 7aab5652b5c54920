.PHONY: compare-rates

$(BUILD)/tests/slowed_backend.so: $(call objects,tests/plugins/slowed_backend.c)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ -ldl -o $@

compare-rates: all $(BUILD)/tests/slowed_backend.so ## count the false alarms and catches of `quantbench compare` (minutes)
	$(Q)tests/conformance/compare_rates.sh $(BUILD) $(BUILD)/tests/slowed_backend.so 20 \
	    --types q4_0,f16 --tokens 32 --threads 1 $(ARGS) 2>$(BUILD)/compare-rates.log
