"""Outputs and memory, on real processes."""

from pathlib import Path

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


def test_checking_can_be_loosened_or_turned_off_for_a_run_or_a_workload(sides):
    suite = Path(write_suite(setup=SETUP, a=STATEMENTS["wrong"]))
    plain = suite.read_text()
    for own, flags, expected in [
        ("", ["--no-check"], "unchecked"),
        ("check = false", [], "unchecked"),
        ("", ["--atol", "0.3"], "match"),
        ("rtol = 0.01", ["--rtol", "0.5"], "differ"),
    ]:
        suite.write_text(plain + own)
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
