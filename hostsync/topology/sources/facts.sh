# Prints a host's InfiniBand ports, fabric tools and cloud id. Needs: sysfs.sh, ibnetdiscover, sharp.
# shellcheck disable=SC2154
PATH=$PATH:/usr/sbin:/sbin

at_home() {
    # shellcheck disable=SC2088 # the tilde is matched, not expanded
    case $1 in "~/"*) path=$HOME/${1#"~/"} ;; *) path=$1 ;; esac
}

list_ports | sed 's/^/port|/'
# A container may hide sysfs and still be given a way to ask.
if [ ! -d "$sysfs/class/infiniband" ] && command -v ibstat >/dev/null 2>&1; then
    ibstat 2>/dev/null </dev/null | sed 's/^/ibstat|/'
fi

tag=
read -r tag 2>/dev/null <"$sysfs/devices/virtual/dmi/id/board_asset_tag"
printf 'instance|%s\n' "$tag"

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
