#!/usr/bin/env bash
# Usage: files.sh install|uninstall BUILD VERSION 'SONAME...' 'PROGRAM...' 'HEADER...'
# One list of what goes where under $QB_DESTDIR$QB_PREFIX, for both directions.
set -euo pipefail

action=$1 build=$2 version=$3
read -r libbench libquantbench <<<"$4"
read -ra programs <<<"$5"
read -ra headers <<<"$6"
prefix=${QB_PREFIX/#\~\//$HOME/}
[[ -z $prefix || $prefix == /* ]] || prefix=$PWD/$prefix
root=${QB_DESTDIR/#\~\//$HOME/}$prefix

# place MODE SOURCE TARGET
place() {
    if [[ $action == install ]]; then install -D -m "$1" "$2" "$root/$3"; else rm -f "$root/$3"; fi
}

# library SONAME DESCRIPTION INCLUDE_FOLDER
library() {
    local file=$1 name=${1%.so.*}
    place 644 "$build/lib/$file" "lib/$file"
    rm -f "$root/lib/$name.so"
    [[ $action != install ]] || ln -s "$file" "$root/lib/$name.so"
    place 644 /dev/stdin "lib/pkgconfig/$name.pc" <<EOF
prefix=${prefix// /\\ }

Name: $name
Description: $2
Version: $version
Cflags: -I\${prefix}/$3
Libs: -L\${prefix}/lib -l${name#lib}
EOF
}

# The programs find each other, and ../lib/quantbench, from where they lie.
for program in "${programs[@]}"; do place 755 "$build/bin/$program" "bin/$program"; done
place 644 "$build/lib/quantbench/native.so" lib/quantbench/native.so
place 644 "$build/lib/quantbench/profiler/heap.so" lib/quantbench/profiler/heap.so
for part in worker.so bench/backends/python/*.py; do
    place 644 "$build/lib/quantbench/python/${part##*/}" "lib/quantbench/python/${part##*/}"
done
for part in libggml-quantbench.so accelerator/preload.so; do
    place 644 "$build/lib/quantbench/$part" "lib/quantbench/$part"
done
bench/install/peers.sh "$action" "$build" "$root/lib/quantbench"
bench/install/llama_programs.sh "$action" "${QB_LLAMA_PROGRAMS:-}" "$root"

library "$libbench" "Microbenchmarks in C, with Google Benchmark's flags and result files" include
library "$libquantbench" "GGUF loading and quantized matrix products" include/quantbench
for header in bench/libbench/libbench.h bench/abi/quantbench_*.h; do
    place 644 "$header" "include/${header##*/}"
done
place 644 loaders/quantbench.h include/quantbench/quantbench.h
for header in "${headers[@]}"; do place 644 "$header" "include/quantbench/$header"; done

place 644 "$build/quantbench.1" share/man/man1/quantbench.1
for program in "${programs[@]}"; do
    [[ $program == quantbench ]] ||
        place 644 /dev/stdin "share/man/man1/$program.1" <<<'.so man1/quantbench.1'
done
for page in docs/*.md docs/examples/*; do place 644 "$page" "share/doc/quantbench/${page#docs/}"; done

if [[ $action == install ]]; then
    echo "Installed into $root" >&2
    # So that programs linked with the libraries start.
    [[ -n $QB_DESTDIR || $prefix != /usr* || $EUID != 0 ]] || ldconfig
else
    for folder in lib include share/doc; do
        [[ ! -d $root/$folder/quantbench ]] || find "$root/$folder/quantbench" -type d -empty -delete
    done
fi
