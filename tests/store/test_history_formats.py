"""A real history in format 2. Every later release must open it as it is."""

import shutil
from pathlib import Path

import pytest

import abtest

MIB = 2**20


def test_a_history_in_format_2_opens_whole():
    history = abtest.history(shutil.copytree(Path(__file__).parent / "history-format-2", "state"))
    assert [(r.workload, r.metric, r.status, r.note) for r in history.regressions] == [
        ("sort", "leak", "fixed", ""),
        ("topk", "peak_memory", "accepted", "on purpose"),
        ("sort", "time", "open", ""),
        ("topk", "recall", "open", ""),
    ]
    recall = history.regressions[-1]
    assert (recall.values.ref, recall.latest_values.new) == (0.9, 0.6)
    assert recall.cases[0].id in recall.deltas
    assert history.trends[0].levels == pytest.approx([0, 0, 0, 2.8, 2.8], abs=0.1)
    moved = {(t.workload, t.metric.name): t for t in history.metric_trends if t.change_points}
    assert {key: trend.values for key, trend in moved.items()} == {
        ("sort", "leak"): pytest.approx([0, 1065, 0, 0, 0], rel=0.01),
        ("topk", "peak_memory"): pytest.approx([n * MIB for n in (4, 4, 16, 16, 16)], rel=0.01),
        ("topk", "recall"): [0.9, 0.9, 0.9, 0.6, 0.6],
    }
    assert [point.is_worse for point in moved["topk", "recall"].change_points] == [True]
