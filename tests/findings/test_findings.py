"""Findings, on simulated measurements."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abtest.bench.profiling.traced import largest_gains
from abtest.findings.features import Feature, features_of
from abtest.findings.leads import completed, find_leads, grouped, shrunk
from abtest.findings.rules import learn
from abtest.model.case import Case
from abtest.model.findings import Spread
from abtest.model.results import CaseResult, Rules
from abtest.report.findings import sentence
from benchmarks.findings import leads_for, trial
from benchmarks.simulated import SimulatedProbe, call_seconds, space_of


def findings(ratio, seed=0, op="sort", **flags):
    return [lead.finding for lead in leads_for(op, ratio, seed, **flags)[0]]


def test_the_stated_rule_matches_the_planted_one_in_nine_trials_of_ten():
    names = ["dtype = float64 and dim is not the last", "not contiguous and reduced length > 170"]
    trials = [trial(names[seed % 2], 0.3, seed) for seed in range(10)]
    assert sum(outcome.right >= 0.95 for outcome in trials) >= 9


def test_both_directions_are_stated_with_their_size_and_counts():
    ratios = {"float64": 1.31, "int8": 0.6, "float32": 1}
    slower, faster = findings(lambda case: ratios[case.params["dtype"]])
    assert (slower.where, faster.where) == ("dtype = float64", "dtype = int8")
    assert slower.ci[0] < 0.31 < slower.ci[1] < 0.35
    assert slower.confirmed_on == 12
    assert 0 < len(slower.case_ids) < slower.changed == slower.inside
    assert sentence(faster).startswith("sort is 40% faster (")
    stated = replace(slower, spread=Spread(0.31, 0.28, 0.34), changed=14, inside=14, outside=58)
    assert sentence(replace(stated, outside_unchanged=58)) == (
        "sort is 31% slower (median, range 28–34%) when dtype = float64: 14 of 14 such cases; "
        "the other 58 are unchanged."
    )


def test_an_a_a_run_has_no_findings():
    assert [seed for seed in range(40) if findings(lambda case: 1, seed)] == []


def test_a_change_with_no_pattern_gets_no_rule():
    (finding,) = findings(lambda case: 1.3 if int(case.id, 16) % 2 else 1, op="np.add")
    assert finding.kind == "cases"
    assert "no rule for which ones was confirmed" in sentence(finding)


def test_a_rule_is_not_stated_without_time_to_confirm_it():
    space = space_of("sort", 0)
    results = SimulatedProbe(lambda case: 2 if case.params["dtype"] == "int8" else 1, 0, Rules())(
        space.cases(), 32
    )
    (lead,) = find_leads(grouped(results, [space]), Rules(), lambda cases, replicates: [])
    assert lead.finding.kind == "cases"
    assert completed([], results) == [lead.finding]


def test_a_small_common_shift_is_a_finding_though_no_case_regressed():
    (finding,) = findings(lambda case: 1.03)
    assert (finding.kind, finding.where) == ("shift", "all cases")
    assert 0 < finding.ci[0] < 0.03 < finding.ci[1]


def test_a_fixed_cost_is_told_from_a_slowdown_of_the_small_cases():
    (cost,) = findings(lambda case: 1 + 8e-6 / call_seconds(case))
    assert cost.added_s == pytest.approx(8e-6, rel=0.15)
    assert sentence(cost).startswith("Every call of sort takes ")
    (small,) = findings(lambda case: 1.3 if case.params["numel"] <= 65536 else 1)
    assert (small.kind, small.where) == ("rule", "numel <= 65536")


def test_a_workload_that_ran_in_full_is_described_exactly():
    def ratio(case):
        return 1.5 if case.params["dtype"] == "int64" else 1

    cases = [
        Case("w", "", "", {"dtype": d, "numel": n}) for d in ("int64", "bool") for n in (9, 99, 999)
    ]
    probe = SimulatedProbe(ratio, 0, Rules())
    (lead,) = find_leads(grouped(probe(cases, 32), []), Rules(), probe)
    assert (lead.finding.where, lead.finding.confirmed_on, probe.cases) == ("dtype = int64", 0, 6)


def test_an_example_is_shrunk_to_what_matters():
    def ratio(case):
        return 1.4 if case.params["dtype"] == "float64" and max(case.params["steps"]) > 1 else 1

    (lead,), probe = leads_for("sort", ratio, 0, cases=48)
    params = shrunk(lead, probe).simplest.case.params
    assert (params["dtype"], params["values"], max(params["steps"]) > 1) == (
        "float64",
        "random",
        True,
    )
    assert params["numel"] <= 8192
    assert params["layout"] == sorted(params["layout"])


@settings(max_examples=25)
@given(st.integers(0, 10**9))
def test_a_genome_gives_its_case_back(seed):
    space = space_of("topk", seed)
    assert all(space.case_of(genome) == case for case, genome in space.drawn(3))


values = (
    st.none() | st.booleans() | st.integers(-5, 70) | st.floats() | st.sampled_from(["a", "{x}"])
)


@given(
    st.lists(st.tuples(values, values | st.lists(values, max_size=2), st.booleans()), max_size=8)
)
def test_any_parameters_give_a_rule_that_can_be_said(rows):
    rows = [*rows, (1, 1, True)]
    cases = [features_of(Case("w", "", "", {"a{0}": a, "shape": b})) for a, b, _ in rows]
    rule = learn(cases, [label for *_, label in rows])[0]
    assert any(map(rule.holds, cases))
    assert rule.always or str(rule)


def test_features_know_the_layout():
    (case,) = space_of(
        "std", 0, cases=1, param=["shape=8x1x30", "dim=0", "layout=[1,2,0]", "steps=[1,1,1]"]
    ).cases()
    found = {feature.name.format(""): value for feature, value in features_of(case).items()}
    assert found["the reduced length"] == 8
    assert found["dim is the innermost in memory"] and not found["dim is the last"]
    assert found["the last dimension is a multiple of 2"] and not found["the input is contiguous"]
    assert features_of(case)[Feature("numel")] == 240


def test_a_profile_names_what_gained_in_every_round():
    def rounds(sort, noisy):
        return [
            {
                ("ATen op", "aten::sort"): sort,
                ("ATen op", "aten::copy_"): n,
                ("Python function", "f"): sort,
            }
            for n in noisy
        ]

    gains = largest_gains(rounds(10, [5, 5, 9]), rounds(14, [9, 9, 5]), 4)
    assert [(gain.name, gain.ref_s, gain.new_s) for gain in gains] == [("aten::sort", 10, 14)]


def measured(space, ratio):
    probe = SimulatedProbe(ratio, 0, Rules())
    return probe(space.cases(), 32), probe


def own_space(params, **flags):
    Path("s.toml").write_text(
        f'[[workload]]\nname = "w"\nstmt = "k"\n[workload.params]\nnumel = 99\n{params}'
    )
    return space_of([], 0, suite="s.toml", **flags)


def test_a_mistake_in_a_far_corner_of_a_suite_does_not_end_the_run():
    space = own_space('k = { min = 0, max = 300 }\nper = { expr = "1 // k" }', cases=6)
    results, probe = measured(space, lambda case: 2)
    (lead,) = find_leads(grouped(results, [space]), Rules(), probe)
    assert shrunk(lead, probe).where == "all cases"


def test_a_small_range_is_described_only_if_all_of_it_was_reached():
    space = own_space("k = { min = 1, max = 8 }")
    results, probe = measured(space, lambda case: 2 if case.params["k"] > 4 else 1)
    assert find_leads(grouped(results, [space]), Rules(), probe)[0].finding.where == "k > 4"
    cut_short = [
        r if r.verdict == "regressed" else CaseResult(r.case, "inconclusive") for r in results
    ]
    assert find_leads(grouped(cut_short, [space]), Rules(), probe)[0].finding.kind == "cases"


def test_a_cost_on_every_call_does_not_hide_one_workloads_own_slowdown():
    cases = [Case(f"op{op}", "", "", {"numel": 500 * 4**n}) for op in range(7) for n in range(6)]

    def ratio(case):
        return (1 + 4e-6 / call_seconds(case)) * (
            10 if case.workload == "op0" and case.params["numel"] == 2000 else 1
        )

    probe = SimulatedProbe(ratio, 0, Rules())
    results = probe(cases, 32)
    found = [lead.finding for lead in find_leads(grouped(results, []), Rules(), probe)]
    assert [(f.workload, f.kind) for f in completed(found, results)] == [
        ("op0", "rule"),
        ("*", "overhead"),
    ]
