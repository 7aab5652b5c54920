# Results name the commit that measured them. The stamp is rewritten only when that changes.
# In a tarball, `git archive` has filled in the next line. A copy inside another project's
# repository must not take that project's commit for its own.
ARCHIVED_COMMIT = $Format:%H$
COMMIT := $(or $(shell echo '$(value ARCHIVED_COMMIT)' | grep -Eo '^[0-9a-f]{12}' || \
                       { test -e .git && git describe --always --dirty --abbrev=12 --exclude '*'; } 2>/dev/null),unknown)
FLAGS_bench/host/session.c := -DQB_COMMIT='"$(COMMIT)"'

$(call objects,bench/host/session.c): $(BUILD)/obj/commit

$(BUILD)/obj/commit: packages
	@mkdir -p $(@D) && { echo $(COMMIT) | cmp -s - $@ || echo $(COMMIT) >$@; }
