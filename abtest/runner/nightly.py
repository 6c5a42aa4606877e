"""`nightly`: refresh, compare, decide, record, and tell."""

import os
import time
from dataclasses import replace
from typing import Any

from abtest.environments.tracking import check_trackable, pinned, scheme_of
from abtest.errors import AbtestError
from abtest.listener import Listener, Step
from abtest.nights import Alert, AlertKind, Night, Regression, Version
from abtest.options import Options, read_value
from abtest.privacy import scrubbed, secrets_in
from abtest.report import exports, formats
from abtest.report import nights as wording
from abtest.results import Result
from abtest.runner import webhook
from abtest.runner.bisect import bisect
from abtest.runner.conclude import rules_of
from abtest.runner.hardware import machine_name
from abtest.runner.history import state_folder
from abtest.runner.night_runs import Broken, NightRuns, prune
from abtest.search.watch import Watch
from abtest.store.history import Measured, StateFolder, StoredCase
from abtest.store.run_folder import held
from abtest.workloads.selection import DRAWING_OPTIONS, select

_BISECTED_A_NIGHT = 3


def nightly(options: Options, listener: Listener) -> Night:
    if not options.track:
        raise AbtestError('Say what to follow: track = "git:main" under [nightly], or --track.')
    if options.explore >= 1:
        raise AbtestError("--explore must be below 1, or there would be no core.")
    check_trackable(options.track)
    select(options)  # A mistake in the config must not wait for a new build to show.
    exports.check_targets(options)
    if not options.webhook and (address := os.environ.get("ABTEST_WEBHOOK", "").strip()):
        options = replace(options, webhook=read_value("webhook", address))
    folder = state_folder(options)
    with held(folder.path, create=True):
        folder.create()
        return _Tonight(options, folder, listener).run()


