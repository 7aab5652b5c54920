$(call archive,plots): $(call objects,$(wildcard plots/*.c))
