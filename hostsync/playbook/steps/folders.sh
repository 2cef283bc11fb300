# shellcheck shell=sh disable=SC2154
# Makes those of $folders that $path lacks, with a line of output for each.
case $path in /*) ;; *) path=$PWD/$path ;; esac
eval "set -- $folders"
for folder in "$@"; do
    [ -d "$path/$folder" ] && continue
    echo made
    [ -n "$dry_run" ] && continue
    mkdir -p "$path/$folder" || exit
    [ -z "$owner" ] || chown -- "$owner" "$path/$folder" || exit
    [ -z "$group" ] || chgrp -- "$group" "$path/$folder" || exit
done
