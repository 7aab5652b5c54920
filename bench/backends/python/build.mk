# What turns a Python process into a worker. Building it needs no Python.
BRIDGE_DIR := $(PLUGIN_DIR)/python
PLUGINS += $(BRIDGE_DIR)/worker.so $(addprefix $(BRIDGE_DIR)/,$(notdir $(wildcard bench/backends/python/*.py)))

# Without jemalloc, which cannot be loaded into a running process.
$(BRIDGE_DIR)/worker.so: $(call objects,bench/backends/python/worker.c) $(ARCHIVES)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ -Wl,--as-needed $(WORKER_LIBRARIES) -o $@

$(BRIDGE_DIR)/%.py: bench/backends/python/%.py
	$(Q)install -D -m 644 $< $@
