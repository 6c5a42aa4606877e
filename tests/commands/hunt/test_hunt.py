import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from abtest.commands.hunt.search import hunt
from abtest.commands.hunt.steps import metrics_hunted
from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.results import Hunted, Rules
from abtest.options.run import RunOptions
from abtest.run.plan import RunPlan
from abtest.workloads.genetic import Evolution, Habitat, Score, evolve
from benchmarks.hunt import landscape
from benchmarks.simulated import SimulatedProbe, space_of
from tests.conftest import abtest
from tests.fake import Truth
from tests.findings.fake_probe import MIB, FakeProbe

SUITE = """
[[workload]]
name = "spin"
setup = '''
import lib, os
slow = lib.SIDE == "new" and kind == "b"
# A hunt makes its folder when the search is over.
with open("parents after" if os.path.exists("hunt") else "parents before", "a") as notes:
    print(os.getppid(), file=notes)
'''
stmt = "lib.spin(0.0005 * (1 + slow * (1 + n / 25)))"
params = { kind = ["a", "b"], n = { min = 0, max = 100 } }
"""
LEAKY_SUITE = """
[[workload]]
name = "keep"
setup = "import lib; kept = []; size = (1000 + 10 * n) * (lib.SIDE == 'new' and kind == 'b')"
stmt = "lib.spin(0.0005); size and kept.append(bytes(size)); 1"
params = { kind = ["a", "b"], n = { min = 0, max = 100 } }
"""
SMALL_SEARCH = ["--pop-size", "4", "--generations", "1", "--no-findings", "--json", "-"]


def climb(settings, seed, first=()):
    scored = []

    def score(points):
        scored.extend(points)
        return [Score(1 - sum((x - 0.7) ** 2 for x in point) / 6, 0.01) for point in points]

    habitat = Habitat(
        draw=lambda rng: tuple((rng.random(),) for _ in range(6)),
        build=lambda genome: tuple(round(x, 2) for (x,) in genome),
        key=lambda point: point,
        score=score,
    )
    *_, ranked = evolve(habitat, settings, seed, first)
    return ranked[0].score.value, scored


def test_breeding_beats_random_sampling_on_a_slope_and_scores_nothing_twice():
    state = random.getstate()
    bred = [climb(Evolution(), seed) for seed in range(10)]
    drawn = [climb(Evolution(pop_size=200, generations=1), seed) for seed in range(10)]
    assert sum(a > b for (a, _), (b, _) in zip(bred, drawn, strict=True)) >= 9
    assert all(len(set(scored)) == len(scored) == 20 + 9 * 19 for _, scored in bred)
    assert climb(Evolution(), 0) == bred[0]
    assert random.getstate() == state


def test_a_seed_joins_the_first_generation():
    assert climb(Evolution(pop_size=3, generations=1), 0, [((0.7,),) * 6])[0] == 1


def test_a_slope_leads_to_a_region_of_one_percent():
    land = landscape(0, slope=True)
    catch = hunt(space_of("topk", 0), Evolution(), SimulatedProbe(land.ratio, 0, Rules()))
    assert land.inside(catch.winner)


def test_a_space_smaller_than_the_search_ends_early():
    space = space_of("np.scalar", 0)
    catch = hunt(space, Evolution(), SimulatedProbe(lambda case: 1, 0, Rules()))
    assert (catch.searched, len(catch.best_by_generation)) == (len(space.cases()), 1)


def test_a_real_hunt_starts_from_a_run_and_measures_its_winner_afresh(sides):
    Path("suite.toml").write_text(SUITE + SUITE.replace('"spin"', '"left out"'))
    abtest(
        *sides,
        "--suite",
        "suite.toml",
        "--cases",
        "4",
        "-k",
        "spin",
        "--no-findings",
        "--out",
        "first",
    )
    search = ["--pop-size", "6", "--generations", "3", "--mutation-rate", "30%"]
    outcome = abtest("hunt", "--from", "first", *search, "--out", "hunt", "--json", "-")
    (winner,), (hunted,) = outcome.json["cases"], outcome.json["hunt"]
    assert (outcome.code, winner["params"]["kind"], hunted["searched"]) == (1, "b", 16)
    assert "measured afresh" in abtest("report", "hunt").text
    records = map(json.loads, Path("hunt/samples.jsonl").read_text().splitlines())
    assert sum(record["type"] == "replicate" for record in records) == winner["replicates"]
    before, after = (
        set(Path(f"parents {when}").read_text().split()) for when in ("before", "after")
    )
    assert before.isdisjoint(after), "the search's own interpreters were used again"


