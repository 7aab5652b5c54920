#!/usr/bin/env bash
# Usage: man_page.sh QUANTBENCH VERSION
# Prints quantbench(1), made from the help of the program and of each of its commands.
set -euo pipefail

program=$1

# Help as roff. Google Benchmark's flags are left out, unless $1 is "google": then only they stay.
convert() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" | awk -v only="${1:-}" '
        /^Google Benchmark/ { google = 1; next }
        /^Examples:/ { google = 0 }
        google != (only == "google") || /^$|^Flags:|^  \\-h, |^  \\-\\-version / { next }
        /^Usage: / { print "\\fB" substr($0, 8) "\\fR\n.PP"; next }
        /^Examples:/ { print ".PP\nExamples:\n.RS 2\n.nf"; examples = 1; next }
        examples { print "\\&" substr($0, 3); next }
        /^  \\-/ {
            count = split(substr($0, 3), part, /  +/)
            print ".TP\n\\fB" part[1] "\\fR"
            if (count > 1) print "\\&" part[2]
            next
        }
        { sub(/^ +/, ""); print "\\&" $0 }
        END { if (examples) print ".fi\n.RE" }'
}

cat <<EOF
.TH QUANTBENCH 1 "" "quantbench $2" "User Commands"
.nh
.ad l
.SH NAME
quantbench \- benchmark and memory\-profile quantized model loading and GEMM
.SH SYNOPSIS
.B quantbench
.I COMMAND
.RI [ ARGUMENT ...]
.SH DESCRIPTION
Finds the fastest correct weight format for a GGUF model on this CPU, and the memory that loading
it takes. A time is reported only for output that was checked.
.PP
Every command takes \fB\-\-help\fR and \fB\-\-version\fR. Lists are comma\-separated, in any letter
case, and a flag's value follows a space or an equals sign.
.SH COMMANDS
EOF
for command in $("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
    echo ".SS $command"
    "$program" "$command" --help | convert
done
cat <<'EOF'
.SH GOOGLE BENCHMARK FLAGS
These are taken by \fBgemm\fR, \fBload\fR and \fBmodel\fR, and also from the environment, as
BENCHMARK_MIN_TIME and so on.
EOF
"$program" gemm --help | convert google
cat <<'EOF'
.SH EXIT STATUS
.TP
.B 0
All is well.
.TP
.B 1
The gate rejected a case, a budget was broken, or a comparison found a regression.
.TP
.B 2
Bad usage or input, or nothing was measured. One line on standard error names the cause.
.TP
.B 128 + signal
Interrupted. Finished rows are saved.
.SH FILES
.TP
.I PREFIX/lib/quantbench/
Backends that can be given by name.
.TP
.I PREFIX/share/doc/quantbench/
The manual, starting with start.md.
.TP
.I $XDG_CACHE_HOME/quantbench/
The synthetic model that is used without \fB\-\-model\fR; by default under \fI~/.cache\fR.
EOF
