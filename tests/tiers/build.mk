# `make test-tiers [TIERS="i8mm avx512"]` checks every tier, also those that this CPU lacks.
.PHONY: test-tiers aarch64

CROSS := $(BUILD)/aarch64
SYSROOT := $(abspath $(CROSS)/sysroot)
ARM_LIBRARIES := $(SYSROOT)/usr/lib/aarch64-linux-gnu:$(SYSROOT)/lib/aarch64-linux-gnu

$(SYSROOT)/ready: tests/tiers/sysroot | packages
	$(call say,APT,'arm64 libraries')
	$(Q)$< $(@D) && touch $@

aarch64: $(SYSROOT)/ready | packages ## cross-build the programs for aarch64, into build/aarch64
	$(Q)$(MAKE) --no-print-directory all BUILD=$(CROSS) CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
	    CFLAGS=-O2 CPPFLAGS='-isystem $(SYSROOT)/usr/include -isystem $(SYSROOT)/usr/include/aarch64-linux-gnu' \
	    GLIB_FLAGS='-isystem $(SYSROOT)/usr/include/glib-2.0 -isystem $(SYSROOT)/usr/lib/aarch64-linux-gnu/glib-2.0/include' \
	    LDFLAGS='-L$(firstword $(subst :, ,$(ARM_LIBRARIES))) -Wl,-rpath-link,$(ARM_LIBRARIES)'

# The x86 tiers again, from the same source, with SIMDe's intrinsics on top of AVX2.
EMULATED := $(patsubst %.c,$(BUILD)/obj/emulated/%.o,$(filter-out %/avx2.c,$(TIER_SOURCES_x86_64)))

$(BUILD)/obj/emulated/%.o: %.c tests/tiers/emulated_x86.h | packages
	$(call say,CC,'$< through SIMDe')
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) -O1 -fPIC -fvisibility=hidden -Wno-psabi -mavx2 -mfma -mf16c -DQB_UNSPECIALISED \
	    -include tests/tiers/emulated_x86.h -MMD -MP -c $< -o $@

$(BUILD)/tests/emulated.so: $(EMULATED) \
    $(call objects,tests/tiers/emulated_cpu.c) $(NATIVE_BACKEND) $(call archive,kernels)

# The forward pass's x86 operations are plain C vectors, so they compile for any CPU.
$(BUILD)/obj/anywhere/%.o: bench/worker/forward/x86/%.c | packages
	$(call say,CC,'$< for any CPU')
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(OPS_FLAGS) -Wno-psabi -Dops_$*=ops_$*_anywhere -MMD -MP -c $< -o $@

$(BUILD)/tests/forward_test: $(BUILD)/obj/anywhere/avx2.o $(BUILD)/obj/anywhere/avx512.o

test-tiers: all $(BUILD)/tests/forward_test $(if $(filter x86_64,$(ARCH)),aarch64 $(BUILD)/tests/emulated.so) ## check every tier, emulating those that this CPU lacks
	@QUICK='$(QUICK)' tests/tiers/run '$(abspath $(BUILD))' $(TIERS)
