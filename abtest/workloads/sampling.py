"""Draw cases from a workload's space. Nothing is allocated: a case is plain data."""

import itertools
import json
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from abtest.model.case import Case, Check
from abtest.options import values
from abtest.workloads.expressions import Expression
from abtest.workloads.located import located
from abtest.workloads.params import (
    Choice,
    Derived,
    EmptyRange,
    Fixed,
    Permutation,
    Range,
    Repeat,
    Split,
)
from abtest.workloads.tensor_specs import tensor_spec
from abtest.workloads.workload import Workload

DEFAULT_CASES = 24
DEFAULT_MAX_NUMEL = 32 * 2**20
LARGEST_FULL_SPACE = 256
_MISSES_IN_A_ROW = 5000
_GENE_LENGTHS = {Range: 2, Split: 9, Permutation: 5, Repeat: 9}

Genome = tuple[tuple[float, ...], ...]
"""For each parameter, the numbers in [0, 1) that drew it. Searches vary these."""


@dataclass(frozen=True)
class Draw:
    cases: int | None = None
    seed: int = 0
    max_numel: int | None = None


def _with_workload_limits(draw: Draw, workload: Workload) -> Draw:
    return Draw(draw.cases or workload.cases, draw.seed, draw.max_numel or workload.max_numel)


def draw_cases(workload: Workload, draw: Draw, device: str) -> list[Case]:
    """A small all-choice space in full, or else a sample. Asking for more only adds cases."""
    return [case for case, _ in draw_with_genomes(workload, draw, device)]


def draw_with_genomes(
    workload: Workload, draw: Draw, device: str, lenient: bool = False
) -> list[tuple[Case, Genome]]:
    """If `lenient`, a draw on which one of the suite's expressions fails is passed over."""
    draw = _with_workload_limits(draw, workload)
    space = full_space(workload, draw)
    wanted = len(space) or draw.cases or DEFAULT_CASES
    case_at = _case_if_valid if lenient else _case_at
    cases: dict[str, tuple[Case, Genome]] = {}
    misses = 0
    rng = random.Random(f"{draw.seed} {workload.name}")
    with located(f"Workload {workload.name!r}"):
        for positions in space or _points(len(workload.params), rng):
            genes = [_Gene([position], rng) for position in positions]
            case = case_at(workload, genes, draw, device)
            is_new = case is not None and case.id not in cases
            misses = 0 if is_new else misses + 1
            if case:
                cases[case.id] = (case, tuple(tuple(gene.numbers) for gene in genes))
            if len(cases) == wanted or (misses > _MISSES_IN_A_ROW and not space):
                break
        if not cases:
            limits = "its ranges, its constraints"
            if workload.fixed:
                limits += ", --param"
            raise ValueError(f"no case meets {limits} and --max-numel")
    return list(cases.values())


def case_of(workload: Workload, genome: Genome, draw: Draw, device: str) -> Case | None:
    """None if the workload's ranges or constraints rule it out."""
    spare = random.Random(0)
    genes = [_Gene(list(numbers), spare) for numbers in genome]
    return _case_if_valid(workload, genes, _with_workload_limits(draw, workload), device)


def random_genome(workload: Workload, rng: random.Random) -> Genome:
    lengths = (_GENE_LENGTHS.get(type(param), 1) for param in workload.params.values())
    return tuple(tuple(rng.random() for _ in range(length)) for length in lengths)


class _Gene:
    """One parameter's dice: the numbers that it has, and then fresh ones, which it keeps."""

    def __init__(self, numbers: list[float], more: random.Random) -> None:
        self.numbers, self._more, self._used = numbers, more, 0

    def random(self) -> float:
        if self._used == len(self.numbers):
            self.numbers.append(self._more.random())
        self._used += 1
        return self.numbers[self._used - 1]


def full_space(workload: Workload, draw: Draw) -> list[tuple[float, ...]]:
    """The position of every combination, if there are only choices and few enough."""
    limit = draw.cases or workload.cases or LARGEST_FULL_SPACE
    axes = []
    for param in workload.params.values():
        if isinstance(param, Fixed) and isinstance(param.instead_of, Range):
            param = param.given
        if isinstance(param, Derived):
            axes.append([0.0])
        elif isinstance(param, Choice):
            edges = zip(itertools.accumulate(param.weights), param.weights, strict=True)
            total = sum(param.weights)
            axes.append([(edge - weight / 2) / total for edge, weight in edges if weight])
        else:
            return []
    return list(itertools.product(*axes)) if math.prod(map(len, axes)) <= limit else []


def _points(dimensions: int, rng: random.Random) -> Iterator[tuple[float, ...]]:
    """A shifted Kronecker sequence: any prefix of it covers each parameter's range evenly."""
    primes = (n for n in itertools.count(2) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    axes = [(rng.random(), math.sqrt(next(primes))) for _ in range(dimensions)]
    for index in itertools.count():
        yield tuple((shift + index * step) % 1 for shift, step in axes)


def _case_if_valid(
    workload: Workload, genes: Sequence[_Gene], draw: Draw, device: str
) -> Case | None:
    try:
        return _case_at(workload, genes, draw, device)
    except ValueError:
        return None


def _case_at(workload: Workload, genes: Sequence[_Gene], draw: Draw, device: str) -> Case | None:
    max_numel = draw.max_numel or DEFAULT_MAX_NUMEL
    variables = {"max_numel": max_numel, "device": device, "fixed": workload.fixed}
    for (name, param), gene in zip(workload.params.items(), genes, strict=True):
        try:
            variables[name] = param.draw(gene.random(), gene, variables)
        except EmptyRange:
            return None
        except ValueError as error:
            raise ValueError(f"parameter {name!r}: {error}") from error
    if not all(constraint(variables) for constraint in workload.constraints):
        return None
    tensors = {}
    for name, expressions in workload.tensors.items():
        tensors[name] = tensor_spec(name, expressions, variables)
    sizes = [variables.get("numel"), *(tensor.numel for tensor in tensors.values())]
    if draw.max_numel and any(isinstance(n, int) and n > draw.max_numel for n in sizes):
        return None
    shown = {name: variables[name] for name in workload.params if not name.startswith("_")}
    try:
        params = json.loads(json.dumps(shown))
    except TypeError as error:
        raise ValueError(f"a parameter is not plain data: {error}") from error

    def number(expression: Expression | None) -> float | None:
        return values.number(expression(variables)) if expression else None

    check = Check(
        code=workload.check_code,
        rtol=workload.rtol,
        atol=workload.atol,
        slack=number(workload.slack) or 1.0,
        exact=workload.exact,
        terms=number(workload.terms),
        tf32=workload.tf32,
    )
    return Case(
        workload=workload.name,
        setup=workload.setup,
        stmt=workload.stmt,
        side_code=workload.side_code,
        metrics=workload.metrics,
        timed=workload.timed,
        whole_process=workload.whole_process,
        params=params,
        tensors=tensors,
        device=device,
        restore=workload.restore,
        mutates=workload.mutates,
        requires=workload.requires,
        threshold=workload.threshold,
        flops=number(workload.flops),
        bytes=number(workload.bytes),
        check=check if workload.checked else None,
    )
