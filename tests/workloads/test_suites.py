import codecs
import contextlib
import json
import re
from math import prod
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.options import DEFAULT_OPS
from abtest.options.groups import WorkloadOptions
from abtest.workloads.catalog import built_in, catalog
from abtest.workloads.from_diff import pick_workloads
from abtest.workloads.sampling import Draw, draw_cases
from abtest.workloads.selection import select, select_cases
from abtest.workloads.suite import read_suite
from abtest.workloads.tables.workload import read_workload
from tests.conftest import ROOT

SUITE = """[[workload]]
name = "unique é"
setup = '''
    import numpy as np
    a = np.random.default_rng(0).integers(0, 2**30, n).astype(dtype)
'''
stmt = "np.unique(a)"
params = { n = { min = 1000, max = 1000000, scale = "log" }, dtype = ["int64", "float64"] }
"""


def cases_of(content, **draw):
    Path("suite.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [c for w in read_suite(Path("suite.toml")) for c in draw_cases(w, Draw(**draw), "cpu")]


def chosen(**flags):
    options = WorkloadOptions.read(flags)
    return select_cases(select(options), ["cpu"], {})


@pytest.mark.parametrize("op", DEFAULT_OPS)
def test_built_in_cases_are_valid_and_cover_their_space(op):
    cases = draw_cases(built_in(op), Draw(cases=300), "cpu")
    params = [case.params for case in cases]
    assert len({case.id for case in cases}) == 300
    for p in params:
        assert 4096 <= p["numel"] == prod(p["shape"]) <= 32 * 2**20
        assert p.get("dim", 0) < len(p["shape"]) == len(p["steps"]) == len(p["layout"])
        assert 1 <= p.get("k", 1) <= p["shape"][p.get("dim", 0)]
    assert {len(p["shape"]) for p in params} == {1, 2, 3}
    assert {p["dtype"] for p in params} == {"float32", "float64"} | (
        {"int8"} if op in ("topk", "sort") else set()
    )
    assert 0.4 < sum(p["numel"] < 2**18.5 for p in params) / 300 < 0.65
    assert max(p["numel"] for p in params) > 2**24
    assert 0.25 < sum(p["shape"][-1].bit_count() == 1 for p in params) / 300 < 0.6
    assert sum(max(p["steps"]) > 1 for p in params) > 45
    assert sum(p["layout"] != sorted(p["layout"]) for p in params) > 45


@given(st.integers(0, 10**9), st.sampled_from(DEFAULT_OPS), st.integers(64, 2**27))
def test_max_numel_bounds_every_input_and_more_cases_only_add(seed, op, limit):
    few, more = (draw_cases(built_in(op), Draw(n, seed, limit), "cpu") for n in (2, 5))
    assert few == more[:2]
    assert all(tensor.numel <= limit for case in more for tensor in case.tensors.values())
    assert [Case.from_json(json.loads(json.dumps(c.to_json()))).id for c in more] == [
        c.id for c in more
    ]


def test_an_id_depends_on_the_content_alone():
    case = Case("sort", "import a", "a.b(n)", {"n": 1, "m": 2})
    assert case.id == "ff591db9a9d1"
    assert Case("sort", "import a", "a.b(n)", {"m": 2, "n": 1}, threshold=9).id == case.id
    assert Case("sort", "import a", "a.b(n)", {"n": 2, "m": 2}).id != case.id


def test_the_seed_is_fixed_by_default_and_matters():
    assert chosen() == chosen(seed=0) != chosen(seed=1)
    assert len(chosen()) == 96
    assert chosen(op="sort") == [case for case in chosen() if case.workload == "sort"]


def test_dtype_narrows_and_says_what_it_leaves_out():
    selection = select(WorkloadOptions.read({"dtype": "torch.INT8"}))
    assert [workload.name for workload in selection.workloads["fwd"]] == ["topk", "sort"]
    assert selection.notes == ["std, matmul are left out: they have no int8."]
    assert {case.params["dtype"] for case in chosen(dtype="bf16")} == {"bfloat16"}


def test_a_small_all_choice_space_runs_in_full():
    suite = (
        '[[workload]]\nname = "w"\nstmt = "a"\nparams = { a = [1,2,3,4,5,6,7], b = [1,2,3,4,5] }'
    )
    assert len({tuple(case.params.values()) for case in cases_of(suite)}) == 35
    assert len(cases_of(suite, cases=10)) == 10
    assert len(cases_of(suite + '\nconstraints = ["a < b"]')) == 10


def test_ranges_are_whole_unless_written_as_floats():
    suite = '[[workload]]\nname = "w"\nstmt = "a"\nparams = { a = {min=1e3, max=1e6}, b = {min=0, max=1.0} }'
    assert {tuple(map(type, case.params.values())) for case in cases_of(suite)} == {(int, float)}


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SUITE.encode(),
        SUITE.encode("utf-16"),
        SUITE.replace("é", "e\u0301"),
        SUITE.replace("\n", "\r\n"),
        SUITE.replace("1000000", "1e6").replace('"log"', '"Log"').replace("stmt", "Stmt"),
        SUITE.replace('"float64"', '"torch.Float64"'),
        SUITE.replace("[[workload]]", "[workload]"),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(saved):
    assert cases_of(saved) == cases_of(SUITE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "stmt",
            "stmts",
            "suite.toml, workload 'unique é': unknown key 'stmts'. Did you mean 'stmt'?",
        ),
        ('stmt = "np.unique(a)"', "", "'stmt' is missing"),
        ("unique(a)", "unique(a", "stmt: not valid Python"),
        ("np.unique(a)", "# nothing", "nothing to time"),
        ("min = 1000,", "min = 0,", "a log scale needs a min above 0"),
        ("min = 1000,", "min = 1e9,", "parameter 'n': min (1000000000) is above max"),
        ("max = 1000000", 'max = "m"', "'m', which is not an earlier parameter"),
        ("max = 1000000", 'max = "().__class__"', "Attribute is not allowed"),
        ("max = 1000000", 'max = "9**9**9"', "too large"),
        ('["int64", "float64"]', "[]", "at least one choice"),
        ("{ n =", "{ class =", "cannot be a Python variable"),
        ("params =", 'constraints = ["n < 0"]\nparams =', "no case meets"),
        ("params =", "params", "not valid TOML"),
        (SUITE, "", "no [[workload]]"),
    ],
)
def test_a_bad_suite_is_refused_with_the_place_and_the_cause(old, new, message):
    with pytest.raises(AbtestError, match=re.escape(message)):
        cases_of(SUITE.replace(old, new))


