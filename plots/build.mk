$(call archive,plots): $(call objects,$(wildcard plots/*.c))

# The assembler includes this file, which the compiler's list of dependencies misses.
$(call objects,plots/canvas.c): plots/scripts/chart.gp
