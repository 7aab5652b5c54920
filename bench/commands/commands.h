/* The subcommands of `quantbench`. Each takes its own name as argv[0] and returns the exit status;
 * the table in bench/quantbench.c lists them. */
#ifndef QB_BENCH_COMMANDS_COMMANDS_H
#define QB_BENCH_COMMANDS_COMMANDS_H

/* Becomes the program quantbench-NAME beside this one. */
int command_sibling(int argc, char **argv);

int command_bench(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_accelerate(int argc, char **argv);
int command_guard(int argc, char **argv);
int command_report(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_inspect(int argc, char **argv);
int command_dequantize(int argc, char **argv);
int command_export_nbits(int argc, char **argv);
int command_synth(int argc, char **argv);
int command_check(int argc, char **argv);
int command_machine(int argc, char **argv);

#endif
