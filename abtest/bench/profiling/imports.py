"""Name the modules that account for a change in the time of an import."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from abtest.model.profiles import Gain

_LEAST_SHARE, _SHOWN = 0.1, 5

ByChain = Mapping[str, float]
"""Each module's own seconds, by the chain of imports that led to it: "app app.io json"."""


def module_gains(ref: Sequence[ByChain], new: Sequence[ByChain], change_s: float) -> list[Gain]:
    """From a few runs of each side. A dependency that comes or goes is named once, as a whole."""
    if not (any(ref) and any(new)):
        return []
    on_ref, on_new = ({_module(chain) for run in runs for chain in run} for runs in (ref, new))
    before, after = ([_by_entry(run, on_ref & on_new) for run in runs] for runs in (ref, new))
    gains = []
    for name in {name for run in (*before, *after) for name in run}:
        ref_s, new_s = (sorted(run.get(name, 0.0) for run in runs) for runs in (before, after))
        quicker, slower = (ref_s, new_s) if change_s > 0 else (new_s, ref_s)
        # Other programs only add time, so the quickest runs are the truest. One may be a fluke.
        gap_s, fluke_s = slower[0] - quicker[0], quicker[:2][-1] - quicker[0]
        if gap_s - fluke_s >= _LEAST_SHARE * abs(change_s):
            gains.append(Gain("module", name, ref_s[0], new_s[0]))
    return sorted(gains, key=lambda gain: (-abs(gain.new_s - gain.ref_s), gain.name))[:_SHOWN]


def _module(chain: str) -> str:
    return chain.rpartition(" ")[2]


def _by_entry(run: ByChain, shared: set[str]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for chain, own_s in run.items():
        seconds[_entry(chain.split(), shared)] += own_s
    return seconds


def _entry(chain: Sequence[str], shared: set[str]) -> str:
    """A module that both sides import stands alone, whichever other is first to ask for it."""
    start = len(chain)
    while start and chain[start - 1] not in shared:
        start -= 1
    if start == len(chain):
        return chain[-1]
    return f"{chain[start]}, imported by {chain[start - 1]}" if start else chain[0]
