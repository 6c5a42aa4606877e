"""Plan a PR's sides from binaries that exist: `--prebuilt`, or PyTorch's nearest wheel."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from abtest.environments.git import Repository
from abtest.environments.laid_over import Change, listed
from abtest.environments.prebuilt import Binaries, Prebuilt
from abtest.environments.project import Project
from abtest.environments.pull_requests import PullRequest
from abtest.environments.sources import Source, read_source, with_extras
from abtest.environments.torch_wheels import NIGHTLY, TorchWheels
from abtest.errors import AbtestError
from abtest.model.records import NEW, REF
from abtest.options.groups import BuildOptions


@dataclass(frozen=True)
class Unbuilt:
    """One environment to lay the PR over, or two wheels that lie on either side of it."""

    prebuilt: Prebuilt | None = None
    wheels: Mapping[str, Source] = field(default_factory=dict)
    warning: str = ""


def plan_without_building(
    repository: Repository, request: PullRequest, building: BuildOptions, wants_gpu: bool
) -> Unbuilt | None:
    """None if both commits are to be built."""
    asked = building.prebuilt
    ref, new = Project(repository, request.ref), Project(repository, request.new)
    if not asked and (building.recipe or not new.is_pytorch):
        return None
    change = Change(ref, new)
    wheels = TorchWheels(change, wants_gpu, building.ref_index or building.new_index)
    if asked == NIGHTLY and not new.is_pytorch:
        raise AbtestError("--prebuilt nightly is for PyTorch. Name an environment instead.")
    if change.compiled and asked == NIGHTLY and request.state == "landed":
        return _between_nightlies(wheels, request.new)
    if change.compiled and asked:
        others = ", or once it has landed, give --prebuilt nightly" if new.is_pytorch else ""
        raise AbtestError(
            f"--prebuilt: the PR changes what is compiled ({listed(change.compiled)}). "
            f"Leave the flag out to build both commits{others}."
        )
    if change.compiled or not (change.installed or asked):
        return None
    choices = _binaries(asked, wheels, building)
    if not choices and asked:
        raise AbtestError(f"--prebuilt: no nightly wheel fits {listed(change.installed)}.")
    extras = with_extras(Source("the copies"), building.with_).pip
    return Unbuilt(Prebuilt(change, choices, extras)) if choices else None


def _binaries(asked: str | None, wheels: TorchWheels, building: BuildOptions) -> list[Binaries]:
    if asked and asked != NIGHTLY:
        place = read_source(asked)
        if isinstance(place, Source):
            if place.revision:
                raise AbtestError("--prebuilt takes an environment or packages, and no git:REV.")
            place = replace(place, python=building.python or place.python, index=building.ref_index)
        return [Binaries(place, place.name)]
    return [
        Binaries(
            replace(wheels.source(wheel), python=building.python),
            f"{wheel}, which is {wheels.distance(wheel):,} commits from the PR's base",
        )
        for wheel in wheels.nearest(nightly_only=bool(asked))
    ]


def _between_nightlies(wheels: TorchWheels, commit: str) -> Unbuilt:
    before, after, others = wheels.around(commit)
    return Unbuilt(
        wheels={REF: wheels.source(before), NEW: wheels.source(after)},
        warning=(
            f"Neither commit was built. This compares {before} with that of {after.night}, which "
            f"holds the PR and {others:,} other commits: any of them may be behind a change."
        ),
    )
