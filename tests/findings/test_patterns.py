"""What the cases of several workloads share, and the words for it."""

import random
from dataclasses import replace

from abtest.findings.leads import completed, find_leads, grouped
from abtest.findings.patterns import patterns
from abtest.model.case import Case
from abtest.model.profiles import Blamed
from abtest.model.results import CaseResult, ModelTotal, Rules
from abtest.report.finding_lines import finding_lines
from abtest.report.findings import pattern_sentence, sentence
from abtest.report.markdown import as_markdown
from abtest.report.terminal import TextReport
from tests.made_up import reading, result_of


def measured(workload, ratio, ref_s=1e-3, cause=None, **params):
    verdict = "regressed" if ratio > 1.05 else "improved" if ratio < 0.95 else "unchanged"
    clocks = {"wall": reading(verdict, ratio, 0.005, ref_s)}
    return CaseResult(Case(workload, "", "pass", params, host="h"), verdict, clocks, cause=cause)


def concluded(cases):
    result = result_of(*cases).with_findings(completed((), cases))
    return replace(result, patterns=patterns(cases, result.findings))


def two_implementations():
    """Either has cases that went both ways, so only their sizes tell them apart."""
    rng = random.Random(0)
    own = [rng.lognormvariate(0, 0.6) for _ in range(30)]
    return [
        measured(f"t.py::test_{n}", ratio * factor, impl=impl, case=case)
        for n, ratio in enumerate(own)
        for impl, factor in (("c", 0.75), ("python", 1.25))
        for case in ("lower", "upper")
    ]


def test_a_parameter_that_many_workloads_share_leads_the_report_on_one_screen():
    result = concluded(two_implementations())
    assert [(p.where, p.is_regression) for p in result.patterns] == [
        ("impl = python", True), ("impl = c", False),
    ]  # fmt: skip
    lines = [line.plain for line in TextReport(result, 80).whole()]
    assert lines[0].startswith("▲ impl = python: ") and "▼ impl = c: " in " ".join(lines[:5])
    assert len(lines) <= 44 and len(result.findings) > 30
    visible = [part.partition("<details>")[0] for part in as_markdown(result).split("</details>")]
    assert len("".join(visible)) < 3000


def test_changes_that_share_nothing_make_no_pattern():
    def scattered(seed):
        rng = random.Random(seed)
        return [
            measured(f"m{n % 3}.time_{n}", rng.choice([1, 1, 1.5, 0.6]), size=size)
            for n in range(20)
            for size in (1, 2, 3)
        ]

    assert sum(bool(patterns(scattered(seed), ())) for seed in range(100)) <= 5


def test_a_class_a_file_a_hot_function_and_all_cases_are_patterns():
    def suite(slow):
        names = [f"{m}.{c}.time_{n}" for m in "ab" for c in ("Read", "Write") for n in range(4)]
        return [measured(name, 2 if name.startswith(slow) else 1) for name in names]

    found = [patterns(suite(slow), ()) for slow in ("a.Read", "b.", "")]
    assert [[(p.by, p.where) for p in each] for each in found] == [
        [("class", "a.Read")], [("file", "b")], [("all", "all cases")],
    ]  # fmt: skip
    cases = [measured("x", 2), measured("y", 3), measured("z", 1)]
    hot = [Blamed("grow", "lib.so", True, 0, 1, 0.9)]
    (pattern,) = patterns(cases, [replace(f, blame=hot) for f in completed((), cases)])
    assert (
        pattern_sentence(pattern) == "2 cases regressed through grow (median 2.5×, range 2.0–3.0×)."
    )


def test_a_finding_gives_its_median_its_range_and_its_worst_case():
    cases = [measured("op", ratio, n=n) for n, ratio in enumerate([1.1, 1.2, 7, 1])]
    (finding,) = completed((), cases)
    assert sentence(finding).startswith("op is 20% slower (median, range 10% to 7.0×) in 3 of 4")
    assert finding.example.params == {"n": 2}


def test_a_cost_on_each_launch_is_told_from_the_kernels_that_are_slower_too():
    cases = [
        *(measured("mm", 1 + 1.7 / us, us * 1e-6, "launch", n=64 + us) for us in range(7, 15)),
        *(measured("mm", 1.6, 40e-6, "kernel", n=n) for n in (2, 4, 8)),
        *(measured("mm", 1, 1e-4 * n, n=1000 * n) for n in (1, 2, 4)),
    ]
    leads = find_leads(grouped(cases, []), Rules(), lambda cases, replicates: [])
    kernels, launches = completed([lead.finding for lead in leads], cases)
    assert sentence(launches).startswith("Every call of mm takes 1.70µs longer")
    assert (kernels.where, kernels.changed) == ("n <= 32", 3)


def test_recorded_calls_are_ranked_by_what_they_add_to_their_model():
    def recorded(op, ratio, ref_s, weight):
        result = measured(op, ratio, ref_s)
        return replace(result, case=replace(result.case, model="net", weight=weight))

    cases = [
        recorded("view", 3, 4e-7, 1),
        recorded("add", 2, 1e-4, 9),
        recorded("mm", 1.1, 1e-3, 58),
    ]
    total = ModelTotal("net", "cpu", 1, 68, 68, 0.059, None, [])
    lines = finding_lines(replace(concluded(cases), models=[total]), 8)
    assert [line.text.split()[1] for line in lines] == ["mm", "add", "1"]
