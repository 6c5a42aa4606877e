"""What a run that is cut short holds, and whether it knows how long it will take."""

import random

import pytest

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.engine.rotation import Parents
from abtest.engine.schedule import Schedule
from abtest.model.case import Case
from abtest.model.records import Replicate, Timing
from abtest.model.results import Rules
from abtest.system.listener import Progress
from abtest.terminal.display import Display
from tests.fake import Truth, alike, run_fake

MIXED = {
    **alike(60, "same"),
    **alike(30, "faster", ratio=0.75),
    **alike(10, "slower", ratio=1.12),
    **alike(10, "near", ratio=1.047),
    **alike(5, "huge", ratio=4),
}


def verdicts(run, prefix):
    return {case.verdict for case in run.result.cases if case.case.workload.startswith(prefix)}


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_is_cut_short_has_settled_its_regressions_first(seed):
    assert run_fake(MIXED, seed, stretch_large_changes=True).machine.clock > 45
    short = run_fake(MIXED, seed, budget=17, stretch_large_changes=True)
    assert verdicts(short, "huge") == {"regressed"}
    assert verdicts(short, "faster") == {"inconclusive"}
    longer = run_fake(MIXED, seed, budget=29, stretch_large_changes=True)
    assert verdicts(longer, "slower") == {"regressed"}


def test_huge_changes_all_have_a_verdict_before_any_gets_its_plain_loop():
    run = run_fake(alike(40, ratio=4), stretch_large_changes=True)
    first = next(number for number, record in enumerate(run.records) if record.stretch)
    so_far = assess(gather(run.cases, run.records[:first]), Rules())
    assert {case.verdict for case in so_far.cases} == {"regressed"}


@pytest.mark.parametrize("seed", range(3))
def test_borderline_cases_wait_until_the_clear_ones_are_settled(seed):
    truths = {**alike(30, "near", ratio=0.951), **alike(10, "clear", ratio=0.7)}
    run = run_fake(truths, seed, budget=32, stretch_large_changes=True)
    assert verdicts(run, "clear") == {"improved"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("call_s", [1e-4, 0.05])
def test_the_forecast_holds_from_a_quarter_of_the_run_on(seed, call_s):
    truths = {name: Truth(call_s, truth.ratio) for name, truth in MIXED.items()}
    told = []
    run = run_fake(truths, seed, stretch_large_changes=True, on_record=told.append)
    totals = [p.elapsed_s + p.left_s for p in told if p.elapsed_s > run.machine.clock / 4]
    assert run.machine.clock / 1.5 < min(totals) and max(totals) < run.machine.clock * 1.5


def test_a_budget_that_is_too_small_is_named_early_with_one_that_suffices():
    truths, told = alike(100, call_s=0.05, ratio=1.15), []
    assert verdicts(run_fake(truths, budget=60, on_record=told.append), "case") != {"regressed"}
    wanted_s = next(p for p in told if p.elapsed_s > 20).wanted_budget_s
    told.clear()
    run = run_fake(truths, budget=wanted_s, on_record=told.append)
    assert verdicts(run, "case") == {"regressed"}
    assert wanted_s < 2 * run.machine.clock
    assert told[len(told) // 2].wanted_budget_s is None


def test_the_wanted_budget_includes_its_other_parts():
    assert Budget.of(100, 1).part(75).wanted_s(200) == 25 + 240
    assert Budget.of(100, 1).part(75).wanted_s(70) is None
    assert Budget(5, chosen=True).part(5).wanted_s(200) is None


@pytest.mark.parametrize(("wanted_s", "is_told"), [(None, False), (243.0, True)])
def test_a_log_is_told_of_the_budget_that_would_suffice(wanted_s, is_told, capsys, monkeypatch):
    monkeypatch.setattr("abtest.terminal.display._LOG_EVERY_S", -1)
    with Display() as display:
        display.progress(Progress(10, 2, 30, 20.0, 40.0, wanted_s))
    said = " ".join(capsys.readouterr().err.split())
    assert "2/10 cases settled" in said
    assert ("--budget 250 would suffice" in said) == is_told


def test_cases_that_reach_the_changed_code_are_settled_before_the_others_begin():
    run = run_fake(alike(40, call_s=0.002, ratio=1.2), first={"case7", "case30"})
    names = {case.id: case.workload for case in run.cases}
    assert {names[record.case_id] for record in run.records[:12]} == {"case7", "case30"}


def test_a_larger_bias_reopens_cases_before_the_budget_ends_though_a_lane_is_busy():
    early, *biased = cases = [Case(f"case{n}", "", "pass") for n in range(11)]
    schedule = Schedule(
        gather(cases, ()), Rules(), {"cpu": 1}, 2**30, 1, random.Random(0), Method(), Parents()
    )

    def record(case, ratios):
        for number, ratio in enumerate(ratios):
            sides = {"ref": Timing(1, [1e-3] * 9), "new": Timing(1, [1e-3 * ratio] * 9)}
            schedule.record(Replicate(case.id, number % 4, "", sides, 0.01))

    running = schedule.take("cpu", 100)
    record(early, [1, 1])
    for case in biased:
        record(case, [1.1, 0.9] * 4)
    assert (schedule.take("cpu", 60), schedule.open_cases) == (None, 10)
    # It is on a lane, so no other lane may get it yet.
    assert (schedule.take("cpu", 40), schedule.open_cases) == (None, 11)
    schedule.release(running)
    batches = iter(lambda: schedule.take("cpu", 40), None)
    assert [job.case for batch in batches for job in batch.jobs].count(early) == 1
