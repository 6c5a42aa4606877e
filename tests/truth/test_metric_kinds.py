"""Each kind of leak, peak and first call, on real processes. The benchmark also checks the sizes."""

import sys
from pathlib import Path

import pytest

from benchmarks.truth.kinds import all_kinds
from tests.conftest import abtest

pytestmark = pytest.mark.slow

# First calls do not take turns, so a test run's noise could hide anything but a new one.
KINDS = [
    kind
    for kind in all_kinds("metrics")
    if kind.group in ("leak", "peak_memory") or kind.name == "a lazy import"
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_metric_is_judged_with_no_flag(kind):
    ref, new = kind.write(Path.cwd())
    # A stretch brings a long probe, which a cache needs to fill and a rare leak to show.
    stretch = 0.1 if kind.equal or "every 500th" in kind.name else 0
    done = abtest(
        *("--ref", sys.executable, "--new", sys.executable),
        *("--ref-var", f"PYTHONPATH={ref}", "--new-var", f"PYTHONPATH={new}"),
        *("--setup", "import lib", "--stmt", "lib.f()", "--threshold", 10_000),
        *("--stretch", stretch, "--no-findings", "--no-check", "--json", "-"),
    )
    reading = done.cases["stmt"]["metrics"][kind.group]
    assert reading["verdict"] == ("unchanged" if kind.equal else "regressed"), reading
    assert (f"regressed in {kind.group}" in done.json["conclusion"]) != kind.equal
    assert done.code == 0


def test_small_objects_are_counted_in_a_python_from_conda(demo):
    ref, new = demo
    done = abtest(
        *("--ref", ref, "--new", new, "--setup", "import lib", "--stmt", "lib.f()"),
        *("--ref-var", f"PYTHONPATH={written('ref', 'len')}"),
        *("--new-var", f"PYTHONPATH={written('new', 'kept.append')}"),
        *("--threshold", 10_000, "--stretch", 0, "--no-findings", "--json", "-"),
    )
    leak = done.cases["stmt"]["metrics"]["leak"]
    assert (leak["verdict"], leak["new"]) == ("regressed", pytest.approx(350, rel=0.1))


def written(side, keep):
    """Too slow a leak for the kernel's count to show."""
    Path(side).mkdir()
    source = f"import time\nkept = []\ndef f(): time.sleep(0.002); {keep}(bytes(300))"
    Path(side, "lib.py").write_text(source)
    return Path(side).resolve()
