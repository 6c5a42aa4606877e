"""These need a GPU, and a CUDA build of torch in this Python or in $ABTEST_GPU_PYTHON."""

import os
import subprocess
import sys

import pytest

from abtest.lanes.gpus import visible_gpus
from benchmarks import gpu_kinds
from tests.conftest import abtest, write_suite

PYTHON = os.environ.get("ABTEST_GPU_PYTHON", sys.executable)
GPUS = visible_gpus()
SETUP = """import os, time, torch
new = os.environ.get("SIDE") == "new"
big, tiny = torch.ones(2**26, device=device), torch.ones(8, device=device)
"""


def has_cuda():
    check = [PYTHON, "-c", "import torch; assert torch.cuda.is_available()"]
    return bool(GPUS) and subprocess.run(check, capture_output=True).returncode == 0


pytestmark = [
    pytest.mark.all_cores,
    pytest.mark.skipif(not has_cuda(), reason="needs a GPU and a CUDA build of torch"),
]


def needs(*modules):
    if subprocess.run(
        [PYTHON, "-c", f"import {', '.join(modules)}"], capture_output=True
    ).returncode:
        pytest.skip(f"needs {' and '.join(modules)}")


def on_gpu(*flags, device="cuda", setup=SETUP, **statements):
    suite = write_suite(setup=setup, **statements)
    sides = ["--ref", PYTHON, "--new", PYTHON, "--new-var", "SIDE=new", "--threshold", "30"]
    work = ["--suite", suite, "--device", device, "--json", "-", *flags]
    return abtest(*sides, *work, CUDA_VISIBLE_DEVICES=GPUS[0].uuid)


def test_causes_are_named_and_device_faults_harm_no_other_case():
    cases = on_gpu(
        same="big + 1",
        kernel="big + 1\nif new: big + 1",
        launch="tiny + 1\nif new: sum(range(3000))",
        waits="tiny.sum().item()",
        asserts="if new: tiny[torch.tensor([99], device=device)]",
        too_big="if new: torch.empty(2**42, device=device)",
    ).cases
    assert (cases["kernel"]["verdict"], cases["kernel"]["cause"]) == ("regressed", "kernel")
    assert (cases["launch"]["verdict"], cases["launch"]["cause"]) == ("regressed", "launch")
    assert cases["launch"]["clocks"]["device"]["new_s"] < cases["launch"]["new_s"] / 4
    assert cases["same"]["verdict"] == cases["waits"]["verdict"] == "unchanged"
    assert cases["same"]["peak_device_bytes"]["new"] == pytest.approx(2**29, rel=0.01)
    assert any("waits for the GPU" in caveat for caveat in cases["waits"]["caveats"])
    assert cases["asserts"]["failed_sides"] == cases["too_big"]["failed_sides"] == ["new"]
    assert "device-side assert" in cases["asserts"]["reason"]
    assert "out of memory" in cases["too_big"]["reason"]


def test_a_cuda_graph_hides_the_launch():
    case = on_gpu("--cudagraph", "--cache", "cold", op="tiny + 1\nif new: sum(range(30000))").cases
    assert case["op"]["verdict"] == "unchanged"


def test_gpu_workers_see_one_gpu_and_cpu_workers_none():
    setup = "import os, torch\nassert torch.cuda.device_count() == (device == 'cuda')\n"
    setup += "x = torch.ones(9999, device=device); calls = []"
    pinned = "calls.append(x + 1); assert len(calls) < 2 or len(os.sched_getaffinity(0)) == 1; del calls[2:]"
    cases = on_gpu(device="cpu,cuda", setup=setup, op=pinned).json["cases"]
    assert {(c["device"], c["verdict"]) for c in cases} == {
        ("cpu", "unchanged"),
        ("cuda", "unchanged"),
    }


def test_a_ray_node_times_on_the_gpu_that_it_is_allotted(cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", GPUS[0].uuid)
    cluster.add(f"--address={cluster.address}", "--num-cpus=4", "--num-gpus=1")
    outcome = on_gpu("--ray", cluster.address, same="big + 1", kernel="big + 1\nif new: big + 1")
    same, kernel = outcome.cases["same"], outcome.cases["kernel"]
    assert (same["verdict"], kernel["verdict"], kernel["cause"]) == (
        "unchanged",
        "regressed",
        "kernel",
    )
    assert outcome.json["machine"]["gpus"] == [GPUS[0].model]


def test_a_cuda_graph_beats_eager_on_many_small_kernels():
    work = ["--setup", SETUP, "--stmt", "tiny" + ".sin()" * 20, "--backend", "cudagraphs"]
    flags = ["--ref", PYTHON, *work, "--device", "cuda", "--json", "-"]
    found = abtest("backends", *flags, CUDA_VISIBLE_DEVICES=GPUS[0].uuid).json["speedups"]
    (graph,) = (speedup for speedup in found if speedup["backend"] == "cudagraphs")
    assert graph["outputs"] == "match" and graph["speedup"] > 1.5


@pytest.mark.parametrize("library", gpu_kinds.GROUPS)
def test_work_is_counted_however_it_is_launched(library, tmp_path):
    needs(*(["triton", "cupy"] if library == "torch" else [library]))
    flags = [*gpu_kinds.flags_for(library, tmp_path), "--threshold", "10", "--json", "-"]
    cases = abtest(
        "--ref", PYTHON, "--new", PYTHON, *flags, CUDA_VISIBLE_DEVICES=GPUS[0].uuid
    ).cases
    kinds = gpu_kinds.GROUPS[library]
    found = {name: (case["verdict"], case["cause"]) for name, case in cases.items()}
    assert found == {name: (kind.verdict, kind.cause) for name, kind in kinds.items()}
    for name, case in cases.items():
        if case["cause"] == "kernel":
            wall, device = case["clocks"]["wall"], case["clocks"]["device"]
            assert device["new_s"] == pytest.approx(wall["new_s"], rel=0.3), name


def test_a_cuda_graph_that_would_leave_work_out_is_refused():
    setup = SETUP + "side = torch.cuda.Stream(); out = big + 1"
    beside = "with torch.cuda.stream(side): torch.mul(big, 2, out=out)"
    joined = f"side.wait_stream(torch.cuda.current_stream())\n{beside}\ntorch.cuda.current_stream().wait_stream(side)"
    cases = on_gpu("--cudagraph", setup=setup, escapes=f"big + 1\n{beside}", joined=joined).cases
    assert "cannot capture work" in cases["escapes"]["reason"]
    assert cases["joined"]["verdict"] == "unchanged"


def test_work_in_a_context_of_the_cases_own_is_waited_for_and_given_no_cause():
    setup = """import os, ctypes
from ctypes import byref, c_size_t, c_void_p
driver, buffer, size = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_size_t(2**30)
assert not driver.cuCtxCreate_v2(byref(c_void_p()), 0, 0)
assert not driver.cuMemAlloc_v2(byref(buffer), size)
times = 2 if os.environ.get("SIDE") == "new" else 1
"""
    fill = "for _ in range(times): driver.cuMemsetD8Async(buffer, 0, size, None)"
    case = on_gpu(setup=setup, fill=fill).cases["fill"]
    assert (case["verdict"], case["cause"]) == ("regressed", None)
    assert case["ref_s"] > 5e-5  # No GPU fills a gibibyte sooner.
