"""Tunings as text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from abtest.commands.tune.results import Tuned, Tuning
from abtest.model.results import Reading
from abtest.report import formats
from abtest.report.sections import Line

_LOSSES = {"wrong": "wrong", "hung": "hung", "crashed": "crashed", "memory": "out of memory"}


class Tried(Protocol):
    @property
    def options(self) -> Mapping[str, Any]: ...
    @property
    def reading(self) -> Reading | None: ...
    @property
    def loss(self) -> tuple[str, str] | None: ...


def _settings(options: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items())


def title(tuning: Tuning) -> str:
    extras = [tuning.mode] * (tuning.mode != "fwd") + [f"on {tuning.device}"] * (
        tuning.device != "cpu"
    )
    return " ".join(filter(None, [tuning.workload, _settings(tuning.params), *extras]))


def generation_lines(generation: int, trials: Sequence[Tried]) -> Iterator[str]:
    yield f"Generation {generation}"
    for trial in sorted(
        trials, key=lambda t: t.reading.change.delta if t.reading else float("inf")
    ):
        outcome = trial.loss[0] if trial.loss else "no time"
        shown = formats.percent(trial.reading.change.delta) if trial.reading else outcome
        yield f"  {shown:>8}  {_settings(trial.options)}"


def tuning_lines(tuned: Tuned, quiet: bool) -> Iterator[Line]:
    yield from (Line(f"Incomplete: {each}", "bold yellow") for each in tuned.shortfalls)
    yield from (Line(note, "yellow") for note in tuned.notes)
    for tuning in tuned.tunings:
        yield Line(title(tuning), "bold")
        if tuning.problem:
            yield Line(f"Not tuned. {tuning.problem}", "red", 2)
            continue
        yield from _outcome(tuning)
        yield from (Line(caveat, "yellow", 2) for caveat in tuning.caveats)
        yield from () if quiet else _trials(tuning)
    if tuned.interrupted:
        yield Line("Interrupted. Each shape that was finished is cached.", "bold yellow")


def _outcome(tuning: Tuning) -> Iterator[Line]:
    before = tuning.default_s or 0
    if tuning.best != tuning.defaults:
        assert tuning.delta is not None
        high, low, speedup = (1 / max(1e-9, 1 + each) for each in (*tuning.ci, tuning.delta))
        times = " → ".join(map(formats.seconds, (before, before / speedup)))
        yield Line(_settings(tuning.best), "bold green", 2)
        yield Line(
            f"{speedup:.2f}× as fast as the defaults ({low:.2f}–{high:.2f}×): {times}", "", 2
        )
        return
    yield Line(
        f"The defaults stay ({formats.seconds(before)}): {_settings(tuning.defaults)}", "", 2
    )
    if tuning.delta is None:
        yield Line("No other candidate could be measured against them.", "yellow", 2)
    else:
        ends = "..".join(map(formats.percent, tuning.ci))
        change = f"{formats.percent(tuning.delta)} ({ends})"
        yield Line(f"The best other, measured afresh, was {change}: {tuning.verdict}.", "", 2)


def _trials(tuning: Tuning) -> Iterator[Line]:
    kinds = [_LOSSES.get(loss["kind"], "raised an error") for loss in tuning.losses]
    lost = "".join(f", {count} {kind}" for kind, count in Counter(kinds).items())
    yield Line(f"{formats.counted(tuning.trials, 'candidate')} tried{lost}.", "dim", 2)
    for kind in dict.fromkeys(kinds):
        loss = tuning.losses[kinds.index(kind)]
        yield Line(f"{kind}, for example {_settings(loss['options'])}: {loss['reason']}", "dim", 4)
