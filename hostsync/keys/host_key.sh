# shellcheck shell=sh
# This host's public host key as "TYPE BLOB", for peers to check it by. The answer can be trusted as far
# as the connection that it came over. Each function fails if it finds no key.

# Costs no key exchange where sshd is the system's own.
host_key() {
    { [ "$(sshd_port)" = 22 ] && stored_host_key; } || scanned_host_key || stored_host_key
}

sshd_port() (
    # shellcheck disable=SC2086 # client address, client port, server address, server port
    set -- ${SSH_CONNECTION-}
    echo "${4:-22}"
)

stored_host_key() (
    for type in ed25519 ecdsa rsa; do
        awk '{ print $1, $2; exit }' "/etc/ssh/ssh_host_${type}_key.pub" 2>/dev/null | grep . && exit 0
    done
    exit 1
)

# What the sshd that we came in by really presents, asked at this host's own address.
scanned_host_key() (
    # shellcheck disable=SC2086
    set -- ${SSH_CONNECTION-}
    for type in ed25519 ecdsa rsa; do
        ssh-keyscan -T 5 -t "$type" -p "${4:-22}" "${3:-127.0.0.1}" 2>/dev/null </dev/null |
            awk '$1 !~ /^#/ { print $2, $3; exit }' | grep . && exit 0
    done
    exit 1
)
