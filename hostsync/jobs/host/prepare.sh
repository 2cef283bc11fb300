# shellcheck shell=sh disable=SC2154
# Starts this host's supervisor, whose text is on stdin, in a session of its own. Safe to repeat.
text=$(cat)
case $text in *supervise) ;; *) exit 1 ;; esac
[ ! -s "$folder/supervisor" ] || exit 0
[ -r /proc/uptime ] || { echo "jobs need Linux's /proc" >&2 && exit 1; }
for tool in setsid mkfifo awk; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2 && exit 1; }
done
# Another job's clean-up may remove an empty parent at any moment.
for _ in 1 2 3; do
    problem=$(umask 077 && mkdir -p "$folder" 2>&1) && break
done
cd "$folder" 2>/dev/null || { echo "$problem" >&2 && exit 1; }
if [ -n "${SUDO_UID-}" ]; then
    chown -h "$SUDO_UID" "$HOME/.hostsync" "${jobs_folder%/*}" "$jobs_folder" "$machine_folder"
fi 2>/dev/null
rm -f control link
mkfifo control link && : >log && printf 'version 1\n' >events || exit
printf '%s\n' "$text" | HOSTSYNC_KEEPER=$folder setsid sh -s "hostsync job $key" >>log 2>&1 &
echo "$! $(identity $!)" >supervisor
