"""Scripts for whole processes and asv's other kinds, from the cases that abtest really makes."""

from pathlib import Path

import pytest

from abtest.options.groups import WorkloadOptions
from abtest.workloads.selection import select, select_cases
from tests.conftest import abtest
from tests.findings.test_reproducers import number, script_for

BENCHMARKS = """
import lib
def track_size(): return len(lib.SIDE) + 9 * (lib.SIDE == "new")
def timeraw_wait(): return f"import time; time.sleep({0.1 if lib.SIDE == 'new' else 0.01})"
"""


@pytest.mark.parametrize("asked", [{"import_": "lib"}, {"command": "python -m lib"}])
def test_each_metric_of_a_process_has_the_short_script(asked):
    (case,) = select_cases(select(WorkloadOptions.read(asked)), ["cpu"], {})
    for metric in ("time", *(metric.name for metric in case.metrics)):
        assert "abtest_process" not in script_for(case, metric).read_text()


def test_asvs_number_and_its_raw_time_leave_scripts_that_show_them(sides, envs):
    Path("bench.py").write_text(BENCHMARKS)
    stored = abtest(*sides, "--suite", "bench.py", "--out", "run", "--json", "-").json
    (slower,), (larger,) = stored["findings"], stored["metric_findings"]
    assert [number(env, Path("run", larger["reproducer"])) for env in envs] == [3, 12]
    ref_ms, new_ms = (number(env, Path("run", slower["reproducer"])) for env in envs)
    assert ref_ms < 50 < 100 <= new_ms
