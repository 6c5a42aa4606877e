import statistics
from collections import Counter

import pytest

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.model.case import Case
from abtest.model.records import Replicate, Timing
from abtest.model.results import Rules
from tests.fake import Noise, Truth, alike, run_fake

STALLS = "some calls stall, so total times are compared, not typical ones"


def test_each_kind_of_change_gets_its_verdict():
    run = run_fake({"same": Truth(), "slow": Truth(ratio=1.3), "fast": Truth(ratio=0.5)})
    assert [case.verdict for case in run.result.cases] == ["unchanged", "regressed", "improved"]
    assert run["slow"].reading.change.delta == pytest.approx(0.3, abs=0.03)
    assert run["slow"].reading.new_s / run["slow"].reading.ref_s == pytest.approx(1.3, abs=0.03)
    assert run.result.exit_code == 1


def test_cases_stop_once_decided_and_the_rest_goes_to_the_open_one():
    truths = {**alike(10), "clear": Truth(ratio=1.5), "near": Truth(ratio=1.0495)}
    runs = [run_fake(truths, seed) for seed in range(9)]
    equal = sorted(run[f"case{n}"].replicates for n in range(10) for run in runs)
    assert statistics.mean(equal) < 3.5 and equal[-3] <= 5  # Now and then one is unlucky.
    assert {run["clear"].replicates for run in runs} == {6}
    assert statistics.median(run["near"].replicates for run in runs) > 12


@pytest.mark.parametrize(("ratio", "verdict"), [(5, "regressed"), (0.2, "improved")])
def test_a_huge_change_needs_half_the_replicates_and_fewer_parents(ratio, verdict):
    run = run_fake({"huge": Truth(ratio=ratio)})
    assert (run["huge"].verdict, run["huge"].replicates) == (verdict, 3)
    assert run.machine.most_parents == 3


def test_an_open_case_says_what_would_settle_it():
    run = run_fake({"near": Truth(ratio=1.048)}, noise=Noise(0.001, 0.001, 0))
    assert run["near"].verdict == "inconclusive"
    assert "either side of the threshold" in run["near"].reason
    assert run.machine.clock < 60


def test_a_workloads_own_threshold_wins():
    cases = [Case("strict", "", "pass"), Case("lax", "", "pass", threshold=30)]
    run = run_fake({"strict": Truth(ratio=1.15), "lax": Truth(ratio=1.15)}, cases=cases)
    assert (run["strict"].verdict, run["lax"].verdict) == ("regressed", "unchanged")


def test_a_process_pair_gives_each_case_one_replicate():
    run = run_fake(alike(20, ratio=1.1))
    assert all(len(seen) == len(set(seen)) for seen in run.machine.processes)
    assert max(map(len, run.machine.processes)) > 10


def test_a_cases_replicates_are_spread_evenly_over_parents():
    run = run_fake(alike(30, ratio=1.5))
    for case in run.cases:
        uses = Counter(record.parent for record in run.records if record.case_id == case.id)
        assert sorted(uses.values()) == [1, 1, 2, 2]


def test_no_side_always_goes_first():
    machine = run_fake(alike(60, ratio=1.07)).machine
    assert 0.4 < machine.loads[::2].count("ref") / len(machine.loads[::2]) < 0.6
    assert min(machine.started_first["ref"], machine.started_first["new"]) >= 3


def test_the_sides_alternate_so_that_neither_finds_its_data_cached():
    blocks = run_fake({"one": Truth()}).machine.blocks
    assert blocks[-12:] in (["ref", "new"] * 6, ["new", "ref"] * 6)


def test_huge_cases_do_not_starve_the_rest():
    run = run_fake({**alike(4, "huge", call_s=3.0), **alike(30, ratio=1.2)}, budget=70)
    assert {run[f"case{n}"].verdict for n in range(30)} == {"regressed"}
    assert len(run.result.cases) == 34


def test_cases_that_the_budget_never_reached_are_listed():
    result = run_fake(alike(200), budget=2).result
    assert len(result.cases) == 200
    assert 100 < sum(case.unreached for case in result.cases) < 200
    assert result.exit_code == 3


