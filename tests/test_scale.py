"""benchmarks/scale.py."""

import sys
from pathlib import Path

import pytest

from benchmarks.scale import report
from benchmarks.scaling.meter import Cost
from benchmarks.scaling.site import neighbour_shortage
from tests.rigs.driver import run
from tests.rigs.needs import need_namespaces


def test_a_neighbour_table_that_is_too_small_is_named_with_the_remedy(tmp_path):
    (limit := tmp_path / "gc_thresh3").write_text("1024\n")
    assert neighbour_shortage(20, limit) is None
    assert "gc_thresh3=2400`, or pass --machines 170" in neighbour_shortage(200, limit)


def test_too_much_memory_and_growth_beyond_the_host_count_are_misses():
    small = Cost(cpu=1, python_cpu=1, megabytes=50)
    assert report({20: {"run": small}, 200: {"run": Cost(cpu=10, python_cpu=10, megabytes=199)}}) == []
    assert report({20: {"run": small}, 200: {"run": Cost(cpu=11, python_cpu=9, megabytes=200)}}) == [
        "run takes 200 MB or more at 200 hosts",
        "run: cpu grows faster than the number of hosts",
    ]


@pytest.mark.optional
def test_the_whole_course_runs_on_four_hosts_that_share_two_machines():
    need_namespaces()
    script = Path(__file__).parents[1] / "benchmarks/scale.py"
    assert "teardown" in run([sys.executable, script, "--hosts", 4, "--machines", 2]).expect(0).out
