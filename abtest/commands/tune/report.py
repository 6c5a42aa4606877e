"""Tunings as text."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from abtest.commands.tune.results import Tuned, Tuning
from abtest.commands.tune.search import Trial
from abtest.report import formats
from abtest.report.sections import Line

_LOSSES = {"wrong": "wrong", "hung": "hung", "crashed": "crashed", "memory": "out of memory"}


def _settings(options: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items())


def title(tuning: Tuning) -> str:
    words = [tuning.workload]
    if tuning.params:
        words.append(_settings(tuning.params))
    if tuning.mode != "fwd":
        words.append(tuning.mode)
    if tuning.device != "cpu":
        words.append(f"on {tuning.device}")
    return " ".join(words)


def generation_lines(generation: int, trials: Sequence[Trial]) -> Iterator[str]:
    yield f"Generation {generation}"
    for trial in sorted(trials, key=_delta):
        if trial.reading:
            outcome = formats.percent(trial.reading.change.delta)
        elif trial.loss:
            outcome, _reason = trial.loss
        else:
            outcome = "no time"
        yield f"  {outcome:>8}  {_settings(trial.options)}"


def _delta(trial: Trial) -> float:
    return trial.reading.change.delta if trial.reading else math.inf


def tuning_lines(tuned: Tuned, quiet: bool) -> Iterator[Line]:
    yield from (Line(f"Incomplete: {shortfall}", "bold yellow") for shortfall in tuned.shortfalls)
    yield from (Line(note, "yellow") for note in tuned.notes)
    for tuning in tuned.tunings:
        yield Line(title(tuning), "bold")
        if tuning.problem:
            yield Line(f"Not tuned. {tuning.problem}", "red", 2)
            continue
        if tuning.best == tuning.defaults:
            yield from _defaults_lines(tuning)
        else:
            yield from _winner_lines(tuning)
        yield from (Line(caveat, "yellow", 2) for caveat in tuning.caveats)
        if not quiet:
            yield from _trial_lines(tuning)
    if tuned.interrupted:
        yield Line("Interrupted. Each shape that was finished is cached.", "bold yellow")


def _speedup(delta: float) -> float:
    return 1 / max(1e-9, 1 + delta)


def _winner_lines(tuning: Tuning) -> Iterator[Line]:
    assert tuning.delta is not None
    before, speedup = tuning.default_s or 0, _speedup(tuning.delta)
    high, low = map(_speedup, tuning.ci)  # The least time is the greatest speed-up.
    times = f"{formats.seconds(before)} → {formats.seconds(before / speedup)}"
    yield Line(_settings(tuning.best), "bold green", 2)
    yield Line(f"{speedup:.2f}× as fast as the defaults ({low:.2f}–{high:.2f}×): {times}", "", 2)


def _defaults_lines(tuning: Tuning) -> Iterator[Line]:
    time = formats.seconds(tuning.default_s or 0)
    yield Line(f"The defaults stay ({time}): {_settings(tuning.defaults)}", "", 2)
    if tuning.delta is None:
        yield Line("No other candidate could be measured against them.", "yellow", 2)
    else:
        ends = "..".join(map(formats.percent, tuning.ci))
        change = f"{formats.percent(tuning.delta)} ({ends})"
        yield Line(f"The best other, measured afresh, was {change}: {tuning.verdict}.", "", 2)


def _trial_lines(tuning: Tuning) -> Iterator[Line]:
    by_kind: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for loss in tuning.losses:
        by_kind[_LOSSES.get(loss["kind"], "raised an error")].append(loss)
    lost = "".join(f", {len(losses)} {kind}" for kind, losses in by_kind.items())
    yield Line(f"{formats.counted(tuning.trials, 'candidate')} tried{lost}.", "dim", 2)
    for kind, losses in by_kind.items():
        options, reason = losses[0]["options"], losses[0]["reason"]
        yield Line(f"{kind}, for example {_settings(options)}: {reason}", "dim", 4)
