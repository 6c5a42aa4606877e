"""The truth benchmark's kinds, on real processes."""

import os
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks.truth.kinds import all_kinds
from benchmarks.truth.plain import plain_call_s
from tests.conftest import abtest

pytestmark = pytest.mark.slow

PLAIN_ROUNDS = 5


def marked(kind):
    marks = [pytest.mark.alone, pytest.mark.all_cores] if kind.threads > 1 else []
    return pytest.param(kind, id=kind.name, marks=marks)


@pytest.mark.parametrize("kind", [marked(kind) for kind in all_kinds()])
def test_the_verdict_is_that_of_a_plain_loop(kind, request):
    cores = sorted(os.sched_getaffinity(0))[: kind.threads]
    if kind.threads > len(cores):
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
    if kind.depends_on_machine and case["verdict"] != "regressed":
        # Here it may cost little or nothing. Plain loops must then say so too.
        call_s = partial(plain_call_s, kind, python, cores=cores, seconds=0.4)
        truths = (call_s(new) / call_s(ref) for _ in range(PLAIN_ROUNDS))
        assert any(truth < 1.25 * (1 + case["delta"]) for truth in truths), case
    else:
        assert case["verdict"] == ("unchanged" if kind.equal else "regressed"), case
