"""`--forecast` tries the cases, and says how long the run would take."""

import re
from pathlib import Path

import pytest

import abtest as library
from abtest.options.run import RunOptions
from abtest.run import trial
from abtest.run.comparison import run
from abtest.system.home import home
from abtest.system.listener import Listener
from tests.conftest import abtest, write_suite

LOGGED = "open('calls', 'a').write('.')"


class Lines(Listener):
    def __init__(self):
        self.said = []

    def say(self, text):
        self.said.append(text)


@pytest.fixture
def forecast(envs, monkeypatch):
    monkeypatch.setattr(trial, "TRIAL_S", 0.5)

    def of_calls(seconds, count, budget):
        write_suite(**{f"case{n}": f"lib.spin({seconds}); {n}" for n in range(count)})
        given = {"ref": str(envs[0]), "new": str(envs[1]), "suite": "suite.toml", "stretch": 0}
        lines = Lines()
        assert run(RunOptions.read({**given, "budget": budget, "forecast": True}), lines) is None
        return lines.said[-1]

    return of_calls


def test_it_counts_the_cases_that_the_trial_did_not_reach(forecast):
    said = forecast(0.05, count=300, budget=10_000)
    whole, unit, tried_s = re.fullmatch(
        r"time: about (\d+) (s|min) for 300 cases, after a trial of (\d+) s", said
    ).groups()
    # Each case needs two replicates, of two calls a side.
    assert int(whole) * {"s": 1, "min": 60}[unit] >= 30 > int(tried_s)


@pytest.mark.parametrize(("trial_s", "budget"), [(0.5, 10), (15, 3)])
def test_it_names_a_budget_that_would_suffice(forecast, monkeypatch, trial_s, budget):
    monkeypatch.setattr(trial, "TRIAL_S", trial_s)
    said = forecast(0.05, count=300, budget=budget)
    assert int(re.search(r"with some open; about --budget (\d+) would suffice", said)[1]) >= 30


def test_it_calls_the_statement_and_stores_no_run(sides):
    outcome = abtest(*sides, "--stmt", LOGGED, "--stretch", 0, "--threshold", 500, "--forecast")
    assert (outcome.code, Path("calls").exists()) == (0, True)
    assert re.fullmatch(r"time: about \d+ s for 1 case, after a trial of \d+ s\n", outcome.out)
    assert not list(home().glob("runs/*"))


def test_a_dry_run_calls_nothing_even_with_it(sides):
    outcome = abtest(*sides, "--stmt", LOGGED, "--forecast", "--dry-run")
    assert ("time: roughly" in outcome.out, Path("calls").exists()) == (True, False)


def test_the_function_refuses_it_since_there_is_no_result(envs):
    with pytest.raises(library.AbtestError, match="A forecast has no result"):
        library.compare(*envs, stmt="pass", forecast=True)


def test_it_tells_of_cases_that_fail(sides):
    assert "1 of them failed" in abtest(*sides, "--stmt", "1 / 0", "--forecast").out
