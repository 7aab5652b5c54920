# libggml-quantbench.so, our backend for ggml, and the library that `quantbench accelerate` preloads
# to have it loaded. Neither needs ggml to build.
.PHONY: accelerator

ACCELERATOR := $(PLUGIN_DIR)/libggml-quantbench.so
ACCELERATOR_PRELOAD := $(PLUGIN_DIR)/accelerator/preload.so
PLUGINS += $(ACCELERATOR) $(ACCELERATOR_PRELOAD)

# It stays when ggml unloads it, as a model may still lie in its buffers.
$(ACCELERATOR): $(call objects,$(wildcard bench/backends/accelerator/*.c) profiles/system.c) $(call archive,kernels)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ -Wl,-z,nodelete -ldl -lm -o $@

# It is preloaded into programs that know nothing of a sanitizer, so it is built without.
$(ACCELERATOR_PRELOAD): SANITIZERS :=
$(ACCELERATOR_PRELOAD): $(call objects,bench/backends/accelerator/preload/preload.c)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -ldl -pthread -o $@

accelerator: $(ACCELERATOR) $(ACCELERATOR_PRELOAD) $(PLUGIN_DIR)/native.so ## build only what goes inside llama.cpp; `all` includes it
