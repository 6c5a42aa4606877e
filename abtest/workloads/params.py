"""The kinds of parameter. Each turns a position in [0, 1) into a value."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

from abtest.workloads.expressions import Expression

Variables = Mapping[str, Any]
MOST_ITEMS = 64

# Only `Random.random` is used: Python promises that its stream never changes, so neither do cases.


class Dice(Protocol):
    def random(self) -> float: ...


class EmptyRange(Exception):
    """Earlier parameters leave no valid value for this one."""


@dataclass(frozen=True)
class Choice:
    values: Sequence[Any]
    weights: Sequence[float]
    """A value of weight 0 is drawn only when a flag asks for it."""

    @property
    def usual(self) -> list[Any]:
        return [value for value, weight in zip(self.values, self.weights, strict=True) if weight]

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        point = position * sum(self.weights)
        edges = zip(self.values, accumulate(self.weights), strict=True)
        return next((value for value, edge in edges if point < edge), self.usual[-1])


@dataclass(frozen=True)
class Range:
    low: Expression
    high: Expression
    log: bool
    pow2_share: float

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        low, high = self.low(variables), self.high(variables)
        if not all(isinstance(end, int | float) and math.isfinite(end) for end in (low, high)):
            raise ValueError(f"min and max must be numbers, not {low!r} and {high!r}")
        if low > high:
            raise EmptyRange
        if self.log and low <= 0:
            raise ValueError("a log scale needs a min above 0")
        whole = isinstance(low, int) and isinstance(high, int)
        end = high + 1 if whole else high
        value = low * (end / low) ** position if self.log else low + (end - low) * position
        if not whole:
            # Rounded, so that a case's id does not hang on the last bit of the C library's pow.
            return min(high, max(low, float(f"{value:.6g}")))
        value = min(high, max(low, math.floor(value)))
        if value > 0 and rng.random() < self.pow2_share and low <= _pow2(value) <= high:
            return _pow2(value)
        return value


@dataclass(frozen=True)
class Derived:
    expression: Expression

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        return self.expression(variables)


@dataclass(frozen=True)
class Split:
    """Factors whose product is close to a total: a shape of a given size."""

    total: Expression
    parts: Expression
    pow2_share: float

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        left, parts = self.total(variables), _length(self.parts, variables)
        if not isinstance(left, int | float) or not 1 <= left < math.inf:
            raise ValueError(f"cannot split {left!r}")
        factors = []
        for remaining in range(parts, 0, -1):
            # The first of `remaining` uniform cuts, so that no dimension is favoured.
            share = 1 - rng.random() ** (1 / (remaining - 1)) if remaining > 1 else 1
            factor = max(1, round(left**share))
            factors.append(_pow2(factor) if rng.random() < self.pow2_share else factor)
            left = max(1, left / factors[-1])
        return factors


@dataclass(frozen=True)
class Permutation:
    length: Expression
    identity_share: float

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        order = list(range(_length(self.length, variables)))
        if position < self.identity_share:
            return order
        return sorted(order, key=lambda _: rng.random())


@dataclass(frozen=True)
class Repeat:
    item: "Param"
    times: Expression

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        times = _length(self.times, variables)
        return [self.item.draw(rng.random(), rng, variables) for _ in range(times)]


@dataclass(frozen=True)
class Fixed:
    """A user's own parameter in place of `instead_of`. It must still suit the other parameters."""

    given: "Param"
    instead_of: "Param"

    def draw(self, position: float, rng: Dice, variables: Variables) -> Any:
        value = self.given.draw(position, rng, variables)
        usual = self.instead_of
        if isinstance(usual, Range):
            if not isinstance(value, int | float):
                raise ValueError(f"expected a number, got {value!r}")
            # A bound that is a plain number only says what is usual.
            if usual.low.depends and value < usual.low(variables):
                raise EmptyRange
            if usual.high.depends and value > usual.high(variables):
                raise EmptyRange
        elif isinstance(usual, Split | Permutation | Repeat):
            value = value if isinstance(value, list) else [value]
            if len(value) != len(usual.draw(position, rng, variables)):
                raise EmptyRange
        return value


Param = Choice | Range | Derived | Split | Permutation | Repeat | Fixed


def in_place_of(usual: Param, given: Param) -> Param:
    return given if isinstance(usual, Choice | Derived) else Fixed(given, usual)


def _pow2(value: int) -> int:
    return 1 << round(math.log2(value))


def _length(expression: Expression, variables: Variables) -> int:
    length = expression(variables)
    if not isinstance(length, int) or not 0 <= length <= MOST_ITEMS:
        raise ValueError(f"{expression.source!r} must be 0 to {MOST_ITEMS}, not {length!r}")
    return length
