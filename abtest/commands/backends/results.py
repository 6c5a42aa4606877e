"""What `backends` concludes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from abtest.model.json_values import JSON_SCHEMA, as_coded, as_text, strict_json
from abtest.model.results import Result
from abtest.system.serial import to_data

if TYPE_CHECKING:
    import pandas

Status = Literal["timed", "wrong", "failed", "skipped", "unreached"]


@dataclass(frozen=True)
class Speedup:
    """One model under one backend, against eager in the same environment.

    Its reason and caveats are each a `Reason`, or from an old cache plain text.
    """

    key: str
    """Of the model, the backend, the environment and the hardware."""
    model: str
    parameters: str
    backend: str
    device: str
    threads: int
    environment: str
    environment_name: str
    hardware: str
    measured_at: float
    status: Status
    reason: str | None = None
    speedup: float | None = None
    ci: Sequence[float] = ()
    eager_s: float | None = None
    seconds: float | None = None
    compile_s: float | None = None
    outputs: str = "unchecked"
    caveats: Sequence[str] = ()
    cached: bool = False

    @property
    def setting(self) -> tuple[str, str, str, int]:
        """Only results that agree in this may be compared or added up."""
        return self.environment, self.hardware, self.device, self.threads

    def to_json(self) -> dict[str, Any]:
        caveats = [as_coded(caveat) for caveat in self.caveats]
        return {**to_data(self), "codes": {"reason": as_coded(self.reason), "caveats": caveats}}


@dataclass(frozen=True)
class Speedups:
    results: Sequence[Speedup]
    shortfalls: Sequence[str] = ()
    notes: Sequence[str] = ()
    comparison: Result | None = None
    """With two environments: each backend on ref against itself on new."""
    broke: Sequence[Speedup] = ()
    """Those that ran right on ref, and do not on new."""
    only_stats: bool = False
    interrupted: bool = False

    @property
    def conclusion(self) -> tuple[int, str]:
        """The exit code, and the reason for it."""
        statuses = [result.status for result in self.results]
        if self.interrupted:
            return 130, "Interrupted: this is what was known."
        if self.only_stats:
            return 0, ""
        if self.broke:
            return 1, f"Right on ref only: {_names(self.broke)}."
        if self.comparison and self.comparison.exit_code:
            return self.comparison.conclusion
        if "wrong" in statuses and not self.comparison:
            wrong = (result for result in self.results if result.status == "wrong")
            return 1, f"Wrong outputs: {_names(wrong)}."
        if "timed" not in statuses:
            return 2, "Nothing could be measured."
        missing = [result for result in self.results if result.status not in ("timed", "skipped")]
        if missing:
            return 3, f"The answer is incomplete: {_names(missing)} could not always be timed."
        if self.shortfalls:
            return 3, "The answer is incomplete: see the top of the report."
        return 0, "No backend regressed." if self.comparison else ""

    @property
    def exit_code(self) -> int:
        return self.conclusion[0]

    def rows(self) -> list[dict[str, Any]]:
        return [_row(to_data(result)) for result in self.results]

    def to_dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows())

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "warnings": [*self.shortfalls, *self.notes],
            "speedups": [result.to_json() for result in self.results],
            "comparison": self.comparison and self.comparison.to_json(),
        }
        return dict(strict_json(data))


def _names(results: Iterable[Speedup]) -> str:
    return ", ".join(dict.fromkeys(result.backend for result in results))


def _row(fields: Mapping[str, Any]) -> dict[str, Any]:
    low, high = fields["ci"] or (None, None)
    texts = {"reason": as_text(fields["reason"]), "caveats": "; ".join(fields["caveats"])}
    flat = {"ci_low": low, "ci_high": high, **texts}
    return {name: value for name, value in fields.items() if name != "ci"} | flat
