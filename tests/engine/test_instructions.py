"""How counts of instructions are planned and judged, on the fake machine."""

import pytest

from abtest.engine.probe_plan import counting_allowance_s
from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.records import Fault, Probe
from abtest.model.results import Rules
from tests.fake import Noise, Truth, alike, run_fake

SAME = {"ref": 100_000, "new": 100_000}
HALF_A_PERCENT = Truth(instructions={"ref": 100_000, "new": 100_500})
# No clock could show 0.5% on this machine.
NOISY = Noise(block=0.3, process=0.1, instructions=0.0005)


def counted(truths, **more):
    return run_fake(truths, watches=True, metric=["instructions"], **more)


def probes(run):
    return [record for record in run.records if isinstance(record, Probe)]


def test_half_a_percent_is_found_among_equal_cases_on_a_noisy_machine():
    truths = {"changed": HALF_A_PERCENT, **alike(4, instructions=SAME)}
    runs = [counted(truths, seed=seed, noise=NOISY) for seed in range(20)]
    verdicts = [[case.metrics["instructions"].verdict for case in run.result.cases] for run in runs]
    assert sum(each == ["regressed", *["unchanged"] * 4] for each in verdicts) >= 19


def test_parents_whose_luck_is_past_the_threshold_raise_no_alarm():
    truths, noise = alike(1, instructions=SAME), Noise(instructions=0.005)
    runs = [counted(truths, seed=seed, noise=noise) for seed in range(100)]
    assert sum(run["case0"].has_changed for run in runs) <= 1


def test_a_case_takes_the_same_parents_in_every_run_and_new_ones_if_it_stays_open():
    truth = Truth(instructions={"ref": 100_000, "new": 100_245})
    for seed in range(3):
        taken = [(p.parent, p.fresh) for p in probes(counted({"near": truth}, seed=seed))]
        assert taken[:8] == [(number, number >= 6) for number in range(8)]


def test_with_cheap_imports_each_count_has_new_interpreters_and_the_same_seeds():
    run = counted({"more": HALF_A_PERCENT}, cheap_imports=True)
    assert run["more"].metrics["instructions"].verdict == "regressed"
    assert [(p.parent, p.fresh) for p in probes(run)] == [(number, True) for number in range(6)]


def test_other_metrics_are_not_read_under_valgrind():
    run = run_fake(alike(1, instructions=SAME), watches=True, metric=["leak", "instructions"])
    assert {tuple(probe.sides["new"]) for probe in probes(run)} == {("leak",), ("instructions",)}


def test_a_workloads_own_threshold_holds():
    case = Case("changed", "", "pass", metrics=(Metric("instructions", threshold=2.0),))
    run = counted({"changed": HALF_A_PERCENT}, cases=[case])
    assert run["changed"].metrics["instructions"].verdict == "unchanged"


def test_a_crash_under_valgrind_fails_the_metric_alone_and_names_the_likely_cause():
    truth = Truth(instructions={"ref": 100, "new": Fault("crashed", "crashed with SIGILL")})
    case = counted({"native": truth})["native"]
    reading = case.metrics["instructions"]
    assert (case.verdict, reading.verdict) == ("unchanged", "failed")
    assert "under Valgrind, crashed with SIGILL" in reading.reason and "AVX-512" in reading.reason


@pytest.mark.parametrize(
    ("asked", "kind", "is_counted"),
    [
        ({"metric": ["instructions"]}, {}, True),
        ({"fail_on": ["instructions"]}, {}, True),
        ({"fail_on": ["all"]}, {}, False),
        ({"metric": ["instructions"]}, {"device": "cuda"}, False),
        ({"metric": ["instructions"]}, {"whole_process": True}, False),
    ],
)
def test_only_a_cpu_statement_is_counted_and_only_on_request(asked, kind, is_counted):
    case, rules = Case("any", "", "pass", **kind), Rules(**asked)
    assert ("instructions" in [metric.name for metric in rules.metrics_of(case)]) == is_counted
    assert (counting_allowance_s([case], rules) > 0) == is_counted
