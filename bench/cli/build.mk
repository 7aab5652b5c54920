# Results name the commit that measured them. The stamp is rewritten only when that changes.
COMMIT := $(or $(shell git describe --always --dirty --abbrev=12 --exclude '*' 2>/dev/null),unknown)
FLAGS_bench/cli/session.c := -DQB_COMMIT='"$(COMMIT)"'

$(call objects,bench/cli/session.c): $(BUILD)/obj/commit

$(BUILD)/obj/commit: packages
	@mkdir -p $(@D) && { echo $(COMMIT) | cmp -s - $@ || echo $(COMMIT) >$@; }
