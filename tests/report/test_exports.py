"""The exports as commands write them."""

import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import abtest as api
from abtest.cli.main import main
from abtest.engine.evidence import gather
from abtest.model.case import Case
from abtest.options.flags import flag_of
from abtest.options.groups import EXPORTS
from abtest.store.pickle_writer import measurements_pickle
from tests.conftest import ROOT, abtest
from tests.fake import Truth, run_fake

FILES = {name: Path(f"{name}.svg" if name == "plot" else name) for name in EXPORTS}
FLAGS = [str(word) for name, path in FILES.items() for word in (flag_of(name), path)]
STORED = ROOT / "tests" / "store"


def without(text):
    """The exports that lack it."""
    return [name for name, path in FILES.items() if text not in path.read_text()]


def test_a_run_writes_every_export_and_remembers_its_labels(sides):
    labels = ["--label", "team=kernels", "--label", "try=first", "--label", "API_TOKEN=hunter2"]
    code = ["--setup", "import lib", "--stmt", "lib.slower()", "--no-findings"]
    assert abtest(*sides, *code, *labels, "--out", "run", *FLAGS).code == 1
    assert without("kernels") == []
    assert without("hunter2") == list(EXPORTS)
    expected = {"team": "kernels", "try": "second", "API_TOKEN": "(hidden)"}
    assert api.load("run", label={"try": "second"}).labels == expected
    assert abtest("--resume", "run", "--label", "try=second", "--json").json["labels"] == expected


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_stored_runs_give_every_export(stored):
    code = main(["report", str(STORED / stored), "--label", "note==later", *FLAGS])
    assert code == json.loads(FILES["json"].read_text())["exit_code"]
    assert without("=later") == []
    assert {row["label_note"] for row in csv.DictReader(FILES["csv"].open())} == {"'=later"}


def test_two_pickles_give_every_export_through_the_api():
    case = Case("a", "", "at::add(x, y);")
    evidence = gather([case], run_fake({"a": Truth(ratio=2)}, cases=[case]).records)[case.id]
    for name, side in (("a.pkl", "ref"), ("b.pkl", "new")):
        one_sided = [replace(r, sides={side: r.sides[side]}) for r in evidence.replicates]
        Path(name).write_bytes(measurements_pickle([(case, one_sided)]))
    result = api.load("a.pkl", "b.pkl", label={"from": "pickles"}, **FILES)
    assert without("pickles") == []
    assert "at::add(x, y);" in FILES["html"].read_text()
    assert len(result.cases[0].reading.samples["new"]) == len(evidence.replicates)


@pytest.mark.parametrize(("flag", "start"), [("--html", "<!doctype"), ("--plot", "<?xml")])
def test_standard_output_holds_the_export_alone(flag, start, capsys):
    main(["report", str(STORED / "format-2"), flag, "-"])
    out, err = capsys.readouterr()
    assert out.startswith(start)
    assert "geometric mean" in err


def test_standard_output_is_utf_8_in_any_locale():
    outcome = abtest("report", STORED / "format-2", "--markdown", "-", PYTHONIOENCODING="ascii")
    assert "| Δ |" in outcome.out


@pytest.mark.parametrize("command", ["run", "hunt"])
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--plot", "a.pdf"], "--plot: a.pdf must end in .png or .svg"),
        (["--html", "a", "--junit", "b/../a"], "--junit and --html cannot go to the same place"),
        (["--markdown", "-", "--bencher", "-"], "the same place"),
        (["--github-benchmark", "no/such"], "--github-benchmark: cannot write no/such"),
    ],
)
def test_a_bad_target_fails_before_anything_else(command, flags, said, capsys):
    assert main([command, "--ref", "absent", "--new", "absent too", *flags]) == 2
    assert said in capsys.readouterr().err


def test_the_api_refuses_a_bad_target_before_it_writes_any():
    with pytest.raises(api.AbtestError, match="must end in"):
        api.load(STORED / "format-2", json="a.json", plot="a.gif")
    assert not Path("a.json").exists()


def test_heavy_libraries_wait_until_they_are_needed():
    script = "import sys, abtest.report.exports; print({'jinja2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT) == b"set()\n"
