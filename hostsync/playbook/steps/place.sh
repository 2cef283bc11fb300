# shellcheck shell=sh disable=SC2154
# With $size, stdin becomes $path, whole or not at all. Without, only its owner and mode change.
target=$path
if [ -n "$size" ]; then
    target=${path%/*}/.hostsync-copy.$$
    trap 'rm -f "$target"' EXIT
    trap 'exit 1' HUP TERM PIPE
    mkdir -p "${path%/*}/" || exit
    umask 077
    set -C
    cat >"$target" || exit
    [ "$(wc -c <"$target")" -eq "$size" ] || { echo "the file was cut short" >&2; exit 1; }
    # Only root may give a file away, and for others a new owner is better than no file.
    [ -z "$former_owner" ] || chown "$former_owner" "$target" 2>/dev/null
fi
[ -z "$owner" ] || chown -- "$owner" "$target" || exit
[ -z "$group" ] || chgrp -- "$group" "$target" || exit
chmod "$mode" "$target" || exit
[ -z "$size" ] || mv -f "$target" "$path"
