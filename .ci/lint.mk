# Formatting and static analysis. A file is analysed again only when it or a header changes.
.PHONY: lint format

SOURCE_DIRS := bench kernels loaders plots profiles tests docs
C_FILES = $(shell find $(SOURCE_DIRS) -name '*.[ch]' -not -path 'tests/data/*')
PYTHON_FILES = $(shell find $(SOURCE_DIRS) -name '*.py')
# As a namespace package, the folder bench/backends/onnxruntime/ would hide the real module.
MYPY_FLAGS := --strict --ignore-missing-imports --no-namespace-packages
SHELL_FILES = $(shell grep -rlI '^.!.*sh$$' .ci .github $(SOURCE_DIRS))
LINT_VENV := $(BUILD)/lint/venv

# A file with LINT_NEEDS_<path> is analysed only where those headers are.
UNLINTED = $(foreach file,$(C_FILES),$(if $(LINT_NEEDS_$(file)),$(if $(wildcard $(LINT_NEEDS_$(file))),,$(file))))
tidy_stamps = $(patsubst %,$(BUILD)/lint/%.ok,$(filter-out $(UNLINTED),$(filter %.c,$(1))))

# Tiers are analysed for their own architecture, with the cross headers if it is not the host's.
$(foreach arch,$(filter-out $(ARCH),x86_64 aarch64),$(foreach source,$(TIER_SOURCES_$(arch)), \
    $(eval LINT_NEEDS_$(source) := /usr/$(arch)-linux-gnu/include) \
    $(eval TIDY_FLAGS_$(source) := --target=$(arch)-linux-gnu -isystem $(LINT_NEEDS_$(source)))))

# The analyser spends nearly all its time on the few functions that use up its budget of paths.
ANALYSER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=50000
# It does not know g_autofree, so GLib's allocations get names that it does not follow either. The
# sanitized tests find their leaks.
UNFOLLOWED := $(foreach name,malloc malloc0 malloc_n malloc0_n,-Dg_$(name)=g_$(name)_unfollowed)

$(BUILD)/lint/%.c.ok: %.c .clang-tidy | packages
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(LANGUAGE) $(ANALYSER_BUDGET) $(UNFOLLOWED) $(filter-out -fno-schedule-insns,$(FLAGS_$<)) $(TIDY_FLAGS_$<) 2>$@.log || { cat $@.log; false; }
	@touch $@

$(call tidy_stamps,$(C_FILES)): $(filter %.h,$(C_FILES))

$(LINT_VENV)/ready: | packages
	$(Q)python3 -m venv $(@D) && $(@D)/bin/pip install -q ruff==0.17.8 mypy==2.5.0 && touch $@

lint: $(call tidy_stamps,$(C_FILES)) $(LINT_VENV)/ready ## check formatting and run the analysers
	$(if $(strip $(UNLINTED)),@echo 'Not analysed for want of headers: $(strip $(UNLINTED))' >&2)
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)shellcheck $(SHELL_FILES)
	$(Q)$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff check -q $(PYTHON_FILES))
	$(Q)$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff format -q --check $(PYTHON_FILES))
	$(Q)$(if $(PYTHON_FILES),$(LINT_VENV)/bin/mypy $(MYPY_FLAGS) $(PYTHON_FILES))

format: ## reformat the C sources in place
	$(Q)clang-format -i $(C_FILES)
