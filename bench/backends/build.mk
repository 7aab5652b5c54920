PLUGIN_DIR := $(BUILD)/lib/quantbench
PLUGINS := $(PLUGIN_DIR)/native.so
PLUGIN_SUPPORT := $(call objects,bench/backends/support.c) $(call archive,kernels)

# A plug-in NAME.so that needs libraries of its own sets LIBRARIES_NAME.
define link_plugin
$(call say,LINK,$@)
@mkdir -p $(@D)
$(Q)$(LINK) -shared $(filter %.o %.a,$^) $(LIBRARIES_$(basename $(@F))) -lm -o $@
endef

$(PLUGIN_DIR)/native.so: $(call objects,bench/backends/native.c) $(PLUGIN_SUPPORT)
	$(link_plugin)
