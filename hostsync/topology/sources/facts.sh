# Prints a host's InfiniBand ports, fabric tools and cloud id. Needs: sysfs, ibnetdiscover, sharp.
# shellcheck disable=SC2154
PATH=$PATH:/usr/sbin:/sbin

at_home() {
    # shellcheck disable=SC2088 # the tilde is matched, not expanded
    case $1 in "~/"*) path=$HOME/${1#"~/"} ;; *) path=$1 ;; esac
}

first_line() {
    line=
    [ -r "$1" ] && read -r line <"$1"
} 2>/dev/null

at_home "$sysfs"
sysfs=$path
for port in "$sysfs"/class/infiniband/*/ports/*; do
    [ -d "$port" ] || continue
    adapter=${port%/ports/*}
    printf 'port|%s|%s' "${adapter##*/}" "${port##*/}"
    for file in link_layer gids/0 state rate; do
        first_line "$port/$file"
        printf '|%s' "$line"
    done
    echo
done
# A container may hide sysfs and still be given a way to ask.
if [ ! -d "$sysfs/class/infiniband" ] && command -v ibstat >/dev/null 2>&1; then
    ibstat 2>/dev/null </dev/null | sed 's/^/ibstat|/'
fi

first_line "$sysfs/devices/virtual/dmi/id/board_asset_tag"
printf 'instance|%s\n' "$line"

at_home "${ibnetdiscover:-ibnetdiscover}"
printf 'ibnetdiscover|%s\n' "$(command -v "$path")"

at_home "$sharp"
if [ -n "$sharp" ]; then
    set -- "$path" "$path/sharp/bin/sharp_cmd" "$path/bin/sharp_cmd" "$path/sharp_cmd" "$(command -v "$path")"
else
    set -- "$(command -v sharp_cmd)" "${HPCX_DIR:-/opt/hpcx}/sharp/bin/sharp_cmd" \
        /opt/hpcx*/sharp/bin/sharp_cmd /opt/mellanox/sharp/bin/sharp_cmd
fi
for path; do
    if [ -f "$path" ] && [ -x "$path" ]; then
        printf 'sharp_cmd|%s\n' "$path"
        break
    fi
done
