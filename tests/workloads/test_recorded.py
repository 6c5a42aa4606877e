import contextlib
import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest import AbtestError
from abtest.options.groups import WorkloadOptions
from abtest.workloads.selection import select, select_cases
from tests.conftest import ROOT
from tests.fake import Truth, run_fake

REAL_LOGS = ROOT.parent / "shared" / "data" / "operator_inp_logs"
LOG = """Operator: aten.mm.default
cnt: 3, ((T([8, 4], f16), T([4, 2], f16, stride=(1, 4))), {})
cnt: 2, ((T([8, 4], f32), T([4, 2], f32, stride=(1, 4))), {})
Operator: aten.embedding.default
cnt: 1, ((T([50, 4], f16), T([2, 3], i64)), {})
Operator: aten.masked_fill.Scalar
cnt: 4, ((T([2, 3], f16, stride=(0, 1)), T([], b8), -inf), {})
Operator: aten._to_copy.default
cnt: 1, ((T([0], f32),), {'dtype': f16, 'layout': torch.strided, 'device': "torch.device('cpu')"})
Operator: aten.add.Tensor
cnt: 5, ((ST([2, 2], f16, torch.sparse_coo, False, 1), 1), {})
cnt: 1, ((__import__('os').mkdir('ran'),), {})
"""


def cases_of(text=LOG, name="net.txt", **flags):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode(errors="replace"))
    options = WorkloadOptions.read({"shapes": name, **flags})
    return select_cases(select(options), ["cpu"], {})


def event(name, start, length, kinds=("float",), dims=([2],), thread=1, **more):
    args = {"Input type": list(kinds), "Input Dims": list(dims), **more}
    return {
        "ph": "X",
        "cat": "cpu_op",
        "name": name,
        "ts": start,
        "dur": length,
        "tid": thread,
        "args": args,
    }


def test_a_log_is_parsed_and_never_run():
    cases = {case.workload: case for case in cases_of()}
    assert cases["aten.embedding"].tensors["t1"].range == (0, 49)
    assert cases["aten.masked_fill"].tensors["t0"].storage_bytes == 6
    assert "float('-inf')" in cases["aten.masked_fill"].setup
    assert "torch.device(device)" in cases["aten._to_copy"].setup
    assert [(c.weight, c.skip) for c in cases_of(op="aten::ADD")] == [
        (5, "line 11: a sparse tensor's entries are not recorded"),
        (1, "line 12: __import__('os').mkdir('ran') is not a known kind of argument"),
    ]
    assert not Path("ran").exists()


def test_dtype_recasts_floats_and_merges_what_becomes_alike():
    (case,) = cases_of(op="aten.mm.default", dtype="BF16")
    assert (case.weight, case.model, case.flops) == (5, "net as bfloat16", 128)
    assert {tensor.dtype for tensor in case.tensors.values()} == {"bfloat16"}
    assert cases_of(op="aten.embedding", dtype="fp32")[0].tensors["t1"].dtype == "int64"


def test_a_log_reads_alike_however_it_was_saved():
    saved = ("\n" + LOG.replace("\n", " \r\n")).encode("utf-16")
    assert [c.setup for c in cases_of(saved)] == [c.setup for c in cases_of()]


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        (LOG, {"op": "aten.embeding"}, "Did you mean 'aten.embedding'"),
        (LOG, {"mode": "bwd"}, "--mode does not apply"),
        (LOG, {"dtype": "int8"}, "int8 is not one"),
        ("hello\n", {}, "net.txt, line 1: expected `Operator"),
        ("", {}, "records no ATen call"),
        ("{", {"name": "t.json"}, "not valid JSON"),
        ("{}", {"name": "t.json"}, "no traceEvents"),
        (gzip.compress(b"[]" * 99, mtime=0)[:-9], {"name": "t.json.gz"}, "Cannot read"),
        (
            json.dumps([event("aten::mm", 0, 1) | {"args": {}}]),
            {"name": "t.json"},
            "record_shapes=True",
        ),
    ],
)
def test_bad_input_names_its_cause(text, flags, words):
    with pytest.raises(AbtestError, match=words):
        cases_of(text, **flags)


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")]
)
def test_a_trace_gives_its_top_level_ops(pack):
    scalars = {"kinds": ["c10::Half", "ScalarList", "Scalar", ""], "dims": [[2, 3], [], [], []]}
    scalars["Concrete Inputs"] = ["", "[0, -1]", "False", ""]
    events = [
        event("aten::addmm", 12, 5),
        event("aten::linear", 10, 10),
        event("aten::t", 19, 1.0004),
        event("autograd::engine::evaluate_function: X", 30, 20),
        event("aten::sum", 31, 5, **scalars),
        event("aten::sum", 12, 5, thread=2, **scalars),
        {"ph": "M", "name": "process_name"},
    ]
    cases = cases_of(pack(json.dumps({"traceEvents": events}).encode()), "t.pt.trace.json")
    assert [(c.model, c.workload, c.weight) for c in cases] == [
        ("t", "aten.sum", 2),
        ("t", "aten.linear", 1),
    ]
    assert "traced('sum', device, t0, [0, -1], False, None)" in cases[0].setup


