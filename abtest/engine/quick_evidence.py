"""Those of a case's quick replicates that its times rest on."""

import math
import statistics
from collections import Counter

from abtest.engine.constants import NOISY_ERROR, STALL_GAP, STALL_GAP_IN_CHANGES, USUAL_PROCESS_LUCK
from abtest.model.reasons import has_code
from abtest.model.records import NEW, REF, SIDES, Replicate
from abtest.stats.constants import PRIOR_REPLICATES
from abtest.stats.estimate import Sample, typical
from abtest.stats.ratios import log_ratio, mean, squared_deviations, total_ratio, trimmed_ratio


class QuickEvidence:
    def __init__(self) -> None:
        self.replicates: list[Replicate] = []
        self.parent_uses: Counter[int] = Counter()
        self.call_s: dict[str, float] = {}
        """Each side's latest typical time for a call."""
        self.ref_call_s: dict[str, list[float]] = {}
        """For each clock, ref's typical time in each replicate."""
        self.calls = 0
        self.device_is_blind = False
        self._trimmed: dict[str, list[Sample]] = {}
        self._seconds = dict.fromkeys(SIDES, 0.0)

    def add(self, replicate: Replicate) -> None:
        self.replicates.append(replicate)
        self.parent_uses[replicate.parent] += 1
        ref, new = replicate.sides[REF], replicate.sides[NEW]
        walls = ref.own_wall, new.own_wall
        for clock, blocks in (("wall", walls), ("device", (ref.device, new.device))):
            if blocks[0]:
                sample = Sample(trimmed_ratio(*blocks), replicate.parent)
                self._trimmed.setdefault(clock, []).append(sample)
        # One weight for both sides, or the machine's drift would pass for a gap between them.
        calls = min(ref.calls, new.calls)
        self.calls += calls
        for side, wall in zip(SIDES, walls, strict=True):
            self.call_s[side] = statistics.median(wall)
            self._seconds[side] += mean(wall) * calls
        self.ref_call_s.setdefault("wall", []).append(self.call_s[REF])
        if ref.device:
            self.ref_call_s.setdefault("device", []).append(statistics.median(ref.device))
        self.device_is_blind |= has_code(replicate.caveats, "device_clock_blind")
        if self.device_is_blind:
            self._trimmed.pop("device", None)

    def mean_call_s(self, side: str) -> float:
        return self._seconds[side] / self.calls

    @property
    def typical_change(self) -> float:
        return typical(self._trimmed["wall"])

    @property
    def stalls(self) -> bool:
        """Whether the totals tell another story than the typical call does."""
        if not self.replicates:
            return False
        total = log_ratio(self.mean_call_s(REF), self.mean_call_s(NEW))
        usual = self.typical_change
        return abs(total - usual) > max(STALL_GAP, STALL_GAP_IN_CHANGES * abs(usual))

    @property
    def noisy(self) -> bool:
        """Whether its blocks have scattered so much that more of them are worth their time."""
        return any(
            sample.ratio.variance > NOISY_ERROR**2 for sample in self._trimmed.get("wall", ())
        )

    @property
    def process_luck(self) -> float:
        """The spread between its replicates that their own blocks do not account for."""
        ratios = [sample.ratio for sample in self._trimmed.get("wall", ())]
        if len(ratios) < 2:
            return USUAL_PROCESS_LUCK
        by_blocks = (len(ratios) - 1) * mean([ratio.variance for ratio in ratios])
        seen = max(0.0, squared_deviations([ratio.value for ratio in ratios]) - by_blocks)
        assumed = PRIOR_REPLICATES * USUAL_PROCESS_LUCK**2
        return math.sqrt((seen + assumed) / (len(ratios) - 1 + PRIOR_REPLICATES))

    def samples(self) -> dict[str, list[Sample]]:
        """For each clock. After stalls show, only replicates taken since then count, if any."""
        if not self.stalls:
            return self._trimmed
        totals = [
            Sample(total_ratio(*(r.sides[side].own_wall for side in SIDES)), r.parent)
            for r in [r for r in self.replicates if r.totals] or self.replicates
        ]
        return self._trimmed | {"wall": totals}
