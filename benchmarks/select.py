"""Choose 0 to 10 of 100 templates for 500 shapes, on modelled and on unstructured times.

With --methods, set the search beside `scipy.optimize.milp`, under one limit of CPU time.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import optimize

from abtest.commands.select.logs import TRITON_FIELDS, read_template_log
from abtest.commands.select.search import CurveSearch
from abtest.commands.select.subsets import branching, programs
from benchmarks.common import output_of, print_header, print_row

SHAPES, TEMPLATES, MULTIPROCESSORS = 500, 100, 132
SIZES = range(11)
NOISES = {"tiles-3": 0.03, "tiles-10": 0.1, "tiles-30": 0.3}
SPACE = list(itertools.product(*[(16, 32, 64, 128, 256)] * 2, (32, 64, 128), (2, 3, 4, 5), (4, 8)))
WALL_AT_START, CPU_AT_START = time.perf_counter(), time.process_time()


def tile_times(rng, shapes, templates, noise):
    """Tiles run in waves, each bound by its arithmetic or by its loads. The library comes last."""
    m, k, n = shapes.T[:, :, None]
    block_m, block_n, block_k, stages, warps = templates.T
    waves = np.ceil(np.ceil(m / block_m) * np.ceil(n / block_n) / MULTIPROCESSORS)
    arithmetic = 2 * block_m * block_n * block_k / (5e9 * warps / (warps + 2))
    loads = 2 * (block_m + block_n) * block_k / 6e7 + 4e-4 / stages
    times = 0.004 + waves * (np.ceil(k / block_k) + stages) * np.maximum(arithmetic, loads)
    library = times.min(axis=1) * rng.uniform(0.95, 1.6, len(shapes))
    times = np.column_stack([times, library])
    return times * rng.lognormal(0, noise, times.shape)


def make_log(kind, seed):
    rng = np.random.default_rng(seed)
    templates = rng.permutation(SPACE)[:TEMPLATES]
    sizes = np.unique(8 * np.round(2 ** rng.uniform(1, 10, (2 * SHAPES, 3))).astype(int), axis=0)
    shapes = rng.permutation(sizes)[:SHAPES]
    if kind == "uniform":
        times = rng.uniform(0.01, 1, (SHAPES, TEMPLATES + 1))
    else:
        times = tile_times(rng, shapes, templates, NOISES[kind])
    options = [dict(zip(TRITON_FIELDS, values, strict=True)) for values in templates.tolist()]
    entries = []
    for shape, (*triton_times, library) in zip(shapes.tolist(), times.tolist(), strict=True):
        rows = [
            {"type": "triton", "time": triton_time, **fields}
            for triton_time, fields in zip(triton_times, options, strict=True)
        ]
        entries += [{"invoke": str(tuple(shape))}] * int(rng.integers(1, 20))
        entries.append({str(tuple(shape)): [{"type": "cublas", "time": library}, *rows]})
    return entries


class WithoutEnumeration(CurveSearch):
    """Branches until one template is left to choose."""

    def improve(self):
        with mock.patch.object(branching, "_MOST_READS", 0):
            super().improve()


class MilpAlone(CurveSearch):
    """The same columns, first sets and restarts as `select`, and then only HiGHS."""

    def _steps(self):
        yield from (self._swap, self._shake)
        yield from itertools.repeat(self._solve_at_length)

    def _swap(self, size):
        super()._swap(size)
        if size == 1:  # Swapping has tried every template, so HiGHS is spared this proof.
            self._raise_bound(size, self._totals[size])

    def _remainder(self, size):
        return list(range(self._costs.width)), self._finite(size)

    def _solve_at_length(self, size):
        """With the share of the time that branching gets."""
        target = self._totals[size]
        columns, costs = self._remainder(size)
        found = cheapest_set_below(costs, size, target, self._seconds_left() * 3 / 4)
        if found.columns is not None:
            self._offer(tuple(columns[column] for column in found.columns))
        self._raise_bound(size, min(found.bound, target))


class MilpAfterBounds(MilpAlone):
    """All of `select` but its branching: HiGHS gets whatever the Lagrangian bound leaves."""

    def _steps(self):
        yield from (self._swap, self._relax, self._solve_program, self._shake)
        yield from itertools.repeat(self._solve_at_length)

    def _remainder(self, size):
        target, relaxed = self._totals[size], self._relaxed[size]
        contenders = relaxed.contenders(target)
        return contenders, self._costs.only(contenders).capped(relaxed.ceilings(target))


METHODS = {
    "select": CurveSearch,
    "no-enumeration": WithoutEnumeration,
    "bounds-and-milp": MilpAfterBounds,
    "milp": MilpAlone,
}


def cheapest_set_below(costs, size, target, cpu_seconds):
    """`milp` takes no starting set, but it passes a cut-off on to HiGHS, with a warning."""
    above_least = target * (1 + 1e-6) - costs.matrix.min(axis=1).sum()
    cutoff = above_least * programs._SCALED_TARGET / target
    milp = optimize.milp

    def milp_with_cutoff(*arguments, options, **keywords):
        return milp(*arguments, options={**options, "objective_bound": cutoff}, **keywords)

    with mock.patch.object(optimize, "milp", milp_with_cutoff), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unrecognized options")
        return programs.cheapest_set(costs, size, target, cpu_seconds * wall_per_cpu_second())


def wall_per_cpu_second():
    """Since this program's imports. HiGHS reads the wall clock, so a busy core would rob it."""
    return (time.perf_counter() - WALL_AT_START) / (time.process_time() - CPU_AT_START)


