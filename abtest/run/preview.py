"""What a run is going to do, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from abtest.bench.hardware import Hardware
from abtest.engine.forecast import run_seconds
from abtest.engine.measurement import Budget
from abtest.model.case import Case
from abtest.report import formats
from abtest.workloads.side_code import code_differences

_NAMES_SHOWN = 12


def describe_cases(cases: Sequence[Case]) -> str:
    names = list(dict.fromkeys(case.workload for case in cases))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    devices = " and ".join(dict.fromkeys(case.device for case in cases))
    counted = formats.counted(len(cases), "case")
    return f"workloads: {', '.join(names[:_NAMES_SHOWN])}{more} ({counted} on {devices})"


def list_cases(cases: Sequence[Case], budget_s: float | None, hardware: Hardware) -> Iterator[str]:
    for case in cases:
        skipped = f" (skipped: {case.skip})" if case.skip else ""
        title = f"{case.workload} {formats.parameters(case)}".rstrip()
        yield f"  {case.id} {case.device} {title}{skipped}"
    for difference in code_differences(cases):
        yield f"{difference.what}: {formats.fact(difference.ref)} → {formats.fact(difference.new)}"
    placement = hardware.place(cases)
    cores: Counter[str] = Counter()
    for place in placement.places:
        cores[place.device] += len(place.cpus)
    guess = run_seconds(cases, cores)
    budget = Budget.of(budget_s, len(cases)).seconds
    lanes = formats.counted(len(placement.places), "lane")
    if guess > budget:
        yield (
            f"time: the budget of {_span(budget)} on {lanes}, which will leave cases open: "
            f"all would take roughly {_span(guess)}"
        )
    else:
        yield f"time: roughly {_span(guess)} on {lanes}, and at most the budget of {_span(budget)}"


def _span(seconds: float) -> str:
    return f"{max(1, seconds):.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