class _Tonight:
    def __init__(self, options: Options, folder: StateFolder, listener: Listener) -> None:
        self._options, self._folder, self._listener = options, folder, listener
        self._state = folder.state()
        self._night = Night(self._state)
        self._secrets = secrets_in(os.environ, options.ref_var, options.new_var)

    def run(self) -> Night:
        state, night, runs = self._state, self._night, None
        if version := self._refresh():
            self._pin_baseline()
            runs = NightRuns(self._options, state, version, self._listener)
            try:
                opened = self._measure(runs, version)
            except Broken as error:
                self._note_broken(version, str(error))
                opened = []
        else:
            self._folder.save(state)
        self._deliver()
        if runs and self._options.bisect and opened:
            self._bisect(runs, opened)
            self._deliver()
        if state.outbox:
            night.gaps.append(f"{formats.counted(len(state.outbox), 'alert')} not posted yet.")
        prune(self._options, state)
        return night

    def _alert(self, kind: AlertKind, text: str, regression: int | None = None) -> None:
        alert = Alert(kind, scrubbed(text, self._secrets), regression)
        self._night.alerts.append(alert)
        self._state.outbox += [alert] if self._options.webhook else []

    def _lasting(self, kind: AlertKind, key: str, text: str) -> None:
        """An alert on the first night, and a gap on every night."""
        self._night.gaps.append(scrubbed(text.partition("\n")[0], self._secrets))
        if f"{kind} {key}" not in self._state.troubles_told:
            self._state.troubles_told.append(f"{kind} {key}")
            self._alert(kind, text)

    def _refresh(self) -> Version | None:
        """None if there is nothing new."""
        options, state = self._options, self._state
        assert options.track
        self._listener.status(f"Looking for a new build of {options.track}")
        try:
            spec, title = pinned(options.track, options.new_index, options, self._listener)
        except AbtestError as error:
            if not state.previous:
                raise
            self._lasting("unavailable", "track", f"Cannot refresh {options.track}. {error}")
            return None
        state.troubles_told = [key for key in state.troubles_told if key != "unavailable track"]
        if not (state.previous and spec == state.previous.spec):
            return Version(spec, state.nights + 1, title)
        state.idle_nights += 1
        if state.idle_nights >= options.stale_nights:
            nights = formats.counted(state.idle_nights, "night")
            text = (
                f"No new build of {options.track} for {nights}: it is still {state.previous.name}."
            )
            self._lasting("stale", "", text)
        return None

    def _pin_baseline(self) -> None:
        options, state = self._options, self._state
        if options.baseline and options.baseline != state.configured_baseline:
            spec, title = pinned(options.baseline, options.ref_index, options, self._listener)
            if not state.baseline or spec != state.baseline.spec:
                state.rebaseline(Version(spec, 0, title))
        state.configured_baseline = options.baseline

    def _note_broken(self, version: Version, reason: str) -> None:
        self._night.version = version
        self._lasting("broken", version.spec, f"{version.name} does not build. {reason}")
        self._folder.save(self._state)

    def _measure(self, runs: NightRuns, version: Version) -> list[Regression]:
        state, night = self._state, self._night
        # On the first night it meets itself, which shows that the cases run here.
        baseline = state.baseline or version
        night.step = runs.whole(state.previous, "previous") if state.previous else None
        same = state.previous and state.previous.spec == baseline.spec
        night.drift = night.step if same else runs.whole(baseline, "baseline")
        night.version, night.folder = version, runs.folder
        step, drift = (run.cases if run else () for run in (night.step, night.drift))
        some = night.drift or night.step
        machine = machine_name(some.machine) if some else ""
        watch = Watch(state, version, machine, rules_of(self._options), runs.again)
        watch.review(step, drift)
        self._tell(watch, runs, version)
        state.baseline, state.previous = baseline, version
        state.nights, state.idle_nights = version.night, 0
        about = {
            "number": version.night,
            "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "version": version.spec,
            "title": version.title,
            "baseline": baseline.spec,
            "machine": machine,
        }
        cases = [StoredCase(c.id, c.workload, c.device, formats.parameters(c)) for c in runs.core]
        by_id = ({result.case.id: result for result in results} for results in (step, drift))
        self._folder.save(state, Measured(about, cases, *by_id) if some else None)
        return watch.opened

    def _tell(self, watch: Watch, runs: NightRuns, version: Version) -> None:
        state, night = self._state, self._night
        if any(key.startswith(("broken", "stale")) for key in state.troubles_told):
            self._alert("resumed", f"There is a working new build again: {version.name}.")
        lacking = {f"unavailable {each.spec}" for each in runs.unavailable}
        state.troubles_told = [key for key in state.troubles_told if key in lacking]
        for old, reason in runs.unavailable.items():
            text = f"{old.name} can no longer be built, so nothing is compared with it. {reason}"
            self._lasting("unavailable", old.spec, text)
        for regression in watch.fixed:
            self._alert("recovery", wording.recovery(regression, version), regression.number)
        for regression in watch.opened:
            text = wording.announcement(regression, [night.step, night.drift])
            self._alert("regression", text, regression.number)
        for name, run in {"previous night": night.step, "baseline": night.drift}.items():
            night.gaps += [f"Against the {name}: {why}"] if (why := run and _gap(run)) else []
        if state.baseline:  # Or the first night would be told that its sides are the same.
            runs_made = (run for run in (night.step, night.drift) if run)
            night.notes += dict.fromkeys(warning for run in runs_made for warning in run.warnings)
        if doubtful := sum(len(suspect.cases) for suspect in state.suspects):
            cases = formats.counted(doubtful, "case")
            night.notes.append(f"{cases} looked worse, unconfirmed, and will be measured again.")

    def _deliver(self) -> None:
        options, state = self._options, self._state
        if not (state.outbox and options.webhook):
            return
        self._listener.status("Posting the alerts")
        if why := webhook.post(options.webhook, state.outbox, options.label):
            self._night.notes.append(f"The webhook failed ({why}). The next run tries again.")
        else:
            state.outbox.clear()
            self._folder.save(state)

    def _bisect(self, runs: NightRuns, opened: list[Regression]) -> None:
        """After the alerts are out, since it may take hours."""
        by_ends: dict[tuple[Version, Version], list[Regression]] = {}
        for regression in (each for each in opened if each.trouble == "slower"):
            by_ends.setdefault((regression.good, regression.bad), []).append(regression)
        for number, ((good, bad), own) in enumerate([*by_ends.items()][:_BISECTED_A_NIGHT], 1):
            folder = runs.folder / f"bisect-{number}"
            options = runs.options.without(DRAWING_OPTIONS).changed(
                from_=runs.latest[good, bad].folder,
                case=tuple(case.id for each in own for case in each.cases[:3]),
                out=folder,
                **self._line(good, bad),
            )
            try:
                found = bisect(options, Step(self._listener, "Bisecting"))
            except AbtestError as error:
                self._night.notes.append(scrubbed(f"The bisection failed: {error}", self._secrets))
                continue
            finally:
                runs.claim_steps(folder)
            assert found
            if found.interrupted:
                raise KeyboardInterrupt
            for regression in own:
                regression.culprits = wording.culprits(regression, found)
                self._alert("culprit", wording.culprit_text(regression), regression.number)
            self._folder.save(self._state)

    def _line(self, good: Version, bad: Version) -> dict[str, Any]:
        """Commits, or else the builds that earlier nights saw."""
        if scheme_of(good.spec) == scheme_of(bad.spec) == "git":
            return {"good": good.spec.removeprefix("git:"), "bad": bad.spec.removeprefix("git:")}
        between = (n.version for n in self._folder.read()[1] if good.night < n.number < bad.night)
        return {"envs": tuple(dict.fromkeys([good.spec, *between, bad.spec]))}


def _gap(run: Result) -> str | None:
    """Why a run is incomplete, leaving aside the failures that a regression already stands for."""
    rest = [c for c in run.cases if not c.failed_sides and c.verdict != "regressed"]
    code, sentence = replace(run, cases=[replace(c, outputs="match") for c in rest]).conclusion
    if not any(case.reading for case in run.cases):
        reason = next((case.reason for case in run.cases if case.reason), "")
        return f"nothing could be measured: {reason}"
    return sentence.partition("incomplete: ")[2].replace("the top of the", "its") if code else None