def in_process(program, cpu_seconds):
    """Here its CPU time counts, and HiGHS keeps its answer even when it overruns."""
    return program(cpu_seconds * wall_per_cpu_second())


def proven_and_gaps(gaps):
    """Two cells, from each N's gap."""
    unproven = [f"N={n}: {gap:.2%}" for n, gap in gaps.items() if gap]
    return f"{len(gaps) - len(unproven)}/{len(gaps)}", ", ".join(unproven) or "-"


def time_command(paths, seconds):
    print_header("times", "seconds", "proven optimal", "gaps of the rest")
    for path in paths:
        command = [sys.executable, "-m", "abtest", "select", path, "--time-limit", seconds]
        start = time.monotonic()
        output = output_of([*command, "--json"], stderr=subprocess.DEVNULL)
        took = time.monotonic() - start
        gaps = {solution["n"]: solution["gap"] for solution in json.loads(output)["solutions"]}
        print_row(path.stem, f"{took:.1f}", *proven_and_gaps(gaps))


def compare_methods(paths, methods, seconds):
    print_header("times", "method", "CPU seconds", "sum of totals", "proven optimal", "gaps")
    for path in paths:
        log = read_template_log(path)
        for method in methods:
            start = time.process_time()
            with mock.patch.object(time, "monotonic", time.process_time):
                search = METHODS[method](log, SIZES, seconds, in_process)
                search.improve()
            took = time.process_time() - start
            solutions = search.solutions()
            total = sum(solution.total_time or 0 for solution in solutions)
            gaps = {solution.n: solution.gap for solution in solutions}
            print_row(path.stem, method, f"{took:.2f}", f"{total:.8g}", *proven_and_gaps(gaps))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = [*NOISES, "uniform"]
    parser.add_argument("--kinds", nargs="*", choices=kinds, default=kinds)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--logs", nargs="+", type=Path, default=[], help="real logs to add")
    parser.add_argument("--methods", nargs="*", choices=METHODS, help="with no names, all")
    parser.add_argument("--time-limit", type=float, default=25)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = list(asked.logs)
        for kind, seed in itertools.product(asked.kinds, asked.seeds):
            path = Path(folder, f"{kind}, seed {seed}.json")
            path.write_text(json.dumps(make_log(kind, seed), indent=4))
            paths.append(path)
        if asked.methods is None:
            time_command(paths, asked.time_limit)
        else:
            compare_methods(paths, asked.methods or list(METHODS), asked.time_limit)


if __name__ == "__main__":
    main()
