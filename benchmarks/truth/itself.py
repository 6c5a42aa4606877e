"""How often a plain loop in abtest's place would fail the truth benchmark's check of a ratio."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from abtest.lanes.cpus import allowed_cpus
from benchmarks.common import print_header, print_row
from benchmarks.truth.kinds import Kind, all_kinds
from benchmarks.truth.plain import LOOP_S, plain_call_s, ratio_in_round
from benchmarks.truth.trial import is_wrong_ratio

Split = Callable[[Sequence[float]], tuple[Sequence[float], Sequence[float]]]
"""From consecutive rounds to six that stand in for a run's plain replicates, and the truth's."""

_SPAN = 21


def _around(rounds: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
    """Three before, between and after two runs."""
    return rounds[3:9], [*rounds[:3], *rounds[9:12], *rounds[18:21]]


def _in_turns(rounds: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
    return rounds[1:13:2], rounds[:13:2]


def _share_wrong(ratios: Sequence[float], split: Split) -> float:
    """Of all starting points, in both directions. They overlap, so the share is rough."""
    wrong = []
    for start in range(len(ratios) - _SPAN + 1):
        stand_ins, truths = split(ratios[start : start + _SPAN])
        ratio, truth = statistics.geometric_mean(stand_ins), statistics.median(truths)
        wrong += [is_wrong_ratio(ratio, truth), is_wrong_ratio(1 / ratio, 1 / truth)]
    return statistics.fmean(wrong)


def _rounds(kind: Kind, count: int) -> list[float]:
    call_s = partial(
        plain_call_s, kind, Path(sys.executable), cores=[min(allowed_cpus())], seconds=LOOP_S
    )
    with tempfile.TemporaryDirectory() as scratch:
        ref, new = kind.write(Path(scratch))
        return [ratio_in_round(number, ref, new, call_s) for number in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=70, help=f"for each kind, {_SPAN} or more")
    given = parser.parse_args()
    if given.rounds < _SPAN:
        parser.error(f"--rounds must be {_SPAN} or more")
    print_header("Kind", "ratios", "wrong, by rounds around it", "by rounds in turns with it")
    for kind in (kind for kind in all_kinds() if kind.shares_a_cache):
        ratios = _rounds(kind, given.rounds)
        shares = (f"{_share_wrong(ratios, split):.0%}" for split in (_around, _in_turns))
        print_row(kind.name, f"{min(ratios):.2g} to {max(ratios):.2g}", *shares)


if __name__ == "__main__":
    main()
