"""A differential flame graph: one side's stacks, with what each has gained over the other's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from abtest.model.profiles import Sampled
from abtest.model.records import NEW, REF, SIDES
from abtest.report import formats

_NARROWEST = 0.004
_DEEPEST = 60


class Box(NamedTuple):
    label: str
    about: str
    depth: int
    left: float
    width: float
    change: float
    """From -1, if only ref has it, to 1, if only new does."""


@dataclass
class _Node:
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(SIDES, 0.0))
    callees: dict[int, "_Node"] = field(default_factory=lambda: defaultdict(_Node))


def boxes(sampled: Sampled, side: str, statement: str) -> list[Box]:
    """The statement is on top. Widths are shares of that `side`'s time."""
    root = _Node()
    for each in SIDES:
        a_sample_s = sampled.seconds_a_sample(each)
        for stack in sampled.stacks[each]:
            node = root
            node.seconds[each] += stack.samples * a_sample_s
            for frame in stack.frames[:_DEEPEST]:
                node = node.callees[frame]
                node.seconds[each] += stack.samples * a_sample_s

    def below(node: _Node, label: str, file: str, depth: int, left: float) -> Iterator[Box]:
        ref_s, new_s = node.seconds[REF], node.seconds[NEW]
        about = f"{label}{f' ({file})' if file else ''}: "
        about += f"{formats.seconds(ref_s)} → {formats.seconds(new_s)}"
        width = node.seconds[side] / root.seconds[side]
        yield Box(label, about, depth, left, width, (new_s - ref_s) / max(ref_s, new_s))
        for number, callee in sorted(node.callees.items(), key=lambda item: -item[1].seconds[side]):
            if (share := callee.seconds[side] / root.seconds[side]) >= _NARROWEST:
                frame = sampled.frames[number]
                yield from below(callee, frame.function, frame.file, depth + 1, left)
                left += share

    return list(below(root, statement, "", 0, 0.0))
