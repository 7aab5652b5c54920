$(call archive,profiles): $(call objects,$(wildcard profiles/*.c))

FLAGS_profiles/mappings.c := $(if $(SANITIZE),-DQB_SANITIZED)
