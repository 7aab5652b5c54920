# `make fuzz` is a short seeded run, starting from the test files.
# For a long one: make fuzz FUZZ_FLAGS=-max_total_time=1200
.PHONY: fuzz

FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS ?= -seed=1 -runs=20000
FUZZ_CC := clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES := tests/fuzz/gguf_fuzz.c loaders/dequantize.c loaders/output.c \
    $(addprefix kernels/,cpu.c error.c memory.c nbits.c tensor.c types.c) \
    bench/base/text.c $(addprefix bench/report/document/,document.c plain.c) \
    $(addprefix bench/anatomy/,anatomy.c kind.c names.c scan.c settings.c) \
    $(wildcard loaders/gguf/*.c kernels/codecs/*.c bench/commands/inspect*.c)

$(FUZZ)/obj/%.o: %.c | packages
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(filter-out -fopenmp,$(LANGUAGE)) -MMD -MP -c $< -o $@

# What meets no byte of the file comes from the usual archives.
$(FUZZ)/gguf_fuzz: $(FUZZ_SOURCES:%.c=$(FUZZ)/obj/%.o) $(ARCHIVES)
	$(call say,LINK,$@)
	$(Q)$(FUZZ_CC) $^ -fopenmp -lglib-2.0 -ljansson -lm -o $@

fuzz: $(FUZZ)/gguf_fuzz ## fuzz the GGUF reader for a few seconds
	@rm -rf $(FUZZ)/corpus && mkdir $(FUZZ)/corpus
	@cat tests/data/ordinary/shards/*.gguf >$(FUZZ)/corpus/shards
	$(Q)$< -max_len=8192 -timeout=10 -malloc_limit_mb=64 -close_fd_mask=1 -artifact_prefix=$(FUZZ)/ \
	    $(FUZZ_FLAGS) $(FUZZ)/corpus $(addprefix tests/data/,ordinary refused types) \
	    2>$(FUZZ)/log || { tail -n 60 $(FUZZ)/log; false; }
	@tail -n 2 $(FUZZ)/log

-include $(FUZZ_SOURCES:%.c=$(FUZZ)/obj/%.d)
