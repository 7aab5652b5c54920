TIER_SOURCES_x86_64 := $(wildcard kernels/x86/*.c)
TIER_SOURCES_aarch64 := $(wildcard kernels/arm/*.c)

# Tracking variables through unrolled kernels would double the time to compile them.
TIER_FLAGS := $(if $(filter -g,$(CFLAGS)),-g1) $(if $(SANITIZE),-DQB_UNSPECIALISED)

# gcc for Arm would hoist a tile's loads above its arithmetic, and run out of registers.
TIER_FLAGS += $(if $(filter aarch64,$(ARCH)),$(if $(findstring clang,$(CC)),,-fno-schedule-insns))

# Only a tier's own file is compiled for its instruction set.
FLAGS_kernels/portable/portable.c = $(TIER_FLAGS)
FLAGS_kernels/x86/avx2.c = $(TIER_FLAGS) -mavx2 -mfma -mf16c
FLAGS_kernels/x86/avx_vnni.c = $(FLAGS_kernels/x86/avx2.c) -mavxvnni
FLAGS_kernels/x86/avx512.c = $(FLAGS_kernels/x86/avx2.c) -mavx512f -mavx512bw -mavx512vl
FLAGS_kernels/x86/avx512_vnni.c = $(FLAGS_kernels/x86/avx512.c) -mavx512vnni
FLAGS_kernels/x86/avx512_bf16.c = $(FLAGS_kernels/x86/avx512.c) -mavx512bf16
FLAGS_kernels/x86/avx512_vbmi.c = $(FLAGS_kernels/x86/avx512_vnni.c) -mavx512vbmi -mgfni
FLAGS_kernels/arm/neon.c = $(TIER_FLAGS)
FLAGS_kernels/arm/dotprod.c = $(TIER_FLAGS) -march=armv8.2-a+dotprod
FLAGS_kernels/arm/i8mm.c = $(TIER_FLAGS) -march=armv8.2-a+dotprod+i8mm
FLAGS_kernels/arm/bf16.c = $(TIER_FLAGS) -march=armv8.2-a+bf16
FLAGS_kernels/portable/attention_portable.c = $(TIER_FLAGS)
FLAGS_kernels/x86/attention_avx2.c = $(FLAGS_kernels/x86/avx2.c)
FLAGS_kernels/x86/attention_avx512.c = $(FLAGS_kernels/x86/avx512.c)
FLAGS_kernels/x86/attention_avx512_vnni.c = $(FLAGS_kernels/x86/avx512_vnni.c)
FLAGS_kernels/arm/attention_neon.c = $(TIER_FLAGS)

$(call archive,kernels): \
    $(call objects,$(TIER_SOURCES_$(ARCH)) $(wildcard $(addprefix kernels/,*.c attention/*.c codecs/*.c portable/*.c)))

include kernels/codecs/build.mk
