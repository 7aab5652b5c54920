$(call archive,kernels): $(call objects,$(wildcard kernels/*.c kernels/codecs/*.c))
include kernels/codecs/build.mk
