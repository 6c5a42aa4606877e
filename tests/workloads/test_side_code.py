"""Workloads whose sides run different code, as they are read and drawn."""

import json
from pathlib import Path

import pytest

from abtest import AbtestError
from abtest.cli.main import main
from abtest.model.case import Case
from abtest.options.groups import WorkloadOptions
from abtest.workloads.selection import select, select_cases
from abtest.workloads.side_code import check_same_code, code_differences


def chosen(devices=("cpu",), **flags):
    return select_cases(select(WorkloadOptions.read(flags)), devices, {})


def from_suite(text, **flags):
    Path("suite.toml").write_text(text)
    return chosen(suite="suite.toml", **flags)


def code_of(case):
    return [(case.on(side).setup, case.on(side).stmt) for side in ("ref", "new")]


@pytest.mark.parametrize(
    ("code", "as_run"),
    [
        ({"ref_stmt": "a", "new_stmt": "b"}, [("", "a"), ("", "b")]),
        ({"stmt": "a", "new_stmt": "b", "setup": "s"}, [("s", "a"), ("s", "b")]),
        ({"stmt": "b", "ref_stmt": "a"}, [("", "a"), ("", "b")]),
        ({"stmt": "a", "new_setup": "n"}, [("", "a"), ("n", "a")]),
        ({"stmt": "a", "setup": "s", "ref_setup": "r"}, [("r", "a"), ("s", "a")]),
        (
            {"stmt": "a", "setup": "s", "ref_setup": "r", "new_setup": "n"},
            [("s\nr", "a"), ("s\nn", "a")],
        ),
    ],
)
def test_flags_and_suite_keys_give_each_side_its_code(code, as_run):
    keys = "".join(f"{key} = {text!r}\n" for key, text in code.items())
    (case,), (in_suite,) = chosen(**code), from_suite(f"[[workload]]\nname = 'stmt'\n{keys}")
    assert code_of(case) == as_run
    assert in_suite.id == case.id
    assert code_of(Case.from_json(json.loads(json.dumps(case.to_json())))) == as_run


def test_an_id_follows_what_each_side_runs_and_not_how_it_was_given():
    def id_of(**code):
        return chosen(**code)[0].id

    assert id_of(ref_stmt="a", new_stmt="a") == id_of(stmt="a") == Case("stmt", "", "a").id
    assert id_of(ref_stmt="a", new_stmt="b") == id_of(stmt="a", new_stmt="b")
    assert len({id_of(ref_stmt=ref, new_stmt=new) for ref in "ab" for new in "ab"}) == 4


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ({"ref_stmt": "a"}, "The new side has no statement: give --new-stmt or --stmt"),
        ({"new_stmt": "a", "ref_setup": "s"}, "The ref side has no statement"),
        ({"new_setup": "s"}, "--ref-setup and --new-setup need a --stmt"),
        ({"new_setup": "s", "op": "sort"}, "--ref-setup and --new-setup need a --stmt"),
        ({"ref_stmt": "a", "new_stmt": "b("}, "new_stmt: .*never closed"),
        ({"stmt": "a", "ref_setup": "import"}, "ref_setup: .*syntax"),
    ],
)
def test_code_that_is_missing_or_broken_is_named(flags, error):
    with pytest.raises(AbtestError, match=error):
        chosen(**flags)


def test_a_suite_must_give_both_sides_a_statement():
    with pytest.raises(AbtestError, match="the new side has no statement: give 'new_stmt'"):
        from_suite("[[workload]]\nname = 'w'\nref_stmt = 'a'")


def test_a_built_in_op_can_be_compared_with_another_way_to_write_it():
    suite = "[[workload]]\nop = 'sort'\nnew_stmt = 'x.msort()'"
    (own,), (built_in,) = from_suite(suite, cases=1), chosen(op="sort", cases=1)
    assert code_of(own) == [(built_in.setup, built_in.stmt), (built_in.setup, "x.msort()")]
    assert own.tensors == built_in.tensors
    assert built_in.check.exact and not own.check.exact


def test_a_backward_pass_is_that_of_each_sides_own_statement():
    code = {"setup": "import torch", "ref_stmt": "x * 2", "new_stmt": "x + y"}
    (case,) = chosen(**code, mode="fwd_bwd")
    (ref_setup, ref_stmt), (new_setup, new_stmt) = code_of(case)
    assert (ref_stmt, new_stmt) == ("backward(x * 2)", "backward(x + y)")
    assert "['x', 'y']" in ref_setup and "['x', 'y']" in new_setup
    with pytest.raises(AbtestError, match="no backward pass"):
        chosen(**code | {"new_stmt": "y = x"}, mode="bwd")


def test_a_case_needs_a_gpu_if_either_side_does():
    cases = chosen(("cpu", "cuda"), ref_stmt="x.sum()", new_stmt="x.cuda().sum()")
    assert [case.device for case in cases] == ["cuda"]


def test_a_difference_is_shown_from_the_first_line_that_differs():
    cases = chosen(setup="import a", ref_setup="n = 1", new_setup="n = 2\nm = 3", stmt="a.f(n)")
    shown = [(each.what, each.ref, each.new) for each in code_differences(cases)]
    assert shown == [("setup", "n = 1", "n = 2; m = 3")]


def test_only_the_same_code_on_both_sides_can_be_followed_across_versions():
    check_same_code(chosen(ref_stmt="a", new_stmt="a"), "bisect")
    with pytest.raises(AbtestError, match="`bisect` cannot follow 'stmt'"):
        check_same_code(chosen(stmt="a", new_setup="b"), "bisect")


@pytest.fixture
def command(monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *ignored: None)
    Path("suite.toml").write_text(
        "[[workload]]\nname = 'w'\nref_stmt = 'f(n)'\nnew_stmt = 'g(n)'\nnew_setup = 'import g'\n"
        "options.n = [1, 2]\nmetrics.size = 'len(result)'"
    )
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()))


def test_list_shows_both_sides_and_the_metrics(command):
    code, text = command("list", "suite.toml")
    lines = {" ".join(line.split()) for line in text.splitlines()}
    assert code == 0
    assert {"w f(n)", "new stmt: g(n)", "new setup: import g", "metrics: size"} <= lines
    (about,) = json.loads(command("list", "suite.toml", "--json")[1])
    assert (about["stmt"], about["new_stmt"], about["metrics"]) == ("f(n)", "g(n)", ["size"])


@pytest.mark.parametrize("name", ["tune", "backends"])
def test_commands_that_vary_one_statement_refuse_two(command, envs, name):
    code, text = command(name, "--suite", "suite.toml", "--ref", envs[0])
    assert code == 2
    assert "its sides run different code" in " ".join(text.split())


@pytest.mark.parametrize(
    "words", [("bisect", "--envs", "a", "b"), ("nightly", "--track", "git:main")]
)
def test_commands_that_blame_a_version_refuse_two_statements(command, words):
    code, text = command(*words, "--suite", "suite.toml")
    assert code == 2
    assert "its sides run different code" in " ".join(text.split())
