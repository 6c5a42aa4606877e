"""`bisect --packages`: the search on made-up measurements, and then on real environments."""

from pathlib import Path

import pytest

from abtest.bisection.package_search import PackageSearch
from abtest.bisection.search import Unusable
from abtest.environments.upgrades import Upgrade
from abtest.model.metrics import TIME
from tests.conftest import abtest
from tests.environments.conftest import index  # noqa: F401
from tests.environments.projects import make_wheel
from tests.made_up import case_result

pytestmark = pytest.mark.usefixtures("sampling")

NAMES = [f"p{number:02}" for number in range(30)]


def search(is_slow, needs=None, is_broken=lambda mix: False):
    """Returns what was found, and the comparisons that it took, that of the ends included."""
    upgrades = {n: Upgrade(n, None, None, frozenset((needs or {}).get(n, ())), 0) for n in NAMES}
    asked = []

    def compare(mix, ids, confirming):
        asked.append(mix)
        if is_broken(mix):
            raise Unusable("ImportError")
        return [case_result("regressed", 2) if is_slow(mix) else case_result("unchanged", 1)]

    found = list(PackageSearch(upgrades, compare, TIME).search([case_result("regressed", 2)]))
    return found, 1 + len(asked)


def parts(blame):
    return sorted(map(sorted, blame.parts))


@pytest.mark.parametrize("culprit", NAMES)
def test_one_culprit_among_thirty_takes_eight_comparisons_at_most(culprit):
    (blame,), comparisons = search(lambda mix: culprit in mix)
    assert (parts(blame), blame.is_confirmed, blame.is_undone) == ([[culprit]], True, True)
    assert comparisons <= 8


def test_two_that_are_slow_only_together_are_one_culprit():
    (blame,), _ = search(lambda mix: {"p04", "p21"} <= mix)
    assert (parts(blame), blame.to_undo, blame.is_undone) == ([["p04"], ["p21"]], {"p21"}, True)


def test_two_that_are_each_slow_are_two_culprits():
    found, _ = search(lambda mix: bool({"p04", "p21"} & mix))
    assert [(parts(blame), blame.is_undone) for blame in found] == [
        ([["p04"]], False), ([["p21"]], True),
    ]  # fmt: skip


def test_no_mix_breaks_a_declared_requirement():
    needs = {"p03": ["p17"], "p17": [], "p09": ["p10"], "p10": ["p09"]}

    def is_broken(mix):
        assert all(set(needs.get(name, ())) <= mix for name in mix)

    (blame,), comparisons = search(lambda mix: "p17" in mix, needs, is_broken)
    assert (parts(blame), blame.to_undo, comparisons <= 8) == ([["p17"]], {"p03", "p17"}, True)
    (blame,), _ = search(lambda mix: "p09" in mix, needs, is_broken)
    assert parts(blame) == [["p09", "p10"]]


def test_packages_that_break_apart_without_saying_so_are_named_together():
    (blame,), _ = search(lambda m: "p12" in m, is_broken=lambda m: ("p12" in m) != ("p13" in m))
    assert (parts(blame), blame.is_confirmed) == ([["p12", "p13"]], True)


def test_a_slowdown_that_no_mix_shows_is_not_put_down_to_a_package():
    (blame,), _ = search(lambda mix: False)
    assert not blame.is_confirmed


def test_the_package_is_named_with_the_pin_that_undoes_it(index, own_home):  # noqa: F811
    for version in "12":
        for name in ("alpha", "beta", "gamma"):
            seconds = 0.006 if (name, version) == ("beta", "2") else 0.001
            source = f"import time\ndef work(): time.sleep({seconds})"
            make_wheel(index, name, version, source=source)
        Path(f"{version}.txt").write_text(f"alpha=={version}\nbeta=={version}\ngamma=={version}")
    work = ["--setup", "import alpha, beta, gamma", "--stmt", "alpha.work(); beta.work()"]
    flags = [*work, "--threshold", 50, "--stretch", 0, "--no-findings"]
    first = abtest("--ref", "1.txt", "--new", "2.txt", *flags, "--out", "run")
    assert "To find the package: abtest bisect --packages --from " in first.out
    outcome = abtest("bisect", "--packages", "--from", "run", "--json", "-", "--out", "search")
    (culprit,) = outcome.json["culprits"]
    assert (outcome.code, culprit["package"], culprit["pins"]) == (1, "beta", ["beta==1"])
    assert "with beta 1 → 2" in outcome.text and "To undo it, pin beta==1" in outcome.text
    assert culprit["cases"][0]["blame"][0]["file"] == "beta.py"
    assert not list(own_home.glob("envs/mix-*"))
    assert abtest("bisect", "--resume", "search", "--json", "-").json == outcome.json


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--packages"], "needs --ref ENV and --new ENV"),
        (["--packages", "--good", "a"], "no --good"),
        (["--ref", "a", "--new", "b"], "go with --packages"),
    ],
)
def test_bad_usage_is_named(arguments, words):
    outcome = abtest("bisect", *arguments)
    assert (outcome.code, words in outcome.err) == (2, True)
