"""How metrics are watched, probed and judged, on the fake machine."""

import pytest

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.findings.leads import completed
from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.records import Fault, Probe
from abtest.model.results import Rules
from abtest.report.findings import sentence
from tests.fake import Noise, Truth, alike, run_fake

MIB = 2**20
NOISY = Noise(first_call=0.08, memory=0.02)
CHANGES = {
    "leak": Truth(call_s=1e-5, leak={"new": 100}),
    "peak_memory": Truth(temporary_bytes={"ref": 16 * MIB, "new": 32 * MIB}),
    "first_call": Truth(ref_first_call_s=1.0, first_call_s=1.5),
}


def watched(truths, **more):
    return run_fake(truths, watches=True, **more)


def probes(run):
    return [record for record in run.records if isinstance(record, Probe)]


def with_own(metric, ref, new, timed=True, **more):
    case = Case("own", "", "pass", metrics=(metric,), timed=timed)
    truth = Truth(own={metric.code: {"ref": ref, "new": new}})
    return watched({"own": truth}, cases=[case], **more)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_among_equal_cases_is_found_and_nothing_else_is(name):
    truths = {"changed": CHANGES[name], **alike(9)}
    runs = [watched(truths, seed=seed, noise=NOISY) for seed in range(20)]
    assert sum(run["changed"].regressed_in == [name] for run in runs) >= 19
    others = (case for run in runs for case in run.result.cases[1:])
    assert not any(case.has_changed for case in others)


def test_metrics_that_do_not_stand_out_cost_no_probe():
    run = watched(alike(40))
    assert not probes(run)
    assert run.result.metric_summary["leak"]["unchanged"] == 40
    assert run.result.conclusion == (0, "Nothing regressed.")


def test_equal_sides_with_very_noisy_metrics_raise_no_alarm():
    same = {"ref": 30 * MIB, "new": 30 * MIB}
    truths = alike(3, ref_first_call_s=1.0, first_call_s=1.0, temporary_bytes=same)
    noise = Noise(first_call=0.3, memory=0.2)
    runs = [watched(truths, seed=seed, noise=noise) for seed in range(200)]
    assert all(probes(run) for run in runs[:5])
    assert sum(any(case.has_changed for case in run.result.cases) for run in runs) <= 2


def test_a_cache_that_a_watch_takes_for_a_leak_is_cleared_by_probes():
    run = watched({"cache": Truth(cache_bytes={"new": MIB})})
    leak = run["cache"].metrics["leak"]
    assert (leak.verdict, leak.measured_by, leak.new) == ("unchanged", "probes", 0)
    assert len(probes(run)) == 1


def test_a_leak_from_zero_has_a_difference_and_no_ratio():
    leak = watched({"leak": CHANGES["leak"]})["leak"].to_json()["metrics"]["leak"]
    assert (leak["unit"], leak["ref"], leak["new"]) == ("bytes/call", 0, 100)
    assert leak["delta"] is None
    assert leak["ci"][0] < 100 < leak["ci"][1]


def test_noise_on_the_side_without_a_leak_leaves_its_size_as_it_is():
    case = Case("leaks", "", "pass")
    records = [
        Probe(case.id, n, "cpu:0", {"ref": {"leak": ref}, "new": {"leak": 65_000 + n}}, 1.0)
        for n, ref in enumerate([0, 200, 0, 0, 200, 0, 0])
    ]
    leak = assess(gather([case], records), Rules()).cases[0].metrics["leak"]
    assert (leak.verdict, leak.ref, leak.new) == ("regressed", 0, 65_003)
    assert leak.ci[0] <= 65_003 <= leak.ci[1]


def test_a_leak_that_is_gone_is_an_improvement():
    run = watched({"fixed": Truth(call_s=1e-5, leak={"ref": 100})})
    assert run["fixed"].metrics["leak"].verdict == "improved"


def test_a_change_below_the_floor_is_none_however_large_its_ratio():
    run = watched({"small": Truth(temporary_bytes={"ref": 4096, "new": 40960})})
    assert run["small"].metrics["peak_memory"].verdict == "unchanged"


def test_a_slower_long_call_is_not_also_a_slower_first_call():
    run = watched({"long": Truth(call_s=0.5, ratio=2)})
    assert run["long"].regressed_in == ["time"]


