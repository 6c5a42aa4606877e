"""Why a case failed, is open or needs care, and why a run stopped. docs/runs.md lists them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

FaultKind = Literal["raised", "unsupported", "crashed", "hung", "memory"]

NoVerdictCode = Literal[
    # Failed or skipped
    "failed", "cannot_run", "inputs_too_large", "left_out", "not_timed",
    # Open
    "not_reached", "too_few_replicates", "near_threshold", "too_noisy", "awaits_plain_loop",
    "disputed", "quicker_but_unfinished", "busy_core", "recorded_on_one_side",
    "too_few_recordings", "not_probed", "metric_near_threshold",
]  # fmt: skip

CaveatCode = Literal[
    "took_turns", "device_clock_blind", "synchronises", "disturbed", "uses_up_inputs",
    "changes_inputs", "stalls", "slow_first_call", "failed_once", "finished_work",
    "unfinished_work", "failed_child", "unpaired", "more_recompiles", "more_graph_breaks",
    "other_python", "hidden_package",
    # From plain loops
    "long_run_failed", "plain_loop_decides", "plain_loop_shown", "sides_differ",
    "size_varies", "page_faults_vary", "drifts", "shared_core",
    # How the sides differ in them
    "page_faults", "collections", "full_collections", "objects", "threads", "child_process",
    "timer", "time_in_stalls", "time_in_plain_loop",
]  # fmt: skip

OutputsCode = Literal[
    # They differ
    "part_differs", "float_differs", "values_differ", "nans_differ", "dtype_differs",
    "shape_differs", "at_call", "on_one_side",
    # In doubt
    "differed_once", "now_and_then", "in_some_pairs", "call_raised", "no_room",
    # Unchecked
    "checking_off", "not_run", "no_result", "unreadable", "inputs_differ", "unread_part",
    "part_on_one_side", "private_differs", "clock_reading", "rounding_beside_values",
    "rounding_beside_parts", "rounding_to_tf32", "tied_indices", "tied_gradient", "uninitialised",
    "many_answers", "random", "varies", "not_in_step", "later_calls_raised", "output_varies",
]  # fmt: skip

StopCode = Literal["side_changed", "lanes_lost", "nodes_lost", "no_node_fits", "on_node"]

TuningCode = Literal[
    # Not tuned
    "defaults_lost", "defaults_not_timed", "nothing_faster_yet", "best_unconfirmed",
    # Caveats
    "search_cut_short", "defaults_look_slower", "outputs_unchecked",
]  # fmt: skip

Code = Literal[FaultKind, NoVerdictCode, CaveatCode, OutputsCode, StopCode, TuningCode, "other"]

_JSON_KEYS = {"code", "fields", "text"}


class Reason(str):
    """A message that also says what it means: code goes by `code` and `fields`, never by words.

    It is a string because users' programs read it as one. `report.wording.worded` makes them.
    """

    code: Code
    fields: Mapping[str, Any]
    """Plain data, and other reasons."""

    def __new__(
        cls, text: str, code: Code = "other", fields: Mapping[str, Any] | None = None
    ) -> "Reason":
        reason = super().__new__(cls, text)
        reason.code, reason.fields = code, fields or {}
        return reason

    def scrubbed(self, scrub: Callable[[str], str]) -> "Reason":
        """Its fields can hold a secret just as its text can."""

        def clean(value: Any) -> Any:
            if isinstance(value, Reason):
                return value.scrubbed(scrub)
            return scrub(value) if isinstance(value, str) else map_items(clean, value)

        return Reason(scrub(str(self)), self.code, map_items(clean, self.fields))


NO_REASON = Reason("")


def has_code(reasons: Iterable[Reason], code: Code) -> bool:
    return any(reason.code == code for reason in reasons)


def map_items(change: Callable[[Any], Any], value: Any) -> Any:
    """Change each item of a list or a dict. Any other value is returned as it is."""
    if isinstance(value, Mapping):
        return {key: change(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [change(item) for item in value]
    return value


def reasons_to_json(value: Any) -> Any:
    """Spell out each reason within `value`, of which `json` would write only the text."""
    if isinstance(value, Reason):
        return {"code": value.code, "fields": reasons_to_json(value.fields), "text": str(value)}
    return map_items(reasons_to_json, value)


def reasons_from_json(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == _JSON_KEYS:
        return Reason(value["text"], value["code"], reasons_from_json(value["fields"]))
    return map_items(reasons_from_json, value)