@pytest.mark.parametrize(
    ("op", "kind", "second"),
    [("mul", "long int", "3"), ("add_", "double", "1.5"), ("mul", "float", "t1"), ("copy_", "double", "t1")],
)  # fmt: skip
def test_a_number_that_torch_wrapped_in_a_tensor_is_replayed_as_a_number(op, kind, second):
    events = [event(f"aten::{op}", 1, 1, kinds=["float", kind], dims=[[8], []])]
    (case,) = cases_of(json.dumps({"traceEvents": events}).encode(), "t.json")
    assert f"traced('{op}', device, t0, {second})" in case.setup


pieces = [
    "T(",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    ",",
    "1",
    "-",
    "f16",
    "'a'",
    ":",
    "stride=",
    "torch.x",
    "**",
    "1e999",
]


@given(
    st.lists(st.sampled_from(pieces), max_size=14),
    st.sampled_from(["mm", "index", "embedding", "mul_"]),
)
def test_any_line_gives_a_case_that_compiles_or_a_reason(parts, op):
    for source in ("".join(parts), f"((T([2], f16), {''.join(parts)}), {{}})"):
        (case,) = cases_of(f"Operator: aten.{op}.default\ncnt: 1, {source}")
        assert case.skip or compile(case.setup, "", "exec")


plain = st.recursive(
    st.none()
    | st.integers(-2, 9)
    | st.sampled_from(["float", "Scalar", "TensorList", "ScalarList", "[1", ""]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)


@given(plain, plain, plain, plain)
def test_any_event_gives_a_case_or_a_clear_error(kinds, dims, strides, concrete):
    args = {
        "Input type": kinds,
        "Input Dims": dims,
        "Input Strides": strides,
        "Concrete Inputs": concrete,
    }
    with contextlib.suppress(AbtestError):
        (case,) = cases_of(json.dumps([event("aten::add", 0, 1) | {"args": args}]), "t.json")
        assert case.skip or compile(case.setup, "", "exec")


def test_calls_are_weighted_by_count_and_what_is_skipped_is_not_covered():
    cases = cases_of(dtype="float32")
    truths = {case.workload: Truth(1e-3) for case in cases}
    truths["aten.mm"] = Truth(2e-3, ratio=1.5)
    truths["aten._to_copy"] = Truth(faults=dict.fromkeys(("ref", "new"), ("raised", "no")))
    result = run_fake(truths, cases=cases).result
    (model,) = result.to_json()["models"]
    assert (model["calls"], model["timed_calls"], result.summary["skipped"]) == (17, 10, 3)
    assert model["ci"][0] < 5 / 15 < model["ci"][1] < model["ci"][0] + 0.1
    assert [op["op"] for op in model["ops"]] == ["aten.mm", "aten.masked_fill", "aten.embedding"]
    assert model["ops"][0]["share"] == pytest.approx(10 / 15, abs=0.05)


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="needs the shared data")
def test_every_call_in_the_real_logs_is_rebuilt():
    options = WorkloadOptions.read({"shapes": REAL_LOGS})
    cases = select_cases(select(options), ["cpu"], {})
    assert sum(case.weight for case in cases if not case.skip) == 1630 + 985


def test_one_op_is_a_share_of_its_model_and_a_folders_other_files_are_named():
    assert {case.model_calls for case in cases_of(op="aten.mm")} == {17}
    Path("other.json").write_text("[]")
    selection = select(WorkloadOptions.read({"shapes": "."}))
    assert list(selection.recordings) == ["net"]
    assert selection.notes == ["A file is left out: other.json records no ATen call."]
