"""Every call into `abtest` that the release took is still taken."""

import shutil
import warnings
from pathlib import Path

import pytest

import abtest
from tests.conftest import ROOT
from tests.promises.released import lost, offered
from tests.promises.signatures import parameters_of, takes_the_same_calls

# An option that belongs to another command may warn.
pytestmark = pytest.mark.filterwarnings("ignore")

EXPORTS = offered("exports")
STORE = ROOT / "tests" / "store"
UNWRITABLE = "no-such-folder/answer.json"
COMMAND_OF = {"compare": "run", "load": "report"} | {
    name: name for name in ("hunt", "bisect", "nightly", "history", "backends", "tune", "select")
}


@pytest.fixture
def keywords(samples):
    """The release's functions each took every option, in any spelling, and None for the default."""
    aliases = {"with": samples["with_"], "from": samples["from_"], "k": samples["keyword"]}
    aliases |= {"max-numel": 2, "THRESHOLD": 40}
    return [*(samples | aliases).items(), *dict.fromkeys(samples).items()]


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (abtest.AbtestError, TypeError) as error:
        return str(error)
    return None


def test_the_names_are_exported():
    assert lost(EXPORTS["names"], list(abtest.__all__)) == []
    assert all(getattr(abtest, name) for name in EXPORTS["names"])
    assert issubclass(abtest.AbtestError, Exception)
    assert isinstance(abtest.load(STORE / "format-3"), abtest.Result)


@pytest.mark.parametrize("name", EXPORTS["functions"])
def test_a_function_keeps_its_parameters(name):
    # Named keywords may stand in for `**options`: the tests below try each.
    released = [word for word in EXPORTS["functions"][name] if word != "**options"]
    today = parameters_of(getattr(abtest, name))
    assert takes_the_same_calls(released, today), f"{released} became {today}"


@pytest.mark.parametrize("name", ["load", "history", "best_options"])
def test_a_function_that_reads_takes_every_keyword(name, keywords):
    state = shutil.copytree(STORE / "history-format-1", "state")
    cache = shutil.copytree(STORE / "cache-format-1", "cache")
    arguments, needed = {
        "load": ([STORE / "format-3"], {}),
        "history": ([], {"state": state}),
        "best_options": (["op", {"n": 1}], {"cache_file": Path(cache, "tunings.json")}),
    }[name]
    refused = {}
    for keyword, value in keywords:
        is_own_parameter = (name, keyword) == ("best_options", "k")
        options = {keyword: 2 if is_own_parameter else value} | needed
        if error := error_of(getattr(abtest, name), *arguments, **options):
            refused[keyword] = error
    assert refused == {}


@pytest.mark.parametrize(
    "name", ["compare", "hunt", "bisect", "nightly", "backends", "tune", "select"]
)
def test_a_function_that_works_takes_every_keyword(name, keywords):
    """The call cannot go far, so a keyword is taken if it gives no new reason to stop."""
    function = getattr(abtest, name)
    arguments = ["log.json"] if name == "select" else []
    dead_end = {"json": UNWRITABLE, "repo": "./no-such-repository"}
    usual = error_of(function, *arguments, **dead_end)
    assert usual and "repo" not in usual, "the dead end's own keywords must be taken"
    refused = {}
    for keyword, value in keywords:
        if (name, keyword) == ("select", "path"):  # Its own first parameter.
            continue
        error = error_of(function, *arguments, **({keyword: value} | dead_end))
        if error != usual and UNWRITABLE not in error:
            refused[keyword] = error
    assert refused == {}
    assert "no_such_option" in error_of(function, *arguments, no_such_option=1, **dead_end)


@pytest.mark.parametrize("name", COMMAND_OF)
def test_a_function_does_not_warn_of_an_option_that_its_command_had(name, samples):
    """Or an option could be passed over with a warning, and the tests above would not mind."""
    arities = offered("commands")[COMMAND_OF[name]]["flags"].values()
    flags = {flag for spellings in arities for flag in spellings}
    arguments = ["absent"] if name in ("load", "select") else []
    dead_end = {"json": UNWRITABLE}
    if "--repo" in flags:
        dead_end["repo"] = "./no-such-repository"
    warned_of = []
    for keyword, value in samples.items():
        if "--" + keyword.rstrip("_").replace("_", "-") in flags:
            with warnings.catch_warnings(record=True, action="always") as caught:
                error_of(getattr(abtest, name), *arguments, **({keyword: value} | dead_end))
            if any(keyword in str(warning.message) for warning in caught):
                warned_of.append(keyword)
    assert warned_of == []
