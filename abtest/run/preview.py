"""What a run is going to do, in words."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from abtest.bench.hardware import Hardware
from abtest.engine.forecast import run_seconds
from abtest.engine.measurement import Budget
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.report import formats
from abtest.store.run_folder import CASES, RunFolder, cases_text
from abtest.system.home import home
from abtest.workloads.side_code import code_differences

_NAMES_SHOWN, _LONGEST_LIST = 12, 140
_RUNS_SEARCHED = 200


def describe_cases(cases: Sequence[Case], reaching: int = 0) -> str:
    names = list(dict.fromkeys(map(formats.name, cases)))
    lengths = itertools.accumulate(len(name) + 2 for name in names[:_NAMES_SHOWN])
    shown = max(1, sum(length <= _LONGEST_LIST for length in lengths))
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    first = f"; {reaching} seem to reach the change, and go first" if reaching else ""
    devices = " and ".join(dict.fromkeys(case.device for case in cases))
    counted = formats.counted(len(cases), "case")
    return f"workloads: {', '.join(names[:shown])}{more} ({counted} on {devices}{first})"


def list_cases(
    cases: Sequence[Case], budget_s: float | None, stretch_s: float | None, hardware: Hardware
) -> Iterator[str]:
    for case in cases:
        skipped = f" (skipped: {case.skip})" if case.skip else ""
        # Programs read the workload's name here, so a statement's code comes after it.
        names = dict.fromkeys([case.workload, formats.name(case)])
        title = " ".join([*names, formats.parameters(case)]).rstrip()
        yield f"  {case.id} {case.device} {title}{skipped}"
    for difference in code_differences(cases):
        yield f"{difference.what}: {formats.fact(difference.ref)} → {formats.fact(difference.new)}"
    placement = hardware.place(cases)
    budget = Budget.of(budget_s, len(cases)).seconds
    guess = run_seconds(cases, placement, stretch_s, budget)
    lanes = formats.counted(len(placement.places), "lane")
    guessed, limit = formats.span(guess), f"the budget of {formats.span(budget)}"
    if took_s := _last_time_s(cases):
        yield f"time: {formats.span(took_s)} when these cases last ran, and at most {limit}"
    elif guess > budget:
        yield (
            f"time: {limit} on {lanes}, which will leave cases open: "
            f"all would take roughly {guessed}"
        )
    else:
        yield f"time: roughly {guessed} on {lanes} if little has changed, and at most {limit}"
    if not took_s:
        yield "That is a guess: `abtest run --forecast` tries the cases for a few seconds instead."


def _last_time_s(cases: Sequence[Case]) -> float | None:
    """Without running anything, only this tells what a statement costs on this machine."""
    text = cases_text(cases)
    for path in sorted((home() / "runs").glob("*"), reverse=True)[:_RUNS_SEARCHED]:
        with contextlib.suppress(OSError, AbtestError):
            folder = RunFolder(path)
            if (path / CASES).stat().st_size == len(text) and (path / CASES).read_text() == text:
                ending = folder.ending()
                if not (ending.interrupted or ending.stopped):
                    return ending.elapsed_s
    return None
