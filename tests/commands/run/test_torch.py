"""On the two real torch builds of the demo."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.conftest import abtest

COMPARE = """
import json, pickle, torch.utils.benchmark as benchmark
measurements = pickle.load(open("run/measurements.pkl", "rb"))
assert all(type(m) is benchmark.Measurement for m in measurements)
merged = benchmark.Measurement.merge(measurements)
assert "sort" in str(benchmark.Compare(merged))
print(json.dumps([len(measurements), [(m.env, m.median) for m in merged], measurements[0].metadata]))
"""
TIMER = """
import pickle, sys, numpy, torch, torch.utils.benchmark as benchmark
name, seconds = sys.argv[1], float(sys.argv[2])
timer = benchmark.Timer(f"time.sleep(s)", "import time", globals={"s": seconds}, label="nap", env=name)
with open(name, "wb") as file:
    for _ in range(4):
        measurement = timer.timeit(3)
        measurement.metadata = {"dtype": torch.float32, "shape": torch.Size([2, 3]), "k": numpy.int64(7)}
        measurement.median
        pickle.dump(measurement, file)
"""
INPUTS = """
[[workload]]
name = "inputs"
setup = '''
import hashlib, torch
data = x.contiguous().view(torch.uint8).numpy().tobytes()
facts = dtype, x.stride(), hashlib.sha256(data).hexdigest()[:8], len(x.unique()) > 200
print(torch.__version__, *facts, file=open("seen", "a"), flush=True)
'''
stmt = "x.sum()"
params.dtype = ["int8", "bfloat16", "float32", "float64"]
tensors.x = { shape = [300, 7, 100], dtype = "dtype", steps = [1, 3, 2], layout = [2, 0, 1] }
"""


def python(prefix, *arguments):
    return subprocess.run(
        [prefix / "bin" / "python", "-c", *arguments], check=True, capture_output=True, text=True
    ).stdout


def test_built_in_workloads_run_and_leave_real_measurements(demo):
    flags = ["--cases", "3", "--max-numel", "50000", "--threshold", "300", "--stretch", "0"]
    flags += ["--out", "run", "--json", "-"]
    data = abtest("--ref", demo[0], "--new", demo[1], *flags).json
    assert data["summary"]["unchanged"] == 12
    assert data["differences"][0] == {"what": "torch", "ref": "2.6.0", "new": "2.7.1"}
    assert Path("run/locks/new/conda-lock.yml").exists()
    count, merged, metadata = json.loads(python(demo[1], COMPARE))
    assert count == 2 * sum(case["replicates"] for case in data["cases"])
    assert [env for env, _ in merged] == ["ref", "new"] * 12
    assert 0.5 < merged[0][1] / data["cases"][0]["ref_s"] < 2
    assert data["cases"][0]["params"].items() <= metadata.items()


@pytest.mark.slow
def test_both_versions_get_the_same_bits_in_the_same_layout(demo):
    Path("inputs.toml").write_text(INPUTS)
    assert (
        abtest(
            "--ref", demo[0], "--new", demo[1], "--suite", "inputs.toml", "--threshold", "300"
        ).code
        == 0
    )
    lines = {tuple(line.split(" ", 1)) for line in Path("seen").read_text().splitlines()}
    assert (len(lines), len({facts for _, facts in lines})) == (8, 4)
    assert all("(21, 3, 12600)" in facts and facts.endswith("True") for _, facts in lines)


def test_pickles_from_timer_are_compared(demo):
    python(demo[0], TIMER, "a.pkl", "0.01")
    python(demo[1], TIMER, "b.pkl", "0.05")
    outcome = abtest("report", "a.pkl", "b.pkl", "--json", "-")
    case = outcome.cases["nap"]
    assert (outcome.code, case["verdict"], case["replicates"]) == (1, "regressed", 4)
    assert case["params"] == {"dtype": "torch.float32", "shape": [2, 3], "k": 7}
    assert "unpaired" in outcome.err
