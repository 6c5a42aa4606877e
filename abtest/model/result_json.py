"""Results as plain data: the keys of the JSON export, and the columns of the CSV."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

from abtest.model.reasons import Reason, reasons_to_json
from abtest.model.records import OutputStatus

if TYPE_CHECKING:
    from abtest.model.results import CaseResult, ModelTotal, Reading, Result

JSON_SCHEMA = 1


def result_json(result: "Result") -> dict[str, Any]:
    code, sentence = result.conclusion
    data = {
        "schema": JSON_SCHEMA,
        "exit_code": code,
        "conclusion": sentence,
        "codes": {"stopped": _coded(result.stopped)},
        "labels": result.labels,
        "summary": result.summary,
        "geomean": {device: vars(change) for device, change in result.geomeans.items()},
        "warnings": [*result.shortfalls, *result.warnings],
        "findings": [finding.to_json() for finding in result.findings],
        **({"hunt": [vars(hunted) for hunted in result.hunted]} if result.hunted else {}),
        "outputs": {s: sum(c.outputs == s for c in result.cases) for s in get_args(OutputStatus)},
        "models": [model.to_json() for model in result.models],
        "environments": result.environments,
        "differences": [vars(difference) for difference in result.differences],
        "machine": result.machine,
        "rules": vars(result.rules),
        "paired": result.paired,
        "started": result.started,
        "elapsed_s": result.elapsed_s,
        "timed_share": result.timed_share,
        "run_folder": result.folder and str(result.folder),
        "test_variance": {
            device: vars(trust)
            | {"trusted": trust.trusted, "detections": [vars(d) for d in trust.detections]}
            for device, trust in result.trust.items()
        },
        "cases": [case.to_json() for case in result.cases],
    }
    return {key: strict_json(value) for key, value in data.items()}


def case_json(result: "CaseResult") -> dict[str, Any]:
    return {
        "id": result.case.id,
        "workload": result.case.workload,
        "params": dict(result.case.params),
        "device": result.case.device,
        "threads": result.case.threads,
        "verdict": result.verdict,
        "looks_slower": result.looks_slower,
        **_numbers(result.reading),
        "replicates": result.replicates,
        "calls": result.calls,
        "calls_in_a_row": result.calls_in_a_row,
        "measured_by": result.measured_by,
        "outputs": result.outputs,
        "outputs_detail": _text(result.outputs_detail),
        "largest_error": result.largest_error,
        "caveats": [str(caveat) for caveat in result.caveats],
        "reason": _text(result.reason),
        "codes": {
            "reason": _coded(result.reason),
            "caveats": [_coded(caveat) for caveat in result.caveats],
            "outputs_detail": _coded(result.outputs_detail),
        },
        "failed_sides": list(result.failed_sides),
        "allowed": result.allowed,
        "clock": result.clock,
        "cause": result.cause,
        "clocks": {
            clock: {"verdict": reading.verdict, **_numbers(reading), **_rates(result, reading)}
            for clock, reading in result.clocks.items()
        },
        "first_call_s": dict(result.first_call_s),
        "peak_device_bytes": dict(result.peak_device_bytes),
        "peak_bytes": dict(result.peak_bytes),
        "memory_grew": result.memory_grew,
        "tflops": result.tflops,
        "gbps": result.gbps,
        "model": result.case.model or None,
        "weight": result.case.weight or None,
    }


def _text(reason: Reason | None) -> str | None:
    """An exact `str`, since some writers, such as YAML's, refuse a subclass."""
    return None if reason is None else str(reason)


def _coded(reason: str | None) -> Any:
    """A result that a program has put together itself may hold plain text."""
    if reason is None:
        return None
    return reasons_to_json(reason if isinstance(reason, Reason) else Reason(reason))


def _numbers(reading: "Reading | None") -> dict[str, Any]:
    if reading is None:
        return dict.fromkeys(("delta", "ci", "p_value", "ref_s", "new_s"))
    change = reading.change
    times = {"ref_s": reading.ref_s, "new_s": reading.new_s}
    return {"delta": change.delta, "ci": list(change.ci), "p_value": change.p_value, **times}


def _rates(result: "CaseResult", reading: "Reading") -> dict[str, dict[str, float]]:
    case = result.case
    return {"tflops": reading.rate(case.flops, 1e12), "gbps": reading.rate(case.bytes, 1e9)}


def model_json(model: "ModelTotal") -> dict[str, Any]:
    plain = {key: value for key, value in vars(model).items() if key not in ("change", "ops")}
    change = vars(model.change) if model.change else dict.fromkeys(("delta", "ci", "p_value"))
    return plain | {
        "covered": model.timed_calls / model.calls,
        "new_s": model.ref_s * (1 + (model.change.delta if model.change else 0)),
        **change,
        "ops": [
            {"op": op.op, "calls": op.calls, "share": op.share, **vars(op.change)}
            for op in model.ops
        ],
    }


def strict_json(value: Any) -> Any:
    """JSON has no infinity or NaN, though a parameter can be either. A reason is its text."""
    if isinstance(value, Mapping):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    is_not_finite = isinstance(value, float) and not math.isfinite(value)
    return str(value) if is_not_finite or isinstance(value, Reason) else value


def case_row(result: "CaseResult", labels: Mapping[str, str]) -> dict[str, Any]:
    case, numbers = result.case, _numbers(result.reading)
    low, high = numbers["ci"] or (None, None)
    row = {
        "id": case.id,
        "workload": case.workload,
        "device": case.device,
        "threads": case.threads,
        "verdict": result.verdict,
        "delta": numbers["delta"],
        "ci_low": low,
        "ci_high": high,
        "p_value": numbers["p_value"],
        "delta_s": result.reading and result.reading.new_s - result.reading.ref_s,
        "ref_s": numbers["ref_s"],
        "new_s": numbers["new_s"],
        "replicates": result.replicates,
        "calls": result.calls,
        "outputs": result.outputs,
        "reason": _text(result.reason),
        "caveats": "; ".join(result.caveats),
        "outputs_detail": _text(result.outputs_detail),
        "largest_error": result.largest_error,
        "looks_slower": result.looks_slower,
        "calls_in_a_row": result.calls_in_a_row,
        "measured_by": result.measured_by,
    }
    for name in ("tflops", "gbps", "peak_bytes"):
        row |= {f"{side}_{name}": value for side, value in getattr(result, name).items()}
    if case.model:
        row |= {"model": case.model, "weight": case.weight}
    if "device" in result.clocks:
        row |= {"clock": result.clock, "cause": result.cause}
        for clock, reading in result.clocks.items():
            row[f"{clock}_delta"] = reading.change.delta
            row |= {f"{clock}_ref_s": reading.ref_s, f"{clock}_new_s": reading.new_s}
            for name, rates in _rates(result, reading).items():
                row |= {f"{clock}_{side}_{name}": rate for side, rate in rates.items()}
        row |= {f"{side}_peak_device_bytes": n for side, n in result.peak_device_bytes.items()}
    row |= {f"label_{name}": value for name, value in labels.items()}
    return row | {f"param_{k}" if k in row else k: value for k, value in case.params.items()}
