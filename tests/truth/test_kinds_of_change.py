"""The truth benchmark's kinds that noise cannot hide, on real processes."""

import os
import sys
from pathlib import Path

import pytest

from benchmarks.truth.kinds import all_kinds
from tests.conftest import abtest

pytestmark = pytest.mark.slow

# The others' size depends on the machine and its neighbours, so their truth takes a benchmark.
KINDS = [kind for kind in all_kinds() if not kind.depends_on_machine]


def marked(kind):
    marks = [pytest.mark.alone, pytest.mark.all_cores] if kind.threads > 1 else []
    return pytest.param(kind, id=kind.name, marks=marks)


@pytest.mark.parametrize("kind", [marked(kind) for kind in KINDS])
def test_the_verdict_is_that_of_a_plain_loop(kind, request):
    if kind.threads > len(os.sched_getaffinity(0)):
        pytest.skip(f"needs {kind.threads} cores")
    python = request.getfixturevalue("demo")[1] / "bin/python" if kind.torch else sys.executable
    ref, new = kind.write(Path.cwd())
    case = abtest(
        *("--ref", python, "--new", python, "--setup", "import lib", "--stmt", "lib.f()"),
        *("--ref-var", f"PYTHONPATH={ref}", "--new-var", f"PYTHONPATH={new}"),
        *("--threads", kind.threads, "--threshold", 40 if kind.equal else 20),
        *("--stretch", 0.8 if kind.group == "over_time" else 0.4),
        *("--no-findings", "--no-check", "--json", "-"),
    ).cases["stmt"]
    assert case["verdict"] == ("unchanged" if kind.equal else "regressed"), case
