"""On a small stand-in for the modules of PyTorch's operator_benchmark."""

import pytest

from tests.conftest import abtest
from tests.environments.projects import write_files

CORE = """
import benchmark_cpp_extension
from types import SimpleNamespace
BENCHMARK_TESTER = []

def _build_test(configs, kind, backward):
    for config in configs:
        op = kind()
        op.init(**{key: value for part in config for key, value in part.items() if key != "tags"})
        yield "", SimpleNamespace(op_bench=op, test_config=SimpleNamespace(run_backward=backward))
"""
OPERATOR = """
import operator_benchmark, os, time, torch
from benchmark_core import BENCHMARK_TESTER

class Scale:
    def init(self, M, device):
        self.x = torch.ones(M, device=device, requires_grad=True)
    def module_name(self):
        return "scale"
    def forward_impl(self):
        time.sleep(0.002 * int(os.environ["FACTOR"]))
        return self.x * 2

rows = [(4, "cpu", "short"), (4, "cuda", "short"), (9, "cpu", "long")]
configs = [[{"M": m}, {"device": device}, {"tags": tag}] for m, device, tag in rows]
BENCHMARK_TESTER += [(configs, Scale, False), (configs, Scale, True)]
"""


@pytest.fixture
def suite():
    own = {"operator_benchmark.py": "", "benchmark_core.py": CORE}
    return write_files("operators", own | {"pt/scale_test.py": OPERATOR, "pt/configs.py": ""})


@pytest.mark.slow
def test_its_files_run_unchanged_and_the_tag_picks_configurations(suite, demo):
    sides = ["--ref", demo[1], "--new", demo[1], "--ref-var", "FACTOR=1", "--new-var", "FACTOR=4"]
    quick = ["--threshold", 60, "--stretch", 0, "--no-findings", "--json", "-"]
    cases = abtest(*sides, "--suite", suite / "pt/scale_test.py", *quick).cases
    assert {name: (case["params"], case["verdict"]) for name, case in cases.items()} == {
        "pt.scale_test.scale": ({"M": 4}, "regressed"),
        "pt.scale_test.scale_backward": ({"M": 4}, "unchanged"),
    }
    listed = abtest(*sides, "--suite", suite, "--param", "tag=long", "--dry-run").out
    assert (listed.count("M=9"), listed.count("M=4")) == (2, 0)


def test_a_file_without_its_suite_says_what_it_lacks(sides):
    write_files(".", {"scale_test.py": OPERATOR})
    refused = abtest(*sides, "--suite", "scale_test.py")
    assert (refused.code, "operator_benchmark.py" in refused.err) == (2, True)
