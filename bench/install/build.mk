# The shared libraries, the man page, `make install` and `make dist`.
.PHONY: install uninstall dist libraries reference

PREFIX ?= /usr/local
# Raise one when the binary layout of its library changes.
BENCH_LIBRARY := libbench.so.0
QUANTBENCH_LIBRARY := libquantbench.so.1
SHARED_LIBRARIES := $(addprefix $(BUILD)/lib/,$(BENCH_LIBRARY) $(QUANTBENCH_LIBRARY))
MAN_PAGE := $(BUILD)/quantbench.1

# Everything is compiled hidden. The files that define the public API are compiled once more, after
# the header that makes it visible; what they call comes from the archives.
PUBLIC_HEADERS := $(shell sed -n 's/^.include "\(.*\)"/\1/p' loaders/quantbench.h)
PUBLIC_SOURCES := $(wildcard $(PUBLIC_HEADERS:.h=.c) loaders/gguf/*.c) \
    kernels/codecs/synthesize.c kernels/nbits_repack.c loaders/mapping.c loaders/stream.c

$(BUILD)/obj/public/%.o: %.c | packages
	$(call say,CC,'$< for libquantbench')
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(FLAGS_$<) -include loaders/quantbench.h -MMD -MP -c $< -o $@

$(BUILD)/lib/$(QUANTBENCH_LIBRARY): $(PUBLIC_SOURCES:%.c=$(BUILD)/obj/public/%.o) \
                                            $(call archive,loaders kernels)
$(BUILD)/lib/$(BENCH_LIBRARY): $(call objects,$(wildcard bench/libbench/*.c))
$(SHARED_LIBRARIES):
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared -Wl,-soname,$(@F) $^ -Wl,--as-needed -ljansson -lm -o $@

MANUAL := $(BUILD)/obj/manual

$(MANUAL): $(call objects,bench/install/manual.c) $(ARCHIVES)
	$(Q)$(LINK) $^ $(LIBRARIES) -o $@

$(MAN_PAGE): $(MANUAL)
	$(call say,MAN,$@)
	$(Q)$< man >$@

reference: $(MANUAL) ## write the tables of flags and keys in docs/reference.md again
	$(Q)$< reference docs/reference.md >$(BUILD)/reference.md && cp $(BUILD)/reference.md docs/

run-usage-test: $(MANUAL)

libraries: $(SHARED_LIBRARIES) ## build libbench.so and libquantbench.so

# As for `make bench`, paths reach the shell through the environment.
install uninstall: export QB_PREFIX := $(value PREFIX)
install uninstall: export QB_DESTDIR := $(value DESTDIR)
INSTALL_FILES = bench/install/files.sh $@ $(BUILD) $(VERSION) '$(notdir $(SHARED_LIBRARIES))' \
    '$(notdir $(PROGRAMS))' '$(PUBLIC_HEADERS)'

install: | $(filter peers accelerator,$(MAKECMDGOALS))
install: all libraries $(MAN_PAGE) ## install programs, libraries, headers and built peers: [PREFIX=/usr/local] [DESTDIR=dir]
	$(Q)$(INSTALL_FILES)

uninstall: ## remove them again, given the same PREFIX and DESTDIR
	$(Q)$(INSTALL_FILES)

dist: ## pack the last commit as build/quantbench-VERSION.tar.gz
	@test -e .git || { echo 'make dist needs a git checkout' >&2; exit 2; }
	@git diff --quiet HEAD || echo 'Uncommitted changes are left out.' >&2
	@mkdir -p $(BUILD)
	$(call say,TAR,$(BUILD)/quantbench-$(VERSION).tar.gz)
	$(Q)git archive --prefix=quantbench-$(VERSION)/ -o $(BUILD)/quantbench-$(VERSION).tar.gz HEAD

run-install-test: $(SHARED_LIBRARIES) $(MAN_PAGE)
FLAGS_docs/examples/multiply.c := -Iloaders
run-install-test: export QB_CC = $(CC) $(SANITIZERS)
