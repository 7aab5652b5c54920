TIER_SOURCES_x86_64 := $(wildcard kernels/x86/*.c)
TIER_SOURCES_aarch64 := $(wildcard kernels/arm/*.c)

# Tracking variables through unrolled kernels would double the time to compile them.
TIER_FLAGS := $(if $(filter -g,$(CFLAGS)),-g1) $(if $(SANITIZE),-DQB_UNSPECIALISED)

# Only a tier's own file is compiled for its instruction set.
FLAGS_kernels/portable.c = $(TIER_FLAGS)
FLAGS_kernels/x86/avx2.c = $(TIER_FLAGS) -mavx2 -mfma -mf16c

$(call archive,kernels): \
    $(call objects,$(TIER_SOURCES_$(ARCH)) $(wildcard kernels/*.c kernels/codecs/*.c))

include kernels/codecs/build.mk
