"""A run's page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.records import SIDES
from abtest.model.results import Result
from abtest.report import charts, finding_lines, findings, flame, formats, metrics, rows, sections
from abtest.report.html import render
from abtest.report.html.case_data import case_data
from abtest.report.reproducer import reproducer
from abtest.report.trust import trust_lines

_MOST_PANELS = 120
_LEADING_FINDINGS = 6
_VERDICT_ORDER = ("regressed", "failed", "improved", "inconclusive", "unchanged", "skipped")


def as_html(result: Result) -> str:
    panels = charts.panels(result, _MOST_PANELS)
    findings_in_order = finding_lines.leading_first(result)
    return render(
        "run.html",
        result=result,
        conclusion=result.conclusion[1],
        sections=sections,
        sides=SIDES,
        marks=rows.MARKS,
        verdicts=[verdict for verdict in _VERDICT_ORDER if result.summary[verdict]],
        counts={d: sections.verdict_counts(cases) for d, cases in result.by_device.items()},
        metric_rows=metrics.metric_rows(result),
        metric_counts=list(metrics.metric_counts(result)),
        metric_columns=metrics.NUMBERS,
        findings=[_finding(finding, result) for finding in findings_in_order],
        leading=len(finding_lines.worth_a_line(result)[:_LEADING_FINDINGS]),
        patterns=list(finding_lines.pattern_lines(result)),
        trust=list(trust_lines(result)),
        drawn=charts.DRAWN,
        panels=panels,
        histogram=charts.histogram(result),
        columns=rows.NUMBERS,
        optional=[rows.OPTIONAL[name] for name in result.columns],
        facts=_facts(result),
        data=case_data(result, _VERDICT_ORDER, findings_in_order)
        | {"points": _points(result, panels)},
    )


def _finding(finding: Finding, result: Result) -> dict[str, Any]:
    # The script itself is on the page, so where it lies is of no use.
    lines = finding_lines.detail_lines(replace(finding, reproducer=None))
    return {
        "verdict": "regressed" if finding.is_regression else "improved",
        "sentence": findings.sentence(finding, len(result.geomeans) > 1),
        "details": list(lines),
        "cases": len(finding.case_ids),
        "script": reproducer(finding, result.environments, result.import_paths),
        "flames": _flames(finding, result),
    }


def _flames(finding: Finding, result: Result) -> dict[str, list[flame.Box]]:
    """By side, the slower first."""
    own = (p.sampled for p in result.profiles if p.case_id == finding.example.id)
    if finding.metric != TIME or not (sampled := next(own, None)):
        return {}
    sides = sorted(SIDES, key=lambda side: -sampled.call_s[side])
    return {side: flame.boxes(sampled, side, formats.name(finding.example)) for side in sides}


def _points(result: Result, panels: Sequence[charts.Panel]) -> list[list[tuple[int, int, int]]]:
    """For finding the case under the pointer: its number, and thousandths from the top left."""
    numbers = {case.case.id: number for number, case in enumerate(result.cases)}
    return [
        [(numbers[p.case_id], round(1000 * p.x), round(1000 * (1 - p.y))) for p in panel.points]
        for panel in panels
    ]


def _facts(result: Result) -> dict[str, str]:
    rules = result.rules
    strict = ", strict" if rules.strict else ""
    facts = {
        "Machine": sections.machine_title(result),
        "Cores": result.machine.get("cores"),
        "Started": result.started,
        "Took": result.elapsed_s and formats.seconds(result.elapsed_s),
        "Rules": f"threshold {rules.threshold:g}%, alpha {rules.alpha:g}{strict}",
        "Allowed": ", ".join(rules.allow),
    }
    return {name: str(value) for name, value in facts.items() if value}
