"""The `jobs` operation."""

from hostsync.errors import HostError, UsageError
from hostsync.events import Emit
from hostsync.jobs.ending import adopt, fleet_of, see_out
from hostsync.jobs.journal import Journal
from hostsync.jobs.monitor import Monitor
from hostsync.jobs.options import JobsOptions
from hostsync.jobs.records import find_job, is_attended, job_ids, load_job, unended_ids
from hostsync.jobs.result import combined
from hostsync.jobs.verdict import judge
from hostsync.outcome import Outcome, Outcomes, Status
from hostsync.remote.fleet import Fleet
from hostsync.remote.pool import for_each
from hostsync.text import plural

_LATEST, _JOBS_AT_ONCE = 20, 32


def jobs(fleet: Fleet, options: JobsOptions, emit: Emit) -> Outcomes:
    """A host's outcome says whether it could be asked. A job that failed is no failure of `jobs`."""
    journals, problems = _listed(fleet, options)
    outcomes = [] if fleet.settings.dry_run else refresh(fleet, journals, emit)
    data, notes = combined([judge(journal) for journal in journals]).data, []
    if options.prune:
        over = [one.job for one in journals if one.job.ended and all("clean" in node for node in one.nodes)]
        for job in [] if fleet.settings.dry_run else over:
            job.discard()
        verb = "Would delete" if fleet.settings.dry_run else "Deleted"
        notes.append(f"{verb} the records and logs of {plural(len(over), 'job')}.")
    return Outcomes(outcomes, data={"jobs": data["jobs"]}, notes=notes, problems=problems)


def refresh(fleet: Fleet, journals: list[Journal], emit: Emit) -> list[Outcome]:
    outcomes: list[Outcome] = []
    running = [journal for journal in journals if not journal.job.ended]
    for_each(running, lambda one: outcomes.extend(look(fleet, one, emit)), _JOBS_AT_ONCE, fleet.cancel)
    return outcomes


def look(fleet: Fleet, journal: Journal, emit: Emit, with_output: bool = False) -> list[Outcome]:
    """Ask each host once, unless a launch is doing so. A job that is over, or failing, is seen out."""
    job = journal.job
    if job.ended or is_attended(job):
        return []
    adopt(journal)
    own = fleet_of(job, fleet)
    with Monitor(own, journal, emit, None, with_output) as monitor:
        monitor.run(until=monitor.all_polled, may_wait=False)
        errors = monitor.errors()
    if journal.cause or not (monitor.active or monitor.abandoned):
        see_out(own, journal, emit)
        errors = {}
    return [_asked(node.host, errors.get(i) or _unclean(journal, i)) for i, node in enumerate(job.nodes)]


def _unclean(journal: Journal, index: int) -> HostError | None:
    return None if "clean" in journal.nodes[index] else journal.nodes[index].error


def _asked(host: str, error: HostError | None) -> Outcome:
    return Outcome.from_error(host, error) if error else Outcome(host, Status.OK)


def _listed(fleet: Fleet, options: JobsOptions) -> tuple[list[Journal], list[str]]:
    if options.job is not None:
        return [Journal(find_job(fleet.project, options.job))], []
    numbers, journals, problems = job_ids(fleet.project), [], []
    if not options.all and not options.prune:
        numbers = sorted({*numbers[-_LATEST:], *unended_ids(fleet.project)})
    for number in numbers:
        try:
            journal = Journal(load_job(fleet.project, number))
            if not journal.job.ended:
                fleet_of(journal.job, fleet)
            journals.append(journal)
        except UsageError as error:
            problems.append(str(error))
    return journals, problems
