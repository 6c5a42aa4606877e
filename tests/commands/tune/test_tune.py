"""`tune`: its decisions on simulated trials, and the command on real processes."""

import itertools
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

import abtest as api
from abtest.commands.tune import candidates
from abtest.commands.tune.results import Tuning
from abtest.commands.tune.search import Search, Trial, tune
from abtest.commands.tune.tunables import Tunable
from abtest.errors import AbtestError
from abtest.workloads.genetic import Evolution
from abtest.workloads.sampling import Draw, draw_cases
from abtest.workloads.suite import read_suite
from abtest.workloads.tables.workload import read_workload
from benchmarks.simulated_nights import measured
from tests.conftest import ROOT, abtest
from tests.made_up import reading

SUITE = """
[[workload]]
name = "op"
setup = '''
import lib, os, time
def op(n, way):
    if way == "crashes": os.abort()
    if way == "hangs": time.sleep(600)
    lib.spin({"wrong": 1e-4, "quick": 1e-3, "banned": 1e-4}.get(way, 4e-3))
    return n + (way == "wrong")
'''
stmt = "op(n, way)"
params = { n = [1, 2] }
constraints = ["way != 'banned' and (n == 1 or way in ('usual', 'alike'))"]
options.way = ["usual", "quick", "wrong", "crashes", "hangs", "banned", "alike"]
"""


def grid(**options):
    workload = read_workload({"name": "op", "stmt": "pass", "options": options})
    return Tunable(workload, draw_cases(workload, Draw(), "cpu")[0])


def searched(shape, log_time, seed, noise=0.02, first=(), settings=None, lose=lambda *_: None):
    rng = random.Random(seed)

    def attempt(candidates, stage):
        error = noise / {"search": 1, "final": 2, "confirm": 4}[stage]
        ratios = (log_time(each) - log_time(shape.defaults) for each in candidates)
        readings = (measured(shape.case, ratio, rng, error, 0.02).reading for ratio in ratios)
        pairs = zip(candidates, readings, strict=True)
        return [Trial(c, None if (why := lose(c, stage)) else r, why) for c, r in pairs]

    return tune(shape, settings or Evolution(), seed, first, attempt)


def bowl(options):
    return sum(0.04 * abs(value - 3) for value in options.values())


@pytest.mark.parametrize("default", [0, 2])
def test_the_best_is_found_with_a_tenth_of_the_trials_even_from_good_defaults(default):
    shape = grid(**{name: {"min": 0, "max": 6, "default": default} for name in "abcd"})
    found = [searched(shape, bowl, seed) for seed in range(20)]
    assert max(len(each.trials) for each in found) <= 7**4 / 10
    assert sum(bowl(each.winner) == 0 for each in found) >= 17


def test_the_luckiest_of_many_equals_does_not_replace_the_defaults():
    shape = grid(a={"min": 0, "max": 999})
    found = [searched(shape, lambda options: 0, seed, noise=0.05) for seed in range(20)]
    assert all(min(t.log_ratio for t in each.trials.values()) < -0.05 for each in found)
    assert [each.winner for each in found] == [None] * 20


def test_a_winner_that_turns_out_wrong_gives_way_to_the_next():
    def lose(options, stage):
        return ("wrong", "why") if stage == "confirm" and options["a"] == 3 else None

    found = searched(grid(a=[9, 3, 4]), bowl, 0, noise=0.002, lose=lose)
    assert found.winner == {"a": 4} and {"a": 3} not in [t.options for t in found.ranked()]


@pytest.mark.parametrize(
    ("verdict", "ratio", "expected"),
    [("inconclusive", 0.5, True), ("inconclusive", 0.97, False), ("improved", 0.5, False)],
)
def test_defaults_that_look_slower_than_an_unconfirmed_rival_are_noticed(verdict, ratio, expected):
    found = Search(confirmation=Trial({"a": 1}, reading(verdict, ratio)))
    assert found.defaults_look_slower(0.02) == expected


def test_a_starting_candidate_is_tried_first():
    needle, shape = {"a": 777}, grid(a={"min": 0, "max": 999})
    found = searched(shape, lambda o: -(o == needle), 0, first=[needle], settings=Evolution(3, 1))
    assert found.winner == needle


def test_wrong_crashing_and_hanging_candidates_lose_and_the_winner_is_cached(envs):
    Path("suite.toml").write_text(SUITE)
    flags = ["tune", "--ref", envs[0], "--suite", "suite.toml", "--threshold", "40"]
    flags += ["--stretch", "0", "--timeout", "5", "--cache-file", "tuned.json", "--log-generations"]
    outcome = abtest(*flags, "--json", "-")
    first, second = outcome.json["tunings"]
    assert (outcome.code, first["best"], second["best"]) == (0, {"way": "quick"}, {"way": "usual"})
    assert first["delta"] == pytest.approx(-0.75, abs=0.1) and first["caveats"] == []
    assert {each["options"]["way"]: each["kind"] for each in first["losses"]} == {
        "wrong": "wrong",
        "crashes": "crashed",
        "hangs": "hung",
    }
    coded = first["codes"]["losses"]
    assert [loss["text"] for loss in coded] == [loss["reason"] for loss in first["losses"]]
    assert {loss["code"] for loss in coded} == {"part_differs", "crashed", "hung"}
    assert "The defaults stay" in outcome.text and "Generation 1" in outcome.text
    assert "banned" not in outcome.text

    moved = Path("tuned.json").rename("moved.json")
    assert api.best_options("op", {"n": 1}, cache_file=moved) == [{"way": "quick"}]
    assert len(api.best_options("op", {"n": 1}, 9, cache_file=moved)) == 3
    assert api.best_options("op", {"n": 3}, cache_file=moved) == []
    assert api.best_options("op", {"n": 1}, cache_file=moved, hardware="Other") == []
    assert api.best_options("op", {"n": 1}, cache_file=moved, mode="bwd") == []
    assert list(api.select(moved, max_templates=1).to_json()["solutions"][1]["templates"]) == [
        {"way": "quick"}
    ]
    small = {"pop_size": 2, "generations": 1, "param": {"n": 1}, "threshold": 40, "stretch": 0}
    again = api.tune(envs[0], suite="suite.toml", cache_file=moved, restore_number=1, **small)
    assert (again.tunings[0].best, again.tunings[0].trials) == ({"way": "quick"}, 2)
    assert len(json.loads(moved.read_text())["tunings"]) == 2
    small["param"] |= {"way": "alike"}
    assert (
        "keeps a faster"
        in api.tune(envs[0], suite="suite.toml", cache_file=moved, **small).notes[0]
    )
    assert api.best_options("op", {"n": 1}, cache_file=moved) == [{"way": "quick"}]


