"""A case's plain replicates, and whether they confirm or overrule the quick ones."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from abtest.engine.constants import (
    CLEAR_DRIFT,
    EARLY_GAP,
    EARLY_GAP_UNBROKEN,
    FAILURES_TO_GIVE_UP,
    FEWEST_BLOCKS_TO_SPLIT,
    LATER_STRETCH_S,
    LUCK_BETWEEN_PROCESSES,
    LUCK_IN_ERRORS,
    PAGE_FAULT_S,
    PROCESSES_FOR_LUCK,
    SLOW_START,
    SLOW_START_AFTER_SCATTER,
    SLOW_START_IN_ERRORS,
    STALL_SHARE,
    UNBROKEN_NOISE,
    UNEQUAL_DRIFT,
    UNEQUAL_START,
)
from abtest.engine.signs import drift, has_busy_company, keeps_growing
from abtest.model.records import NEW, REF, SIDES, Failure, Replicate, Stretch, Timing
from abtest.stats import agreement
from abtest.stats.constants import PAIR_NOISE, REPLICATES_TO_CALL_IT_NOISE, REPLICATES_TO_SET_A_SIZE
from abtest.stats.estimate import Estimate, Sample, estimate
from abtest.stats.ratios import Ratio, mean, total_ratio
from abtest.stats.stopping import Decision, decide, is_change

Standing = Literal["quick", "unconfirmed", "disputed", "plain"]
"""Whose verdict stands. With the two in the middle, the case is still open."""


@dataclass(frozen=True)
class PlainCheck:
    standing: Standing
    estimate: Estimate | None = None
    decision: Decision = "inconclusive"
    """By the plain replicates alone, or that of the quick ones if they only resize a change."""
    overrules: bool = False
    """They read clearly otherwise than the quick ones."""
    size_is_rough: bool = False
    """The change is proven, so its verdict stands while more of them find its size."""

    @property
    def is_open(self) -> bool:
        return self.standing in ("unconfirmed", "disputed")

    @property
    def wants_more(self) -> bool:
        return self.is_open or self.size_is_rough

    @property
    def is_shown(self) -> bool:
        """Whether the case's figures are the plain ones."""
        return self.standing in ("disputed", "plain")


class PlainEvidence:
    def __init__(self) -> None:
        self.replicates: list[Replicate] = []
        self.probes: list[Replicate] = []
        """Those that only count page faults."""
        self.failures: list[Failure] = []
        """Those that are not the case's own, such as an input that ran out on both sides."""
        self.pauses_matter = False
        """From then on, only replicates without pauses count."""
        self.uneven = False
        """A short stretch would read otherwise than a long one, so only the longest count."""
        self.counted: list[Replicate] = []
        self.longest: list[Replicate] = []

    def add(self, replicate: Replicate, on_cpu: bool, scatters: bool) -> None:
        """A case that `scatters` in quick turns is expected to start each turn somewhat slowly."""
        if stretch_of(replicate).counts_only:
            self.probes.append(replicate)
            return
        self.replicates.append(replicate)
        slow_start = SLOW_START_AFTER_SCATTER if scatters else SLOW_START
        self.pauses_matter = (
            self.pauses_matter
            or stretch_of(replicate).unbroken
            or (on_cpu and (has_busy_company(replicate) or _stalls_by_the_clock(replicate)))
            or (self.pauses_were_checked and _turns_start_slowly(self._in_twos, slow_start))
        )
        longest_s = max(stretch_of(r).seconds for r in self.replicates)
        self.longest = [r for r in self.replicates if stretch_of(r).seconds == longest_s]
        self.uneven = 2 * sum(map(_is_uneven, self.longest)) >= len(self.longest)
        usable = self.longest if self.uneven else self.replicates
        self.counted = [r for r in usable if stretch_of(r).unbroken == self.pauses_matter]

    @property
    def _in_twos(self) -> list[Replicate]:
        """Those in which every other block follows a pause."""
        paced = (r for r in self.replicates if not stretch_of(r).unbroken)
        return [r for r in paced if not stretch_of(r).single_turns]

    @property
    def pauses_were_checked(self) -> bool:
        """Whether enough turns have been taken to tell if they start slowly."""
        return sum(len(r.sides[REF].wall) for r in self._in_twos) >= FEWEST_BLOCKS_TO_SPLIT

    @property
    def given_up(self) -> bool:
        return len(self.failures) >= FAILURES_TO_GIVE_UP

    @property
    def may_yet_settle(self) -> bool:
        """Whether it is too soon to say that they only scatter."""
        return len(self.counted) < REPLICATES_TO_CALL_IT_NOISE and not self.given_up

    def apart_by(self, gap: float) -> tuple[float, float] | None:
        """The least and the largest log ratio, if they are further apart than `gap`."""
        ratios = [_ratio(replicate).value for replicate in self.counted]
        least, most = min(ratios, default=0), max(ratios, default=0)
        return (least, most) if most - least > gap else None

    @property
    def differ_by_luck(self) -> bool:
        """Some processes fault their temporaries in on every call, and others never do."""
        are_apart = bool(self.apart_by(LUCK_BETWEEN_PROCESSES))
        return are_apart and any(varying_faults(self.counted, side) for side in SIDES)

    @property
    def scatter_between_processes(self) -> bool:
        """By far more than within each, so that shorter ones would be nearly as good."""
        ratios = list(map(_ratio, self.counted))
        if len(ratios) < REPLICATES_TO_SET_A_SIZE:
            return False
        within = mean([ratio.variance for ratio in ratios])
        return statistics.variance(ratio.value for ratio in ratios) > LUCK_IN_ERRORS**2 * within

    def samples(self) -> list[Sample]:
        """By total time, as a program would feel it. A fresh interpreter is its own parent."""
        return [
            Sample(_ratio(r), -1 - number if stretch_of(r).fresh else r.parent)
            for number, r in enumerate(self.counted)
        ]

    def check(
        self,
        quick: Estimate,
        quick_decision: Decision,
        has_signs: bool,
        threshold: float,
        alpha: float,
        parent_bias: float,
    ) -> PlainCheck:
        needed = PROCESSES_FOR_LUCK if has_signs or self.uneven or self.pauses_matter else 0
        too_few = len(self.counted) < needed and not self.given_up
        if not self.counted:
            return PlainCheck("unconfirmed" if too_few else "quick")
        noise = UNBROKEN_NOISE if self.pauses_matter else PAIR_NOISE
        samples = self.samples()
        plain = estimate(samples, parent_bias, trim=False, noise=noise)
        values = [sample.ratio.value for sample in samples]
        is_proven, is_repeated = is_change(quick_decision), len(samples) >= PROCESSES_FOR_LUCK
        decision = decide(plain, threshold, alpha)
        standing: Standing = "disputed"
        if agreement.agrees(quick, plain, threshold):
            standing = "unconfirmed" if too_few else "quick"
        elif (
            is_proven and not self.uneven and agreement.most_agree(quick, plain, values, threshold)
        ):
            standing = "quick"
        elif decision != "inconclusive" and agreement.may_overrule(quick, plain, threshold):
            standing = "plain"
        elif is_proven and is_repeated and agreement.only_the_size_differs(quick, plain, threshold):
            standing, decision = "plain", quick_decision
        elif agreement.only_scatters(quick, plain, threshold):
            standing = "quick"
        overrules = agreement.contradicts(quick, plain, threshold)
        gives_the_size = standing == "plain" and is_change(decision)
        size_is_rough = gives_the_size and not agreement.sets_a_size(plain, self.pauses_matter)
        return PlainCheck(standing, plain, decision, overrules, size_is_rough)


