"""`nightly`: refresh, compare, decide, record, and tell."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from abtest.bench.hardware import machine_name
from abtest.bisection.following import has_run
from abtest.commands.nightly import report as wording
from abtest.commands.nightly import webhook
from abtest.commands.nightly.culprits import culprit_alerts, is_at_hand, searches_for
from abtest.commands.nightly.decisions import Watch
from abtest.commands.nightly.options import NightlyOptions
from abtest.commands.nightly.places import state_folder
from abtest.commands.nightly.review import review_night
from abtest.commands.nightly.runs import Broken, NightRuns, prune
from abtest.commands.nightly.state import (
    Alert,
    AlertKind,
    Night,
    Regression,
    Search,
    State,
    Version,
)
from abtest.commands.nightly.storage import Measured, StateFolder, StoredCase
from abtest.commands.nightly.tracking import check_trackable, pinned, project_of, scheme_of
from abtest.commands.nightly.troubles import worsening
from abtest.environments import cleanup
from abtest.errors import AbtestError
from abtest.model.conclusion import gaps_of
from abtest.model.results import Result
from abtest.options.flags import read_value
from abtest.options.run import RunOptions
from abtest.report import formats
from abtest.run.plan import rules_of
from abtest.store.run_folder import held
from abtest.system.listener import Listener
from abtest.system.privacy import scrubbed, secrets_in
from abtest.workloads.selection import select
from abtest.workloads.side_code import check_same_code


@contextlib.contextmanager
def nightly(
    options: NightlyOptions, run_options: RunOptions, listener: Listener
) -> Iterator[Night]:
    """Report the night inside the block. If that does not end, the next run has its alerts too."""
    if not options.track:
        raise AbtestError('Say what to follow: track = "git:main" under [nightly], or --track.')
    if options.explore >= 1:
        raise AbtestError("--explore must be below 1, or there would be no core.")
    check_trackable(options.track)
    # A mistake in the config must not wait for a new build to show.
    check_same_code(select(run_options.workloads).all_workloads, "nightly")
    if not options.webhook and (address := os.environ.get("ABTEST_WEBHOOK", "").strip()):
        options = replace(options, webhook=read_value("webhook", address, NightlyOptions.flags()))
    folder = state_folder(options)
    with held(folder.path, create=True):
        folder.create()
        night = _Tonight(options, run_options, folder, listener).run()
        yield night
        if (state := folder.state()).unreported:
            folder.save(replace(state, unreported=[]))


class _Tonight:
    def __init__(
        self,
        options: NightlyOptions,
        run_options: RunOptions,
        folder: StateFolder,
        listener: Listener,
    ) -> None:
        self._options, self._folder, self._listener = options, folder, listener
        self._run_options, self._building = run_options, run_options.building
        self._state = folder.state()
        self._night = Night(
            self._state, alerts=list(self._state.unreported), rules=rules_of(run_options.verdicts)
        )
        self._secrets = secrets_in(os.environ, run_options.sides.ref_var, run_options.sides.new_var)
        self._secrets += filter(None, [options.webhook])

    def run(self) -> Night:
        state, night = self._state, self._night
        self._check_project()
        try:
            self._record()
        except AbtestError as error:
            with contextlib.suppress(AbtestError):  # The state itself may be what failed.
                afresh = _Tonight(self._options, self._run_options, self._folder, self._listener)
                afresh.tell_of_failure(error)
            raise
        try:
            self._deliver()
            while state.searches and self._options.bisect:
                self._bisect(state.searches[0])
            prune(state, self._run_options.control.out, self._options.keep_nights)
        except KeyboardInterrupt:
            night.gaps.append("It was interrupted after the night had been recorded.")
        self._listener.concluding()
        if state.outbox:
            night.gaps.append(f"{formats.counted(len(state.outbox), 'alert')} not posted yet.")
        return night

    def _check_project(self) -> None:
        options, state = self._options, self._state
        assert options.track
        was, now = state.project, project_of(options.track, self._building)
        # A state folder that the user names may travel from checkout to checkout.
        moved = options.state and all(scheme_of(project) == "git" for project in (was, now))
        if state.previous and was not in ("", now) and not moved:
            raise AbtestError(
                f"{self._folder.path} holds the nights of {was}, not of {now}. "
                "Give each job its own --state."
            )
        state.project = now

    def _runs_of(self, version: Version) -> NightRuns:
        explore = self._options.explore
        return NightRuns(self._run_options, explore, self._state, version, self._listener)

    def _record(self) -> None:
        if version := self._refresh():
            self._pin_baseline()
            (runs := self._runs_of(version)).clear()
            try:
                self._measure(runs, version)
                return
            except Broken as error:
                self._note_broken(version, str(error))
        self._folder.save(self._state)

    def tell_of_failure(self, error: AbtestError) -> None:
        """Once there is a history, since somebody watches the first night."""
        if self._state.previous:
            self._lasting("failed", "", f"The nightly job cannot run. {error}")
            self._deliver()  # First, since a full disk may not take the state.
            self._folder.save(self._state)

    def _alert(self, kind: AlertKind, text: str, about: Regression | None = None) -> None:
        metric = about.metric if about and about.trouble == worsening(about.metric) else None
        alert = Alert(kind, scrubbed(text, self._secrets), about.number if about else None, metric)
        self._night.alerts.append(alert)
        if kind != "failed":  # That one is the run's error.
            self._state.unreported.append(alert)
        if self._options.webhook:
            self._state.outbox.append(alert)

    def _lasting(self, kind: AlertKind, key: str, text: str, is_gap: bool = True) -> None:
        """An alert on the first night, and a gap or a note on every night."""
        remarks = self._night.gaps if is_gap else self._night.notes
        remarks.append(scrubbed(text.partition("\n")[0], self._secrets))
        if f"{kind} {key}" not in self._state.troubles_told:
            self._state.troubles_told.append(f"{kind} {key}")
            self._alert(kind, text)

    def _refresh(self) -> Version | None:
        """None if there is nothing new."""
        options, state = self._options, self._state
        assert options.track
        self._listener.status(f"Looking for a new build of {options.track}")
        try:
            spec, title = pinned(
                options.track, self._building.new_index, self._building, self._listener
            )
        except AbtestError as error:
            if not state.previous:
                raise
            self._lasting("unavailable", "track", f"Cannot refresh {options.track}. {error}")
            return None
        state.troubles_told = [key for key in state.troubles_told if key != "unavailable track"]
        if not (state.previous and spec == state.previous.spec):
            return Version(spec, state.nights + 1, title)
        if mended := [key for key in state.troubles_told if key.startswith("broken")]:
            state.troubles_told = [key for key in state.troubles_told if key not in mended]
            self._alert("resumed", f"The broken build is withdrawn, for {state.previous.name}.")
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
            spec, title = pinned(
                options.baseline, self._building.ref_index, self._building, self._listener
            )
            if not state.baseline or spec != state.baseline.spec:
                state.rebaseline(Version(spec, 0, title))
        state.configured_baseline = options.baseline

    def _note_broken(self, version: Version, reason: str) -> None:
        self._night.version = version
        self._lasting("broken", version.spec, f"{version.name} does not build. {reason}")
        if scheme_of(version.spec) == "git":
            cleanup.remove_failed_build(version.spec.removeprefix("git:"))

    def _measure(self, runs: NightRuns, version: Version) -> None:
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
        watches = review_night(state, version, machine, night.rules, runs.again, step, drift)
        self._tell(watches, runs, version)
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
        cases = [
            StoredCase(c.id, c.workload, c.device, formats.parameters(c, in_full=True))
            for c in runs.core
        ]
        by_id = ({result.case.id: result for result in results} for results in (step, drift))
        opened = [regression for watch in watches for regression in watch.opened]
        if opened and self._options.bisect:
            state.searches += searches_for(runs, opened, self._seen())
        self._folder.save(state, Measured(about, cases, *by_id) if some else None)

    def _tell(self, watches: Sequence[Watch], runs: NightRuns, version: Version) -> None:
        state, night = self._state, self._night
        if any(key.startswith(("broken", "stale", "failed")) for key in state.troubles_told):
            self._alert("resumed", f"There is a working new build again: {version.name}.")
        lacking = {f"unavailable {old.spec}" for old in runs.unavailable}
        state.troubles_told = [key for key in state.troubles_told if key in lacking]
        for old, reason in runs.unavailable.items():
            hint = " `abtest history rebaseline` moves on." if old == state.baseline else ""
            text = f"{old.name} can no longer be built, and is left out.{hint} {reason}"
            self._lasting("unavailable", old.spec, text, is_gap=old in runs.decisive)
        for watch in watches:
            self._tell_of_metric(watch, version)
        for name, run in {"previous night": night.step, "baseline": night.drift}.items():
            if why := run and _gap(run, state):
                night.gaps.append(f"Against the {name}: {why}")
            for why in wording.unread_metrics(run) if run else ():
                night.notes.append(scrubbed(f"Against the {name}: {why}", self._secrets))
        if state.baseline:  # Or the first night would be told that its sides are the same.
            runs_made = (run for run in (night.step, night.drift) if run)
            night.notes += dict.fromkeys(warning for run in runs_made for warning in run.warnings)

    def _tell_of_metric(self, watch: Watch, version: Version) -> None:
        night = self._night
        for regression in watch.fixed:
            self._alert("recovery", wording.recovery(regression, version), regression)
        for regression in watch.opened:
            text = wording.announcement(regression, [night.step, night.drift])
            self._alert("regression", text, regression)
        if watch.unsettled:
            is_gap = watch.doubts_outputs or night.rules.fails_on(watch.metric)
            remarks = night.gaps if is_gap else night.notes
            remarks.append(wording.unsettled([*watch.unsettled.values()], watch.metric))

    def _deliver(self) -> None:
        options, state = self._options, self._state
        if not (state.outbox and options.webhook):
            return
        self._listener.status("Posting the alerts")

        def delivered(count: int) -> None:
            del state.outbox[:count]
            self._folder.save(state)

        labels = self._run_options.control.label
        if why := webhook.post(options.webhook, list(state.outbox), labels, delivered):
            self._night.notes.append(f"The webhook failed ({why}). The next run tries again.")

    def _seen(self) -> list[Version]:
        return [Version(night.version, night.number) for night in self._folder.read()[1]]

    def _bisect(self, search: Search) -> None:
        """After the alerts are out, since it may take hours."""
        state = self._state
        if group := [r for r in state.with_status("open") if r.number in search.regressions]:
            if not is_at_hand(search):
                search.restarts += 1
                self._folder.save(state)
            runs = self._runs_of(replace(group[0].bad, night=group[0].night))
            for regression, text in culprit_alerts(
                search, group, runs, self._seen(), self._listener
            ):
                self._alert("culprit", text, regression)
        state.searches.remove(search)
        self._folder.save(state)
        self._deliver()


def _gap(run: Result, state: State) -> str | None:
    """Why a run is incomplete, leaving aside what an alert or a second look stands for."""
    if not any(map(has_run, run.cases)):
        reason = next((case.reason for case in run.cases if case.reason), "")
        return f"nothing could be measured: {reason}"
    failing = {r.workload for r in state.with_status("open", "accepted") if r.trouble == "fails"}
    rest = [
        result
        for result in run.cases
        if len(result.failed_sides) != 1
        if not (result.failed_sides and result.case.workload in failing)
    ]
    why = gaps_of(replace(run, cases=rest), for_shortfalls="see its report")
    failed = next((f" {r.case.workload}: {r.reason}" for r in rest if r.failed_sides), "")
    return f"{why}.{failed}" if why else None
