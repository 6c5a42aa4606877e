"""The state folder: one SQLite file, so that a night is recorded whole or not at all."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from abtest.commands.nightly.state import State
from abtest.errors import AbtestError
from abtest.model.metrics import LEAK, TIME, Metric, MetricReading
from abtest.model.results import CaseResult
from abtest.store.run_folder import check_format

FORMAT = 2
"""Format 1 has no table of metrics. It is read as it is, and gains one when it is written to."""
FILE = "history.sqlite"
RATIOS = ("step", "step_error", "drift", "drift_error")
"""Log ratios and their standard errors. Three digits of each are finer than any measurement."""
AMOUNTS = ("value", "step", "drift")
"""In a metric's unit: tonight's, and how far that is above last night's and the baseline's."""
_NUMBER, _RATIO, _AMOUNT = np.dtype("<u4"), np.dtype("<f2"), np.dtype("<f4")
_METRICS_TABLE = (
    "CREATE TABLE IF NOT EXISTS metrics (night INTEGER, name TEXT, unit TEXT, better TEXT, "
    "threshold REAL, floor REAL, ratios BLOB, amounts BLOB)"
)
_TABLES = (
    "CREATE TABLE state (json TEXT NOT NULL)",
    "CREATE TABLE cases (number INTEGER PRIMARY KEY, id TEXT UNIQUE, workload TEXT, device TEXT, "
    "parameters TEXT)",
    "CREATE TABLE nights (number INTEGER PRIMARY KEY, time TEXT, version TEXT, title TEXT, "
    "baseline TEXT, machine TEXT, ratios BLOB)",
    _METRICS_TABLE,
)

Stored = npt.NDArray[np.floating[Any]]
"""As narrow as in the file, since years of nights are read at once. Widen it to compute."""


@dataclass(frozen=True)
class StoredCase:
    id: str
    workload: str
    device: str
    parameters: str


@dataclass(frozen=True)
class StoredNight:
    number: int
    time: str
    version: str
    title: str
    baseline: str
    machine: str
    cases: npt.NDArray[np.uint32]
    """Places in the list of cases."""
    ratios: Stored
    """A row for each of `RATIOS`, a column for each case, and NaN where it was not measured."""


@dataclass(frozen=True)
class StoredMetric:
    """One metric on one night, for the cases that have it."""

    night: int
    metric: Metric
    cases: npt.NDArray[np.uint32]
    ratios: Stored
    """As a night's, but on the metric's scale, where a positive one is for the worse."""
    amounts: Stored
    """A row for each of `AMOUNTS`. A leak that was only watched has NaN for its value."""


@dataclass(frozen=True)
class Measured:
    """A night to record."""

    about: Mapping[str, Any]
    """The columns of its row, but for the ratios."""
    cases: Sequence[StoredCase]
    step: Mapping[str, CaseResult]
    drift: Mapping[str, CaseResult]


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    @property
    def exists(self) -> bool:
        return (self.path / FILE).exists()

    def create(self) -> None:
        """Unless it is there. Made aside, so that a file of that name always has its tables."""
        if self.exists:
            return
        partial = self.path / f".{FILE}.partial"
        partial.unlink(missing_ok=True)
        with self._errors(), closing(sqlite3.connect(partial)) as database, database:
            for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
                database.execute(statement)
            state = State(key=os.urandom(3).hex())
            database.execute("INSERT INTO state VALUES (?)", [json.dumps(state.to_json())])
        partial.replace(self.path / FILE)

    def state(self) -> State:
        with self._opened() as database:
            text = database.execute("SELECT * FROM state").fetchone()[0]
            return State.from_json(json.loads(text))

    def save(self, state: State, night: Measured | None = None) -> None:
        with self._opened() as database:
            database.execute("UPDATE state SET json = ?", [json.dumps(state.to_json())])
            # In the transaction that the update began, so that the format changes with the state.
            database.execute(_METRICS_TABLE)
            database.execute(f"PRAGMA user_version = {FORMAT}")
            if night:
                _insert(database, night)

    def read(self) -> tuple[list[StoredCase], list[StoredNight]]:
        with self._opened() as database:
            nights = database.execute("SELECT * FROM nights ORDER BY number").fetchall()
            cases = database.execute("SELECT * FROM cases ORDER BY number")
            return [StoredCase(*row[1:]) for row in cases], [_night(*row) for row in nights]

    def metrics(self) -> list[StoredMetric]:
        with self._opened() as database:
            if _format_of(database) == 1:
                return []
            rows = database.execute("SELECT * FROM metrics ORDER BY night, rowid")
            return [_metric(*row) for row in rows]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not self.exists:
            raise AbtestError(
                f"{self.path} holds no history: it has no {FILE}. `abtest nightly` begins one."
            )
        with self._errors(), closing(sqlite3.connect(self.path / FILE, 60)) as database, database:
            check_format(self.path, _format_of(database), FORMAT)
            yield database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, KeyError, TypeError) as error:
            raise AbtestError(f"Cannot use {self.path / FILE}: {error}.") from error


def _format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _insert(database: sqlite3.Connection, night: Measured) -> None:
    numbers = dict(database.execute("SELECT id, number FROM cases"))
    for case in night.cases:
        if case.id not in numbers:
            numbers[case.id] = len(numbers)
            row = (numbers[case.id], *astuple(case))
            database.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", row)
    case_numbers = {case.id: numbers[case.id] for case in night.cases}
    database.execute(
        "INSERT INTO nights "
        "VALUES (:number, :time, :version, :title, :baseline, :machine, :ratios)",
        {**night.about, "ratios": _packed_ratios(night, case_numbers, TIME)},
    )
    for metric, ids in _metrics_of(night).items():
        ratios = _packed_ratios(night, {case_id: numbers[case_id] for case_id in ids}, metric.name)
        columns = [_amounts(night, case_id, metric.name) for case_id in ids]
        amounts = zlib.compress(np.array(columns, _AMOUNT).T.tobytes())
        database.execute(
            "INSERT INTO metrics "
            "VALUES (:night, :name, :unit, :better, :threshold, :floor, :ratios, :amounts)",
            {**vars(metric), "night": night.about["number"], "ratios": ratios, "amounts": amounts},
        )


def _metrics_of(night: Measured) -> dict[Metric, list[str]]:
    """With the ids of the cases that have each. Two workloads may mean two things by one name."""
    first: dict[tuple[object, ...], Metric] = {}
    found: dict[Metric, list[str]] = {}
    for case in night.cases:
        results = filter(None, (night.step.get(case.id), night.drift.get(case.id)))
        seen = {r.metric.name: r.metric for c in results for r in c.metrics.values() if r.estimate}
        for metric in seen.values():
            # Not by the floor, which for a first call differs from case to case.
            kind = (metric.name, metric.unit, metric.better, metric.threshold)
            found.setdefault(first.setdefault(kind, metric), []).append(case.id)
    return found


def _packed_ratios(night: Measured, numbers: Mapping[str, int], metric: str) -> bytes:
    columns = [
        (*_ratio(night.step.get(case_id), metric), *_ratio(night.drift.get(case_id), metric))
        for case_id in numbers
    ]
    # As steps from one number to the next, which are nearly all 1 and so take no room.
    steps = np.diff(np.array([*numbers.values()], _NUMBER), prepend=_NUMBER.type(0))
    return zlib.compress(steps.tobytes() + np.array(columns, _RATIO).T.tobytes())


def _ratio(result: CaseResult | None, metric: str) -> tuple[float, float]:
    # One clock for good, or a GPU case's trend would hop between the two.
    if not (result and (reading := result.by(metric).clocks.get("wall"))):
        return np.nan, np.nan
    if (seen := result.metrics.get(metric)) and _is_rough(seen):
        return _rough_change(seen), reading.estimate.error
    return reading.estimate.value, reading.estimate.error


def _is_rough(reading: MetricReading) -> bool:
    """A watch cannot tell a leak from a cache, so its numbers stay out of the trends."""
    return reading.metric.name == LEAK.name and reading.measured_by == "watch"


def _rough_change(reading: MetricReading) -> float:
    """One that stood out and was never probed is unknown, and must not look like a recovery."""
    return 0.0 if reading.verdict == "unchanged" else np.nan


def _amounts(night: Measured, case_id: str, metric: str) -> tuple[float, float, float]:
    (step_value, step), (value, drift) = (
        _value_and_difference(result.metrics.get(metric) if result else None)
        for result in (night.step.get(case_id), night.drift.get(case_id))
    )
    return step_value if np.isnan(value) else value, step, drift


def _value_and_difference(reading: MetricReading | None) -> tuple[float, float]:
    if not reading or reading.new is None or reading.difference is None:
        return np.nan, np.nan
    if _is_rough(reading):
        return np.nan, _rough_change(reading)
    return reading.new, reading.difference


def _night(
    number: int, time: str, version: str, title: str, baseline: str, machine: str, packed: bytes
) -> StoredNight:
    return StoredNight(number, time, version, title, baseline, machine, *_unpacked_ratios(packed))


def _metric(
    night: int,
    name: str,
    unit: str,
    better: Literal["lower", "higher"],
    threshold: float,
    floor: float,
    ratios: bytes,
    amounts: bytes,
) -> StoredMetric:
    rows = np.frombuffer(zlib.decompress(amounts), _AMOUNT).reshape(len(AMOUNTS), -1)
    metric = Metric(name, unit, threshold, floor, better)
    return StoredMetric(night, metric, *_unpacked_ratios(ratios), rows)


def _unpacked_ratios(packed: bytes) -> tuple[npt.NDArray[np.uint32], Stored]:
    data = zlib.decompress(packed)
    count = len(data) // (_NUMBER.itemsize + len(RATIOS) * _RATIO.itemsize)
    cases = np.frombuffer(data, _NUMBER, count).cumsum(dtype=np.uint32)
    ratios = np.frombuffer(data, _RATIO, offset=cases.nbytes).reshape(len(RATIOS), count)
    return cases, ratios
