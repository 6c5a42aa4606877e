"""How hard a visit looks at a case's results, and how long that may take."""

from collections.abc import Sequence
from enum import IntEnum

from abtest.engine.constants import (
    FIRST_SHARE_S,
    LEAST_SHARE_S,
    MOST_LOOKS,
    PAIRS_IF_CHEAP,
    PAIRS_TO_CONFIRM,
    TRIES_IN_STEP,
)
from abtest.engine.outputs import processes
from abtest.model.case import Case
from abtest.model.records import REF, Outputs


class Look(IntEnum):
    NONE = 0
    USUAL = 1
    """The first call, and a stretch of calls after the timed ones."""
    IN_STEP = 2
    """The first call and those that follow it, one against one, before any is timed."""
    FIRST_CALL = 3
    """That alone, in case it is wrong in some processes."""


def next_look(case: Case, seen: Sequence[Outputs]) -> Look:
    if not case.check:
        return Look.NONE
    if not seen:
        return Look.USUAL
    if needed := _needed_look(case, seen):
        return needed
    return Look.FIRST_CALL if seen[0].cheap and len(seen) < PAIRS_IF_CHEAP else Look.NONE


def needs_another_look(case: Case, seen: Sequence[Outputs]) -> bool:
    """Whether the case must have another visit for its results' sake, whatever its times say."""
    return bool(_needed_look(case, seen))


def _needed_look(case: Case, seen: Sequence[Outputs]) -> Look:
    if case.whole_process:
        return Look.USUAL if processes.needs_another_look(seen) else Look.NONE
    if len(seen) >= MOST_LOOKS:
        return Look.NONE
    if witnesses := looks_at_the_difference(seen):
        # A coin that ref tosses would too often fall the same way twice.
        may_be_chance = any(REF in look.changing for look in witnesses)
        wanted = PAIRS_IF_CHEAP if seen[0].cheap or may_be_chance else PAIRS_TO_CONFIRM
        if any(look.status != "differ" for look in witnesses):
            wanted *= 2  # It takes more pairs to tell which side wavers.
        if len(witnesses) >= wanted:
            return Look.NONE
        return Look.IN_STEP if any(look.call > 1 for look in witnesses) else Look.USUAL
    if unexplained_change(seen) and sum(look.in_step for look in seen) < TRIES_IN_STEP:
        return Look.IN_STEP
    return Look.NONE


def looks_at_the_difference(seen: Sequence[Outputs]) -> list[Outputs]:
    """Those that could have shown the first difference that any did. Empty if there is none."""
    first = next((look for look in seen if look.status == "differ"), None)
    if not first:
        return []
    if first.call > 1:
        return [look for look in seen if look.in_step]
    return [look for look in seen if look.call == 1]


def unexplained_change(seen: Sequence[Outputs]) -> Outputs | None:
    """A look at which results changed from call to call, unless calls in step did so alike."""
    changed = next((look for look in seen if look.changing and not look.in_step), None)
    if not changed:
        return None
    # That only one side changed is explained if the other does too, given as many calls.
    enough = 2 if len(changed.changing) == 1 else 1
    is_explained = any(look.in_step and len(look.changing) >= enough for look in seen)
    return None if is_explained else changed


class Allowance:
    """One lane's time for later calls. Shares shrink, so a long run spends little more in all."""

    def __init__(self) -> None:
        self._visits = 0

    def share_s(self, visits: int) -> float:
        """The seconds that each side gets, in each of the next `visits` that check results."""
        self._visits += visits
        return max(LEAST_SHARE_S, FIRST_SHARE_S / max(1, self._visits))
