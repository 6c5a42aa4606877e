"""One kind's runs of abtest and rounds of plain loops, and whether they agree."""

import argparse
import json
import math
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.lanes.cpus import as_list
from abtest.model.records import Replicate
from abtest.store.run_folder import SAMPLES, RunFolder
from benchmarks.common import python_of
from benchmarks.truth.kinds import Kind
from benchmarks.truth.plain import plain_call_s, ratio_in_round

_MUST_BE_SEEN = math.log(1.2)
_IN_LOG_TERMS_FROM = math.log(2.5)
_TOLERANCE = 0.25
_FEWEST_ROUNDS = 3
_ROUNDS_IF_UNSTEADY = 9
# Far less than a plain replicate takes to start, so a pause falls before its first timed call.
_POLL_S = 0.005


def is_wrong_ratio(ratio: float, truth: float) -> bool:
    if abs(math.log(truth)) > _IN_LOG_TERMS_FROM:
        return abs(math.log(ratio) / math.log(truth) - 1) > _TOLERANCE
    return abs(ratio / truth - 1) > _TOLERANCE


@dataclass(frozen=True)
class Row:
    kind: Kind
    direction: str
    truths: Sequence[float]
    """The ratio in each round of plain loops."""
    case: dict[str, Any]
    seconds: float

    @property
    def truth(self) -> float:
        return statistics.median(self.truths)

    @property
    def ratio(self) -> float:
        return math.nan if self.case["delta"] is None else 1 + self.case["delta"]

    @property
    def fault(self) -> str:
        verdict, truth = self.case["verdict"], math.log(self.truth)
        if verdict == "failed":
            return "failed"
        if self.kind.equal:
            return "false alarm" if verdict in ("regressed", "improved") else ""
        if abs(truth) >= _MUST_BE_SEEN and verdict != ("regressed" if truth > 0 else "improved"):
            return "not settled" if verdict == "inconclusive" else "wrong verdict"
        return "wrong ratio" if is_wrong_ratio(self.ratio, self.truth) else ""


class Trial:
    """One kind, on cores that nothing else uses meanwhile."""

    def __init__(self, kind: Kind, cores: Sequence[int], given: argparse.Namespace) -> None:
        self._kind, self._cores, self._given = kind, cores, given
        self._python = python_of(given.env) if kind.torch else Path(sys.executable)

    def rows(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as scratch:
            ref, new = self._kind.write(Path(scratch))
            forward, back = Path(scratch, "forward"), Path(scratch, "back")
            if self._kind.shares_a_cache:
                yield self._in_turns("→", ref, new, forward)
                yield self._in_turns("←", new, ref, back)
            else:
                yield from self._between_rounds(ref, new, forward, back)

    def _between_rounds(self, ref: Path, new: Path, forward: Path, back: Path) -> Iterator[Row]:
        """The rounds lie around abtest's runs, so that both meet the same machine."""
        fewest = _ROUNDS_IF_UNSTEADY if self._kind.depends_on_machine else _FEWEST_ROUNDS
        rounds = max(fewest, self._given.rounds)
        truths: list[float] = []
        self._take_rounds(ref, new, truths, up_to=rounds // 3)
        forward_run = self._abtest(ref, new, forward)
        self._take_rounds(ref, new, truths, up_to=2 * rounds // 3)
        back_run = self._abtest(new, ref, back)
        self._take_rounds(ref, new, truths, up_to=rounds)
        # A truth that is itself a quarter off can judge nothing. What abtest read has no say.
        if not self._kind.equal and max(truths) / min(truths) > 1 + _TOLERANCE:
            self._take_rounds(ref, new, truths, up_to=_ROUNDS_IF_UNSTEADY)
        yield Row(self._kind, "→", truths, *forward_run)
        yield Row(self._kind, "←", [1 / truth for truth in truths], *back_run)

    def _in_turns(self, direction: str, ref: Path, new: Path, out: Path) -> Row:
        """A round follows each plain replicate, since rounds around the run meet other neighbours."""
        truths: list[float] = []

        def one_more_round() -> None:
            self._take_rounds(ref, new, truths, up_to=len(truths) + 1)

        one_more_round()
        run = self._abtest(ref, new, out, in_each_pause=one_more_round)
        self._take_rounds(ref, new, truths, up_to=max(_FEWEST_ROUNDS, self._given.rounds))
        return Row(self._kind, direction, truths, *run)

    def _take_rounds(self, ref: Path, new: Path, truths: list[float], up_to: int) -> None:
        while len(truths) < up_to:
            truths.append(ratio_in_round(len(truths), ref, new, self._plain_s))

    def _plain_s(self, folder: Path) -> float:
        return plain_call_s(self._kind, self._python, folder, self._cores, self._given.loop_s)

    def _abtest(
        self, ref: Path, new: Path, out: Path, in_each_pause: Callable[[], None] | None = None
    ) -> tuple[dict[str, Any], float]:
        """Returns the case, and the seconds that the run took without its pauses."""
        command = (
            *("taskset", "-c", as_list(self._cores), self._given.abtest),
            *("--ref", self._python, "--new", self._python, "--device", "cpu"),
            *("--ref-var", f"PYTHONPATH={ref}", "--new-var", f"PYTHONPATH={new}"),
            *("--setup", "import lib", "--stmt", "lib.f()", "--threads", len(self._cores)),
            *("--no-findings", "--quiet", "--out", out, *self._given.flags),
        )
        log, start = out.with_suffix(".log"), time.monotonic()
        with (
            log.open("w") as output,
            subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as run,
        ):
            paused_s = (
                _pause_after_plain_replicates(run, out, in_each_pause) if in_each_pause else 0
            )
        seconds = time.monotonic() - start - paused_s
        if not (out / "results.json").exists():
            sys.exit(f"abtest exited with {run.returncode} on {self._kind.name}: {log.read_text()}")
        return json.loads((out / "results.json").read_text())["cases"][0], seconds


def _pause_after_plain_replicates(
    run: subprocess.Popen[bytes], out: Path, meanwhile: Callable[[], None]
) -> float:
    """Follows the run to its end, and returns how long it was paused."""
    samples, bytes_read, seen, paused_s = out / SAMPLES, 0, 0, 0.0
    while run.poll() is None:
        time.sleep(_POLL_S)
        if not samples.exists() or samples.stat().st_size == bytes_read:
            continue
        bytes_read = samples.stat().st_size
        if (stored := _count_plain_replicates(RunFolder(out))) > seen:
            seen, began = stored, time.monotonic()
            run.send_signal(signal.SIGSTOP)
            try:
                meanwhile()
            finally:
                run.send_signal(signal.SIGCONT)
            paused_s += time.monotonic() - began
    return paused_s


def _count_plain_replicates(folder: RunFolder) -> int:
    records = folder.records(folder.cases())
    return sum(isinstance(record, Replicate) and bool(record.stretch) for record in records)
