"""Which findings a report shows, and the lines below each."""

from collections.abc import Iterator, Sequence

from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.profiles import Blamed
from abtest.model.ranking import most_telling_first, seconds_moved
from abtest.model.results import Result
from abtest.report import formats
from abtest.report.findings import pattern_sentence, sentence
from abtest.report.sections import Line

# A finding about recorded calls is left to the full table if it moves their model by less.
_LEAST_OF_A_MODEL = 0.002
_KERNELS = {
    "same": "the same kernel, which takes another time",
    "other": "another kernel",
    "launches": "the same kernel, launched another number of times",
}


def _marked(text: str, is_regression: bool) -> Line:
    return Line(f"▲ {text}", "bold red") if is_regression else Line(f"▼ {text}", "green")


def pattern_lines(result: Result) -> Iterator[Line]:
    for pattern in result.patterns:
        yield _marked(pattern_sentence(pattern), pattern.is_regression)


def in_order(result: Result) -> list[Finding]:
    return most_telling_first(result.all_findings, result.cases)


def worth_a_line(result: Result) -> list[Finding]:
    """A pattern speaks for its findings, but for the worst of one that is a regression."""
    findings = in_order(result)
    moved_s = seconds_moved(findings, result.cases)
    least_s = _LEAST_OF_A_MODEL * min((model.ref_s for model in result.models), default=0)
    changed = {c.case.id for c in result.cases if c.verdict in ("regressed", "improved")}
    patterns = [(pattern, set(pattern.case_ids)) for pattern in result.patterns]
    kept, shown_for = list[Finding](), set[str]()
    for number, finding in enumerate(findings):
        own = changed.intersection(finding.case_ids) if finding.metric == TIME else set()
        covering = {p.where for p, ids in patterns if own and own <= ids}
        if covering and not (finding.is_regression and covering - shown_for):
            continue
        shown_for |= covering
        if moved_s.get(number, least_s) >= least_s:
            kept.append(finding)
    return kept


def leading_first(result: Result) -> list[Finding]:
    leading = worth_a_line(result)
    taken = set(map(id, leading))
    return [*leading, *(finding for finding in in_order(result) if id(finding) not in taken)]


def finding_lines(
    result: Result, most: int | None = None, in_detail: int = 0, says_the_rest: bool = True
) -> Iterator[Line]:
    """Without a limit, every one in detail. Improvements get details if nothing regressed."""
    several = len({case.case.device for case in result.cases}) > 1
    shown = in_order(result) if most is None else worth_a_line(result)[:most]
    worse = [finding for finding in shown if finding.is_regression] or shown
    # Time is what most runs are judged by, so a leak must not take the only place.
    detailed = sorted(worse, key=lambda finding: not result.rules.fails_on(finding.metric))
    for finding in shown:
        yield _marked(sentence(finding, several), finding.is_regression)
        if most is None or any(finding is each for each in detailed[:in_detail]):
            yield from detail_lines(finding)
    if says_the_rest and (more := len(result.all_findings) - len(shown)):
        count = formats.counted(more, "more finding" if shown else "finding")
        yield Line(f"{'and ' if shown else ''}{count}, in the full table", "dim")


def detail_lines(finding: Finding) -> Iterator[Line]:
    case = finding.example
    values = " → ".join(formats.quantity(value, finding.unit) for value in finding.example_values)
    named = f"{formats.name(case)} " if case.workload != finding.workload else ""
    if about := f"{named}{formats.parameters(case)}".strip():
        extreme = "at worst" if finding.is_regression else "at best"
        which = extreme if finding.changed > 1 and finding.kind != "shift" else "with"
        yield Line(f"{which} {about}: {values} (--case\xa0{case.id[:8]})", "", 4)
    yield from why_lines(finding)
    if finding.reproducer:
        yield Line(f"reproducer, in the run's folder: {finding.reproducer}", "dim", 4)


def why_lines(finding: Finding) -> Iterator[Line]:
    yield from blame_lines(finding.blame)
    if finding.unsampled:
        yield Line(f"not sampled, since {finding.unsampled}", "dim", 4)
    for gain in () if finding.blame else finding.profile:
        yield Line(f"{gain.kind} {gain.name}: {_times(gain.ref_s, gain.new_s)}", "dim", 4)


def blame_lines(blame: Sequence[Blamed]) -> Iterator[Line]:
    for entry in (entry for entry in blame if not entry.part_of):
        times = _times(entry.ref_s, entry.new_s)
        yield Line(f"{entry.share:.0%} of the change is in {_named(entry)}: {times}", "", 4)
        for part in (part for part in blame if part.part_of == entry.function):
            start = "called from" if part.role == "caller" else f"{part.share:.0%} in"
            yield Line(f"{start} {_named(part)}", "dim", 6)


def _named(entry: Blamed) -> str:
    facts = (entry.file, _KERNELS.get(entry.kernel), "changed" if entry.touched else "")
    said = ", ".join(filter(None, facts))
    return f"{entry.function} ({said})" if said else entry.function


def _times(ref_s: float, new_s: float) -> str:
    return f"{formats.seconds(ref_s)} → {formats.seconds(new_s)}"
