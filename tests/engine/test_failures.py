import random

import pytest

from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.rotation import Parents
from abtest.engine.schedule import Schedule
from abtest.model.case import Case, TensorSpec
from abtest.model.records import Replicate, Timing
from abtest.model.results import Rules
from tests.fake import Noise, Truth, alike, run_fake

RAISES = ("raised", "ValueError: no")
UNSUPPORTED = ("unsupported", "NotImplementedError")


@pytest.mark.parametrize(
    ("faults", "verdict", "sides", "code"),
    [
        ({"new": RAISES}, "failed", ("new",), 1),
        ({"ref": RAISES}, "failed", ("ref",), 0),
        ({"ref": RAISES, "new": RAISES}, "failed", ("ref", "new"), 3),
        ({"new": UNSUPPORTED}, "failed", ("new",), 1),
        ({"ref": UNSUPPORTED, "new": UNSUPPORTED}, "skipped", (), 0),
    ],
)
def test_a_fault_costs_its_own_case(faults, verdict, sides, code):
    run = run_fake({**alike(8), "bad": Truth(faults=faults)})
    assert (run["bad"].verdict, run["bad"].failed_sides) == (verdict, sides)
    assert next(iter(faults.values()))[1] in run["bad"].reason
    assert run.result.summary["unchanged"] == 8
    assert run.result.exit_code == code


def test_nothing_measured_is_not_a_pass():
    assert run_fake(alike(3, faults={"ref": RAISES})).result.exit_code == 2


def test_a_case_is_not_blamed_for_what_an_earlier_one_left_behind():
    run = run_fake({**alike(8), **alike(3, "trap", poisons=True)})
    assert run.result.summary["unchanged"] == 11
    assert any("failed once" in caveat for case in run.result.cases for caveat in case.caveats)


def test_hangs_do_not_use_up_the_default_budget():
    run = run_fake({**alike(30, ratio=1.2), **alike(5, "hang", faults={"new": ("hung", "hung")})})
    assert (run.result.summary["regressed"], run.result.summary["failed"]) == (30, 5)


def test_allow_reports_without_failing():
    truths = {"old_a": Truth(ratio=2), "old_b": Truth(faults={"new": RAISES}), "other": Truth()}
    run = run_fake(truths, allow=["old_*"])
    assert (run["old_a"].verdict, run["old_b"].verdict) == ("regressed", "failed")
    assert run.result.exit_code == 0


@pytest.mark.parametrize(
    ("open_cases", "strict", "code"), [(1, False, 0), (1, True, 3), (3, False, 3)]
)
def test_open_cases_and_the_exit_code(open_cases, strict, code):
    truths = {**alike(2), **alike(open_cases, "near", ratio=1.048)}
    assert run_fake(truths, noise=Noise(0.001, 0.001, 0), strict=strict).result.exit_code == code


def tensor_case(name, numel):
    return Case(name, "", "pass", tensors={"x": TensorSpec((numel,), "float64", (1,), (0,))})


def test_a_case_too_large_for_the_machine_is_skipped_with_the_reason():
    cases = [tensor_case("small", 10), tensor_case("vast", 2**40)]
    run = run_fake({"small": Truth(), "vast": Truth()}, cases=cases)
    assert (run["small"].verdict, run["vast"].verdict) == ("unchanged", "skipped")
    assert "MiB" in run["vast"].reason


def test_lanes_wait_for_memory():
    cases = [tensor_case(f"large{n}", 2**23) for n in range(4)]
    schedule = Schedule(
        gather(cases, ()), Rules(), {"cpu": 4}, 2**30, 1, random.Random(0), Method(), Parents()
    )
    first = schedule.take("cpu", 100)
    assert 2**29 < first.memory_bytes <= 2**30
    assert schedule.take("cpu", 100) is None
    schedule.release(first)
    assert schedule.take("cpu", 100) is not None


def test_lanes_do_not_stall_while_a_parent_starts():
    cases = [Case(name, "", "pass") for name in ("disputed", "other")]
    times = [1.2, 1.2, 1.2, 1.0] * 3
    records = [
        Replicate(cases[0].id, n % 4, "", {"ref": Timing(1, [1, 1]), "new": Timing(1, [t, t])}, 0)
        for n, t in enumerate(times)
    ]
    schedule = Schedule(
        gather(cases, ()), Rules(), {"cpu": 2}, 2**30, 1, random.Random(0), Method(), Parents()
    )
    for record in records:
        schedule.record(record)
    assert [job.case for job in schedule.take("cpu", 100).jobs] == cases[1:]
    assert schedule.take("cpu", 100) is None
    assert [schedule.parent_to_start("cpu", idle=False) for _ in range(2)] == [4, None]
    schedule.parent_started("cpu", 4)
    assert schedule.take("cpu", 100).parent == 4
