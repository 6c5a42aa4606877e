"""The state folder: one SQLite file, so that a night is recorded whole or not at all."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from abtest.commands.nightly.state import State
from abtest.errors import AbtestError
from abtest.model.results import CaseResult
from abtest.store.run_folder import check_format

FORMAT = 1
FILE = "history.sqlite"
RATIOS = ("step", "step_error", "drift", "drift_error")
"""Log ratios and their standard errors. Three digits of each are finer than any measurement."""
_NUMBER, _RATIO = np.dtype("<u4"), np.dtype("<f2")
_TABLES = (
    "CREATE TABLE state (json TEXT NOT NULL)",
    "CREATE TABLE cases (number INTEGER PRIMARY KEY, id TEXT UNIQUE, workload TEXT, device TEXT, "
    "parameters TEXT)",
    "CREATE TABLE nights (number INTEGER PRIMARY KEY, time TEXT, version TEXT, title TEXT, "
    "baseline TEXT, machine TEXT, ratios BLOB)",
)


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
    ratios: npt.NDArray[np.float64]
    """A row for each of `RATIOS`, a column for each case, and NaN where it was not measured."""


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
            if night:
                _insert(database, night)

    def read(self) -> tuple[list[StoredCase], list[StoredNight]]:
        with self._opened() as database:
            nights = database.execute("SELECT * FROM nights ORDER BY number").fetchall()
            cases = database.execute("SELECT * FROM cases ORDER BY number")
            return [StoredCase(*row[1:]) for row in cases], [_night(*row) for row in nights]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not self.exists:
            raise AbtestError(
                f"{self.path} holds no history: it has no {FILE}. `abtest nightly` begins one."
            )
        with self._errors(), closing(sqlite3.connect(self.path / FILE, 60)) as database, database:
            check_format(self.path, database.execute("PRAGMA user_version").fetchone()[0], FORMAT)
            yield database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, KeyError, TypeError) as error:
            raise AbtestError(f"Cannot use {self.path / FILE}: {error}.") from error


def _insert(database: sqlite3.Connection, night: Measured) -> None:
    numbers = dict(database.execute("SELECT id, number FROM cases"))
    for case in night.cases:
        if case.id not in numbers:
            numbers[case.id] = len(numbers)
            row = (numbers[case.id], *astuple(case))
            database.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", row)
    case_numbers = np.array([numbers[case.id] for case in night.cases], _NUMBER)
    columns = [
        (*_ratio(night.step.get(case.id)), *_ratio(night.drift.get(case.id)))
        for case in night.cases
    ]
    # As steps from one number to the next, which are nearly all 1 and so take no room.
    steps = np.diff(case_numbers, prepend=_NUMBER.type(0))
    ratios = zlib.compress(steps.tobytes() + np.array(columns, _RATIO).T.tobytes())
    database.execute(
        "INSERT INTO nights "
        "VALUES (:number, :time, :version, :title, :baseline, :machine, :ratios)",
        {**night.about, "ratios": ratios},
    )


def _ratio(result: CaseResult | None) -> tuple[float, float]:
    if not (result and result.reading):
        return np.nan, np.nan
    # One clock for good, or a GPU case's trend would hop between the two.
    estimate = result.clocks["wall"].estimate
    return estimate.value, estimate.error


def _night(
    number: int, time: str, version: str, title: str, baseline: str, machine: str, packed: bytes
) -> StoredNight:
    data = zlib.decompress(packed)
    count = len(data) // (_NUMBER.itemsize + len(RATIOS) * _RATIO.itemsize)
    cases = np.frombuffer(data, _NUMBER, count).cumsum(dtype=np.uint32)
    ratios = np.frombuffer(data, _RATIO, offset=cases.nbytes).reshape(len(RATIOS), count)
    return StoredNight(number, time, version, title, baseline, machine, cases, ratios.astype(float))
