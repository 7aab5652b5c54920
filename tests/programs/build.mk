# The programs that the tests profile. Like anybody's, they have neither jemalloc nor a sanitizer.
KNOWN := $(addprefix $(BUILD)/tests/,known known_static known_cpp mapped unruly unruly_plugin random)

$(BUILD)/tests/known_static: KNOWN_FLAGS := -static
$(BUILD)/tests/unruly_plugin: KNOWN_FLAGS := -DPLUGIN -shared -fPIC
$(BUILD)/tests/known $(BUILD)/tests/known_static: tests/programs/known.c
$(BUILD)/tests/unruly $(BUILD)/tests/unruly_plugin: tests/programs/unruly.c
$(BUILD)/tests/mapped: tests/programs/mapped.c
$(BUILD)/tests/random: tests/programs/random.c kernels/random.h

$(filter-out %_cpp,$(KNOWN)): tests/programs/scenario.h | packages
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=c11 -D_GNU_SOURCE -I. $(WARNINGS) -O2 -g $(KNOWN_FLAGS) $(filter %.c,$^) \
	    -pthread -ldl -lm -o $@

$(BUILD)/tests/known_cpp: tests/programs/known.cc | packages
	$(call say,CXX,$@)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 -Wall -Wextra -O2 -g $< -o $@

run-accelerate-test: $(BUILD)/tests/known_static
run-profile-test run-profiled-test run-budget-test: $(KNOWN)
