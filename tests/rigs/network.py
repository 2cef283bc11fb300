"""A namespace cluster's network: one switch, and a link to it that can be shaped, cut and counted."""

from pathlib import Path

from tests.rigs.driver import run


def in_network(pid, *argv, stdin=""):
    return run(["nsenter", f"--net=/proc/{pid}/ns/net", *argv], stdin=stdin).expect(0)


def address_of(number):
    """Number 0 is the controller."""
    return f"10.77.{number // 250}.{number % 250 + 1}"


def build_switch(pid):
    commands = "link add switch type bridge\nlink set switch addrgenmode none\nlink set switch up\n"
    in_network(pid, "ip", "-batch", "-", stdin=commands)


class Linked:
    """A machine on the switch. `pid` is a process in its network namespace."""

    def __init__(self, switch_pid, number):
        self.pid = None
        self.address = address_of(number)
        self._switch = switch_pid
        self._number = number
        self._port = f"port{number}"

    def plug_in(self):
        # A fixed MAC keeps peers' ARP caches right after a reimage. No IPv6: its chatter would be counted.
        mac = f"02:77:00:00:{self._number // 256:02x}:{self._number % 256:02x}"
        port = f"""link add {self._port} type veth peer name eth0 address {mac} netns {self.pid}
            link set {self._port} addrgenmode none
            link set {self._port} master switch up\n"""
        own = f"""link set lo up
            address add {self.address}/16 dev eth0
            link set eth0 addrgenmode none
            link set eth0 up\n"""
        gateway = f"route add default via {address_of(0)}\n" if self._number else ""
        in_network(self._switch, "ip", "-batch", "-", stdin=port)
        in_network(self.pid, "ip", "-batch", "-", stdin=own + gateway)

    def unplug(self):
        in_network(self._switch, "ip", "link", "delete", self._port)

    def shape(self, rate, burst="128kb"):
        """Limit both directions, as in shape("8mbit"). None lifts the limit."""
        queue = ["tbf", "rate", rate, "burst", burst, "latency", "50ms"] if rate else ["pfifo"]
        for pid, device in ((self.pid, "eth0"), (self._switch, self._port)):
            in_network(pid, "tc", "qdisc", "replace", "dev", device, "root", *queue)

    def _counter(self, column):
        table = Path(f"/proc/{self.pid}/net/dev").read_text()
        return int(table.partition("eth0:")[2].split()[column])

    @property
    def rx_bytes(self):
        return self._counter(0)

    @property
    def tx_bytes(self):
        return self._counter(8)

    def _filter(self, rule):
        chain = "chain input { type filter hook input priority 0; " + rule + "; }"
        in_network(self.pid, "nft", "-f", "-", stdin="table ip faults { " + chain + "; }\n")

    def cut(self, *peers, reset=False):
        """Lose all packets from these peers and to them, or from and to everyone.

        Connections hang. With `reset` they fail at the next packet, and new ones are refused.
        """
        verdict = "tcp flags & rst == 0 reject with tcp reset" if reset else "drop"
        if not peers:
            self._filter(f'iifname "eth0" {verdict}')
            if not reset:
                in_network(self._switch, "ip", "link", "set", self._port, "nomaster")
        for peer in peers:
            self._filter(f"ip saddr {peer.address} {verdict}")
            peer._filter(f"ip saddr {self.address} {verdict}")

    def lose(self, percent):
        self._filter(f'iifname "eth0" numgen random mod 100 < {percent} drop')

    def mend(self):
        """Undo this end's `cut` and `lose`."""
        in_network(self.pid, "nft", "add table ip faults; delete table ip faults")
        in_network(self._switch, "ip", "link", "set", self._port, "master", "switch")
