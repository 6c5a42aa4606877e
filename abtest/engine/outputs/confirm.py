"""From what each pair of processes showed to a case's outcome: believe only what repeats."""

from collections.abc import Sequence
from dataclasses import replace

from abtest.engine.constants import STEADY_WITHIN, TIMES_TO_BELIEVE
from abtest.engine.outputs import processes
from abtest.engine.outputs.looks import looks_at_the_difference, unexplained_change
from abtest.engine.outputs.parts import Difference
from abtest.model.case import Case
from abtest.model.reasons import Code
from abtest.model.records import REF, Outputs
from abtest.report.wording import worded

_IN_DOUBT: set[Code] = {"differed_once", "now_and_then", "in_some_pairs", "call_raised", "no_room"}


def is_in_doubt(outputs: Outputs) -> bool:
    """Whether there is a sign of a difference that does not show every time."""
    return outputs.detail.code in _IN_DOUBT


def settled(case: Case, seen: Sequence[Outputs]) -> Outputs:
    if not seen:
        return Outputs(case.id, "unchecked", worded("not_run" if case.check else "checking_off"))
    if case.whole_process:
        return processes.settled(seen)
    if witnesses := looks_at_the_difference(seen):
        return _judged(witnesses, any(REF in look.changing for look in seen))
    unchecked = [look for look in seen if look.status == "unchecked"]
    if doubt := next(filter(is_in_doubt, unchecked), None):
        return doubt
    changed = unexplained_change(seen)
    if changed and changed.strayed:
        return Outputs(case.id, "unchecked", worded("now_and_then", difference=changed.strayed))
    if unchecked:
        return unchecked[0]
    if changed:
        return Outputs(case.id, "unchecked", worded("not_in_step"))
    return max(seen, key=lambda look: look.error or 0.0)


def _judged(witnesses: Sequence[Outputs], ref_keeps_state: bool) -> Outputs:
    """A difference counts once other processes have shown it again, so a clock or an id cannot."""
    wrong = [look for look in witnesses if look.status == "differ"]
    first, always = wrong[0], len(wrong) == len(witnesses)
    if len(witnesses) == 1:
        detail = worded("differed_once", difference=first.detail)
        return replace(first, status="unchecked", detail=detail)
    repeated = _repeated(wrong)
    if repeated and always and len({look.call for look in wrong}) == 1:
        detail = repeated.detail
        if first.call > 1:
            detail = worded("at_call", call=first.call, difference=detail)
        return replace(first, detail=detail, error=repeated.error)
    if first.call > 1:
        ref_is_steady, enough = not ref_keeps_state, 2
    else:
        ref_is_steady = len({look.digests[0] for look in witnesses if look.digests}) == 1
        enough = TIMES_TO_BELIEVE
    if not ref_is_steady:
        return Outputs(first.case_id, "unchecked", worded("varies", difference=first.detail))
    detail = worded("in_some_pairs", wrong=len(wrong), of=len(witnesses), difference=first.detail)
    return replace(first, status="differ" if len(wrong) >= enough else "unchecked", detail=detail)


def _repeated(wrong: Sequence[Outputs]) -> Difference | None:
    """A part that differs each time, and in which ref does not waver. Other parts may."""
    first, *others = map(_differences, wrong)
    if len({look.digests[0] for look in wrong}) == 1:
        return first[0]
    for difference in first:
        if all(any(_alike(difference, again) for again in other) for other in others):
            return difference
    return None


def _differences(outputs: Outputs) -> list[Difference]:
    whole = Difference("result", outputs.digests[0], outputs.detail, outputs.error, outputs.worst)
    return [Difference(*part) for part in outputs.parts] or [whole]


def _alike(first: Difference, again: Difference) -> bool:
    if (first.path, first.ref_fingerprint) == (again.path, again.ref_fingerprint):
        return True
    if not (first.worst and again.worst):
        return False
    (place, ref, new), (same_place, ref_again, new_again) = first.worst, again.worst
    moved = max(abs(ref - ref_again), abs(new - new_again))
    return bool(place == same_place and moved < STEADY_WITHIN * abs(ref - new))
