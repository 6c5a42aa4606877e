"""Choose 0 to 10 of 100 templates for 500 shapes, on modelled and on unstructured times."""

import argparse
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from abtest.commands.select.logs import TRITON_FIELDS
from benchmarks.common import output_of, print_header, print_row

SHAPES, TEMPLATES, MULTIPROCESSORS = 500, 100, 132
NOISES = {"tiles-3": 0.03, "tiles-10": 0.1, "tiles-30": 0.3}
SPACE = list(itertools.product(*[(16, 32, 64, 128, 256)] * 2, (32, 64, 128), (2, 3, 4, 5), (4, 8)))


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
    options = [dict(zip(TRITON_FIELDS, each, strict=True)) for each in templates.tolist()]
    entries = []
    for shape, (*own, library) in zip(shapes.tolist(), times.tolist(), strict=True):
        rows = [{"type": "triton", "time": t, **o} for t, o in zip(own, options, strict=True)]
        entries += [{"invoke": str(tuple(shape))}] * int(rng.integers(1, 20))
        entries.append({str(tuple(shape)): [{"type": "cublas", "time": library}, *rows]})
    return entries


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = [*NOISES, "uniform"]
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    asked = parser.parse_args()
    print_header("times", "seed", "seconds", "proven optimal", "gaps of the rest")
    for kind, seed in itertools.product(asked.kinds, asked.seeds):
        with tempfile.TemporaryDirectory() as folder:
            log, out = Path(folder, "log.json"), Path(folder, "out.json")
            log.write_text(json.dumps(make_log(kind, seed), indent=4))
            start = time.monotonic()
            output_of([sys.executable, "-m", "abtest", "select", log, "--json", out])
            seconds = time.monotonic() - start
            solutions = json.loads(out.read_text())["solutions"]
        gaps = [f"N={each['n']}: {each['gap']:.2%}" for each in solutions if not each["optimal"]]
        proven = f"{len(solutions) - len(gaps)}/{len(solutions)}"
        print_row(kind, seed, f"{seconds:.1f}", proven, ", ".join(gaps) or "-")


if __name__ == "__main__":
    main()
