"""Hold abtest's verdict on each kind of change, in both directions, against a plain loop's."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.lanes.cpus import as_list, cpu_model
from benchmarks.common import on_own_cores, print_header, print_row, python_of
from benchmarks.truth.kinds import Kind, all_kinds
from benchmarks.truth.plain import plain_call_s

_MUST_BE_SEEN = math.log(1.2)
_IN_LOG_TERMS_FROM = math.log(2.5)
_TOLERANCE = 0.25
_ROUNDS_IF_UNSTEADY = 9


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
        if abs(truth) > _IN_LOG_TERMS_FROM:
            error = math.log(self.ratio) / truth - 1
        else:
            error = self.ratio / self.truth - 1
        return "wrong ratio" if abs(error) > _TOLERANCE else ""


class Trial:
    """One kind, on cores that nothing else uses meanwhile."""

    def __init__(self, kind: Kind, cores: Sequence[int], given: argparse.Namespace) -> None:
        self._kind, self._cores, self._given = kind, cores, given
        self._python = python_of(given.env) if kind.torch else Path(sys.executable)

    def rows(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as scratch:
            ref, new = self._kind.write(Path(scratch))
            truths: list[float] = []

            def take_rounds(up_to: int) -> None:
                while len(truths) < up_to:
                    order = (ref, new) if len(truths) % 2 else (new, ref)
                    call_s = {folder: self._plain_s(folder) for folder in order}
                    truths.append(call_s[new] / call_s[ref])

            fewest = _ROUNDS_IF_UNSTEADY if self._kind.depends_on_machine else 3
            rounds = max(fewest, self._given.rounds)
            # The rounds lie around abtest's runs, so that both meet the same machine.
            take_rounds(rounds // 3)
            forward = self._abtest(ref, new, Path(scratch, "forward"))
            take_rounds(2 * rounds // 3)
            back = self._abtest(new, ref, Path(scratch, "back"))
            take_rounds(rounds)
            # A truth that is itself a quarter off can judge nothing. What abtest read has no say.
            if not self._kind.equal and max(truths) / min(truths) > 1 + _TOLERANCE:
                take_rounds(_ROUNDS_IF_UNSTEADY)
        yield Row(self._kind, "→", truths, *forward)
        yield Row(self._kind, "←", [1 / truth for truth in truths], *back)

    def _pinned(self, *command: Any) -> list[str]:
        return ["taskset", "-c", as_list(self._cores), *map(str, command)]

    def _plain_s(self, folder: Path) -> float:
        return plain_call_s(self._kind, self._python, folder, self._cores, self._given.loop_s)

    def _abtest(self, ref: Path, new: Path, out: Path) -> tuple[dict[str, Any], float]:
        command = self._pinned(
            *(self._given.abtest, "--ref", self._python, "--new", self._python, "--device", "cpu"),
            *("--ref-var", f"PYTHONPATH={ref}", "--new-var", f"PYTHONPATH={new}"),
            *("--setup", "import lib", "--stmt", "lib.f()", "--threads", len(self._cores)),
            *("--no-findings", "--quiet", "--out", out, *self._given.flags),
        )
        start = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if not (out / "results.json").exists():
            sys.exit(f"abtest exited with {done.returncode} on {self._kind.name}: {done.stderr}")
        return json.loads((out / "results.json").read_text())["cases"][0], seconds


def show(row: Row) -> None:
    case = row.case
    print_row(
        f"{row.kind.name} {row.direction}",
        f"{row.truth:.3g} ({min(row.truths):.3g} to {max(row.truths):.3g})",
        f"{row.ratio:.3g}",
        case["verdict"],
        f"{case.get('measured_by', 'quick')}, {case['replicates']}",
        f"{row.seconds:.0f}",
        row.fault and f"**{row.fault}**",
        "; ".join(filter(None, [case["reason"], *case["caveats"]])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of names, or groups")
    parser.add_argument("--env", default="pr_demo", help="an environment with torch")
    parser.add_argument("--threads", type=int, default=2, help="for the kinds that use a pool")
    parser.add_argument("--at-once", type=int, default=1, help="kinds to measure side by side")
    parser.add_argument("--loop-s", type=float, default=2.0, help="for each plain loop")
    parser.add_argument("--rounds", type=int, default=3, help="of plain loops, at the least")
    parser.add_argument("--abtest", default=Path(sys.executable).with_name("abtest"))
    parser.add_argument("--flags", nargs=argparse.REMAINDER, default=[], help="for abtest")
    given = parser.parse_args()
    kinds = [kind for kind in all_kinds() if kind.is_among(given.only)]
    print(f"{cpu_model()}, {len(kinds)} kinds")
    print_header("Kind", "truth", "abtest", "verdict", "by", "s", "fault", "what it says")
    rows = []
    for own, width, at_once in (
        ([kind for kind in kinds if kind.alone], 1, 1),
        ([kind for kind in kinds if kind.threads == 1 and not kind.alone], 1, given.at_once),
        ([kind for kind in kinds if kind.threads > 1], given.threads, given.at_once),
    ):
        if own:
            for row in on_own_cores(
                lambda kind, cores: Trial(kind, cores, given).rows(), own, width, at_once
            ):
                show(row)
                rows.append(row)
    faults = [row.fault for row in rows if row.fault]
    counts = "".join(f", {faults.count(fault)} {fault}" for fault in sorted(set(faults)))
    median_s = statistics.median(row.seconds for row in rows)
    print(f"\n{len(rows) - len(faults)} of {len(rows)} right{counts}; median run {median_s:.1f} s")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
