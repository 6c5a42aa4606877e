"""The comparisons of `bisect --packages`: the two environments, and then ref against mixes."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from abtest.bisection.following import Results
from abtest.bisection.package_search import Blame, Names, PackageSearch
from abtest.bisection.results import Culprit, Moved, Packages
from abtest.bisection.steps import Steps
from abtest.environments.find import at_path
from abtest.environments.mixes import mixed
from abtest.environments.upgrades import Upgrade, upgrades_between
from abtest.errors import AbtestError
from abtest.model.records import NEW, REF
from abtest.model.results import Result
from abtest.options.groups import BuildOptions

_NAMED_IN_A_MIX = 3


class PackageSteps(Steps):
    def _begin(self, ends: Result) -> None:
        self._ref, self._new = (
            at_path(Path(ends.environments[side]["prefix"]), ends.environments[side]["name"])
            for side in (REF, NEW)
        )
        self._upgrades = upgrades_between(self._ref, self._new)
        if not self._upgrades:
            raise AbtestError(f"{self._ref.name} and {self._new.name} have the same packages.")
        self.searched = len(self._upgrades)
        self._mixes: dict[str, list[Upgrade]] = {}
        # Both exist by now, and nothing more is installed.
        self._options = self._options.without(BuildOptions.flags())
        self._specs[self._folder.versions[0]] = str(self._ref.prefix)

    def _within(self, line: Sequence[str], ends: Results, metric: str) -> Iterator[Culprit]:
        def compare(names: Names, case_ids: Sequence[str], confirming: bool) -> Results:
            self._mixes[version := _named(names)] = [self._upgrades[n] for n in sorted(names)]
            return self._compare(metric, line[0], version, case_ids, confirming)

        for blame in PackageSearch(self._upgrades, compare, metric).search(ends):
            yield self._culprit(blame, line[0], metric)

    @contextlib.contextmanager
    def _spec_of(self, version: str) -> Iterator[str]:
        if version in self._specs:
            yield self._specs[version]
            return
        upgrades = self._mixes[version]
        with mixed(self._ref, self._new, upgrades, self._folder.path, self._listener) as prefix:
            yield str(prefix)

    def _shown(self, version: str) -> str:
        if version in self._specs:
            return super()._shown(version)
        names = [upgrade.name for upgrade in self._mixes[version]]
        return (
            f"the new {', '.join(names)}"
            if len(names) <= _NAMED_IN_A_MIX
            else f"{len(names)} upgrades"
        )

    def _culprit(self, blame: Blame, ref: str, metric: str) -> Culprit:
        parts = [[self._moved(name) for name in sorted(part)] for part in blame.parts]
        undone = (self._upgrades[name] for name in sorted(blame.to_undo))
        packages = Packages(
            parts=parts,
            pins=[upgrade.ref.pin for upgrade in undone if upgrade.ref],
            to_remove=[name for name in sorted(blame.to_undo) if not self._upgrades[name].ref],
            is_undone=blame.is_undone,
        )
        blamed = [self._upgrades[moved.name] for part in parts for moved in part]
        name = " ".join(each.new.pin if each.new else f"no {each.name}" for each in blamed)
        kind = "culprit" if blame.is_confirmed else "unclear"
        return Culprit(kind, ref, [name], blame.cases, metric, packages)

    def _moved(self, name: str) -> Moved:
        ref, new = self._upgrades[name].ref, self._upgrades[name].new
        return Moved(name, ref.version if ref else None, new.version if new else None)


def _named(names: Names) -> str:
    return "+".join(["ref", *sorted(names)])
