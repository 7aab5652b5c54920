# llama.cpp as a runtime for `quantbench model`. It is compiled beside ggml, from the same source,
# unless LLAMA_PREFIX names an installation of it, or a checkout with its build.
LLAMA_SOURCES := $(wildcard bench/backends/llama/*.c)
override LLAMA_PREFIX := $(patsubst ~/%,$(HOME)/%,$(LLAMA_PREFIX))
# What is compiled against a llama.cpp of the user's is compiled again whenever that has been.
LLAMA_CHOICE := $(PEER_DIR)/choices $(if $(LLAMA_PREFIX), \
    $(shell find -L '$(LLAMA_PREFIX)' -name libllama.so -o -name libggml-base.so 2>/dev/null))
OWN_LLAMA := $(if $(LLAMA_PREFIX),,$(PEER_DIR)/llama-$(GGML_ISA))

$(PEER_DIR)/llama-%/bin/libllama.so: | $(PEER_DIR)/llama-%/include
	$(call say,CMAKE,'llama.cpp for $* (a few minutes)')
	+$(Q)cmake --build $(PEER_DIR)/llama-$* --target llama >/dev/null

# Newer releases deprecate llama_batch_init, llama_batch_free, llama_encode and llama_decode.
# conda-forge's build 9222 has nothing in their place.
LLAMA_FLAGS = -Wno-deprecated-declarations $(foreach header,llama.h ggml.h, \
    $(call headers,$(or $(LLAMA_PREFIX),$(LLAMA_SOURCE)),$(header)))
LIBRARIES_llama.cpp = $(foreach name,llama ggml ggml-base, \
    $(call library,$(or $(LLAMA_PREFIX),$(OWN_LLAMA)),$(name)))

$(foreach source,$(LLAMA_SOURCES),$(eval FLAGS_$(source) = $$(LLAMA_FLAGS)) \
    $(eval LINT_NEEDS_$(source) = $$(or $$(LLAMA_PREFIX),$$(LLAMA_SOURCE))))

$(call objects,$(LLAMA_SOURCES)): $(LLAMA_CHOICE) | $(if $(OWN_LLAMA),$(LLAMA_SOURCE)/)
$(PLUGIN_DIR)/llama.cpp.so: $(call objects,$(LLAMA_SOURCES)) | $(addsuffix /bin/libllama.so,$(OWN_LLAMA))
