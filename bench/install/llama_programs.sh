#!/usr/bin/env bash
# Usage: llama_programs.sh install|uninstall FROM ROOT
# Copies llama.cpp's programs and their libraries from the folder FROM, unless that is empty, into
# ROOT/lib/quantbench/llama-programs, and links to them from ROOT/bin; or removes them. A program of
# the user's own under one of those names stays.
set -euo pipefail

action=$1 from=$2 root=$3
home=lib/quantbench/llama-programs
[[ $action != install || -n $from ]] || exit 0

rm -rf "${root:?}/$home"
for program in llama-server llama-quantize llama-bench; do
    link=$root/bin/$program target=../$home/$program
    [[ $(readlink "$link") != "$target" ]] || rm "$link"
    [[ $action == install ]] || continue
    install -D -m 755 "$from/$program" "$root/$home/$program"
    # They look for their libraries beside themselves.
    ldd "$from/$program" | while read -r soname _; do
        [[ ! -f $from/$soname ]] || install -m 644 "$from/$soname" "$root/$home/$soname"
    done
    if [[ -e $link || -L $link ]]; then
        echo "Keeping your $link. Ours is in $root/$home." >&2
    else
        ln -s "$target" "$link"
    fi
done
