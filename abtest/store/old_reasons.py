"""Codes for the reasons that run folders of formats 1 to 4 hold as text alone.

The patterns are what those formats wrote, so they stay as they are when the wording changes.
"""

import re
from collections.abc import Mapping
from typing import Any

from abtest.model.case import Case
from abtest.model.reasons import Code, Reason

_CAVEATS: dict[Code, str] = {
    "took_turns": "the sides could not be loaded at once",
    "device_clock_blind": "the device clock cannot see",
    "synchronises": "the statement waits for the GPU",
    "disturbed": "measured while ",
    "uses_up_inputs": "the statement uses up ",
    "changes_inputs": "the statement changes ",
}

# The first that matches counts. Those that begin with a part's path come last.
_OUTPUTS: dict[Code, str] = {
    "at_call": "at call ",
    "on_one_side": "on the (ref|new) side, ",
    "float_differs": "largest error ",
    "values_differ": r"[\d,]+ of [\d,]+ values differ;",
    "nans_differ": r"[\d,]+ of [\d,]+ values differ,",
    "dtype_differs": "the dtype of ",
    "shape_differs": "the shape of ",
    "call_raised": "the outputs differ now and then: call ",
    "later_calls_raised": "later calls cannot be compared",
    "no_room": "there was no room",
    "no_result": "the statement has no result",
    "unreadable": r"its \S+ (cannot be (read|saved)|holds nothing)",
    "inputs_differ": "the inputs already differ",
    "unread_part": "a part cannot be compared",
    "part_on_one_side": "only the (ref|new) side has ",
    "private_differs": "only private attributes differ",
    "tied_indices": "its indices differ",
    "tied_gradient": "the sides differ, but among equal elements",
    "uninitialised": "it returns uninitialised memory",
    "many_answers": "the sides differ, but it has more than one",
    "random": "it is random",
    "part_differs": ".* on ref and .* on new$",
    "clock_reading": ".* is a clock's reading",
    "rounding_beside_values": ".* rounding beside its largest values",
    "rounding_beside_parts": ".* rounding beside the other parts",
    "rounding_to_tf32": ".* rounding to TF32",
}

_STOPS: dict[Code, str] = {
    "side_changed": "the (ref|new) side changed during the run",
    "nodes_lost": "every node was lost",
    "lanes_lost": r"every \w+ lane was lost",
    "no_node_fits": "no node that is left",
    "on_node": "on node ",
}

_TOO_LARGE = re.compile(r"its inputs need [\d,]+ MiB")
_EXCEPTION = re.compile(
    r"(?P<error>\w+)(: (?P<message>.+?))?( \(in (?P<place>setup|stmt|restore)\))?", re.DOTALL
)


def record_with_codes(record: Mapping[str, Any], case: Case) -> Mapping[str, Any]:
    """A line of samples. Each is judged for itself, since a resumed run has old and new ones."""
    match record["type"]:
        case "replicate" if record.get("caveats"):
            return {**record, "caveats": [_coded(text, _CAVEATS) for text in record["caveats"]]}
        case "failure":
            faults = {side: _fault_with_fields(fault) for side, fault in record["sides"].items()}
            return {**record, "sides": faults}
        case "skip" if isinstance(record["reason"], str):
            return {**record, "reason": _skip_with_code(record["reason"], case)}
        case "outputs":
            return _outputs_with_codes(record)
    return record


def stop_with_code(stopped: Any) -> Any:
    return _coded(stopped, _STOPS)


def _fault_with_fields(fault: Mapping[str, Any]) -> Mapping[str, Any]:
    is_exception = fault["kind"] not in ("crashed", "hung")
    if is_exception and not fault.get("error") and (found := _EXCEPTION.fullmatch(fault["reason"])):
        return {**fault, **found.groupdict(default="")}
    return fault


def _skip_with_code(text: str, case: Case) -> Reason:
    if case.skip:
        return Reason(text, "left_out")
    return Reason(text, "inputs_too_large" if _TOO_LARGE.match(text) else "cannot_run")


def _outputs_with_codes(record: Mapping[str, Any]) -> Mapping[str, Any]:
    coded = {key: _coded(record[key], _OUTPUTS) for key in ("detail", "strayed") if key in record}
    if parts := record.get("parts"):
        coded["parts"] = [
            [path, fingerprint, _coded(detail, _OUTPUTS), *rest]
            for path, fingerprint, detail, *rest in parts
        ]
    return {**record, **coded}


def _coded(stored: Any, patterns: Mapping[Code, str]) -> Any:
    """What is stored with its code already is not a string."""
    return Reason(stored, _code_of(stored, patterns)) if isinstance(stored, str) else stored


def _code_of(text: str, patterns: Mapping[Code, str]) -> Code:
    for code, pattern in patterns.items() if text else ():
        if re.match(pattern, text, re.DOTALL):
            return code
    return "other"
