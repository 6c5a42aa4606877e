"""A real history and real caches. Every later release must open them as they are."""

import shutil
from pathlib import Path

import pytest

import abtest
from abtest.commands.backends.results import Speedup
from abtest.commands.tune.results import Tuning
from abtest.store.cache import Cache

HERE = Path(__file__).parent


def test_a_history_in_format_1_opens_whole():
    state = shutil.copytree(HERE / "history-format-1", "state")
    history = abtest.history(state)
    assert [(r.number, r.workload, r.status, r.note) for r in history.regressions] == [
        (1, "sort", "fixed", ""),
        (2, "topk", "accepted", "on purpose"),
        (3, "sort", "open", ""),
    ]
    assert all(regression.delta > 0.5 for regression in history.regressions)
    assert [moment.version.night for moment in history.moments] == [1, 2, 3, 4, 5]
    steps = {t.workload: [p.delta > 0 for p in t.change_points] for t in history.trends}
    assert steps == {"sort": [True, False, True], "topk": [True]}


def test_caches_in_format_1_open_whole():
    folder = Path(shutil.copytree(HERE / "cache-format-1", "cache"))
    ranked = abtest.best_options(
        "op", {"n": 1}, k=9, cache_file=folder / "tunings.json", hardware="any"
    )
    assert [options["way"] for options in ranked] == ["quick", "alike", "usual"]
    kept = abtest.backends(stats=True, cache_file=folder / "speedups.json").results
    assert [(each.backend, each.speedup and round(each.speedup, 2)) for each in kept] == [
        ("eager", 1.03),
        ("frozen", 0.55),
        ("nvfuser", None),
    ]


def test_a_cache_in_format_3_opens_with_the_times_of_each_stage():
    folder = Path(shutil.copytree(HERE / "cache-format-3", "cache"))
    (tuning,) = Cache(folder / "tunings.json", "tunings", Tuning).entries()
    assert [(each["options"]["way"], [*each["stages"]]) for each in tuning.candidates] == [
        ("quick", ["search", "final", "confirm"]),
        ("middling", ["search", "final"]),
        ("usual", ["search"]),
    ]


def test_caches_in_format_2_open_whole_and_take_in_those_of_format_1():
    folder = Path(shutil.copytree(HERE / "cache-format-2", "cache"))
    (tuning,) = Cache(folder / "tunings.json", "tunings", Tuning).entries()
    assert tuning.best == {"way": "quick"}
    assert [loss["reason"].code for loss in tuning.losses] == ["part_differs"]
    assert abtest.select(folder / "tunings.json", max_templates=1).exit_code == 0

    cache = Cache(folder / "speedups.json", "speedups", Speedup)
    older = shutil.copy(HERE / "cache-format-1" / "speedups.json", "older.json")
    cache.put(Cache(Path(older), "speedups", Speedup).entries())
    reasons = [kept.to_json()["codes"]["reason"] for kept in cache.entries()]
    assert [reason and reason["code"] for reason in reasons] == [
        *(None, "unsupported"),
        *(None, None, "other"),
    ]


def test_a_damaged_cache_is_named_with_the_key_at_fault():
    text = (HERE / "cache-format-1" / "speedups.json").read_text()
    Path("speedups.json").write_text(text.replace('"threads": 1', '"threads": "one"'))
    with pytest.raises(abtest.AbtestError, match=r"speedups\.json is damaged: .*'one' at threads"):
        abtest.backends(stats=True, cache_file="speedups.json")
