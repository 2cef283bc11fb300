"""The commands that faults are injected into: what comes before each, and what its report claims."""

from tests.faults import invariants
from tests.faults.scene import EXAMPLES, LINES, RESULTS
from tests.rigs.mpi import QUICK

TEARDOWN = ("teardown", "--remove-dirs", "--remove-keys")
_IMPATIENT = ("--connect-timeout", 3, "--probe-timeout", 4, "--stall-timeout", 4, "--retries", 1)


class Operation:
    """`deadlines` shorten the run that meets the fault. With `used`, the hosts have a past.

    `elaborate` adds --mesh to a setup, and has mpirun start a job's ranks.
    """

    deadlines = _IMPATIENT

    def __init__(self, scene, used=False, elaborate=False):
        self.scene, self.used, self.elaborate = scene, used, elaborate

    def untrue(self, ran, excused=()):
        """What is wrong with the hosts that the report calls well."""
        statuses = ran.statuses if ran.out.startswith("{") else {}
        well = [name for name, status in statuses.items() if self.means_well(status) and name not in excused]
        return [line for name in well for line in self.unwell(self.scene.cluster[name], ran)]

    def means_well(self, status):
        return status not in ("failed", "unreachable")

    def before_rerun(self):
        """Called once the first report has been checked."""


class Setup(Operation):
    relay = "off"

    @property
    def words(self):
        return ("setup", "--relay", self.relay, *["--mesh"] * self.elaborate)

    def prepare(self):
        if self.used:
            self.scene.run("setup", "--relay", "off").expect(0)
            self.scene.write_checkpoints()
            self.scene.edit_source()
        self.before_rerun()

    def before_rerun(self):
        self.since = len(self.scene.versions) - 1

    def unwell(self, host, ran=None):
        return invariants.not_set_up(self.scene, host, self.since)


class RelayedSetup(Setup):
    relay = "on"


class Launch(Operation):
    deadlines = (*_IMPATIENT, "--start-timeout", 8, "--lost-timeout", 3, "--grace", 1)

    @property
    def words(self):
        quick = [word for name, value in QUICK.items() for word in ("--env", f"{name}={value}")]
        launcher = ["--launcher", "mpirun", *quick] * self.elaborate
        return ("launch", "--chdir", EXAMPLES, "--command", "sh rank.sh", *launcher)

    def prepare(self):
        self.scene.run("setup", "--relay", "off").expect(0)
        if self.used:
            self.scene.write_checkpoints()

    def means_well(self, status):
        """A host whose ranks were stopped for another's failure is `skipped`."""
        return status in ("ok", "changed")

    def unwell(self, host, ran=None):
        first = self.scene.cluster.hosts.index(host) * 2
        job = ran.json["job"] if ran else 1
        complaints = []
        for rank in (first, first + 1):
            if not host.path(f"{RESULTS}/{job}.{rank}").exists():
                complaints.append(f"{host.name}: rank {rank} did not finish")
            elif ran and self._output(job, rank) != [f"rank {rank} line {n + 1}" for n in range(LINES)]:
                complaints.append(f"{host.name}: rank {rank}'s output is {self._output(job, rank)}")
        return complaints

    def before_rerun(self):
        """The job's script has to be there: a reimaged host needs setting up again."""
        if self.scene.reimaged:
            self.scene.run("setup", "--relay", "off").expect(0)

    def _output(self, job, rank):
        path = self.scene.cluster.project / f".hostsync/jobs/{job}/rank-{rank}.out"
        return path.read_text().splitlines() if path.exists() else []


class Teardown(Operation):
    words = TEARDOWN

    def prepare(self):
        self.scene.run("setup", "--relay", "off", "--mesh").expect(0)
        self.scene.run("launch", "--detach", "--grace", 1, "--command", "exec sleep 3600").expect(0)
        if self.used:
            self.scene.write_checkpoints()

    def unwell(self, host, ran=None):
        return invariants.still_in_use(self.scene, host)

    def before_rerun(self):
        self.scene.remove_checkpoints()


OPERATIONS = {"direct setup": Setup, "relayed setup": RelayedSetup, "launch": Launch, "teardown": Teardown}
