# Whole models pass through the codecs, so the compiler may vectorize them. No result changes.
$(foreach file,$(wildcard kernels/codecs/*.c),$(eval FLAGS_$(file) := -O3 -fno-trapping-math))
