"""A plain loop knows how much memory its calls have added, since its length then matters."""

from pathlib import Path

import pytest

from abtest.model.records import Replicate
from abtest.store.run_folder import RunFolder
from tests.conftest import abtest

SIZE = 2**16


@pytest.mark.parametrize(("most_kept", "bytes_a_call"), [(None, SIZE), (1, 0)])
def test_it_counts_what_the_calls_keep_and_not_what_they_free(sides, most_kept, bytes_a_call):
    setup = f"import collections; kept = collections.deque(maxlen={most_kept})"
    stmt = f"kept.append(b'x' * {SIZE}); sum(range(5000))"
    abtest(
        *sides, "--setup", setup, "--stmt", stmt, "--stretch", 0.3, "--budget", 20, "--out", "run"
    )
    folder = RunFolder(Path("run"))
    records = folder.records(folder.cases())
    plain = next(r for r in records if isinstance(r, Replicate) and r.stretch).sides["ref"]
    added = plain.counts.get("added_bytes", 0) / plain.calls
    assert added == pytest.approx(bytes_a_call, abs=SIZE / 4)
