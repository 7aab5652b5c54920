#!/usr/bin/env bash
# Usage: compare_rates.sh BUILD SLOWED.so COUNT [FLAG...]
# Counts how often `quantbench compare` fails a build against itself, and against a copy whose
# products take 15% longer. The flags select quantbench-gemm's cases.
set -euo pipefail

build=$(realpath "$1") slowed=$2 count=$3
shift 3
planted=$(mktemp -d)
trap 'rm -rf "$planted"' EXIT
mkdir -p "$planted/lib/quantbench"
cp -r "$build/bin" "$planted"
cp "$slowed" "$planted/lib/quantbench/native.so"
export QB_SLOWED=$build/lib/quantbench/native.so

failures() {
    local new=$1 failed=0 status
    shift
    for ((i = 0; i < count; i++)); do
        status=0
        "$build/bin/quantbench" compare --programs gemm "$build" "$new" -- "$@" >&2 || status=$?
        ((status <= 1)) || exit "$status"
        failed=$((failed + status))
    done
    echo "$failed"
}

false_alarms=$(failures "$build" "$@")
caught=$(failures "$planted" "$@")
echo "false alarms: $false_alarms of $count; planted 15% caught: $caught of $count"
((20 * false_alarms <= count && 20 * caught >= 19 * count))
