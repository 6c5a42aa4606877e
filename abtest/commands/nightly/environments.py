"""The environments of a nightly job: whose fault a failure is, which are kept, and which go."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from abtest.bench.places import hardware_for
from abtest.commands.nightly.state import State, Version
from abtest.environments import cleanup, managed
from abtest.environments.create import create_environments
from abtest.environments.environment import Environment
from abtest.environments.find import find_environment
from abtest.environments.plan import check_existing, plan_specs
from abtest.errors import AbtestError, BuildError, EnvironmentNotMade
from abtest.model.records import NEW, REF
from abtest.options.groups import BuildOptions
from abtest.options.run import RunOptions
from abtest.system.files import digest
from abtest.system.listener import Listener

Pair = Mapping[str, Version]


class NightEnvironments:
    def __init__(self, state: State, listener: Listener) -> None:
        self._state, self._listener = state, listener
        self._start = f"nightly-{state.key}-"
        self._stand_ins: dict[str, Environment] = {}

    def options_for(self, pair: Pair, options: RunOptions) -> RunOptions:
        options = options.changed(
            ref=pair[REF].spec,
            new=pair[NEW].spec,
            ref_index=index_of(pair[REF], options.building),
            new_index=index_of(pair[NEW], options.building),
        )
        if not any(map(self.stands_in, pair.values())):
            return options
        made = {side: str(found.prefix) for side, found in self._made(pair, options).items()}
        return options.without(("with_", "ref_index", "new_index")).changed(**made)

    def _made(self, pair: Pair, options: RunOptions) -> dict[str, Environment]:
        kept = {s: self._stand_ins[v.spec] for s, v in pair.items() if self.stands_in(v)}
        specs = {side: version.spec for side, version in pair.items() if side not in kept}
        wants_gpu = bool(hardware_for(options.placement).gpus)
        plan = plan_specs(specs, options.building, wants_gpu, self._listener)
        check_existing(plan, options.building)
        plan.existing |= kept
        return create_environments(plan, options.building.build, self._listener)

    def to_blame(self, error: EnvironmentNotMade, pair: Pair, options: RunOptions) -> Version:
        if isinstance(error, BuildError) and error.side:
            return pair[error.side]
        if self.stands_in(pair[REF]):
            return pair[NEW]
        try:
            alone = options.changed(new_index=index_of(pair[NEW], options.building))
            self.claim(pair[NEW].spec, self._made({NEW: pair[NEW]}, alone)[NEW].prefix)
        except EnvironmentNotMade:
            return pair[NEW]
        return pair[REF]

    def fall_back(self, version: Version) -> bool:
        """On the environment that was kept for it, since indexes drop their old builds."""
        if self.stands_in(version) or not (name := self._latest(version.spec)):
            return False
        self._stand_ins[version.spec] = find_environment(name)
        return True

    def stands_in(self, version: Version) -> bool:
        return version.spec in self._stand_ins

    def claim(self, spec: str, prefix: Path) -> None:
        """A name keeps `abtest env prune` off it, and says that it is this job's to remove."""
        if prefix.parent == managed.folder().resolve() and (record := managed.read_record(prefix)):
            managed.give_name(f"{self._start}{digest(spec)}-{prefix.name}", record)

    def _latest(self, spec: str) -> str | None:
        names = (n for n in managed.all_names() if n.startswith(f"{self._start}{digest(spec)}-"))
        used = {name: record.last_used for name in names if (record := managed.whole_record(name))}
        return max(used, key=used.__getitem__, default=None)

    def prune(self) -> None:
        """A version is made anew whenever a dependency moves, and only the latest is kept."""
        needed = set(map(self._latest, self._state.needed))
        for name in managed.all_names():
            if name.startswith(self._start) and name not in needed:
                with contextlib.suppress(AbtestError):  # It is in use, and will go another night.
                    cleanup.remove_with_build(name)


def index_of(version: Version, building: BuildOptions) -> str | None:
    return building.new_index if version.night else building.ref_index
