"""Inputs past a limit, under a cap on memory and time; and any input at all, for the parsers."""

import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest.bench.profiling.sampler import read_stacks
from abtest.bench.profiling.symbols import short_name
from abtest.environments.requirements import read_lines, split_specs
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.options.run import RUN_FLAGS
from abtest.system import limits
from abtest.system.files import parse_toml
from abtest.workloads.expressions import Expression
from abtest.workloads.matching import matcher
from abtest.workloads.recorded.logs import read_log
from benchmarks.faults.limits import PAST_A_LIMIT, under_a_cap
from tests.conftest import abtest


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_an_input_past_its_limit_is_refused_with_the_cause(name):
    seen = under_a_cap(PAST_A_LIMIT[name]())
    assert (seen.code, "limit" in seen.said, "Traceback" in seen.said) == (2, True, False), (
        seen.said
    )
    assert seen.peak_mb < 300 and len(seen.said) < 2000


def test_the_deepest_statement_that_is_allowed_runs_and_gets_its_script(sides):
    stmt = "lib.slower(); " + "+".join("n" * (limits.CODE_DEPTH - 5))
    outcome = abtest(*sides, "--setup", "import lib; n = 1", "--stmt", stmt, "--html", "page.html")
    assert outcome.code == 1, outcome.text


def texts_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


terms = st.recursive(
    st.sampled_from(["0", "7", "10**9", "-3", "2.5", "n", "[n]", "'ab'"]),
    lambda inner: (
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["+", "*", "**", "<<", "%", "//"]), inner
        )
        | st.builds("[{}, {}]".format, inner, inner)
        | st.builds("{}({})".format, st.sampled_from(["prod", "sum", "len", "max"]), inner)
    ),
)


@given(terms)
def test_an_expression_is_refused_or_gives_a_small_value(source):
    with contextlib.suppress(ValueError):
        assert len(repr(Expression(source, ["n"])({"n": 5000}))) < 3000 * limits.VALUE_ITEMS


@given(
    st.integers(-99, 99), st.sampled_from(["+", "-", "*", "%", "//", "<<", "**"]), st.integers(1, 9)
)
def test_small_arithmetic_is_pythons(left, operator, right):
    source = f"({left}) {operator} {right}"
    assert Expression(source, ())({}) == eval(source)


@given(texts_of("a", "b", " and ", " or ", "not ", "(", ")", " ", "=", "é", "'"))
def test_any_keyword_is_refused_or_answers_yes_or_no(source):
    with contextlib.suppress(AbtestError):
        assert matcher(source)(Case("a", "", "pass")) in (True, False)


@given(
    texts_of("T(", "[", "]", ")", "(", "1", "-", ",", "f32", "{", "}", "stride=", "'x'", ":", "inf")
)
def test_any_call_in_a_log_is_read_or_says_why_not(tmp_path_factory, source):
    log = tmp_path_factory.getbasetemp() / "log.txt"
    log.write_text(f"Operator: aten.add.Tensor\ncnt: 3, {source}")
    (call,) = read_log(log)
    assert (call.op, call.count) == ("aten.add", 3)


@given(st.sampled_from(sorted(RUN_FLAGS)), texts_of(*"019.e-,:=%x[]é ", "Ki", "nan", "true"))
def test_any_value_of_any_flag_is_read_or_refused(name, text):
    with contextlib.suppress(ValueError):
        assert json.dumps(RUN_FLAGS[name].read(text), default=str)


@given(texts_of("a", "==", "1", ",", " ", ">", "[", "]", ";", "#", "@", "'", "--hash=x", "-f "))
def test_any_requirement_is_read_or_refused(text):
    with contextlib.suppress(AbtestError):
        assert all(isinstance(line, str) for line in read_lines(split_specs(text), Path("r.txt")))


@given(
    st.integers(1, 60),
    st.sampled_from(["a", '"a.b"', " 'c' "]),
    st.sampled_from(["{} = 1", "[{}]"]),
)
def test_a_key_is_refused_only_past_the_limit(parts, part, line):
    text = line.format(".".join([part] * parts))
    if parts < limits.NESTING:
        assert parse_toml(text, "t")
    elif parts > limits.NESTING:
        with pytest.raises(AbtestError, match="nested too deeply"):
            parse_toml(text, "t")


@given(
    texts_of(
        "f", "<", ">", "(", ")", "::", "{lambda", "__pyx_pf_", "3", "_", " as ", "operator", ";"
    )
)
def test_any_symbol_has_a_name(symbol):
    assert len(short_name(symbol)) <= len(symbol)
    assert read_stacks(f"{symbol} (x.so) 1") == {}
