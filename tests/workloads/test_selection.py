import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abtest import AbtestError
from abtest.options.groups import WorkloadOptions
from abtest.workloads.catalog import catalog, collections
from abtest.workloads.sampling import Draw, draw_cases
from abtest.workloads.selection import select, select_cases
from tests.conftest import abtest


def chosen(**flags):
    options = WorkloadOptions.read(flags)
    return select_cases(select(options), ["cpu"], {})


def test_the_catalog_covers_halves_memory_formats_and_value_patterns():
    cases = chosen(op_collection="Torch")
    specs = [spec for case in cases for spec in case.tensors.values()]
    assert len({case.workload for case in cases}) >= 40
    assert {"float16", "bfloat16", "complex64"} <= {spec.dtype for spec in specs}
    assert {spec.values for spec in specs} == {"", "sorted", "reversed", "few"}
    assert any(spec.layout == (0, 2, 3, 1) for spec in specs)
    assert all(len(workloads) >= 2 for workloads in collections().values())


@settings(max_examples=10)
@given(st.integers(0, 10**9), st.integers(2**12, 2**26))
def test_every_op_gives_cases_within_any_limit(seed, limit):
    for workload in catalog().values():
        for case in draw_cases(workload, Draw(2, seed, limit), "cpu"):
            assert all(0 < spec.numel <= limit for spec in case.tensors.values())


def test_param_fixes_an_argument_and_the_rest_still_suit_it():
    cases = chosen(op="topk,std", param="k=64")
    assert all(c.params["k"] == 64 <= c.params["shape"][c.params["dim"]] for c in cases[:24])
    assert "k" not in cases[24].params
    small = chosen(op="sort", param=["shape=8x16", "dtype=FP16", "values=few"])
    assert {(s.shape, s.dtype, s.values) for c in small for s in c.tensors.values()} == {
        ((8, 16), "float16", "few")
    }
    assert {c.params["numel"] for c in chosen(op="numpy.sort", param="numel=1e6")} == {10**6}


def test_backward_modes_leave_out_what_has_no_gradient():
    cases = chosen(op="sort,argmax", mode="fwd,bwd")
    backward = [case for case in cases if case.params.get("mode") == "bwd"]
    assert (len(cases), len(backward)) == (72, 24)
    assert {case.params["dtype"] for case in backward} == {"float32", "float64"}
    assert select(WorkloadOptions.read({"op": "sort,argmax", "mode": "bwd"})).notes == [
        "argmax is left out: it has no backward pass."
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"op": "sofmax"}, "Did you mean 'softmax'"),
        ({"op": "reductions"}, "use --op-collection reductions"),
        ({"op_collection": "reduction"}, "Did you mean 'reductions'"),
        ({"op": "aten.mm"}, "needs --shapes"),
        ({"param": "kk=3"}, "no chosen workload has 'kk'. Did you mean 'k'"),
        ({"param": "numel=3"}, r"computes numel as prod\(shape\)"),
        ({"op": "topk", "param": "k=1e9"}, "no case meets its ranges, its constraints, --param"),
        ({"op": "np.sort", "mode": "bwd"}, "no backward pass"),
        ({"keyword": "sort and"}, "is not words joined by"),
        ({"model": "net"}, "expected pkg.module:factory"),
        ({"model": "absent.py:make"}, "absent.py is not a file"),
        ({"op_collection": "all", "cases": 10**4}, "at most 200,000 cases"),
    ],
)
def test_a_mistake_is_named(flags, words):
    with pytest.raises(AbtestError, match=words):
        chosen(**flags)


def test_files_extend_each_other_but_not_in_a_circle_or_without_end():
    Path("_base.toml").write_text('[defaults]\nparams.n = [1, 2]\nMax-Numel = "1e3"')
    Path("a.toml").write_text('extends = "_base.toml"\n[[workload]]\nname = "a"\nstmt = "n"')
    assert [case.params for case in chosen(suite=".")] == [{"n": 1}, {"n": 2}]
    Path("_base.toml").write_text('extends = "a.toml"')
    with pytest.raises(AbtestError, match="extends itself"):
        chosen(suite="a.toml")
    Path("a.toml").write_text(
        f'[[workload]]\nname = "a"\nstmt = "n"\nparams.n = {"[" * 40}{"]" * 40}'
    )
    with pytest.raises(AbtestError, match="the limit is 32 levels"):
        chosen(suite="a.toml")


def test_list_shows_every_op_and_a_dry_run_every_case(sides):
    assert set(catalog()) <= set(abtest("list").out.split())
    assert "values: random, sorted, reversed, few" in abtest("list", "SORT").out
    assert len(json.loads(abtest("list", "fft", "--json").out)) == 3
    plan = abtest(*sides, "--op-collection", "ci", "--dry-run").out
    assert all(case.id in plan for case in chosen(op_collection="ci"))
    assert "the budget of 45 s" in plan


def test_a_suite_can_start_from_a_built_in_op_as_people_type_it():
    suite = '[[workload]]\r\nOp = "TopK"\r\nparams = { k = [1, 64], dtype = ["torch.FLOAT32"] }'
    Path("a.toml").write_text(suite, "utf-8-sig")
    params = [case.params for case in chosen(suite="a.toml")]
    assert {(p["k"], p["dtype"]) for p in params} == {(1, "float32"), (64, "float32")}
    assert all(p["k"] <= p["shape"][p["dim"]] for p in params)
    Path("a.toml").write_text(suite.replace("TopK", "tpok"))
    with pytest.raises(AbtestError, match=r"a\.toml, workload 1, op, .* Did you mean 'topk'"):
        chosen(suite="a.toml")
    Path("abtest.toml").write_text('op = "tpok"')
    assert "abtest.toml: Unknown op 'tpok'" in abtest().err


def test_1e6_is_a_size_inside_an_expression_too():
    table = 'params.n = { min = "1e3", max = "1e3" }\ntensors.x = { shape = "[n, 1e2]", values = "Few" }'
    Path("a.toml").write_text(f'[[workload]]\nname = "a"\nstmt = "x"\n{table}')
    (case,) = chosen(suite="a.toml")
    assert (case.tensors["x"].shape, case.tensors["x"].values) == ((1000, 100), "few")
