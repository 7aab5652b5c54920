# libbench against Google Benchmark's library and its compare.py, as Debian packages them.
.PHONY: conformance-google

GOOGLE_COMPARE ?= /usr/share/benchmark/compare.py
GOOGLE := $(CONFORMANCE)/google
FLAGS_tests/conformance/twin.c := -Ibench/libbench

$(GOOGLE)/venv/ready: | packages
	$(call say,PIP,scipy)
	$(Q)python3 -m venv $(@D) && $(@D)/bin/pip install -q --no-compile scipy && touch $@

$(GOOGLE)/our_twin: $(call objects,tests/conformance/twin.c) $(call archive,libbench)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -ljansson -lm -o $@

$(GOOGLE)/google_twin: tests/conformance/twin.cc | packages
	$(call say,CXX,$<)
	@mkdir -p $(@D)
	$(Q)$(CXX) -O1 $< -lbenchmark -pthread -o $@

conformance: conformance-google
conformance-google: $(GOOGLE)/our_twin $(GOOGLE)/google_twin $(GOOGLE)/venv/ready all
	$(Q)$(GOOGLE)/venv/bin/python tests/conformance/check_google.py $(wordlist 1,2,$^) \
	    $(GOOGLE_COMPARE) $(BUILD)/bin