def test_short_calls_get_fresh_parents_for_a_small_threshold_and_old_ones_retire():
    run = run_fake(alike(5, call_s=5e-6, ratio=1.05), threshold=2)
    assert {case.verdict for case in run.result.cases} == {"regressed"}
    assert len({record.parent for record in run.records}) > 5
    assert run.machine.most_parents <= 5


def test_unusually_lucky_parents_raise_no_false_alarm():
    for seed in range(5):
        result = run_fake(alike(30), seed, noise=Noise(parent=0.06)).result
        assert result.summary["regressed"] == result.summary["improved"] == 0


@pytest.mark.parametrize("call_s", [2e-6, 50e-6, 250e-6])
def test_a_rare_stall_that_doubles_the_total_is_a_regression(call_s):
    case = run_fake({"stall": Truth(call_s, stall_every=100)})["stall"]
    assert case.verdict == "regressed"
    assert case.reading.change.delta == pytest.approx(1, abs=0.25)


def test_stalls_that_the_budget_left_unmeasured_still_show_in_the_estimate():
    run = run_fake({"stall": Truth(50e-6, stall_every=20)})
    case = assess(gather(run.cases, run.records[:1]), Rules()).cases[0]
    assert case.verdict == "inconclusive"
    assert case.reading.change.delta == pytest.approx(1, abs=0.25)


def test_min_calls_finds_the_stall_in_longer_calls():
    truths = {"stall": Truth(2e-3, stall_every=100)}
    assert run_fake(truths)["stall"].calls < 100
    watched = run_fake(truths, min_calls=460)["stall"]
    assert (watched.verdict, watched.caveats) == ("regressed", (STALLS,))


def test_short_calls_are_not_unchanged_before_a_stall_could_show():
    assert run_fake({"short": Truth(240e-6)})["short"].calls >= 460


@pytest.mark.parametrize(
    ("truth", "verdict"),
    [
        (Truth(30e-9, 1.3), "regressed"),
        (Truth(5.0, 1.3), "regressed"),
        (Truth(1e-6, 10_000), "regressed"),
        (Truth(1e-2, 1e-4), "improved"),
    ],
)
def test_extreme_calls(truth, verdict):
    case = run_fake({"only": truth})["only"]
    assert case.verdict == verdict
    assert 1 + case.reading.change.delta == pytest.approx(truth.ratio, rel=0.1)


def test_a_slow_first_call_is_a_caveat_and_not_a_regression():
    case = run_fake({"lazy": Truth(1e-4, first_call_s=2.0)})["lazy"]
    assert case.verdict == "unchanged"
    assert "first call" in case.caveats[0]
    assert case.first_call_s["new"] > 2


def test_resuming_keeps_every_replicate_and_uses_new_parents():
    truths = alike(20, ratio=1.2)
    first = run_fake(truths, budget=8)
    second = run_fake(truths, seed=1, earlier=first.records)
    assert first.result.summary["regressed"] == 0
    assert second.result.summary["regressed"] == 20
    added = second.records[len(first.records) :]
    assert min(r.parent for r in added) > max(r.parent for r in first.records)


def test_the_result_follows_from_the_records_alone():
    run = run_fake({**alike(10), **alike(10, "slow", ratio=1.08)})
    assert all(isinstance(record, Replicate) for record in run.records)
    assert assess(gather(run.cases, run.records), Rules()) == run.result
    assert assess(gather(run.cases, run.records), Rules(threshold=20)).summary["unchanged"] == 20


def test_the_geometric_mean_covers_the_truth():
    mean = run_fake({**alike(10, ratio=2), **alike(10, "same")}).result.geomeans["cpu"]
    assert mean.ci[0] < 2**0.5 - 1 < mean.ci[1] < mean.ci[0] + 0.05


def test_drift_between_replicates_with_unequal_loops_is_not_a_stall():
    def replicate(parent, call_s, ref_loops):
        sides = {"ref": Timing(ref_loops, [call_s] * 4), "new": Timing(10, [call_s] * 4)}
        return Replicate(case.id, parent, "", sides, 0)

    case = Case("op", "", "pass")
    assert not gather([case], [replicate(0, 1e-3, 100), replicate(1, 2e-3, 10)])[
        case.id
    ].quick.stalls
