"""`--from RUN` and `--case ID`: take settings and cases from an earlier run."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.environments.find import look_for
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import REF, SIDES
from abtest.options.flags import flag_of
from abtest.options.groups import SELECTION_OPTIONS
from abtest.options.run import RUN_FLAGS, RunOptions
from abtest.options.stored import from_stored
from abtest.store.run_folder import RunFolder
from abtest.system.home import home
from abtest.system.privacy import HIDDEN

_RUNS_SEARCHED = 200
_SHORTEST_ID = 4


def place_of(about: Mapping[str, Any]) -> str:
    """Where a stored run's environment is."""
    return str(about["executable" if about["kind"] == "interpreter" else "prefix"])


def _spec_of(about: Mapping[str, Any]) -> str:
    """Its name, if that still means the same environment."""
    with contextlib.suppress(AbtestError):
        if (found := look_for(about["name"])) and str(found.prefix) == about["prefix"]:
            return str(about["name"])
    return place_of(about)


def with_secrets(name: str, stored: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Secrets are not stored, so they must be given again."""
    if hidden := [v for v, value in stored.items() if value == HIDDEN and v not in given]:
        raise AbtestError(
            f"The run did not store the value of {', '.join(hidden)}, since it could be a secret: "
            f"give {flag_of(name)} {hidden[0]}=VALUE again."
        )
    return {**stored, **given}


def with_run_defaults(options: RunOptions) -> RunOptions:
    """What was not given is as it was in the run that `--from` names."""
    if not options.control.from_:
        return options
    manifest, asked = RunFolder(options.control.from_).manifest(), options.sides
    stored = dict(manifest.options)
    # A statement for one side is measured against the other side's, as the run had it.
    if options.workloads.sources not in ([], ["ref_stmt"], ["new_stmt"]):
        stored = {name: value for name, value in stored.items() if name not in SELECTION_OPTIONS}
    if asked.pr or asked.ref or asked.new or asked.test_variance:
        stored.pop("test_variance")
    if not asked.pr:
        is_self_test = asked.test_variance or stored.get("test_variance")
        moves_both = asked.ref and _shared_an_environment(RunFolder(options.control.from_))
        for side in [REF] if is_self_test or moves_both else SIDES:
            stored[side] = _spec_of(manifest.environments[side])
    if asked.test_variance:
        stored.pop("new_var")
    given = options.values(options.given)
    for name in {"ref_var", "new_var"} & stored.keys():
        given[name] = with_secrets(name, stored[name], getattr(asked, name))
    earlier = stored_options(stored)
    given["path"] = tuple(dict.fromkeys([*asked.path, *earlier.sides.path]))
    # Its timeout counts as given, so that a model's default does not replace it.
    return replace(earlier.changed(**given), given=options.given | {"timeout"})


def _shared_an_environment(folder: RunFolder) -> bool:
    """Whether it compared two pieces of code, for which `--ref` alone names the place."""
    places = set(map(place_of, folder.manifest().environments.values()))
    return len(places) == 1 and any(case.side_code for case in folder.cases())


def stored_options(stored: Mapping[str, Any]) -> RunOptions:
    return RunOptions.of(from_stored(stored, RUN_FLAGS))


def stored_cases(folder: RunFolder, with_examples: bool = True) -> list[Case]:
    """A run's own, and then the examples of its findings."""
    folder.manifest()
    findings = (folder.findings() or ()) if with_examples else ()
    examples = [case for finding in findings for case in (finding.example, finding.simplest.case)]
    return list({c.id: c for c in (*folder.cases(), *examples) if not c.planted}.values())


def pick_cases(ids: Sequence[str], at_hand: Sequence[Case]) -> tuple[list[Case], list[Path]]:
    """The cases with these ids, or these starts of ids; and the folders that they import from."""
    picked, paths = list[Case](), list[Path]()
    for wanted in map(str.lower, ids):
        if len(wanted) < _SHORTEST_ID:
            raise AbtestError(f"--case: give at least {_SHORTEST_ID} characters of an id.")
        found = [case for case in at_hand if case.id.startswith(wanted)]
        for folder in _recent_runs() if not found else ():
            with contextlib.suppress(AbtestError):  # Some other run's damage is not in the way.
                if found := [case for case in stored_cases(folder) if case.id.startswith(wanted)]:
                    paths += map(Path, folder.manifest().options["path"])
                    break
        if len(found) != 1:
            raise AbtestError(
                f"--case: {len(found)} cases have an id that starts with {wanted}."
                if found
                else f"--case: no recent run has {wanted}. Name its run with --from DIR."
            )
        picked += found
    return list({case.id: case for case in picked}.values()), paths


def _recent_runs() -> Iterator[RunFolder]:
    runs = home() / "runs"
    names = sorted(os.listdir(runs), reverse=True) if runs.is_dir() else []
    return (RunFolder(runs / name) for name in names[:_RUNS_SEARCHED])
