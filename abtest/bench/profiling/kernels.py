"""Name the GPU kernels behind a change, and say what happened to each."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from abtest.model.profiles import Blamed

_LEAST_SHARE, _SHOWN = 0.1, 4
_LONGEST_NAME = 160


class Kernel(NamedTuple):
    """In one call of the statement."""

    seconds: float = 0.0
    launches: float = 0.0


def blamed_kernels(
    ref: Mapping[str, Kernel], new: Mapping[str, Kernel], change_s: float
) -> list[Blamed]:
    moves = {
        name: (new.get(name, Kernel()).seconds - ref.get(name, Kernel()).seconds) / change_s
        for name in {*ref, *new}
    }
    # A kernel that takes another's place gains more than the whole change.
    whole = max(1.0, sum(move for move in moves.values() if move > 0))

    def blamed() -> Iterator[Blamed]:
        for name in sorted(moves, key=lambda name: -moves[name])[:_SHOWN]:
            before, after = ref.get(name, Kernel()), new.get(name, Kernel())
            if (share := moves[name] / whole) >= _LEAST_SHARE:
                times = before.seconds, after.seconds
                yield Blamed(_shown(name), "", True, *times, share, kernel=_how(before, after))

    return list(blamed())


def _shown(name: str) -> str:
    """Its templates tell one elementwise kernel from another, so they stay. Its arguments go."""
    name = re.sub(r"(?<=[>\w])\([^()]*\)$", "", name.removeprefix("void "))
    name = name.replace("at::native::", "").replace("(anonymous namespace)::", "")
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _how(before: Kernel, after: Kernel) -> Literal["same", "other", "launches"]:
    if not (before.launches and after.launches):
        return "other"
    by_launches = (after.launches - before.launches) * before.seconds / before.launches
    return "launches" if by_launches / (after.seconds - before.seconds) > 0.5 else "same"
