"""PyTorch's published wheels, and the commits that they were built from."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from abtest.environments.commands import CommandFailed
from abtest.environments.git import GitError, Repository
from abtest.environments.laid_over import Change, DoesNotFit
from abtest.environments.project import Project
from abtest.environments.sources import Source
from abtest.errors import AbtestError

NIGHTLY = "nightly"
_NIGHTLY_SUBJECT = re.compile(r"(\d{4}-\d\d-\d\d) nightly release \(([0-9a-f]{7,40})\)")
_RELEASE_TAG = re.compile(r"v(2\.\d+)\.(\d+)")
_NIGHTLIES_KEPT = timedelta(days=60)
_NEAR = timedelta(days=7)
_NEAREST_TRIED = 3
# The project names its own index, and the CUDA version of its usual wheel, in one of these.
_SETTINGS = (".github/scripts/generate_binary_build_matrix.py", "tools/nightly.py")
_NIGHTLY_INDEX = re.compile(r"""PYTORCH_NIGHTLY_PIP_INDEX_URL = ["']([^"']+)["']""")
_USUAL_CUDA = re.compile(r"""CUDA_STABLE = ["'](\d+)\.(\d+)["']""")


@dataclass(frozen=True)
class Wheel:
    version: str
    commit: str
    """What it was built from."""
    night: date | None = None

    def __str__(self) -> str:
        return f"the nightly wheel of {self.night}" if self.night else f"torch {self.version}"


class TorchWheels:
    def __init__(self, change: Change, wants_gpu: bool, index: str | None) -> None:
        """`index` is the user's own."""
        self._change, self._wants_gpu, self._index = change, wants_gpu, index
        self._repository: Repository = change.ref.repository

    def source(self, wheel: Wheel) -> Source:
        index = self._index
        if wheel.night and not index:
            index = self._nightly_index(wheel)
        spec = f"torch=={wheel.version}"
        return Source(spec, pip=(spec, "numpy"), index=index)

    def nearest(self, nightly_only: bool) -> list[Wheel]:
        """Those that the PR's changes fit, by their distance from its base."""
        wheels = self._nightlies_around(self._change.ref.date)
        if not nightly_only:
            oldest = date.today() - _NIGHTLIES_KEPT
            wheels = [wheel for wheel in wheels if wheel.night and wheel.night >= oldest]
        fitting = list(filter(self._fits, sorted(wheels, key=self.distance)[:_NEAREST_TRIED]))
        releases = () if nightly_only else filter(self._fits, self._nearest_releases())
        return sorted([*fitting[:1], *releases], key=self.distance)

    def distance(self, wheel: Wheel) -> int:
        """The commits that only the wheel has, and those that only the PR's base has."""
        span = f"{wheel.commit}...{self._change.ref.commit}"
        return int(self._repository.git("rev-list", "--count", span))

    def around(self, commit: str) -> tuple[Wheel, Wheel, int]:
        """The last nightly without a landed commit, the first with it, and the others between."""
        wheels = self._nightlies_around(self._change.new.date)
        after = next((wheel for wheel in wheels if self._holds(wheel, commit)), None)
        if not after or after == wheels[0]:
            which = "before it" if after else "yet that holds it"
            raise AbtestError(
                f"--prebuilt nightly: the branch `nightly` names no wheel {which}. "
                "Without the flag, both commits are built."
            )
        before = wheels[wheels.index(after) - 1]
        between = self._repository.git("rev-list", "--count", f"{before.commit}..{after.commit}")
        for path in self._change.compiled:
            sides = (self._repository.content(wheel.commit, path) for wheel in (before, after))
            if len(set(sides)) > 1:
                return before, after, int(between) - 1
        raise AbtestError(f"--prebuilt nightly: the PR was reverted before {after} was built.")

    def _holds(self, wheel: Wheel, commit: str) -> bool:
        return self._repository.git("rev-list", "-1", commit, f"^{wheel.commit}") == ""

    def _fits(self, wheel: Wheel) -> bool:
        """By its sources, so that no wheel is downloaded in vain."""
        try:
            self._change.edits(functools.partial(self._repository.content, wheel.commit))
        except DoesNotFit:
            return False
        return True

    def _nightlies_around(self, day: date) -> list[Wheel]:
        """The oldest first."""
        wheels = {}
        for night, named in self._nightly_commits():
            commit = self._repository.commit_of(named) if abs(night - day) <= _NEAR else None
            stated = self._repository.content(commit, "version.txt") if commit else None
            if commit and (version := re.match(rb"\d+\.\d+\.\d+", stated or b"")):
                wheels[night] = Wheel(f"{version[0].decode()}.dev{night:%Y%m%d}", commit, night)
        return [wheels[night] for night in sorted(wheels)]

    def _nightly_commits(self) -> Iterator[tuple[date, str]]:
        for source in self._repository.sources:
            with contextlib.suppress(GitError, CommandFailed):
                if tip := self._repository.refs_at(source, f"refs/heads/{NIGHTLY}"):
                    commit = self._repository.fetch(source, *next(iter(tip.items())))
                    subjects = self._repository.git("log", "--format=%s", commit)
                    for night, named in _NIGHTLY_SUBJECT.findall(subjects):
                        yield date.fromisoformat(night), named
                    return

    def _nearest_releases(self) -> list[Wheel]:
        with contextlib.suppress(CommandFailed):  # The tags from an earlier fetch will do.
            self._repository.fetch_tags("v2.*")
        tags = self._repository.git("tag", "--list", "--sort=version:refname", "v2.*").split()
        # Each series has one point at which it left main, so its last release stands for it.
        latest = {found[1]: tag for tag in tags if (found := _RELEASE_TAG.fullmatch(tag))}
        wheels = [Wheel(tag[1:], str(self._repository.commit_of(tag))) for tag in latest.values()]
        return sorted(wheels, key=self.distance)[:_NEAREST_TRIED]

    def _nightly_index(self, wheel: Wheel) -> str:
        """From the commit of main that the wheel was built from, never from the PR."""
        settings = "\n".join(map(Project(self._repository, wheel.commit).text, _SETTINGS))
        index, cuda = _NIGHTLY_INDEX.search(settings), _USUAL_CUDA.search(settings)
        if not index or (self._wants_gpu and not cuda):
            raise AbtestError("The repository does not name its nightly index: give --ref-index.")
        return f"{index[1]}/cu{cuda[1]}{cuda[2]}" if self._wants_gpu and cuda else f"{index[1]}/cpu"
