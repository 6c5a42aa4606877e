"""Trends and change points, on made-up histories."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import abtest as api
from abtest.commands.nightly.history.change_points import best_partitions
from benchmarks.simulated_nights import write_history
from tests.conftest import abtest


def log_time(night, case):
    if case.workload == "calm":
        return 0.0
    common = 0.2 if night >= 50 else 0.0
    if case.params["n"] != 0 or night < 20:
        return common
    # One case has a regression of its own and then misses nights, which must not look like a fix.
    return None if 70 < night < 75 else 0.8 + common


def test_change_points_are_the_true_ones_across_a_new_baseline_and_missing_cases(tmp_path):
    state = write_history(
        tmp_path / "s", 100, ["calm", "[red]op"], 8, log_time, lambda n: 1 if n < 60 else 59
    )
    history = api.history(state)
    moved, calm = history.trends
    assert calm.change_points == []
    points = {point.moment.version.night: point.delta for point in moved.change_points}
    assert points == pytest.approx({20: math.expm1(0.1), 50: math.expm1(0.2)}, abs=0.015)
    assert moved.levels[-1] == pytest.approx(math.expm1(0.3), abs=0.04)
    frame = history.to_dataframe(cases=True)
    assert len(frame) == 100 * 16 - 4
    one = frame.query("night == 20 and workload == '[red]op' and parameters == 'n=0'")
    assert one["step"].item() == pytest.approx(math.expm1(0.8), abs=0.15)
    shown = abtest("history", "--state", state, "[red]op").text
    assert "[red]op" in shown and "on 2025-02-19, by demo==50" in shown and "calm" not in shown


def test_neither_a_new_baseline_nor_a_missed_night_hides_or_makes_a_change(tmp_path):
    def truth(night, case):
        if case.workload != "gap" or night < 9:
            return 0.0
        return None if night == 9 else 0.3

    names = ["gap", *(f"calm{number}" for number in range(30))]
    state = write_history(tmp_path / "s", 60, names, 2, truth, lambda n: 1 if n < 30 else 29)
    found = [
        (t.workload, p.moment.version.night)
        for t in api.history(state).trends
        for p in t.change_points
    ]
    assert found == [("gap", 10)]


def test_the_partitions_are_those_of_pelt():
    from ruptures import KernelCPD

    rng = np.random.default_rng(0)
    every = [
        rng.normal(size=n) + np.cumsum(rng.normal(0, 4, n) * (rng.random(n) < 0.05))
        for n in rng.integers(2, 200, 60)
    ]
    expected = [[0, *KernelCPD("linear", min_size=1).fit(v).predict(pen=9)] for v in every]
    assert best_partitions(every, [9] * 60) == expected and sum(map(len, expected)) > 200


def test_unlike_machines_are_mixed_only_on_request_and_with_a_warning(tmp_path):
    state = write_history(
        tmp_path / "s", 9, ["calm"], 1, log_time, machine_of=lambda n: "Zen" if n % 3 else "Xeon"
    )
    assert "3 nights, " in (shown := abtest("history", "--state", state).text)
    assert "Left out: 6 nights on Zen" in shown
    assert len(api.history(state, machine="zen").moments) == 6
    assert "mix unlike machines" in abtest("history", "--state", state, "--machine", "all").text
    with pytest.raises(api.AbtestError, match="Zen; Xeon"):
        api.history(state, machine="M3")


def test_rebaseline_takes_the_latest_build(tmp_path):
    state = write_history(tmp_path / "s", 3, ["calm"], 1, log_time)
    assert "now demo==3" in abtest("history", "rebaseline", "--state", state).text
    assert api.history(state).baseline.spec == "pip:demo==3"
    assert "no open regression" in abtest("history", "accept", "7", "--state", state).err


def test_a_newer_or_damaged_history_is_named_and_left_alone(tmp_path):
    file = write_history(tmp_path / "s", 1, ["calm"], 1, log_time) / "history.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    for content, words in ((file.read_bytes(), "Upgrade abtest"), (b"junk" * 99, "Cannot use")):
        file.write_bytes(content)
        outcome = abtest("nightly", "--track", "pip:a", "--state", file.parent)
        assert (outcome.code, words in outcome.err, file.read_bytes()) == (2, True, content)