def test_bad_settings_are_refused(sides):
    assert "--elites must be below" in abtest("hunt", *sides, "--elites", "20").err
    assert "from 0 to 1" in abtest("hunt", *sides, "--crossover-rate", "300").err
    assert "no space to hunt in" in abtest("hunt", *sides, "--stmt", "1").err


def test_a_space_in_which_nothing_runs_is_reported_as_failed(sides):
    Path("suite.toml").write_text(SUITE.replace("import lib", "import absent"))
    outcome = abtest("hunt", *sides, "--suite", "suite.toml", "--pop-size", "2")
    assert (outcome.code, "No module named 'absent'" in outcome.text) == (2, True)


def test_a_search_by_a_metric_finds_its_worst_and_ignores_time():
    def truth_of(case):
        is_double = case.params["dtype"] == "float64"
        extra = is_double * case.params["numel"].bit_length() * MIB
        peaks = {"ref": 8 * MIB, "new": 8 * MIB + extra}
        return Truth(ratio=1 if is_double else 5, temporary_bytes=peaks)

    space = space_of("sort", 0)
    probe = FakeProbe(truth_of, "peak_memory")
    catch = hunt(space, Evolution(generations=5), probe, metric=probe.metric)
    drawn = [truth_of(case).temporary_bytes["new"] for case in space.cases()]
    worst = truth_of(catch.winner).temporary_bytes["new"]
    assert worst >= max(drawn) > 8 * MIB
    assert catch.best_values == (8 * MIB, worst)


def test_changes_from_zero_are_ranked_by_their_size_though_the_metric_has_no_floor():
    seen = []

    def truth_of(case):
        seen.append(case.params["numel"])
        return Truth(own={"result": {"ref": 0, "new": seen[-1]}})

    space = space_of("sort", 0)
    counted = replace(space.workload, metrics=(Metric("errors", code="result"),))
    probe = FakeProbe(truth_of, "errors")
    catch = hunt(replace(space, workload=counted), Evolution(generations=2), probe, metric="errors")
    assert catch.winner.params["numel"] == max(seen)


def test_a_real_hunt_for_what_fail_on_names_confirms_a_leak(sides):
    Path("suite.toml").write_text(LEAKY_SUITE)
    asked = ["--suite", "suite.toml", "--fail-on", "leak", "--out", "hunt"]
    outcome = abtest("hunt", *sides, *asked, *SMALL_SEARCH)
    (winner,), (hunted,) = outcome.json["cases"], outcome.json["hunt"]
    assert (outcome.code, hunted["metric"], winner["params"]["kind"]) == (1, "leak", "b")
    assert outcome.json["conclusion"].startswith("1 case regressed in leak")
    leak = winner["metrics"]["leak"]
    assert (leak["verdict"], leak["measured_by"]) == ("regressed", "probes")
    assert 1 < leak["new"] / (1000 + 10 * winner["params"]["n"]) < 1.2
    assert "keep: the worst leak of 4 cases" in abtest("report", "hunt").text


@pytest.mark.parametrize(
    ("asked", "stored", "before", "expected"),
    [
        ({}, {}, None, ["time"]),
        ({"metric": "leak", "fail_on": "all"}, {}, None, ["leak"]),
        ({"fail_on": "time,leak"}, {}, ["first_call"], ["time", "leak"]),
        ({"fail_on": "all"}, {}, None, ["time", "leak", "peak_memory", "first_call"]),
        ({}, {"metric": "instructions"}, [], ["time"]),
        ({}, {"fail_on": "leak"}, [], ["leak"]),
        ({}, {"metric": "leak"}, ["leak", "leak"], ["leak"]),
    ],
)
def test_which_metrics_are_hunted(asked, stored, before, expected):
    cases = [Case("w", "", "pass")]
    plan = RunPlan(RunOptions.read(stored | asked), None, None, cases)
    hunted = [Hunted("id", 1, [], metric=name) for name in before or ()]
    assert metrics_hunted(RunOptions.read(asked), plan, hunted) == expected
