"""From what is stored to a result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from abtest.engine.assess import assess, timed_seconds
from abtest.engine.evidence import Evidence, gather
from abtest.findings.leads import completed
from abtest.model.results import Difference, Hunted, Result
from abtest.options.flags import Given
from abtest.options.run import RunOptions
from abtest.report import exports
from abtest.report.terminal import full_text
from abtest.run.earlier import stored_options
from abtest.run.plan import rules_of
from abtest.store import run_folder
from abtest.store.judged import Judged, KeptVerdicts
from abtest.store.pickle_writer import measurements_pickle
from abtest.store.run_folder import Ending, RunFolder
from abtest.system.collector import paused_collector
from abtest.system.files import write_whole
from abtest.system.privacy import shown_variables


def judge(
    folder: RunFolder, options: RunOptions, evidence: Mapping[str, Evidence] | None = None
) -> Judged:
    """Without `evidence`, from what the folder holds."""
    rules = rules_of(options.verdicts)
    kept = KeptVerdicts(folder, rules)
    with paused_collector():
        if evidence is None:
            if judged := kept.read():
                return judged
            cases = folder.cases()
            evidence = gather(cases, folder.records(cases))
        result = assess(evidence, rules, options.sides.test_variance)
        kept.keep(judged := Judged(result, timed_seconds(evidence.values())))
    return judged


def conclude(folder: RunFolder, judged: Judged, options: RunOptions, ending: Ending) -> Result:
    manifest = folder.manifest()
    result, rules = judged.result, judged.result.rules
    original = stored_options(manifest.options)
    # Stored findings hold only under the rules that they were found by.
    ran_under = (original.verdicts.threshold, original.verdicts.alpha)
    stored = folder.findings() if (rules.threshold, rules.alpha) == ran_under else None
    findings = completed(stored or (), result.cases) if options.control.findings else ()
    return replace(
        result.with_findings(findings),
        hunted=[Hunted(**catch) for catch in manifest.hunted],
        environments=manifest.environments,
        differences=[Difference(**difference) for difference in manifest.differences],
        machine=manifest.machine,
        columns=options.control.columns,
        warnings=[*manifest.warnings, *ending.warnings],
        shortfalls=manifest.shortfalls,
        interrupted=ending.interrupted,
        stopped=ending.stopped,
        elapsed_s=ending.elapsed_s,
        timed_share=judged.timed_s / ending.lane_s
        if ending.lane_s and not ending.interrupted
        else None,
        folder=folder.path,
        labels=shown_variables({**original.control.label, **options.control.label}),
        started=manifest.started,
        import_paths=original.sides.path,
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
            (known.case, known.plain.counted if case_id in plain else known.quick.replicates)
            for case_id, known in evidence.items()
            if not known.case.planted
        )
        write_whole(folder.path / run_folder.PICKLE, measurements_pickle(real))


def stored_result(path: Path, changes: Given | None = None) -> Result:
    """A run folder, judged by its own rules but for `changes`."""
    folder = RunFolder(path)
    options = stored_options(folder.manifest().options).changed(**changes or {})
    result = conclude(folder, judge(folder, options), options, folder.ending())
    if not result.interrupted:
        return result
    unfinished = f"This run did not finish. Continue it with --resume {folder.path}"
    # Reading a run interrupts nothing, so its exit code is not 130.
    return replace(result, interrupted=False, shortfalls=[*result.shortfalls, unfinished])
