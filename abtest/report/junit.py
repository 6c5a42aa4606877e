"""JUnit XML. Its failures are the reasons for exit code 1, and its errors those for the others."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from abtest.model.conclusion import distrust, faults_of, few_timed
from abtest.model.metrics import TIME
from abtest.model.records import SIDES
from abtest.model.results import CaseResult, Result
from abtest.report import formats, sections
from abtest.report.finding_lines import finding_lines, pattern_lines
from abtest.report.rows import remarks
from abtest.report.trust import trust_lines


def as_junit(result: Result) -> str:
    root, must_settle = Element("testsuites", name="abtest"), result.must_settle
    _add_whole_run(_suite(root, "abtest", result), result)
    for device, cases in result.by_device.items():
        suite = _suite(root, f"abtest.{device}", result)
        for case in cases:
            _add_case(suite, case, result, must_settle)
    for parent in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            parent.set(name, str(len(parent.findall(f".//{tag}"))))
    for suite in root:
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    if result.elapsed_s:
        root.set("time", f"{result.elapsed_s:.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _add(parent: Element, tag: str, *lines: str, **attributes: str) -> Element:
    """ElementTree escapes markup, but would write control characters that XML forbids."""
    element = SubElement(parent, tag, {k: formats.printable(v) for k, v in attributes.items()})
    element.text = "\n".join(map(formats.printable, lines)) or None
    return element


def _suite(root: Element, name: str, result: Result) -> Element:
    suite = _add(root, "testsuite", name=name)
    properties = _add(suite, "properties")
    for side in SIDES:
        _add(properties, "property", name=side, value=sections.side_name(result, side))
    for key, value in result.labels.items():
        _add(properties, "property", name=f"label.{key}", value=value)
    return suite


def _add_whole_run(suite: Element, result: Result) -> None:
    """For what no one case is to blame for, such as a missing GPU."""
    test = _add(suite, "testcase", classname="abtest", name="the run is complete")
    code, sentence = result.conclusion
    problems = list(result.shortfalls)
    if code in (2, 130):
        problems.insert(0, sentence)
    elif distrusted := distrust(result):
        problems.insert(0, distrusted)
    elif result.rules.strict and (few := few_timed(result)):
        problems.insert(0, few)
    if problems:
        _add(test, "error", *problems, type="incomplete", message=problems[0])
    lines = [
        *sections.warnings(result),
        *pattern_lines(result),
        *finding_lines(result),
        *trust_lines(result),
    ]
    _add(test, "system-out", *(" " * line.indent + line.text for line in lines), sentence)


def _add_case(suite: Element, result: CaseResult, run: Result, must_settle: bool) -> None:
    case = result.case
    classname = f"abtest.{case.device}.{case.workload}"
    test = _add(suite, "testcase", classname=classname, name=formats.lasting_name(case))
    lines = list(_description(result))
    # Viewers list a test by its message, so that carries the size of the change or the error.
    message = "; ".join(lines)
    looks_slower = {"looks slower": result.looks_slower and result.counts(TIME)}
    looks_worse = {
        f"{name} looks worse": reading.looks_worse and result.counts(name)
        for name, reading in result.metrics.items()
    }
    false_alarm = {"false alarm": bool(run.trust) and result.has_changed}
    incomplete = result.gaps(must_settle, run.rules.strict)
    if faults := _holding(faults_of(result, run)):
        _add(test, "failure", *lines, type=faults, message=message)
    elif gaps := _holding(looks_slower | looks_worse | false_alarm | incomplete):
        _add(test, "error", *lines, type=gaps, message=message)
    elif not _passes(result):
        _add(test, "skipped", message=message)
    else:
        _add(test, "system-out", *lines)


def _passes(result: CaseResult) -> bool:
    verdicts = [reading.verdict for reading in result.metrics.values()]
    is_time_fine = result.has_only_metrics or result.verdict in ("unchanged", "improved")
    are_metrics_fine = all(verdict in ("unchanged", "improved") for verdict in verdicts)
    return is_time_fine and are_metrics_fine and result.outputs != "differ"


def _holding(reasons: Mapping[str, bool]) -> str:
    return ", ".join(reason for reason, holds in reasons.items() if holds)


def _description(result: CaseResult) -> Iterator[str]:
    if result.reading:
        yield f"{result.verdict}: {sections.timing(result.reading)}"
    elif not result.has_only_metrics:
        yield sections.marked_if_allowed(result.verdict, result)
    yield from remarks(result)
