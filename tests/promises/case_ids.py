"""The ids of cases, as `--dry-run` lists them. Stored runs and histories are keyed by them."""

import hashlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

from tests.gpu import fake_nvml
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
    "the catalog on a GPU": ["--op-collection", "all", "--device", "cuda"],
    "recorded calls on a GPU": ["--shapes", INPUTS / "net.txt", "--device", "cuda"],
}
FOREIGN_SUITES = {"an asv suite": "asv_suite", "pytest tests": "pytest_suite"}
_IN_A_FOREIGN_ID = ("workload", "setup", "stmt", "params", "device", "threads", "host")


def ids_of(selection, envs):
    """For each workload, its one id, or a digest of them all."""
    if selection in FOREIGN_SUITES:
        return _foreign_ids(INPUTS / FOREIGN_SUITES[selection] / "speed.py")
    flags = ["--ref", envs[0], "--new", envs[1], *SELECTIONS[selection], "--dry-run"]
    with mock.patch.dict(os.environ, _with_a_gpu(), COLUMNS="1000"):
        outcome = command(*flags) if "--device" in flags else command(*flags, "--device", "cpu")
    assert outcome.code == 0, outcome.text
    ids = {}
    for case_id, workload in re.findall(r"\b([0-9a-f]{12}) (?:cpu|cuda) (\S+)", outcome.text):
        ids.setdefault(workload, []).append(case_id)
    return {workload: _in_short(sorted(found)) for workload, found in ids.items()}


def _with_a_gpu():
    folder = Path("fake").absolute()
    folder.mkdir(exist_ok=True)
    shutil.copy(fake_nvml.__file__, folder / "pynvml.py")
    (folder / "gpus.json").write_text(json.dumps([{"uuid": "GPU-00ab"}]))
    gpus = str(folder / "gpus.json")
    return {"PYTHONPATH": str(folder), "FAKE_NVML": gpus, "CUDA_VISIBLE_DEVICES": "0"}


def _foreign_ids(source):
    """Such an id depends on where the suite lies. These are the ids that it would have in /suite."""
    folder = Path(source.parent.name).resolve()
    folder.mkdir()
    shutil.copy(source, folder / "test_speed.py")
    sides = ["--ref", sys.executable, "--new", sys.executable, "--device", "cpu"]
    run = folder.with_suffix(".run")
    outcome = command(*sides, "--suite", folder, "--budget", "1", "--out", run, "--json", "-")
    cases = [json.loads(line) for line in (run / "cases.jsonl").read_text().splitlines()]
    assert {_id_of(case) for case in cases} == {case["id"] for case in outcome.json["cases"]}
    ids = {}
    for case in cases:
        moved = case | {"host": case["host"].replace(str(folder), "/suite")}
        ids.setdefault(case["workload"], []).append(_id_of(moved))
    return {workload: _in_short(sorted(found)) for workload, found in ids.items()}


def _id_of(case):
    content = {key: case[key] for key in _IN_A_FOREIGN_ID if case.get(key)}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def _in_short(ids):
    if len(ids) == 1:
        return ids[0]
    return f"{len(ids)}x{hashlib.sha256(' '.join(ids).encode()).hexdigest()[:8]}"
