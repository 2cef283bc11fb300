# shellcheck shell=sh disable=SC2154
# What a launch has to know about its first host, as `kind value` lines. Writes nothing.
awk 'FNR > 1 { sub(/.*:/, "", $2); if (!seen[$2]++) print "port", $2 }' /proc/net/tcp /proc/net/tcp6 2>/dev/null
# Ports that other jobs have been given, but have not opened yet.
cat "$HOME"/.hostsync/*/jobs/"${machine_folder##*/}"/0.*/ports 2>/dev/null
[ -z "$wants_python" ] || ! find_python "$venv_python" || echo python yes
if [ "$launcher" = srun ]; then
    command -v srun >/dev/null || { echo "srun is not installed, or not on the PATH" >&2 && exit 1; }
    sinfo --noheader --all --Node --format='slurm %N %n %o' || exit
fi
