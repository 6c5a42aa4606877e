"""Hold abtest's verdict on each metric and each whole process against a plain program's."""

import argparse
import json
import os
import re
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
from abtest.model.metrics import BUILT_IN
from abtest.report.formats import quantity
from benchmarks.common import MEASURED, on_own_cores, output_of, print_header, print_row, python_of
from benchmarks.truth.kinds import Kind, all_kinds

_TOLERANCE = 0.25
_ROUNDS = 5
_COUNTED_CALLS = 20
_METRICS = {metric.name: metric for metric in BUILT_IN}
_SCRIPT = "import lib; lib.f()"


def workload_flags(kind: Kind) -> list[str]:
    """A kind's group is its metric, or the flag for its process. Only instructions are asked for."""
    if kind.group == "import":
        return ["--import", "lib"]
    if kind.group == "command":
        return ["--command", f"python -c '{_SCRIPT}'"]
    asked = ["--metric", "instructions"] if kind.group == "instructions" else []
    return ["--setup", "import lib", "--stmt", "lib.f()", *asked]


def reading_of(kind: Kind, case: dict[str, Any]) -> dict[str, Any]:
    if kind.group in _METRICS:
        return dict(case["metrics"].get(kind.group, {"verdict": "failed", "ref": 0, "new": 0}))
    return {"verdict": case["verdict"], "ref": case["ref_s"], "new": case["new_s"]}


@dataclass(frozen=True)
class Row:
    kind: Kind
    is_forward: bool
    truth: tuple[float, float]
    readings: Sequence[dict[str, Any]]
    """One for each run."""
    seconds: float

    @property
    def right_verdicts(self) -> int:
        expected = "regressed" if self.is_forward else "improved"
        wanted = ("unchanged", "inconclusive") if self.kind.equal else (expected,)
        return sum(reading["verdict"] in wanted for reading in self.readings)

    @property
    def read(self) -> tuple[float, float]:
        ref, new = (
            statistics.median(r[side] or 0 for r in self.readings) for side in ("ref", "new")
        )
        return ref, new

    @property
    def fault(self) -> str:
        if self.right_verdicts < 0.95 * len(self.readings):
            return "false alarm" if self.kind.equal else "missed"
        if self.kind.equal:
            return ""
        # By the smaller side's share of the larger, which is defined where one is 0.
        read, true = (min(pair) / max(pair) for pair in (self.read, self.truth))
        is_off = abs((1 - read) / (1 - true) - 1) > _TOLERANCE
        if self.kind.group in ("leak", "peak_memory", "instructions"):  # These do not drift.
            is_off |= abs(max(self.read) / max(self.truth) - 1) > _TOLERANCE
        return "wrong size" if is_off else ""


class Trial:
    def __init__(self, kind: Kind, cores: Sequence[int], given: argparse.Namespace) -> None:
        self._kind, self._given = kind, given
        self._python = python_of(given.env) if kind.torch else Path(sys.executable)
        self._pinned = ["taskset", "-c", as_list(cores)]
        self._on_one_core = ["taskset", "-c", str(cores[0])]  # As a lane is.

    def rows(self) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as scratch:
            ref, new = self._kind.write(Path(scratch))
            is_timed = self._kind.group in ("first_call", "import", "command")
            count = self._given.rounds if is_timed else 1
            rounds = [(self._plain(ref), self._plain(new)) for _ in range(count)]
            true_ref, true_new = map(statistics.median, zip(*rounds, strict=True))
            yield self._row(True, (true_ref, true_new), ref, new)
            if not self._given.one_way:
                yield self._row(False, (true_new, true_ref), new, ref)

    def _row(self, is_forward: bool, truth: tuple[float, float], ref: Path, new: Path) -> Row:
        runs, began = self._given.runs, time.monotonic()
        readings = [reading_of(self._kind, self._abtest(ref, new)) for _ in range(runs)]
        return Row(self._kind, is_forward, truth, readings, (time.monotonic() - began) / runs)

    def _plain(self, folder: Path) -> float:
        group, python = self._kind.group, [*self._on_one_core, self._python]
        with tempfile.TemporaryDirectory() as cold:
            variables = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
            variables |= dict.fromkeys(("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), cold)
            if group == "instructions":
                few, more = (self._counted(n, variables) for n in (1, 1 + _COUNTED_CALLS))
                return (more - few) / _COUNTED_CALLS
            if group == "command":
                began = time.perf_counter()
                output_of([*python, "-c", _SCRIPT], env=variables)
                return time.perf_counter() - began
            script = [MEASURED / "plain_metric.py", group, self._given.device]
            return float(output_of([*python, *script], env=variables))

    def _counted(self, calls: int, variables: dict[str, str]) -> int:
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={os.devnull}"]
        script = f"import lib\nfor _ in range({calls}): lib.f()"
        command = [*self._pinned, *valgrind, "--log-fd=1", self._python, "-BSc", script]
        said = output_of(command, env=variables | {"PYTHONHASHSEED": "0"})
        return int(re.findall(r"Collected : (\d+)", said)[0])

    def _abtest(self, ref: Path, new: Path) -> dict[str, Any]:
        python, given = str(self._python), self._given
        command = [
            *(*self._pinned, sys.executable, "-m", "abtest", "--ref", python, "--new", python),
            *("--ref-var", f"PYTHONPATH={ref}", "--new-var", f"PYTHONPATH={new}"),
            *("--device", given.device, *workload_flags(self._kind), "--no-findings", "--quiet"),
            *given.flags,
        ]
        with tempfile.TemporaryDirectory() as out:
            done = subprocess.run([*command, "--out", out], capture_output=True, text=True)
            if not (results := Path(out, "results.json")).exists():
                sys.exit(
                    f"abtest exited with {done.returncode} on {self._kind.name}: {done.stderr}"
                )
            return dict(json.loads(results.read_text())["cases"][0])


def show(row: Row) -> None:
    unit = _METRICS[row.kind.group].unit if row.kind.group in _METRICS else "s"
    verdicts = [reading["verdict"] for reading in row.readings]
    print_row(
        f"{row.kind.group}: {row.kind.name} {'→' if row.is_forward else '←'}",
        *(" → ".join(quantity(value, unit) for value in pair) for pair in (row.truth, row.read)),
        ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))),
        f"{row.seconds:.0f}",
        row.fault and f"**{row.fault}**",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of names, or groups")
    parser.add_argument("--env", default="pr_demo", help="an environment with torch")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--runs", type=int, default=1, help="of abtest, in each direction")
    parser.add_argument("--one-way", action="store_true", help="only towards the worse side")
    parser.add_argument("--rounds", type=int, default=_ROUNDS, help="of a timed truth")
    parser.add_argument("--at-once", type=int, default=1, help="kinds to measure side by side")
    parser.add_argument("--cores", type=int, default=1, help="for each")
    parser.add_argument("--flags", nargs=argparse.REMAINDER, default=[], help="for abtest")
    given = parser.parse_args()
    known = all_kinds("gpu_metrics" if given.device == "cuda" else "metrics")
    kinds = [kind for kind in known if kind.is_among(given.only)]
    print(f"{cpu_model()}, {len(kinds)} kinds")
    print_header("Kind", "truth", "abtest", "verdicts", "s a run", "fault")
    faults = []
    for row in on_own_cores(
        lambda kind, cores: Trial(kind, cores, given).rows(), kinds, given.cores, given.at_once
    ):
        show(row)
        faults.append(row.fault)
    print(f"\n{faults.count('')} of {len(faults)} right")
    sys.exit(any(faults))


if __name__ == "__main__":
    main()
