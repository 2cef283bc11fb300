"""--remove-dirs: look, probe, judge, remove, and only then forget."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hostsync.errors import HostError, Unreachable
from hostsync.outcome import Outcome, Outcomes, Status
from hostsync.remote.connection import Connection
from hostsync.remote.fleet import Fleet
from hostsync.sync.answers import Answers, ask, call
from hostsync.sync.known_paths import known_paths
from hostsync.sync.place import Place, is_within
from hostsync.sync.protection import protection
from hostsync.sync.sameness import Probes
from hostsync.teardown.clearing import Ledgers, clear
from hostsync.teardown.holdings import Holding, claim, read_holdings
from hostsync.teardown.host_script import definitions
from hostsync.teardown.verdict import (
    Fate,
    Verdict,
    doubt,
    judge_ownership,
    judge_place,
    judge_sharing,
    source_verdict,
)
from hostsync.teardown.witnesses import hear_witnesses

_UNDETERMINED = (
    "A dry run writes no probe, so it cannot tell which directories are shared, or have become the source."
)
Sharers = list[Holding]
T = TypeVar("T")


class DirectoryRemoval:
    """After `run`, `pending` names the hosts that did not fail, but that a later teardown must visit."""

    def __init__(self, fleet: Fleet, witnesses: Sequence[str], project_id: str, force: bool) -> None:
        self._fleet = fleet
        self._witnesses = witnesses
        self._project_id = project_id
        self._force = force
        self._dry_run = fleet.settings.dry_run
        self._holdings: dict[str, list[Holding]] = {}
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        self._failures: dict[str, Outcome] = {}
        self._ledgers = Ledgers()
        self.pending: set[str] = set()

    def run(self) -> Outcomes:
        fleet = self._fleet
        sources = {one.src for host in fleet.inventory.hosts for one in host.sync_dirs}
        probes = Probes(self._project_id, sources | known_paths(fleet.project).sources, thorough=True)
        names = {host.name for host in fleet.inventory.hosts}
        found = fleet.each(
            lambda connection: read_holdings(connection, self._project_id, names), phase="records"
        )
        self._holdings, self._failures = found.values, found.failures
        try:
            doomed = self._judge(probes)
            self._remove(doomed)
        finally:
            probes.release(fleet)
        if not self._dry_run:
            hosts = [host for host, held in self._holdings.items() if held and host not in self._failures]
            self._failures |= fleet.subset(hosts).each(self._update_records).failures
        return Outcomes(
            map(self._outcome, fleet.names), notes=[_UNDETERMINED] * bool(self._dry_run and doomed)
        )

    def _judge(self, probes: Probes) -> list[Sharers]:
        """Give a verdict to all that stay, and return those that go, by storage."""
        everything = [[holding] for held in self._holdings.values() for holding in held]
        present = [one for one in everything if self._passes(one, judge_place(one[0], self._force))]
        paths = {one[0].place.path for one in present if self._force or one[0].is_ours}
        # Only what might go is probed, along with whatever may be the same storage on another host.
        unsure = [
            one[0]
            for one in present
            if (one[0].place.path in paths and not self._dry_run)
            or self._passes(one, judge_ownership(one, self._force))
        ]
        if self._dry_run:
            return [[holding] for holding in unsure]
        groups = [
            group
            for group in self._probe(unsure, probes)
            if self._passes(group, judge_ownership(group, self._force))
        ]
        if not groups:
            return []
        try:
            sightings = probes.find_sources((group[0].place for group in groups), {})
        except HostError as error:
            return [group for group in groups if self._passes(group, doubt(error.message, error.remedy))]
        groups = [
            group
            for group in groups
            if self._passes(group, source_verdict(sightings.relation(group[0].place)))
        ]
        testimony = hear_witnesses(self._fleet, self._witnesses, self._project_id, probes, unsure)
        return [group for group in groups if self._passes(group, judge_sharing(group, testimony))]

    def _passes(self, sharers: Sharers, verdict: Verdict | None) -> bool:
        if verdict:
            self._verdicts |= {holding.key: verdict for holding in sharers}
        return verdict is None

    def _probe(self, holdings: Sequence[Holding], probes: Probes) -> list[Sharers]:
        by_host = _by_host((holding.host, holding) for holding in holdings)
        probed: dict[tuple[str, str], Holding] = {}
        # A host with a read-only mount reads the probe on its second try, once the others have written.
        for _ in range(2):
            results = self._fleet.subset(by_host).each(
                lambda connection, some=by_host: connection.retrying(
                    lambda: claim(connection, some[connection.name], probes)
                )
            )
            self._failures |= results.failures
            done = [holding for held in results.values.values() for holding in held]
            probed |= {holding.key: holding for holding in done}
            by_host = _by_host((holding.host, holding) for holding in done if not holding.place.token)
        groups: dict[object, Sharers] = {}
        for holding in probed.values():
            groups.setdefault(holding.place.token or holding.key, []).append(holding)
        return [
            sorted(group, key=lambda one: (not one.place.writable, not one.is_ours))
            for group in groups.values()
        ]

    def _remove(self, doomed: Sequence[Sharers]) -> None:
        inner_first = sorted(doomed, key=lambda group: group[0].place.path, reverse=True)
        by_host = _by_host((group[0].host, group) for group in inner_first)

        def work(connection: Connection) -> None:
            for group in by_host[connection.name]:
                self._passes(group, self._clear(connection, group))

        self._failures |= self._fleet.subset(by_host).each(work, phase="remove").failures

    def _clear(self, connection: Connection, sharers: Sharers) -> Verdict:
        try:
            ledger = None
            if not self._force:
                holders = [one for one in sharers if one.record.describes(one.place)]
                ledger = self._ledgers.of([(self._fleet.connection(one.host), one) for one in holders])
            shielded = {path for holding in sharers for path in self._shielded(holding)}
            return clear(connection, sharers[0].place, ledger, shielded)
        except Unreachable:
            raise
        except HostError as error:
            return doubt(error.message, error.remedy)

    def _shielded(self, outer: Holding) -> list[str]:
        """The host's mounts within the directory, and the recorded directories in it that stay."""
        inner = [
            holding.record.path
            for holding in self._holdings[outer.host]
            if holding.key != outer.key and is_within(holding.record.path, outer.place.path)
            if holding.key not in self._verdicts or self._verdicts[holding.key].shields
        ]
        return [outer.place.relative(path) for path in (*inner, *(outer.place.mounts or ()))]

    def _update_records(self, connection: Connection) -> None:
        held = sorted(self._holdings[connection.name], key=lambda holding: holding.record.path, reverse=True)
        fates = [(holding, self._verdict(holding)) for holding in held]
        parents = {
            path for holding, verdict in fates if not verdict.shields for path in _made_parents(holding)
        }
        commands = "".join(call("remove_parent", path) for path in sorted(parents, reverse=True))
        for holding, verdict in fates:
            if verdict.fate is not Fate.KEEP:
                action = "forget_record" if verdict.fate is Fate.FORGET else "release_record"
                commands += call("as_login", action, holding.record.folder).rstrip()
                commands += ' || fail "cannot update its record in ~/.hostsync"\n'
        for folder in {holding.record.folder.rpartition("/")[0] for holding in held}:
            commands += call("as_login", "tidy_records", folder)
        text = definitions(connection, {}, "leftovers.sh")
        connection.retrying(lambda: ask(connection, text, commands, Answers()))

    def _verdict(self, holding: Holding) -> Verdict:
        return self._verdicts.get(holding.key) or doubt("the host that was to remove it failed", "run again")

    def _outcome(self, host: str) -> Outcome:
        parts = []
        kept: list[str] = []
        for holding in self._holdings.get(host, ()):
            if holding.key not in self._verdicts and host in self._failures:
                continue
            verdict, dest = self._verdict(holding), holding.record.dest
            message = (
                f"removed {dest}"
                if verdict.reason == "removed"
                else verdict.reason and f"{dest} {verdict.reason}"
            )
            parts.append(Outcome(host, verdict.status, message, verdict.remedy))
            kept += verdict.kept
            self.pending |= {host} if verdict.pending else set()
        parts += [self._failures[host]] if host in self._failures else []
        outcome = functools.reduce(Outcome.then, parts) if parts else Outcome(host, Status.OK)
        return dataclasses.replace(outcome, data={"kept": kept})


def _made_parents(holding: Holding) -> list[str]:
    home = holding.place.home
    return [
        path for path in holding.record.made_parents() if not protection(Place(path, home=home), created=True)
    ]


def _by_host(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    grouped: dict[str, list[T]] = {}
    for host, item in pairs:
        grouped.setdefault(host, []).append(item)
    return grouped
