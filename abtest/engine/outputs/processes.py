"""Judge the standard output of whole processes. Each run is a new one, so none is a later call."""

from collections.abc import Sequence
from dataclasses import replace

from abtest.engine.constants import MOST_LOOKS, PAIRS_IF_CHEAP, TIMES_TO_BELIEVE
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, Outputs
from abtest.report.wording import worded


def needs_another_look(seen: Sequence[Outputs]) -> bool:
    """Ref gets several chances to vary, since a time or a coin may come out alike twice."""
    if _ref_varies(seen) or not (wrong := _wrong(seen)):
        return False
    return len(seen) < (PAIRS_IF_CHEAP if len(wrong) == len(seen) else MOST_LOOKS)


def settled(seen: Sequence[Outputs]) -> Outputs:
    case_id = seen[0].case_id
    if _ref_varies(seen):
        return Outputs(case_id, "unchecked", worded("output_varies"))
    if not (wrong := _wrong(seen)):
        return next((look for look in seen if look.status == "unchecked"), seen[0])
    first = next((look for look in wrong if look.status == "differ"), wrong[0])
    difference = _of_standard_output(first.strayed or first.detail)
    if len(seen) == 1:
        return Outputs(case_id, "unchecked", worded("differed_once", difference=difference))
    if all(look.status == "differ" for look in seen):
        return replace(first, detail=difference)
    detail = worded("in_some_pairs", wrong=len(wrong), of=len(seen), difference=difference)
    return Outputs(case_id, "differ" if len(wrong) >= TIMES_TO_BELIEVE else "unchecked", detail)


def _ref_varies(seen: Sequence[Outputs]) -> bool:
    digests = {look.digests[0] for look in seen if look.digests}
    return len(digests) > 1 or any(REF in look.changing for look in seen)


def _wrong(seen: Sequence[Outputs]) -> list[Outputs]:
    return [look for look in seen if look.status == "differ" or NEW in look.changing]


def _of_standard_output(difference: Reason) -> Reason:
    if difference.code == "at_call":
        difference = difference.fields["difference"]
    if difference.code != "part_differs":
        return difference
    return worded("part_differs", **{**difference.fields, "path": "standard output"})
