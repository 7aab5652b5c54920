PLUGIN_DIR := $(BUILD)/lib/quantbench
PLUGINS := $(PLUGIN_DIR)/native.so $(PROFILER)

# A plug-in NAME.so that needs libraries of its own sets LIBRARIES_NAME.
$(PLUGIN_DIR)/%.so: $(call objects,bench/backends/support.c) $(call archive,kernels)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES_$*) -ldl -lm -o $@

NATIVE_BACKEND := $(call objects,$(patsubst %,bench/backends/%.c,native numa support trials tuning))

$(PLUGIN_DIR)/native.so: $(NATIVE_BACKEND)

include bench/backends/python/build.mk bench/backends/peers.mk
