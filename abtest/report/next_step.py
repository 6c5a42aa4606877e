"""The one command that a reader is most likely to want after a run."""

import shlex
from collections.abc import Mapping
from typing import Any

from abtest.model.records import NEW, REF
from abtest.model.results import Result


def next_step(result: Result) -> tuple[str, str] | None:
    """What it is for, and the command."""
    if not result.folder or result.interrupted or result.stopped or result.trust:
        return None
    run = shlex.quote(str(result.folder))
    if not (worse := [case for case in result.counted if case.regressed_in]):
        if result.looking_slower or result.summary["inconclusive"]:
            budget_s = max(60, 10 * round(2 * (result.elapsed_s or 0) / 10))
            return "To settle what is open", f"abtest --resume {run} --budget {budget_s}"
        return None
    ref, new = (result.environments.get(side, {}) for side in (REF, NEW))
    is_one_pr = str(new.get("name")).startswith("pr_")
    if ref.get("commit") and new.get("commit") and not (is_one_pr or _are_neighbours(ref, new)):
        ends = f"--good {ref['commit'][:12]} --bad {new['commit'][:12]}"
        return "To find the commit", f"abtest bisect {ends} --from {run}"
    if _differing_packages(ref, new) > 1:
        return "To find the package", f"abtest bisect --packages --from {run}"
    if not any(case.case.side_code for case in worse) and not result.profiles:
        return "To measure one again", f"abtest --from {run} --case {worse[0].case.id[:8]}"
    return "For charts and profiles", f"abtest report {run} --html report.html"


def _are_neighbours(ref: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return bool(ref["name"] in (f"{new['name']}^", f"{new['name']}~1"))


def _differing_packages(ref: Mapping[str, Any], new: Mapping[str, Any]) -> int:
    kind = "conda_packages" if ref.get("conda_packages") else "packages"
    before, after = ref.get(kind, {}), new.get(kind, {})
    return sum(before.get(name) != after.get(name) for name in {*before, *after})
