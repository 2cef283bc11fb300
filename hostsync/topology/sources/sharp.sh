# Runs sharp_cmd on the GUIDs on standard input and prints its result. Needs: tool, device.
# shellcheck disable=SC2154
# A fresh folder, so that the file of an earlier run can never be taken for this one's.
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cat >"$scratch/guids.txt" || exit
SHARP_SMX_UCX_INTERFACE=$device "$tool" topology --ib-dev "$device" \
    --guids_file "$scratch/guids.txt" --topology_file "$scratch/topology.txt" >&2 </dev/null || exit
if [ ! -s "$scratch/topology.txt" ]; then
    echo "it wrote no topology" >&2
    exit 1
fi
cat "$scratch/topology.txt"
