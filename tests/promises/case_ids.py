"""The ids of cases, as `--dry-run` lists them. Stored runs and histories are keyed by them."""

import hashlib
import os
import re
from pathlib import Path
from unittest import mock

from tests.promises.stage import command

INPUTS = Path(__file__).parent / "inputs"
SELECTIONS = {
    "the default": [],
    "the catalog": ["--op-collection", "all"],
    "the catalog with seed 7": ["--op-collection", "all", "--seed", "7", "--cases", "4"],
    "the ci collection": ["--op-collection", "ci"],
    "narrowed": ["--op", "topk,std", "--dtype", "fp64", "--max-numel", "64Ki", "--param", "k=4"],
    "backward, and a model": [
        *("--op", "matmul,softmax,conv2d", "--model", "models:net"),
        *("--mode", "fwd,bwd,fwd_bwd", "--cases", "4"),
    ],
    "a statement, a suite and recorded calls": [
        *("--setup", "x = [2, 1]", "--stmt", "x.sort()", "--restore", "x.reverse()"),
        *("--suite", INPUTS / "suite.toml"),
        *("--shapes", INPUTS / "net.txt", "--shapes", INPUTS / "trace.json"),
    ],
    "recorded calls, recast": ["--shapes", INPUTS / "net.txt", "--dtype", "bf16"],
}


def ids_of(selection, envs):
    """For each workload, its one id, or a digest of them all."""
    sides = ["--ref", envs[0], "--new", envs[1], "--device", "cpu"]
    with mock.patch.dict(os.environ, COLUMNS="1000"):
        outcome = command(*sides, *SELECTIONS[selection], "--dry-run")
    assert outcome.code == 0, outcome.text
    ids = {}
    for case_id, workload in re.findall(r"\b([0-9a-f]{12}) cpu (\S+)", outcome.out + outcome.err):
        ids.setdefault(workload, []).append(case_id)
    return {workload: _in_short(sorted(found)) for workload, found in ids.items()}


def _in_short(ids):
    if len(ids) == 1:
        return ids[0]
    return f"{len(ids)}x{hashlib.sha256(' '.join(ids).encode()).hexdigest()[:8]}"
