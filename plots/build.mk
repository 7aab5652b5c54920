$(call archive,plots): $(call objects,$(wildcard plots/*.c))

# The assembler includes the scripts, which the compiler's list of dependencies misses.
$(call objects,plots/gnuplot.c): $(wildcard plots/scripts/*.gp)
