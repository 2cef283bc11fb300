# Runs one source's build command in its folder.
# shellcheck shell=sh disable=SC2154

cd "$builds/$key" || exit 1

# Under Docker or sudo the build runs as root. Its files must remain the login user's to copy and remove.
if [ "$(id -u)" = 0 ]; then
    owner=$(stat -c %u:%g .)
    trap 'chown -hR "$owner" "$builds/$key"' EXIT
    trap 'exit 143' TERM
fi

sh -ec "$build" 2>&1
