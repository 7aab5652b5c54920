# The programs that the tests profile. Like anybody's, they have neither jemalloc nor a sanitizer.
KNOWN := $(addprefix $(BUILD)/tests/,known known_static known_cpp)

$(BUILD)/tests/known_static: KNOWN_FLAGS := -DSTATIC -static
$(BUILD)/tests/known $(BUILD)/tests/known_static: tests/programs/known.c | packages
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -g $(KNOWN_FLAGS) $< -pthread -ldl -o $@

$(BUILD)/tests/known_cpp: tests/programs/known.cc | packages
	$(call say,CXX,$@)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 -Wall -Wextra -O2 -g $< -o $@

run-accelerate-test: $(BUILD)/tests/known_static
run-profile-test run-budget-test: $(KNOWN)
