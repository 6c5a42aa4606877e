"""A workload's options, and the candidates that `tune` makes of them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case
from abtest.model.records import NEW
from abtest.workloads.sampling import DEFAULT_MAX_NUMEL, Genome
from abtest.workloads.suite import located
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
        return {k: v for k, v in self.case.params.items() if k not in self.workload.options}

    def choices(self, name: str) -> Sequence[Any]:
        if name in self.workload.fixed:
            return [self.case.params[name]]
        fits = name != THREADS or self.case.device != "cpu"
        return [v for v in self.workload.options[name] if fits or v <= self.case.threads]

    @property
    def lacks_cores(self) -> bool:
        counts = () if THREADS in self.workload.fixed else self.workload.options.get(THREADS, ())
        return bool(counts) and len(self.choices(THREADS)) < len(counts)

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
        axes = {name: self.choices(name) for name in self.workload.options}
        pairs = zip(axes.items(), genome, strict=True)
        candidate = {name: values[int(gene[0] * len(values))] for (name, values), gene in pairs}
        return candidate if self.allows(candidate) else None

    def allows(self, candidate: Candidate) -> bool:
        given = {"device": self.case.device, "max_numel": DEFAULT_MAX_NUMEL, "fixed": ()}
        variables = {**given, **self.case.params, **candidate}
        own = (rule for rule in self.workload.constraints if rule.names & candidate.keys())
        with located(f"Workload {self.workload.name!r}"):
            return all(rule(variables) for rule in own)

    def genome_of(self, options: Candidate) -> Genome | None:
        """What it leaves out is at its default. None if a value is not among the choices."""
        genes = []
        for name, default in self.defaults.items():
            spelled = [str(value) for value in self.choices(name)]
            if (value := str(options.get(name, default))) not in spelled:
                return None
            genes.append(((spelled.index(value) + 0.5) / len(spelled),))
        return tuple(genes)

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


def check_starts(starts: Sequence[Candidate], tunables: Sequence[Tunable]) -> None:
    names = {name for each in tunables for name in each.workload.options}
    for start in starts:
        for name in sorted(start.keys() - names):
            raise AbtestError(f"--start: there is no option {name!r}.{suggestion(name, names)}")
        genomes = ((t, t.genome_of(start)) for t in tunables if start.keys() <= t.defaults.keys())
        if not any(genome and each.build(genome) for each, genome in genomes):
            shown = ",".join(f"{name}={value}" for name, value in start.items())
            raise AbtestError(f"--start {shown}: the options' choices or constraints rule it out.")