def stretch_of(replicate: Replicate) -> Stretch:
    assert replicate.stretch
    return replicate.stretch


def usual_call_s(replicates: Sequence[Replicate], side: str) -> float:
    return statistics.median(mean(replicate.sides[side].own_wall) for replicate in replicates)


def varying_faults(replicates: Sequence[Replicate], side: str) -> tuple[float, float] | None:
    """The fewest and the most page faults a call, if that gap between processes matters."""
    faults = [replicate.sides[side].counts.get("page_faults", 0) for replicate in replicates]
    fewest, most = min(faults), max(faults)
    matters = PAGE_FAULT_S * (most - fewest) > STALL_SHARE * usual_call_s(replicates, side)
    return (fewest, most) if matters and most > 2 * fewest else None


def _ratio(replicate: Replicate, blocks: int | None = None) -> Ratio:
    return total_ratio(*(replicate.sides[side].own_wall[:blocks] for side in SIDES))


def _stalls_by_the_clock(replicate: Replicate) -> bool:
    """A wait for a deadline, a timer or a sleeping thread's lock runs on through a pause."""
    return any(
        stalled_share(timing) > STALL_SHARE
        and any(timing.counts.get(name) for name in ("sleeps", "keeps_its_waits", "has_timer"))
        for timing in replicate.sides.values()
    )


def _turns_start_slowly(paced: Sequence[Replicate], slow_start: float) -> bool:
    """Whether a turn's first block pays for the pause: caches are cold, or a timer has run out."""
    ref, new = (_start_against_end([r.sides[side] for r in paced]) for side in SIDES)
    gap = Ratio(abs(new.value - ref.value), new.variance + ref.variance)
    limits = ((ref, slow_start), (new, slow_start), (gap, UNEQUAL_START))
    return any(
        r.value > max(limit, SLOW_START_IN_ERRORS * math.sqrt(r.variance)) for r, limit in limits
    )


def _start_against_end(timings: Sequence[Timing]) -> Ratio:
    turns = [turn for t in timings for turn in zip(t.own_wall[::2], t.own_wall[1::2], strict=False)]
    return total_ratio([end for _, end in turns], [start for start, _ in turns])


def _is_uneven(replicate: Replicate) -> bool:
    ref, new = replicate.sides[REF], replicate.sides[NEW]
    if any(abs(drift(timing)) > CLEAR_DRIFT or keeps_growing(timing) for timing in (ref, new)):
        return True
    if len(ref.wall) < FEWEST_BLOCKS_TO_SPLIT:
        return False
    unbroken = stretch_of(replicate).unbroken
    early_gap = abs(_ratio(replicate, len(ref.wall) // 4).value - _ratio(replicate).value)
    return (
        early_gap > (EARLY_GAP_UNBROKEN if unbroken else EARLY_GAP)
        or (not unbroken and abs(drift(new) - drift(ref)) > UNEQUAL_DRIFT)
        or any(map(_has_a_rare_stall, (ref, new)))
    )


def _has_a_rare_stall(timing: Timing) -> bool:
    """Stalls matter, and one more or fewer would move the total of a short stretch."""
    wall, usual = timing.own_wall, statistics.median(timing.own_wall)
    longest_s = (max(wall) - usual) * timing.loops
    short_stretch_s = min(LATER_STRETCH_S, sum(wall) * timing.loops)
    return stalled_share(timing) > STALL_SHARE and longest_s > STALL_SHARE * short_stretch_s


def stalled_share(timing: Timing) -> float:
    wall = timing.own_wall
    return max(0.0, 1 - statistics.median_low(wall) / mean(wall)) if any(wall) else 0.0
