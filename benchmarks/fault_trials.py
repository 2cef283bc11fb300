"""Inject faults into setup, launch and teardown, and count the invariants that break. Needs root.

python benchmarks/fault_trials.py --seed 1 --trials 240
python benchmarks/fault_trials.py --seed 1 --only 17    # one trial again, with all that hostsync said
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.faults.tally import tables
from tests.faults.trial import PAIRS, Plan, run_trial


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=len(PAIRS), help="default: each fault and operation")
    parser.add_argument("--only", type=int, nargs="+", metavar="TRIAL", help="the numbers of the trials")
    parser.add_argument("--jobs", type=int, default=3 * os.cpu_count(), help="trials to run at once")
    arguments = parser.parse_args()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.umask(0o022)

    def attempt(number):
        result = run_trial(Plan.draw(arguments.seed, number))
        print(result, *(result.runs if arguments.only else ()), sep="\n", file=sys.stderr, flush=True)
        return result

    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        results = list(pool.map(attempt, arguments.only or range(arguments.trials)))
    finally:
        pool.shutdown(cancel_futures=True)
    print(tables(results))
    return 2 if any(result.violations for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
