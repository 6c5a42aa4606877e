"""Findings about metrics, on the fake machine, through the real engine."""

import json
import math
from dataclasses import replace

import pytest

from abtest.findings.leads import completed, find_leads, grouped, shrunk
from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.model.metrics import Metric
from abtest.model.results import Rules
from abtest.report.finding_lines import finding_lines
from abtest.report.findings import sentence
from abtest.report.html.run_page import as_html
from abtest.report.junit import as_junit
from abtest.report.markdown import as_markdown
from benchmarks.simulated import space_of
from tests.fake import Truth, run_fake
from tests.findings.fake_probe import MIB, FakeProbe, run_cases

LOSS = Metric("loss", code="result")
CHANGES = {
    "leak": (Truth(), Truth(leak={"new": 186}), "leaks 186 bytes a call (was 0)"),
    "peak_memory": (
        Truth(temporary_bytes={"ref": 16 * MIB, "new": 16 * MIB}),
        Truth(temporary_bytes={"ref": 16 * MIB, "new": 48 * MIB}),
        "takes 3.0× the memory (",
    ),
    "first_call": (
        Truth(ref_first_call_s=0.2, first_call_s=0.2),
        Truth(ref_first_call_s=0.2, first_call_s=1.2),
        "spends 1.20s extra on its first call (was 200ms)",
    ),
    "loss": (
        Truth(own={"result": {"ref": 2.0, "new": 2.0}}),
        Truth(own={"result": {"ref": 2.0, "new": 2.6}}),
        "has 30% higher loss (",
    ),
}


def with_loss(space):
    return replace(space, workload=replace(space.workload, metrics=(LOSS,)))


def stated(run):
    return [sentence(finding) for finding in completed([], run.result.cases)]


def own(ref, new, timed=True, **fields):
    case = Case("fit", "", "pass", metrics=(replace(LOSS, **fields),), timed=timed)
    truth = Truth(own={"result": {"ref": ref, "new": new}})
    return run_fake({"fit": truth}, cases=[case], watches=True)


@pytest.mark.parametrize("metric", CHANGES)
def test_regressed_cases_become_a_confirmed_rule_with_a_small_example(metric):
    same, worse, words = CHANGES[metric]
    space = with_loss(space_of("sort", 0)) if metric == "loss" else space_of("sort", 0)
    probe = FakeProbe(lambda case: worse if case.params["dtype"] == "float64" else same, metric)
    results = run_cases(space.cases(), probe.truth_of)
    (lead,) = find_leads(grouped(results, [space], metric), Rules(), probe)
    finding = shrunk(lead, probe)
    assert (finding.kind, finding.metric, finding.where) == ("rule", metric, "dtype = float64")
    assert finding.confirmed_on == 12
    assert finding.case_ids == [r.case.id for r in results if r.regressed_in == [metric]]
    assert sentence(finding).startswith(f"sort {words}")
    assert finding.simplest.case.params["dtype"] == "float64"
    assert finding.simplest.case.params["numel"] < lead.finding.example.params["numel"]
    assert finding.example_values[1] > finding.example_values[0]
    assert completed([finding], results) == [finding]


def test_with_no_time_to_confirm_a_rule_the_cases_are_counted():
    space, leaky = space_of("sort", 0), Truth(leak={"new": 186})
    results = run_cases(space.cases(), lambda c: leaky if c.params["dtype"] == "int8" else Truth())
    (lead,) = find_leads(grouped(results, [space], "leak"), Rules(), lambda cases, replicates: [])
    assert (lead.finding.kind, lead.finding.inside) == ("cases", len(results))
    assert completed([], results) == [lead.finding]


def test_a_leak_leads_however_large_the_other_changes_are():
    truths = {
        "quick": Truth(ratio=0.1),
        **{f"slow{number}": Truth(ratio=3 + number) for number in range(9)},
        "compiles": Truth(first_call_s=5.0),
        "leaky": Truth(ratio=0.64, leak={"ref": 100, "new": 186}),
    }
    run = run_fake(truths, watches=True)
    result = run.result.with_findings(completed([], run.result.cases))
    lines = [line.text for line in finding_lines(result, 8)]
    assert lines[0] == "▲ leaky leaks 186 bytes a call (was 100 bytes)."
    assert [line.split()[1] for line in lines[1:4]] == ["compiles", "slow8", "slow7"]


@pytest.mark.parametrize("export", [as_html, as_markdown, as_junit])
def test_each_export_states_the_leak_before_the_speed_up(export):
    result = run_fake({"get": Truth(1e-5, 0.64, leak={"new": 186})}, watches=True).result
    result = replace(result, environments={s: {"name": s, "imports": {}} for s in ("ref", "new")})
    text = export(result.with_findings(completed([], result.cases)))
    assert text.index("get leaks 186 bytes a call") < text.index("% faster")


def test_of_leaks_from_nothing_the_largest_is_first():
    truths = {f"leaks{size}": Truth(1e-5, leak={"new": size}) for size in (50, 5000, 500)}
    names = [text.split()[0] for text in stated(run_fake(truths, watches=True))]
    assert names == ["leaks5000", "leaks500", "leaks50"]


def test_a_leak_that_is_gone_is_good_news():
    run = run_fake({"fixed": Truth(leak={"ref": 186})}, watches=True)
    (finding,) = completed([], run.result.cases)
    assert not finding.is_regression
    assert sentence(finding) == "fixed no longer leaks (was 186 bytes a call)."


@pytest.mark.parametrize(
    ("run", "is_regression", "text"),
    [
        (lambda: own(0.9, 0.6, better="higher"), True, "fit has 33% lower loss (0.9 → 0.6)."),
        (lambda: own(0.6, 0.9, better="higher"), False, "fit has 50% higher loss (0.6 → 0.9)."),
        (lambda: own(0, 3, unit="breaks"), True, "fit has loss = 3 breaks (was 0)."),
        (lambda: own(-5, -2), True, "fit has loss = -2 (was -5)."),
        (lambda: own(4, 40, timed=False), True, "fit has 10× the loss (4 → 40)."),
    ],
)
def test_an_own_metric_is_stated_in_its_direction_and_unit(run, is_regression, text):
    (finding,) = completed([], run().result.cases)
    assert (finding.is_regression, sentence(finding)) == (is_regression, text)


@pytest.mark.parametrize("side", ["ref", "new"])
def test_a_finding_with_no_ratio_is_stored_as_strict_json(side):
    run = run_fake({"leaky": Truth(leak={side: 186})}, watches=True)
    (finding,) = completed([], run.result.cases)
    stored = json.loads(json.dumps(finding.to_json(), allow_nan=False))
    assert (stored["delta"], stored["metric"], stored["amount"][side]) == (None, "leak", [186, 186])
    again = Finding.from_json(stored)
    assert again.delta == finding.delta == (math.inf if side == "new" else -math.inf)
    assert sentence(again) == sentence(finding)


def test_equal_metrics_give_no_finding():
    same = Truth(leak={"ref": 186, "new": 186}, temporary_bytes={"ref": MIB * 9, "new": MIB * 9})
    assert stated(run_fake({"same": same}, watches=True, metric=("leak", "peak_memory"))) == []
