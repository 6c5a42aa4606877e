"""From what is stored to a result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from abtest.engine.assess import assess, geomeans, timed_seconds
from abtest.engine.evidence import Evidence, gather
from abtest.engine.weighted import model_totals
from abtest.errors import AbtestError
from abtest.findings.leads import completed
from abtest.findings.patterns import patterns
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
from abtest.system.privacy import shown_labels
from abtest.workloads.matching import matcher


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


def conclude(
    folder: RunFolder, judged: Judged, options: RunOptions, ending: Ending, is_whole: bool = True
) -> Result:
    manifest = folder.manifest()
    result, rules = judged.result, judged.result.rules
    original = stored_options(manifest.options)
    # Stored findings hold only under the rules that they were found by.
    ran_under = (original.verdicts.threshold, original.verdicts.alpha)
    stored = folder.findings() if (rules.threshold, rules.alpha) == ran_under else None
    ids = {case.case.id for case in result.cases}
    if stored and not is_whole:
        stored = [finding for finding in stored if ids.issuperset(finding.case_ids)]
    findings = completed(stored or (), result.cases) if options.control.findings else ()
    result = result.with_findings(findings)
    if options.control.findings:
        result = result.with_profiles(folder.profiles())
        result = replace(result, patterns=patterns(result.cases, result.findings))
    return replace(
        result,
        hunted=[Hunted(**catch) for catch in manifest.hunted if catch["case_id"] in ids],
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
        labels=shown_labels({**original.control.label, **options.control.label}),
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


def only_matching(result: Result, keyword: str | None) -> Result:
    """The verdicts stay those of the whole run, in which every case took a share of alpha."""
    if not keyword:
        return result
    matches = matcher(keyword)
    if not (cases := [case for case in result.cases if matches(case.case)]):
        raise AbtestError(f"-k: none of the {len(result.cases):,} cases matches {keyword!r}.")
    return replace(result, cases=cases, geomeans=geomeans(cases), models=model_totals(cases))


def stored_result(path: Path, changes: Given | None = None, keyword: str | None = None) -> Result:
    """A run folder, judged by its own rules but for `changes`. `keyword` picks cases."""
    folder = RunFolder(path)
    options = stored_options(folder.manifest().options).changed(**changes or {})
    judged = judge(folder, options)
    judged = replace(judged, result=only_matching(judged.result, keyword))
    result = conclude(folder, judged, options, folder.ending(), is_whole=not keyword)
    if not result.interrupted:
        return result
    unfinished = f"This run did not finish. Continue it with --resume {folder.path}"
    # Reading a run interrupts nothing, so its exit code is not 130.
    return replace(result, interrupted=False, shortfalls=[*result.shortfalls, unfinished])
