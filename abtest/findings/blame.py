"""From both sides' sampled stacks to the few functions that account for a change.

The innermost function that holds a good part of the change is *hot*. But the cause often lies in
a caller, which now takes another way or calls more often. See docs/findings.md.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from abtest.model.profiles import Blamed, Sampled
from abtest.model.records import NEW, REF, SIDES

_MOST_HOT = 4
# Of what any one function has gained. Below it, the caller of many such functions is named.
_HOT_FROM = 0.2
_NEARLY_ALL = 0.8
_LEAST_SHARE = 0.08
_STANDARD_ERRORS = 3.0
_MOST_PARTS = 2


class _Stack(NamedTuple):
    side: str
    frames: Sequence[int]
    samples: int

    def depth_of(self, frame: int) -> int:
        """Its innermost place: a lambda has the name of a function that is further out too."""
        return len(self.frames) - 1 - self.frames[::-1].index(frame)


@dataclass(frozen=True)
class _Part:
    """A function, with the stacks that are put down to it."""

    frame: int
    stacks: Sequence[_Stack]


class _Lead(NamedTuple):
    """The function to name for a hot one, and the caller that may have led to it."""

    frame: int
    caller: int | None


def blame(sampled: Sampled) -> list[Blamed]:
    """Sorted by share. Empty if nothing stands out from the noise of sampling."""
    return _Blamer(sampled).blame()


def with_touched(sampled: Sampled, native_names: Collection[str]) -> Sampled:
    """Mark the native functions that a diff has changed. Python's were compared as installed."""
    frames = [
        replace(frame, touched=True)
        if frame.native and frame.touched is None and _bare(frame.function) in native_names
        else frame
        for frame in sampled.frames
    ]
    return replace(sampled, frames=frames)


def _bare(function: str) -> str:
    return function.rpartition("::")[2].rpartition(".")[2]


