"""Outputs and memory, on real processes."""

from pathlib import Path

import pytest

from tests.conftest import abtest, write_suite

SETUP = "import lib, os, random, time\nnew = lambda: lib.SIDE == 'new'"
STATEMENTS = {
    "same": "lib.steady() or [1.5, 'a']",
    "wrong": "lib.steady() or [1.0] * 999 + [1.0 + new() / 4]",
    "clock": "lib.steady() or time.time()",
    "process": "lib.steady() or os.getpid()",
    "drawn": "lib.steady() or random.random() + new()",
}


def test_differing_outputs_stand_above_the_timings_and_fail_the_run(sides):
    outcome = abtest(*sides, "--suite", write_suite(setup=SETUP, **STATEMENTS), "--out", "run")
    assert outcome.code == 1
    assert outcome.text.index("Outputs differ in 1 case") < outcome.text.index("cpu: 5 cases")
    assert "1 of 1,000 values differ; largest error 0.25" in outcome.text
    stored = abtest("report", "run", "--json", "-")
    assert {name: case["outputs"] for name, case in stored.cases.items()} == {
        "same": "match",
        "wrong": "differ",
        **dict.fromkeys(("clock", "process", "drawn"), "unchecked"),
    }
    assert (stored.code, stored.cases["wrong"]["largest_error"]) == (1, 0.25)
    assert abtest("report", "run", "--allow", "wrong").code == 0


def test_later_calls_are_checked_and_state_is_no_alarm(sides):
    setup = f"{SETUP}\nimport itertools\ncalls = itertools.count()"
    suite = write_suite(
        setup=setup,
        once="lib.steady() or {'fresh': not (next(calls) and new())}",
        stuck="lib.steady() or next(calls) * (not new())",
        counter="lib.faster() or next(calls)",
        drawn="lib.steady() or random.random()",
    )
    outcome = abtest(*sides, "--suite", suite, "--json", "-")
    assert {name: case["outputs"] for name, case in outcome.cases.items()} == {
        **dict.fromkeys(("once", "stuck"), "differ"),
        **dict.fromkeys(("counter", "drawn"), "match"),
    }
    assert outcome.code == 1


@pytest.mark.slow
def test_every_kind_of_tensor_is_compared(demo):
    setup = "import os, torch\nn = lambda: int(os.environ.get('N', 0))\nones = torch.ones(2, 2)"
    kinds = {
        "sparse": "(ones + n()).to_sparse_csr()",
        "nested": "torch.nested.nested_tensor([ones, ones[:1] + n()])",
        "quantized": "torch.quantize_per_tensor(ones + n(), 0.1, 0, torch.qint8)",
        "dtype": "[torch.float16, torch.bfloat16][n()]",
        "distribution": "torch.distributions.Normal(ones + n(), ones)",
        "module": "torch.nn.PReLU(init=n())",
        "layers": "torch.nn.Sequential([torch.nn.ReLU, torch.nn.Tanh][n()]())",
        "names": "ones.refine_names('a', 'bc'[n()])",
        "attribute": "vars(own := ones.clone()).update(unit=n()) or own",
    }
    statements = {}
    for kind, code in kinds.items():
        statements[f"same {kind}"] = f"[{code.replace('n()', '0')}]"
        statements[f"other {kind}"] = f"[{code}]"
    statements["other, beside a wrapper"] = "[torch.masked.masked_tensor(ones, ones > 0), n()]"
    suite = write_suite(setup=setup, **statements)
    flags = ["--suite", suite, "--new-var", "N=1", "--threshold", "10000", "--json", "-"]
    flags += ["--stretch", "0"]
    found = abtest("--ref", demo[0], "--new", demo[1], *flags).cases
    assert {name: case["outputs"] for name, case in found.items()} == {
        name: "match" if name.startswith("same") else "differ" for name in statements
    }


def test_checking_can_be_loosened_or_turned_off_for_a_run_or_a_workload(sides):
    suite = Path(write_suite(setup=SETUP, a=STATEMENTS["wrong"]))
    plain = suite.read_text()
    for keys, flags, expected in [
        ("", ["--no-check"], "unchecked"),
        ("check = false", [], "unchecked"),
        ("", ["--atol", "0.3"], "match"),
        ("rtol = 0.01", ["--rtol", "0.5"], "differ"),
    ]:
        suite.write_text(plain + keys)
        outcome = abtest(*sides, "--suite", suite, "--json", "-", *flags)
        assert (outcome.cases["a"]["outputs"], outcome.code) == (expected, expected == "differ")


def test_memory_growth_is_flagged_and_rates_are_shown(sides):
    suite = Path(
        write_suite(
            setup=SETUP, same="len(b'x' * 2**23)", more="len(b'x' * 2**(22 + 2 * new())) * 0"
        )
    )
    suite.write_text(suite.read_text() + "flops = 1e9\nbytes = 2e9\n")
    flags = ["--columns", "memory,tflops,gbps", "--threshold", "10000", "--json", "-"]
    outcome = abtest(*sides, "--suite", suite, *flags)
    same, more = outcome.cases["same"], outcome.cases["more"]
    assert (same["memory_grew"], more["memory_grew"]) == (False, True)
    assert [
        round(size / 2**22) for size in (*same["peak_bytes"].values(), *more["peak_bytes"].values())
    ] == [2, 2, 1, 4]
    assert more["gbps"]["ref"] == 2 / more["ref_s"]
    assert "Peak memory grew in 1 case" in outcome.text
    assert "TFLOP/s" in outcome.text