def test_a_search_that_the_budget_cut_short_concludes_nothing(envs):
    Path("suite.toml").write_text(
        SUITE.replace('"quick", "wrong", "crashes", "hangs", "banned", "alike"', '"hangs"')
    )
    flags = ["--suite", "suite.toml", "--param", "n=1", "--cache-file", "t.json"]
    outcome = abtest("tune", "--ref", envs[0], *flags, "--budget", "8")
    assert (outcome.code, "The budget ended before" in outcome.text) == (3, True)
    assert json.loads(Path("t.json").read_text())["tunings"] == []


def test_an_option_cannot_shape_the_inputs():
    table = {
        "name": "op",
        "stmt": "x",
        "options": {"pad": [1]},
        "tensors": {"x": {"shape": "[pad]"}},
    }
    with pytest.raises(AbtestError, match="apply 'pad' in setup"):
        read_workload(table)


def test_an_ordinary_run_takes_the_defaults(sides):
    Path("suite.toml").write_text(SUITE)
    cases = abtest(*sides, "--suite", "suite.toml", "--json", "-").json["cases"]
    assert [case["params"] for case in cases] == [{"n": n, "way": "usual"} for n in (1, 2)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--start", "wya=quick"], "Did you mean 'way'"), (["--start", "way=banned"], "rule it out")],
)
def test_a_bad_start_is_named(envs, flags, words):
    Path("suite.toml").write_text(SUITE)
    outcome = abtest("tune", "--ref", envs[0], "--suite", "suite.toml", *flags)
    assert (outcome.code, words in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ([4, 2, 8], ([2, 4, 8], 4)),
        ({"min": 16, "max": 100, "scale": "log", "default": 24}, ([16, 24, 32, 64], 24)),
        ({"min": 0.1, "max": 0.3, "step": 0.1}, ([0.1, 0.2, 0.3], 0.1)),
        ({"min": 0, "max": 8, "scale": "log"}, "never reach max"),
        ({"min": 0, "max": 10**9}, "give a `step`"),
        ([], "at least one choice"),
    ],
)
def test_options_are_read(option, expected):
    if isinstance(expected, str):
        with pytest.raises(AbtestError, match=f"option 'a': .*{expected}"):
            grid(a=option)
    else:
        assert (grid(a=option).choices("a"), grid(a=option).defaults["a"]) == expected


@pytest.mark.parametrize(("name", "count"), [("cpu", 54), ("triton_matmul", 986)])
def test_the_examples_have_the_spaces_that_the_manual_says(name, count):
    (workload,) = read_suite(ROOT / "examples" / "tuning" / f"{name}.toml")
    shape = Tunable(workload, draw_cases(workload, Draw(), workload.declared_devices[0])[0])
    every = itertools.product(*workload.options.values())
    assert sum(shape.allows(dict(zip(workload.options, c, strict=True))) for c in every) == count


def test_candidates_are_ranked_by_figures_that_can_be_compared():
    tuning = Tuning(
        "k", "op", "fwd", "cpu", 1, {}, "", "", "", 0, {"n": 0}, {"n": 1}, default_s=1.0
    )

    def timed(n, **stages):
        errors = {"search": 0.04, "final": 0.02, "confirm": 0.01}
        estimates = {s: reading("improved", r, errors[s]).estimate for s, r in stages.items()}
        return candidates.entry({"n": n}, estimates, tuning)

    # A plain loop reads the winner otherwise than quick turns read them all.
    entries = [
        timed(3, search=0.7),
        timed(2, search=0.5, final=0.6),
        timed(1, search=0.5, final=0.5, confirm=0.8),
    ]
    ranked = candidates.fastest_first(entries)
    assert [(each["options"]["n"], round(each["seconds"], 2)) for each in ranked] == [
        (1, 0.5),
        (2, 0.58),
        (3, 0.7),
    ]

    # As it was once kept: the winner by its confirmation, and another shape's winner at the end.
    stored = [
        {"options": {"n": n}, "seconds": s} for n, s in ((1, 0.8), (2, 0.6), (0, 1.0), (4, 0.65))
    ]
    old = candidates.migrated(replace(tuning, candidates=stored, trials=3, verdict="improved"))
    assert [options["n"] for options in old.ranked()] == [1, 2, 4, 0]
    assert [each["stages"] for each in old.candidates[:3]] == [
        {"confirm": 0.8},
        {"final": 0.6},
        {"search": 0.65},
    ]
    assert candidates.migrated(old) == old
