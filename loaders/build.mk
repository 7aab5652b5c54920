$(call archive,loaders): $(call objects,$(wildcard loaders/*.c loaders/gguf/*.c))