WORDS = (
    "min max scale pow2 choices weights expr split parts permutation repeat shape dtype steps log a"
)
junk = st.recursive(
    st.sampled_from([0, 1, -3, 2.5, True, float("inf"), float("nan"), "", *WORDS.split()]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.sampled_from(["params", "tensors", "flops", "devices", "setup", "threshold"]), junk, junk)
def test_any_table_gives_cases_or_a_clear_error(key, first, second):
    value = {"a": first, "b": second} if key in ("params", "tensors") else first
    with contextlib.suppress(AbtestError):
        assert draw_cases(read_workload({"name": "w", "stmt": "1", key: value}), Draw(2), "cpu")


def test_the_suites_in_the_docs_are_valid():
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "suites.md").read_text(), re.S)
    assert examples
    assert all(cases_of(example) for example in examples)


@pytest.mark.parametrize(
    ("code", "devices"),
    [
        ("x = 1", ("cpu",)),
        ("x = ones(1, device=device)", ("cpu", "cuda")),
        ("x = ones(1).cuda()", ("cuda",)),
        ("device = 'cuda'; x = ones(1, device=device)", ("cuda",)),
        ("device = 'cpu'; x = ones(1, device=device)", ("cpu",)),
    ],
)
def test_devices_follow_from_the_code(code, devices):
    assert read_workload({"name": "w", "setup": code, "stmt": "x"}).devices(()) == devices


@pytest.mark.parametrize(
    ("title", "files", "ops", "devices"),
    [
        (
            "Tidy",
            ["aten/src/ATen/native/cuda/TensorTopK.cu", "test/test_sort.py"],
            ("topk",),
            ("cuda",),
        ),
        ("Tidy", ["aten/src/ATen/native/cpu/SortingKernel.cpp"], ("sort",), ("cpu",)),
        ("Faster torch.std", ["aten/src/ATen/native/Other.cpp"], ("std",), ()),
        ("Use std::optional in resort", ["c10/core/Common.cpp"], DEFAULT_OPS, ()),
    ],
)
def test_a_prs_files_and_title_pick_the_workloads(title, files, ops, devices):
    pick = pick_workloads(title, files, catalog().values())
    assert (pick.ops, pick.devices) == (ops, devices)
    assert pick.reasons


@pytest.mark.parametrize(
    ("title", "files", "ops", "not_covered"),
    [
        ("[dynamo] Guards", ["torch/_dynamo/guards.py"], ("dynamo",), []),
        ("Lower it", ["torch/_inductor/kernel/conv.py"], ("inductor",), []),
        ("Faster torch.histc", ["aten/src/ATen/native/cpu/HistogramKernel.cpp"], DEFAULT_OPS, ["histc", "Histogram"]),
        ("torch.compile of torch.sort", ["aten/src/ATen/native/Sorting.cpp"], ("sort",), []),
    ],
)  # fmt: skip
def test_compiler_changes_pick_compiled_workloads_and_other_operators_are_named(
    title, files, ops, not_covered
):
    pick = pick_workloads(title, files, catalog().values())
    assert (pick.ops, list(pick.not_covered)) == (ops, not_covered)
