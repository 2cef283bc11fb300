# shellcheck shell=sh
# Getting Debian or Ubuntu packages, with root or without, and without starting any service.
tools=$PWD/.tools

say() {
    echo "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

# quietly COMMAND...: show its output only if it fails.
quietly() (
    said=$("$@" 2>&1 </dev/null) && exit 0
    printf '%s\n' "$said" | tail -n 30 >&2
    exit 1
)

# missing_packages [FOLDER]: stdin is lines of PROGRAM PACKAGE. A program may be a pattern for a file.
missing_packages() (
    PATH=$PATH:/usr/sbin:/sbin${1:+:$1}
    while read -r program package; do
        # shellcheck disable=SC2086
        case $program in
        '#' | '') ;;
        /*) ls $program >/dev/null 2>&1 || printf '%s ' "$package" ;;
        *) command -v "$program" >/dev/null || printf '%s ' "$package" ;;
        esac
    done
)

enabled_units() {
    for unit in /etc/systemd/system/*.wants/*; do echo "${unit##*/}"; done
}

# install_packages PACKAGE...: as root. Their services are neither started now nor at the next boot.
install_packages() (
    say "Installing $*"
    policy=/usr/sbin/policy-rc.d
    if [ ! -e "$policy" ]; then
        trap 'rm -f "$policy"' EXIT
        trap 'exit 130' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' >"$policy" && chmod 755 "$policy" || exit 1
    fi
    before=$(enabled_units)
    export DEBIAN_FRONTEND=noninteractive
    quietly apt-get -o Acquire::Retries=3 update || say "Going on with the package lists at hand."
    quietly apt-get -o Acquire::Retries=3 -o DPkg::Lock::Timeout=120 -o DPkg::Options::=--force-unsafe-io \
        install --yes --no-install-recommends --no-remove "$@"
    status=$?
    for unit in $(enabled_units); do
        echo "$before" | grep -qxF "$unit" || systemctl disable "$unit" >/dev/null 2>&1 ||
            rm -f /etc/systemd/system/*.wants/"$unit"
    done
    exit "$status"
)

private_apt() {
    apt-get -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" -o Debug::NoLocking=1 \
        -o Acquire::Retries=3 "$@"
}

# unpack_packages PACKAGE...: into .tools/, with the libraries that they need. Takes no privileges.
unpack_packages() (
    say "Unpacking $* into .tools/"
    mkdir -p "$tools/apt/lists/partial" "$tools/apt/archives/partial" && cd "$tools/apt" || exit 1
    quietly private_apt update || exit 1
    libraries=$(private_apt install --simulate --no-install-recommends "$@" | awk '/^Inst lib/ { print $2 }')
    # shellcheck disable=SC2086
    quietly private_apt download "$@" $libraries || exit 1
    for package in ./*.deb; do dpkg-deb --extract "$package" "$tools" || exit 1; done
    rm -rf "$tools/apt"
)

# link_unpacked PROGRAM [FLAGS]: put an unpacked program in the virtual environment.
link_unpacked() {
    for program in "$tools/usr/sbin/$1" "$tools/usr/bin/$1"; do
        [ -x "$program" ] || continue
        cat >".venv/bin/$1" <<END
#!/bin/sh
tools=\$(cd "\${0%/*}/../../.tools" && pwd)
for folder in "\$tools"/usr/lib/*-linux-* "\$tools"/lib/*-linux-*; do
    [ ! -d "\$folder" ] || export LD_LIBRARY_PATH="\$folder\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
exec "\$tools${program#"$tools"}" ${2-} "\$@"
END
        chmod 755 ".venv/bin/$1"
    done
}

# get_packages: stdin as for missing_packages. Without root, only sshd and rsync are got.
get_packages() {
    wanted=$(cat)
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        missing=$(echo "$wanted" | missing_packages)
        # shellcheck disable=SC2086
        [ -z "$missing" ] || install_packages $missing || die "apt-get could not install $missing"
        return
    fi
    missing=$(echo "$wanted" | grep -E '^(sshd|rsync) ' | missing_packages "$PWD/.venv/bin")
    [ -n "$missing" ] || return 0
    command -v apt-get >/dev/null || die "install ${missing}with your package manager, and run this again"
    # shellcheck disable=SC2086
    unpack_packages $missing || die "cannot download $missing(install them, and run this again)"
    # From OpenSSH 9.8 on, sshd is several programs.
    helpers=''
    for helper in Session:session Auth:auth; do
        path=/usr/lib/openssh/sshd-${helper#*:}
        [ ! -x "$tools$path" ] || helpers="$helpers -o \"Sshd${helper%:*}Path=\\\"\$tools$path\\\"\""
    done
    link_unpacked sshd "$helpers"
    link_unpacked rsync
}
