"""The table from which each host writes its ssh_config and known_hosts for the mesh."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hostsync.keys.public_key import PublicKey
from hostsync.topology.addresses import is_loopback

# Nothing that ssh_config would read as a pattern, a token or a second word.
_PLAIN_WORD = re.compile(r"[\w:][\w.:@+-]{0,254}", re.ASCII)


@dataclass(frozen=True)
class Peer:
    """`aliases` are other names that a launcher might use, such as the host's own name for itself."""

    name: str
    address: str
    port: int
    user: str
    host_key: PublicKey
    aliases: tuple[str, ...] = ()


def is_plain_word(text: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(text))


def peer_table(peers: Sequence[Peer]) -> str:
    """A count, then a row a peer. An alias is kept only if it means one host."""
    claims = Counter(word for peer in peers for word in {peer.name, peer.address, *peer.aliases})
    rows = [str(len(peers))]
    for peer in peers:
        aliases = [
            word
            for word in dict.fromkeys((peer.address, *peer.aliases))
            if word != peer.name and claims[word] == 1 and is_plain_word(word) and not is_loopback(word)
        ]
        fields = (peer.name, peer.address, peer.port, peer.user, peer.host_key.kind, peer.host_key.blob)
        rows.append(" ".join(map(str, (*fields, *aliases))))
    return "\n".join(rows) + "\n"
