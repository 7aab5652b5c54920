$(call archive,profiles): $(call objects,$(wildcard profiles/*.c))

# The profiler is preloaded into programs that know nothing of a sanitizer, so it is built without.
PROFILER := $(BUILD)/lib/quantbench/profiler/heap.so
PROFILER_SOURCES := $(wildcard profiles/preload/*.c) kernels/error.c \
                    $(addprefix profiles/,books.c holders.c touched.c process.c timeline.c)

$(BUILD)/obj/preload/%.o $(PROFILER): SANITIZERS :=
# An exception from operator new passes through it, and its threads' state must need no malloc().
$(BUILD)/obj/preload/%.o: %.c | packages
	$(call say,CC,'$< for the profiler')
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -fno-builtin -fexceptions -ftls-model=initial-exec -MMD -MP -c $< -o $@

# libunwind has an exception runtime too. libgcc_s comes first, so that programs keep their own.
$(PROFILER): $(PROFILER_SOURCES:%.c=$(BUILD)/obj/preload/%.o)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,now,-soname,$(@F) $^ \
	    -Wl,--no-as-needed -lgcc_s -lunwind -Wl,--as-needed -ldl -pthread -o $@
