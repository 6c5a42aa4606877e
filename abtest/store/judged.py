"""The verdicts of large runs, kept so that a report need not read every sample again.

They are pickles, so they live in abtest's home and never in a run's folder, which may come from
someone else. Nothing depends on them: one that is missing or out of date is made again.
"""

import contextlib
import hashlib
import pickle
from dataclasses import dataclass
from pathlib import Path

from abtest.errors import AbtestError
from abtest.model.results import Result, Rules
from abtest.store.run_folder import CASES, MANIFEST, SAMPLES, RunFolder
from abtest.system.files import write_whole
from abtest.system.home import home

# Fewer are judged in about a second.
_KEPT_FROM_CASES = 1000
_MOST_KEPT = 8


@dataclass(frozen=True)
class Judged:
    """All that a report takes from a run's samples."""

    result: Result
    timed_s: float


class KeptVerdicts:
    """For the run as it is now, these rules, and this very abtest."""

    def __init__(self, folder: RunFolder, rules: Rules) -> None:
        stored = [folder.path / name for name in (MANIFEST, CASES, SAMPLES)]
        own_code = sorted(Path(__file__).parent.parent.rglob("*.py"))
        states = [(file, file.stat()) for file in (*stored, *own_code) if file.exists()]
        stamps = [(str(file), state.st_size, state.st_ctime_ns) for file, state in states]
        digest = hashlib.sha256(repr((rules, stamps)).encode()).hexdigest()
        self._path = home() / "judged" / f"{digest[:24]}.pkl"

    def read(self) -> Judged | None:
        try:
            judged: Judged = pickle.loads(self._path.read_bytes())
        except (OSError, pickle.UnpicklingError, EOFError):
            return None
        return judged

    def keep(self, judged: Judged) -> None:
        if len(judged.result.cases) < _KEPT_FROM_CASES:
            return
        with contextlib.suppress(OSError, AbtestError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._path, pickle.dumps(judged))
            kept = sorted(self._path.parent.glob("*.pkl"), key=lambda file: file.stat().st_mtime)
            for file in kept[:-_MOST_KEPT]:
                file.unlink()
