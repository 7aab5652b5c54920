# make deps bench   install what is missing, then measure, check and plot
# make deps test    run the tests
# make help         list every target
#
# Each directory's build.mk says what is built from it.

BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := 0.2.0
# `make deps` may have yet to install the compiler.
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))

MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

# Asked once, on first use: `make deps` may have yet to install it. Its headers are the system's,
# to which our warnings do not apply.
GLIB_FLAGS = $(eval GLIB_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I glib-2.0)))$(GLIB_FLAGS)

# Contraction is off because the reference codecs and the gate must round exactly as written.
LANGUAGE = -std=c11 -D_GNU_SOURCE -I. $(GLIB_FLAGS) -fopenmp -ffp-contract=off -DQB_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) $(SANITIZERS)
LINK = $(CC) -fopenmp $(CFLAGS) $(SANITIZERS) $(LDFLAGS)

# A sanitizer brings its own allocator, which would bypass jemalloc.
ALLOCATOR := $(if $(SANITIZE),,-Wl,--push-state,--no-as-needed -ljemalloc -Wl,--pop-state)
# GLib is for the host programs. A worker shares its process with a backend, which may bring its own.
WORKER_LIBRARIES = -lhwloc -ljansson -ldw -liberty -ldl -lm $(LDLIBS)
LIBRARIES = $(ALLOCATOR) -lglib-2.0 $(WORKER_LIBRARIES)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
archive = $(patsubst %,$(BUILD)/obj/%.a,$(1))
# In link order: an archive uses only those after it.
ARCHIVES := $(call archive,bench plots libbench base loaders profiles kernels)

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $(2) >&2)

include .ci/deps.mk kernels/build.mk loaders/build.mk profiles/build.mk plots/build.mk \
        bench/libbench/build.mk bench/backends/build.mk bench/build.mk tests/build.mk .ci/lint.mk

# A file that needs flags of its own, such as an instruction set's, sets FLAGS_<path>.
$(BUILD)/obj/%.o: %.c Makefile | packages
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(FLAGS_$<) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.a:
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

all: $(PROGRAMS) $(PLUGINS) ## build the programs, the native backend and the profiler

clean: ## remove everything that was built
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 16

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