class _Blamer:
    def __init__(self, sampled: Sampled) -> None:
        self._frames, self._call_s = sampled.frames, sampled.call_s
        self._weight = {side: sampled.seconds_a_sample(side) for side in SIDES}
        self._change_s = sampled.call_s[NEW] - sampled.call_s[REF]
        self._slower = NEW if self._change_s > 0 else REF
        self._stacks = [
            _Stack(side, stack.frames, stack.samples)
            for side in SIDES
            for stack in sampled.stacks[side]
        ]
        faster = (stack for stack in self._stacks if stack.side != self._slower)
        self._on_faster_side = {frame for stack in faster for frame in stack.frames}

    def blame(self) -> list[Blamed]:
        hot = self._hot(self._stacks, runtime=False) or self._hot(self._stacks, runtime=True)
        callers = dict(map(self._lead, hot))
        parts = sorted(self._shared_out(callers), key=lambda part: -self._gain(part.stacks))
        parts = [part for part in parts if self._stands_out(part.stacks)]
        # A function that takes another's place gains more than the whole change.
        whole_s = max(abs(self._change_s), sum(self._gain(part.stacks) for part in parts))
        entries = [e for part in parts for e in self._entries(part, callers[part.frame], whole_s)]
        once: dict[tuple[str, str], Blamed] = {}
        for entry in sorted(entries, key=lambda entry: bool(entry.part_of)):
            once.setdefault((entry.function, entry.file), entry)
        return sorted(once.values(), key=lambda entry: -entry.share)

    def _seconds(self, stacks: Sequence[_Stack], side: str) -> float:
        return self._weight[side] * sum(stack.samples for stack in stacks if stack.side == side)

    def _gain(self, stacks: Sequence[_Stack]) -> float:
        """What they take on the slower side, beyond the faster."""
        gain_s = self._seconds(stacks, NEW) - self._seconds(stacks, REF)
        return gain_s if self._slower == NEW else -gain_s

    def _stands_out(self, stacks: Sequence[_Stack]) -> bool:
        variance = 0.0
        for side in SIDES:
            seconds = self._seconds(stacks, side)
            variance += self._weight[side] * seconds * max(0.0, 1 - seconds / self._call_s[side])
        least_s = max(_STANDARD_ERRORS * math.sqrt(variance), _LEAST_SHARE * abs(self._change_s))
        return self._gain(stacks) > least_s

    def _hot(self, stacks: Sequence[_Stack], runtime: bool) -> list[_Part]:
        """Without `runtime`, time in the likes of `malloc` counts for whoever called them."""
        found: list[_Part] = []
        while len(found) < _MOST_HOT:
            parts = [
                part
                for part in _by_function(stacks)
                if runtime or not self._frames[part.frame].runtime
                if self._stands_out(part.stacks)
            ]
            if not parts:
                break
            least_s = _HOT_FROM * max(self._gain(part.stacks) for part in parts)
            heavy = (part for part in parts if self._gain(part.stacks) >= least_s)
            found.append(innermost := max(heavy, key=self._depth))
            stacks = [stack for stack in stacks if innermost.frame not in stack.frames]
        return found

    def _depth(self, part: _Part) -> float:
        slower = [stack for stack in part.stacks if stack.side == self._slower]
        depths = sum(stack.samples * stack.depth_of(part.frame) for stack in slower)
        return depths / sum(stack.samples for stack in slower)

    def _lead(self, hot: _Part) -> _Lead:
        """Go outwards from it, to the first function that is new or whose code has changed."""
        slower = (stack for stack in hot.stacks if stack.side == self._slower)
        usual = max(slower, key=lambda stack: stack.samples)
        callers = usual.frames[: usual.depth_of(hot.frame)]
        outwards = [hot.frame, *(f for f in reversed(callers) if not self._frames[f].runtime)]
        for place, frame in enumerate(outwards):
            if frame not in self._on_faster_side:
                return self._lead_of_new_path(outwards[place:])
            if not self._frames[frame].touched:
                continue
            # The caller is to blame for a function that is as it was, or is one of several.
            is_as_it_was = self._frames[hot.frame].touched is False
            if not place or is_as_it_was or self._gain(hot.stacks) < self._gain_in(frame) / 2:
                return _Lead(frame, None)
            return _Lead(hot.frame, frame)
        return _Lead(hot.frame, None)

    def _lead_of_new_path(self, outwards: Sequence[int]) -> _Lead:
        """The innermost of the new functions that still holds nearly all of their time."""
        path = list(itertools.takewhile(lambda f: f not in self._on_faster_side, outwards))
        least_s = _NEARLY_ALL * self._gain_in(path[-1])
        lead = next(frame for frame in path if self._gain_in(frame) >= least_s)
        may_differ = (f for f in outwards[len(path) :] if self._frames[f].touched is not False)
        return _Lead(lead, next(may_differ, None))

    def _gain_in(self, frame: int) -> float:
        return self._gain([stack for stack in self._stacks if frame in stack.frames])

    def _shared_out(self, leads: Collection[int]) -> list[_Part]:
        """Each stack goes to the innermost of them, so that no time counts twice."""
        stacks: dict[int, list[_Stack]] = {lead: [] for lead in sorted(leads)}
        for stack in self._stacks:
            if holders := [frame for frame in stack.frames if frame in leads]:
                stacks[holders[-1]].append(stack)
        return [_Part(lead, own) for lead, own in stacks.items()]

    def _entries(self, part: _Part, caller: int | None, whole_s: float) -> Iterator[Blamed]:
        yield (entry := self._entry(part, whole_s))

        def beside(other: _Part, role: Literal["caller", "callee"]) -> Blamed:
            own = self._entry(other, whole_s)
            return replace(
                own, share=min(own.share, entry.share), part_of=entry.function, role=role
            )

        if caller is not None:
            through = [stack for stack in part.stacks if caller in stack.frames]
            yield beside(_Part(caller, through), "caller")
        inside = [
            stack._replace(frames=stack.frames[stack.depth_of(part.frame) + 1 :])
            for stack in part.stacks
        ]
        callees = self._hot(inside, runtime=False) or self._outermost(inside)
        for callee in sorted(callees, key=lambda each: -self._gain(each.stacks))[:_MOST_PARTS]:
            if callee.frame != part.frame:
                yield beside(callee, "callee")

    def _outermost(self, stacks: Sequence[_Stack]) -> list[_Part]:
        """In the runtime, the function that was asked for says more than its insides."""
        called = _by_function([stack._replace(frames=stack.frames[:1]) for stack in stacks])
        half_s = self._gain(stacks) / 2
        return [part for part in called if self._gain(part.stacks) > half_s > 0]

    def _entry(self, part: _Part, whole_s: float) -> Blamed:
        frame = self._frames[part.frame]
        ref_s, new_s = (self._seconds(part.stacks, side) for side in SIDES)
        share = max(0.0, self._gain(part.stacks)) / whole_s
        return Blamed(frame.function, frame.file, frame.native, ref_s, new_s, share, frame.touched)


def _by_function(stacks: Sequence[_Stack]) -> list[_Part]:
    holding = defaultdict(list)
    for stack in stacks:
        for frame in set(stack.frames):
            holding[frame].append(stack)
    return [_Part(frame, own) for frame, own in holding.items()]
