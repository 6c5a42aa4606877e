"""From what is stored to a result."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abtest.engine.assess import assess, timed_seconds
from abtest.engine.evidence import Evidence, gather
from abtest.engine.unpaired import assess_unpaired
from abtest.errors import AbtestError
from abtest.findings.leads import completed
from abtest.model.records import SIDES
from abtest.model.results import RULE_OPTIONS, Difference, Hunted, Result, Rules
from abtest.options import Options
from abtest.report import exports
from abtest.report.terminal import full_text
from abtest.store import run_folder
from abtest.store.pickle_reader import read_pickles
from abtest.store.pickle_writer import measurements_pickle
from abtest.store.run_folder import Ending, RunFolder
from abtest.system.files import write_whole
from abtest.system.privacy import shown_variables


def rules_of(options: Options) -> Rules:
    return Rules(**{name: getattr(options, name) for name in RULE_OPTIONS})


def conclude(
    folder: RunFolder, evidence: Mapping[str, Evidence], options: Options, ending: Ending
) -> Result:
    manifest = folder.manifest()
    rules = rules_of(options)
    result = assess(evidence, rules, options.test_variance)
    own = Options.read(manifest.options)
    own_rules = rules_of(own)
    holds = (rules.threshold, rules.alpha) == (own_rules.threshold, own_rules.alpha)
    stored = (folder.findings() if holds else None) or ()
    return replace(
        result,
        findings=completed(stored, result.cases, rules) if options.findings else (),
        hunted=[Hunted(**each) for each in manifest.hunted],
        environments=manifest.environments,
        differences=[Difference(**difference) for difference in manifest.differences],
        machine=manifest.machine,
        columns=options.columns,
        warnings=[*manifest.warnings, *ending.warnings],
        shortfalls=manifest.shortfalls,
        interrupted=ending.interrupted,
        stopped=ending.stopped,
        elapsed_s=ending.elapsed_s,
        timed_share=timed_seconds(evidence.values()) / ending.lane_s
        if ending.lane_s and not ending.interrupted
        else None,
        folder=folder.path,
        labels=shown_variables({**own.label, **options.label}),
        started=manifest.started,
        import_paths=own.path,
    )


def save_results(folder: RunFolder, evidence: Mapping[str, Evidence], result: Result) -> None:
    write_whole(folder.path / run_folder.REPORT, full_text(result))
    write_whole(folder.path / run_folder.JSON, exports.as_json(result))
    write_whole(folder.path / run_folder.CSV, exports.as_csv(result))
    if any(
        "torch" in {*about["packages"], *about["imports"]} for about in result.environments.values()
    ):
        plain = {case.case.id for case in result.cases if case.measured_by == "plain"}
        real = (
            (each.case, each.plain.counted if case_id in plain else each.replicates)
            for case_id, each in evidence.items()
            if not each.case.planted
        )
        write_whole(folder.path / run_folder.PICKLE, measurements_pickle(real))


def _from_pickles(paths: Sequence[Path], given: Options) -> Result:
    recorded = read_pickles(*paths)
    result, cases = assess_unpaired(recorded, rules_of(given)), []
    for case, (_, sides) in zip(result.cases, recorded, strict=True):
        samples = {side: list(map(statistics.median, times)) for side, times in sides.items()}
        clocks = {clock: replace(seen, samples=samples) for clock, seen in case.clocks.items()}
        cases.append(replace(case, clocks=clocks))
    return replace(
        result,
        cases=cases,
        environments={side: {"name": str(path)} for side, path in zip(SIDES, paths, strict=True)},
        labels=shown_variables(given.label),
    )


def stored_result(paths: Sequence[Path], given: Options) -> Result:
    """One run folder, judged by its own rules unless `given` has others; or two pickles."""
    if len(paths) == 2 and not any(path.is_dir() for path in paths):
        return _from_pickles(paths, given)
    if len(paths) != 1 or paths[0].is_file():
        raise AbtestError("Give one run folder, or two pickles: the ref's, then the new one's.")
    folder = RunFolder(paths[0])
    changeable = {*RULE_OPTIONS, "columns", "label"}
    changed = {name: getattr(given, name) for name in given.given & changeable}
    options = replace(Options.read(folder.manifest().options), **changed)
    cases = folder.cases()
    result = conclude(folder, gather(cases, folder.records(cases)), options, folder.ending())
    unfinished = f"This run did not finish. Continue it with --resume {folder.path}"
    # Reading a run interrupts nothing, so its exit code is not 130.
    shortfalls = [*result.shortfalls, *[unfinished] * result.interrupted]
    return replace(result, interrupted=False, shortfalls=shortfalls)
