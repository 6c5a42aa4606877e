"""Two runs at once on one machine, with one home."""

import json
import signal
from pathlib import Path

import pytest

from abtest.bench.hardware import Hardware
from abtest.bench.sharing import Sharing
from abtest.lanes.claims import Claims
from abtest.lanes.cpus import allowed_cpus, physical_cores
from abtest.lanes.gpus import Gpu
from abtest.model.case import Case
from tests.conftest import abtest, finish, start_abtest, wait_until
from tests.environments.conftest import index  # noqa: F401
from tests.environments.projects import make_wheel
from tests.faults.helpers import gated_setup, hold_after, many_cases, replicates

QUICK = ["--setup", "import lib", "--stmt", "lib.steady()", "--json", "-"]


def long_run(*flags):
    """It holds its cores until it is interrupted."""
    hold_after(1, "first")
    work = ["--suite", many_cases(12, setup=gated_setup()), "--timeout", "300"]
    running = start_abtest(*flags, *work, "--out", "first", "--json", "-")
    wait_until(lambda: replicates(Path("first")))
    return running


def lanes(run):
    return {json.loads(line)["lane"] for line in replicates(Path(run))}


def test_both_runs_say_that_they_shared_a_core(sides):
    core = ["--cpus", allowed_cpus()[0]]
    first = long_run(*sides, *core)
    second = abtest(*sides, *core, "--suite", many_cases(25), "--json", "-")
    first.send_signal(signal.SIGINT)
    for outcome in (finish(first), second):
        assert f"Another abtest was timing on core {core[1]} too" in outcome.json["warnings"][0]
    assert abtest(*sides, *core, *QUICK).json["warnings"] == []


@pytest.mark.all_cores
@pytest.mark.skipif(len(physical_cores((), allowed_cpus())) < 2, reason="needs two cores")
def test_a_second_run_takes_the_cores_that_the_first_left(sides):
    first = long_run(*sides, "--cpus", physical_cores((), allowed_cpus())[-1])
    second = abtest(*sides, *QUICK, "--out", "second")
    first.send_signal(signal.SIGINT)
    assert finish(first).json["warnings"] == second.json["warnings"] == []
    assert not lanes("first") & lanes("second")


def test_gpus_are_shared_out_alike_and_shared_only_with_a_warning():
    gpus, said = [Gpu(f"GPU-{n}", "model", n) for n in range(2)], []
    hardware, cases = (
        Hardware(range(900, 908), gpus, ("cuda",), (), 8),
        [Case("", "", "", device="cuda")],
    )
    runs = [Sharing(said.append) for _ in range(3)]
    assert [run.place(hardware, cases).places[0].gpu.number for run in runs[:2]] == [0, 1]
    assert said == []
    runs[2].place(hardware, cases)
    runs[0].look()
    assert [text[:39] for text in said] == ["Another abtest was timing on GPU 0 too,"] * 2
    for run in runs:
        run.release()


def test_an_environment_is_made_once_for_both_and_not_removed_while_in_use(index, own_home):  # noqa: F811
    make_wheel(index, "lib", "1", source="import time\ndef steady(): time.sleep(0.001)")
    both = ["--ref", "pip:lib==1", "--new", "pip:lib==1", "--threshold", "60"]
    second = start_abtest(*both, *QUICK)
    first = long_run(*both)
    assert finish(second).code == 0
    (environment,) = own_home.glob("envs/pip-*")
    assert "Another abtest is measuring" in abtest("env", "remove", environment.name).err
    abtest("env", "prune", "--all", "--days", "0")
    assert environment.exists()
    first.send_signal(signal.SIGINT)
    assert finish(first).code == 130
    assert (abtest("env", "remove", environment.name).code, environment.exists()) == (0, False)


def test_a_suspended_run_holds_up_no_other_and_unseen_runs_are_a_caveat(monkeypatch):
    hardware, cases, said = Hardware([900], (), ("cpu",), (), 1), [Case("", "", "")], []
    run = Sharing(said.append)
    with Claims().alone():
        assert run.place(hardware, cases).places and said == []
    run.release()
    monkeypatch.setenv("ABTEST_CLAIMS", "/dev/null/claims")
    Sharing(said.append).place(hardware, cases)
    assert said[0].startswith("Other runs cannot be seen")
