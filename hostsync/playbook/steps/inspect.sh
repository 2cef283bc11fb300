# shellcheck shell=sh disable=SC2154
# Describes $path in one line, and then names it: a file called $name inside it, if it is a folder.
case $path in /*) ;; *) path=$PWD/$path ;; esac
[ -d "$path" ] && [ -n "$name" ] && path=${path%/}/$name
if [ -f "$path" ]; then
    details=$(stat -L -c '%a %u %g %U %G' "$path") && digest=$(sha256sum <"$path") || exit
    echo "file ${digest%% *} $details"
elif [ -e "$path" ]; then
    echo other
elif [ -d "${path%/*}/" ]; then
    echo "missing $(umask)"
else
    echo "orphan $(umask)"
fi
printf %s "$path"
