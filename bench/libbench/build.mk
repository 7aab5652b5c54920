$(call archive,libbench): $(call objects,$(wildcard bench/libbench/*.c))
