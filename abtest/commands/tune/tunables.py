"""A workload's options, and the candidates that `tune` makes of them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case
from abtest.model.records import NEW
from abtest.workloads.located import located
from abtest.workloads.sampling import DEFAULT_MAX_NUMEL, Genome
from abtest.workloads.workload import Workload

THREADS = "threads"
"""An option of this name also widens the lane."""

Candidate = Mapping[str, Any]


@dataclass(frozen=True)
class Tunable:
    """One input shape of a workload that has options."""

    workload: Workload
    case: Case
    """With the options at their defaults."""

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: self.case.params[name] for name in self.workload.options}

    @property
    def shape(self) -> dict[str, Any]:
        options = self.workload.options
        return {name: value for name, value in self.case.params.items() if name not in options}

    def choices(self, name: str) -> Sequence[Any]:
        if name in self.workload.fixed:
            return [self.case.params[name]]
        values = self.workload.options[name]
        if name == THREADS and self.case.device == "cpu":
            return [count for count in values if count <= self.case.threads]
        return list(values)

    @property
    def lacks_cores(self) -> bool:
        """Whether some of the thread counts to try are more than the lane has."""
        if THREADS not in self.workload.options or THREADS in self.workload.fixed:
            return False
        return len(self.choices(THREADS)) < len(self.workload.options[THREADS])

    def still_offers(self, candidate: Candidate) -> bool:
        """Whether the suite does, whatever `--param` holds still."""
        options = self.workload.options
        if candidate.keys() != options.keys():
            return False
        return all(candidate[name] in options[name] for name in options) and self.allows(candidate)

    def draw(self, rng: random.Random) -> Genome:
        return tuple((rng.random(),) for _ in self.workload.options)

    def build(self, genome: Genome) -> Candidate | None:
        """None if a constraint rules it out."""
        candidate = {}
        for name, gene in zip(self.workload.options, genome, strict=True):
            values = self.choices(name)
            candidate[name] = values[int(gene[0] * len(values))]
        return candidate if self.allows(candidate) else None

    def allows(self, candidate: Candidate) -> bool:
        given = {"device": self.case.device, "max_numel": DEFAULT_MAX_NUMEL, "fixed": ()}
        variables = {**given, **self.case.params, **candidate}
        on_options = (rule for rule in self.workload.constraints if rule.names & candidate.keys())
        with located(f"Workload {self.workload.name!r}"):
            return all(rule(variables) for rule in on_options)

    def genome_of(self, options: Candidate) -> Genome | None:
        """What it leaves out is at its default. None if a value is not among the choices."""
        genes = []
        for name, default in self.defaults.items():
            spelled = [str(value) for value in self.choices(name)]
            if (value := str(options.get(name, default))) not in spelled:
                return None
            genes.append(((spelled.index(value) + 0.5) / len(spelled),))
        return tuple(genes)

    def can_start_from(self, start: Candidate) -> bool:
        if not start.keys() <= self.defaults.keys():
            return False
        genome = self.genome_of(start)
        return bool(genome and self.build(genome))

    def case_of(self, candidate: Candidate) -> Case:
        """The defaults on ref, and the candidate on new."""
        return replace(self.case, variants={NEW: dict(candidate)})


def tunable(workload: Workload, case: Case, cores: int) -> Tunable:
    if THREADS in workload.options and case.device == "cpu":
        counts = workload.options[THREADS]
        if not all(type(count) is int and count > 0 for count in counts):
            raise AbtestError(f"Workload {workload.name!r}: the option threads takes counts.")
        usable = [count for count in counts if count <= cores]
        case = replace(case, threads=max([case.params[THREADS], *usable]))
    return Tunable(workload, case)


def check_tunable(workloads: Sequence[Workload]) -> None:
    for workload in workloads:
        if workload.options and workload.side_code:
            raise AbtestError(
                f"Workload {workload.name!r} cannot be tuned: its sides run different code. "
                "Give it one `setup` and one `stmt`."
            )
        if workload.options and not workload.timed:
            raise AbtestError(f"Workload {workload.name!r} cannot be tuned: it is not timed.")


def check_starts(starts: Sequence[Candidate], tunables: Sequence[Tunable]) -> None:
    names = {name for shape in tunables for name in shape.workload.options}
    for start in starts:
        if unknown := start.keys() - names:
            name = min(unknown)
            raise AbtestError(f"--start: there is no option {name!r}.{suggestion(name, names)}")
        if not any(shape.can_start_from(start) for shape in tunables):
            shown = ",".join(f"{name}={value}" for name, value in start.items())
            raise AbtestError(f"--start {shown}: the options' choices or constraints rule it out.")
