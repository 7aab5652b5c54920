$(call archive,profiles): $(call objects,$(wildcard profiles/*.c))