@pytest.mark.parametrize(
    ("fail_on", "code"), [(("time",), 0), (("leak",), 1), (("all",), 1), (("first_call",), 0)]
)
def test_a_metric_is_always_in_the_headline_and_fails_only_on_request(fail_on, code):
    result = watched({"leak": CHANGES["leak"]}, fail_on=fail_on).result
    assert result.exit_code == code
    assert result.conclusion[1].startswith("1 case regressed in leak")
    assert result.colour != "green"


def test_time_does_not_fail_a_run_that_fails_on_something_else():
    result = watched({"slow": Truth(ratio=2)}, fail_on=("leak",)).result
    assert result.conclusion == (0, "1 case regressed in time (--fail-on time would fail the run).")


def test_an_allowed_workload_may_leak():
    result = watched({"leak": CHANGES["leak"]}, fail_on=("all",), allow=("leak",)).result
    assert result.conclusion == (0, "Nothing regressed but 1 allowed.")


@pytest.mark.parametrize(("fail_on", "code"), [(("time",), 0), (("leak",), 3)])
def test_a_leak_that_the_budget_left_open_is_never_called_nothing(fail_on, code):
    records = watched({"leak": CHANGES["leak"]}).records
    first_probe = next(n for n, record in enumerate(records) if isinstance(record, Probe))
    evidence = gather([Case("leak", "", "pass")], records[: first_probe + 1])
    result = assess(evidence, Rules(fail_on=fail_on))
    assert result.exit_code == code
    assert "leak looks worse in 1 case and was not settled" in result.conclusion[1]


def test_a_metric_that_is_asked_for_is_probed_though_it_looks_unchanged():
    peak = watched(alike(1), metric=("peak_memory",))["case0"].metrics["peak_memory"]
    assert (peak.verdict, peak.measured_by, peak.is_notable) == ("unchanged", "probes", True)


def test_a_search_for_one_metric_times_nothing():
    run = watched({"leak": CHANGES["leak"]}, only_metric="leak", metric=("leak",))
    assert run.records == probes(run)
    assert run["leak"].by("leak").verdict == "regressed"


def test_a_resumed_run_goes_on_from_its_probes():
    whole = watched({"leak": CHANGES["leak"]})
    again = watched({"leak": CHANGES["leak"]}, earlier=whole.records)
    assert again.records == whole.records
    assert again["leak"].regressed_in == ["leak"]


@pytest.mark.parametrize(
    ("better", "ref", "new", "verdict"),
    [
        ("lower", 10, 12, "regressed"),
        ("higher", 10, 12, "improved"),
        ("higher", 0.9, 0.7, "regressed"),
        ("lower", -10, -8, "regressed"),
        ("lower", 0, 1, "regressed"),
        ("lower", 0, 0, "unchanged"),
        ("lower", 100, 101, "unchanged"),
    ],
)
@pytest.mark.parametrize("from_turns", [False, True])
def test_an_own_number_is_judged_in_its_direction(better, ref, new, verdict, from_turns):
    metric = Metric("score", better=better, code="score", from_turns=from_turns)
    score = with_own(metric, ref, new)["own"].metrics["score"]
    assert (score.verdict, score.ref, score.new) == (verdict, ref, new)


def test_an_untimed_case_is_measured_and_passes():
    result = with_own(Metric("score", code="score"), 1, 1, timed=False).result
    assert result.conclusion == (0, "Nothing regressed.")
    assert result.cases[0].has_only_metrics


def test_an_own_number_that_cannot_be_read_fails_and_leaves_the_time_standing():
    fault = Fault("raised", "NameError: name 'score' is not defined")
    run = with_own(Metric("score", code="score"), 1, fault, fail_on=("all",))
    assert (run["own"].verdict, run["own"].metrics["score"].verdict) == ("unchanged", "failed")
    assert "NameError" in run["own"].metrics["score"].reason
    assert run.result.exit_code == 3


def test_a_metric_that_fails_is_in_the_headline():
    fault = Fault("raised", "NameError: name 'score' is not defined")
    result = with_own(Metric("score", code="score"), 1, fault).result
    assert result.conclusion == (0, "score could not be measured in 1 case.")


def test_a_peak_that_vanishes_is_not_said_to_fall_below_zero():
    result = run_fake({"c": Truth(temporary_bytes={"ref": 2**22})}, watches=True).result
    reading = result.cases[0].metrics["peak_memory"]
    assert (reading.verdict, reading.difference_ci[0]) == ("improved", -(2**22))
    (finding,) = completed((), result.cases)
    assert sentence(finding) == "c takes no extra memory (was 4 MiB)."
