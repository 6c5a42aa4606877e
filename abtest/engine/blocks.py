"""How many calls go in a block, and how many blocks in a replicate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abtest.engine.constants import (
    BLOCK_S,
    CLOSE_BLOCK_S,
    FEWEST_BLOCKS,
    GPU_SIDE_S,
    LEAST_LENGTHENING,
    MOST_BLOCKS,
    MOST_LOOPS,
    NEEDLESS_SHARE_OF_CHANGE,
    ONE_SLICED_BLOCK_FROM_S,
    POOL_BLOCK_S,
    PRECISE_ERROR,
    SAME_LOOPS_WITHIN,
    SIDE_FACTOR_FOR_POOLS,
    SIDE_FACTOR_IF_NOISY,
    SIDE_S,
    SLICED_BLOCK_S,
    TIMED_FOR_EACH_SETUP,
    TWO_BLOCKS_FROM_S,
)
from abtest.stats.ratios import trimmed_ratio


@dataclass(frozen=True)
class BlockPlan:
    loops: Mapping[str, int]
    blocks: int

    @property
    def same_loops(self) -> bool:
        return len(set(self.loops.values())) == 1


def loops_for(seconds: float, call_s: float) -> int:
    return max(1, min(MOST_LOOPS, round(seconds / max(call_s, 1e-10))))


def equal_loops(block_s: float, call_s: Mapping[str, float]) -> dict[str, int]:
    """The same number of calls on both sides, unless they are far apart."""
    if (slowest := max(call_s.values())) <= SAME_LOOPS_WITHIN * min(call_s.values()):
        return dict.fromkeys(call_s, loops_for(block_s, slowest))
    return {side: loops_for(block_s, seconds) for side, seconds in call_s.items()}


def plan_sliced_blocks(
    call_s: Mapping[str, float], calls: int, noisy: bool, fixed_loops: int | None
) -> BlockPlan:
    slowest = max(call_s.values())
    loops = fixed_loops or loops_for(SLICED_BLOCK_S, slowest)
    blocks = 1 if slowest >= ONE_SLICED_BLOCK_FROM_S else FEWEST_BLOCKS if noisy else 2
    return BlockPlan(dict.fromkeys(call_s, loops), max(blocks, math.ceil(calls / loops)))


def plan_blocks(
    call_s: Mapping[str, float],
    calls: int,
    device: str,
    noisy: bool,
    fixed_loops: int | None = None,
    threads: int = 1,
) -> BlockPlan:
    """A plan that takes about `SIDE_S` a side, or longer if that is needed to see `calls`."""
    block_s, side_s = (BLOCK_S, SIDE_S) if device == "cpu" else (CLOSE_BLOCK_S, GPU_SIDE_S)
    if noisy:
        block_s, side_s = CLOSE_BLOCK_S, SIDE_FACTOR_IF_NOISY * side_s
    if threads > 1 and device == "cpu":
        block_s, side_s = POOL_BLOCK_S, SIDE_FACTOR_FOR_POOLS * side_s
    slowest = max(call_s.values())
    if fixed_loops:
        blocks = max(
            round(side_s / max(slowest * fixed_loops, 1e-9)), math.ceil(calls / fixed_loops)
        )
        return BlockPlan(dict.fromkeys(call_s, fixed_loops), max(2, min(MOST_BLOCKS, blocks)))
    loops = equal_loops(block_s, call_s)
    blocks = 2
    if slowest < TWO_BLOCKS_FROM_S or noisy:
        blocks = max(FEWEST_BLOCKS, round(side_s / max(slowest, block_s)))
    # For more calls, blocks first grow to twice the usual length, and then in number.
    longer_s = max(block_s, 2 * BLOCK_S)
    blocks = max(blocks, min(MOST_BLOCKS, math.ceil(calls / loops_for(longer_s, slowest))))
    return BlockPlan({side: max(n, math.ceil(calls / blocks)) for side, n in loops.items()}, blocks)


def blocks_worth_adding(
    ref: Sequence[float], new: Sequence[float], setup_in_blocks: float, process_luck: float
) -> int:
    """To a replicate with these times so far, whose setup cost as much as that many pairs of them.

    More blocks average the machine's noise out, and only more processes average their luck out.
    A case settles soonest with sqrt(setup_in_blocks) * (a block's noise) / (that luck) of them.
    """
    ratio, count = trimmed_ratio(ref, new), len(ref)
    if ratio.variance <= PRECISE_ERROR**2:
        return 0
    luck = max(process_luck, NEEDLESS_SHARE_OF_CHANGE * abs(ratio.value))
    best = math.sqrt(setup_in_blocks * ratio.variance * count) / luck
    # Doubled at most, since one stray block among few overstates the noise.
    wanted = min(best, 2 * count, TIMED_FOR_EACH_SETUP * setup_in_blocks, MOST_BLOCKS)
    return round(wanted) - count if wanted >= LEAST_LENGTHENING * count else 0
