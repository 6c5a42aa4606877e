"""Whether a plain loop bears out what the quick turns read. All sizes are log ratios."""

import math
from collections.abc import Sequence

from abtest.stats.constants import (
    LARGE_CHANGE_IN_ERRORS,
    NOISE_IN_ERRORS,
    P_FOR_SMALL_CHANGE,
    REPLICATES_FOR_CHANGE,
    REPLICATES_FOR_SMALL_CHANGE,
    REPLICATES_TO_CALL_IT_NOISE,
    REPLICATES_TO_SET_A_SIZE,
    SAME_SIZE,
    SHARE_OF_CHANGE,
    UNBROKEN_REPLICATES_TO_SET_A_SIZE,
    WORTH_KNOWING,
)
from abtest.stats.estimate import Estimate


def agrees(quick: Estimate, plain: Estimate, threshold: float) -> bool:
    """The two are close, and `plain` is precise enough to have shown it if they were not."""
    least = math.log1p(threshold)
    gap, slack = abs(plain.value - quick.value), SHARE_OF_CHANGE * abs(quick.value)
    if gap + 2 * plain.error > max(WORTH_KNOWING, 2 * least) + 2 * slack:
        return False
    noise = NOISE_IN_ERRORS * plain.error
    if abs(quick.value) <= least:
        return gap <= max(least / 2, noise)
    is_as_large = gap <= max(SAME_SIZE, slack, least)
    is_past_threshold = abs(plain.value) > least or gap <= noise
    return _shows_the_change(quick, plain) and is_as_large and is_past_threshold


def _shows_the_change(quick: Estimate, plain: Estimate) -> bool:
    """A change must show in the plain loop too, and not merely fit inside its noise."""
    shown = plain.value if quick.value > 0 else -plain.value
    if min(shown, abs(quick.value)) >= WORTH_KNOWING:
        return shown > LARGE_CHANGE_IN_ERRORS * plain.error
    enough = plain.replicates >= REPLICATES_FOR_SMALL_CHANGE
    return enough and shown > 0 and plain.p_value < P_FOR_SMALL_CHANGE


def most_agree(quick: Estimate, plain: Estimate, values: Sequence[float], threshold: float) -> bool:
    """For a large change that quick turns have proven: the usual plain process shows just that.

    The other processes had luck of their own, which must not cancel the change on average.
    """
    if plain.replicates < REPLICATES_FOR_CHANGE or abs(quick.value) < WORTH_KNOWING:
        return False
    if abs(plain.value) <= math.log1p(threshold) or not _shows_the_change(quick, plain):
        return False
    near = max(SAME_SIZE, SHARE_OF_CHANGE * abs(quick.value))
    alike = sum(abs(value - quick.value) <= near for value in values)
    return 2 * alike > len(values) and plain.value / quick.value > 1 / 2


def only_the_size_differs(quick: Estimate, plain: Estimate, threshold: float) -> bool:
    """For a change that quick turns have proven: `plain` shows it too, past the threshold."""
    nearest_to_none = min(end if quick.value > 0 else -end for end in plain.interval)
    return _shows_the_change(quick, plain) and nearest_to_none > math.log1p(threshold)


def sets_a_size(plain: Estimate, unbroken: bool) -> bool:
    """Whether more plain replicates would say little more of how large a change is."""
    is_precise = 2 * plain.error <= SAME_SIZE + SHARE_OF_CHANGE * abs(plain.value)
    # Where some processes are far slower than others, no number of them gives a precise size.
    has_many_sizes = plain.replicates >= REPLICATES_TO_CALL_IT_NOISE
    fewest = UNBROKEN_REPLICATES_TO_SET_A_SIZE if unbroken else REPLICATES_TO_SET_A_SIZE
    return plain.replicates >= fewest and (is_precise or has_many_sizes)


def only_scatters(quick: Estimate, plain: Estimate, threshold: float) -> bool:
    """Many plain replicates have been taken, and they lie around the quick reading."""
    if plain.replicates < REPLICATES_TO_CALL_IT_NOISE:
        return False
    if abs(quick.value) > math.log1p(threshold) and not _shows_the_change(quick, plain):
        return False
    return abs(plain.value - quick.value) <= 2 * plain.error


def may_overrule(quick: Estimate, plain: Estimate, threshold: float) -> bool:
    """Two lucky processes can read `unchanged`. It takes more to call off a change."""
    is_change = abs(quick.value) > math.log1p(threshold)
    return not is_change or plain.replicates >= REPLICATES_FOR_SMALL_CHANGE


def contradicts(quick: Estimate, plain: Estimate, threshold: float) -> bool:
    gap = abs(plain.value - quick.value)
    return gap > max(math.log1p(threshold), 2 * math.hypot(plain.error, quick.error))
