"""A scale on which any metric is judged as time is, though it may be zero or negative.

Far from zero it is the logarithm, so a difference on it is a log ratio. Near zero it is linear,
and a change of one floor is as large on it as a change of one threshold is elsewhere.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

# With no floor, the scale is logarithmic down to this share of the largest value.
_LEAST_SHARE = 1e-9
_LARGEST_POSITION = 700.0  # Beyond it, sinh overflows.


@dataclass(frozen=True)
class Scale:
    knee: float
    """The value around which it turns from linear to logarithmic."""

    @classmethod
    def of(cls, threshold: float, floor: float, values: Iterable[float]) -> "Scale":
        """`threshold` is a fraction."""
        if floor:
            return cls(floor / math.log1p(threshold))
        return cls(_LEAST_SHARE * max(map(abs, values), default=0.0) or 1.0)

    def gap(self, ref: float, new: float) -> float:
        return math.asinh(new / self.knee) - math.asinh(ref / self.knee)

    def moved(self, ref: float, gap: float) -> float:
        """The value that lies `gap` above `ref`."""
        position = math.asinh(ref / self.knee) + gap
        return self.knee * math.sinh(max(-_LARGEST_POSITION, min(_LARGEST_POSITION, position)))
