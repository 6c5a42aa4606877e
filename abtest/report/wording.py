"""The words for each reason's code. The engine imports this, so it imports only plain data."""

import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from abtest.model.reasons import Code, FaultKind, Reason, map_items
from abtest.model.records import NEW, REF, Failure, Fault

_NO_VERDICT: dict[Code, str] = {
    "cannot_run": "{faults:alternatives}",
    "inputs_too_large": "its inputs need {needed_bytes:mib} MiB of the {usable_bytes:mib} usable",
    "left_out": "{why}",
    "not_timed": "only its metrics are measured, and it is not timed",
    "not_reached": "the run ended before it was measured",
    "too_few_replicates": "too few replicates: a larger --budget or --resume would settle it",
    "near_threshold": (
        "the change, however certain, may lie on either side of the threshold: another "
        "--threshold or a larger --budget would settle it"
    ),
    "too_noisy": "too noisy: a larger --budget or a quieter machine would settle it",
    "awaits_plain_loop": (
        "a plain loop has yet to confirm it ({signs:signs}): give a larger --budget, or --resume"
    ),
    "disputed": (
        "a plain loop neither confirms nor overrules the quick turns: give a larger --budget"
    ),
    "quicker_but_unfinished": "the {side} side is quicker, but not all of its work is timed",
    "busy_core": (
        "other programs had the core for {share:.0%} of the time, which cannot be taken off "
        "a side with threads or child processes: run it on a quieter core"
    ),
    "recorded_on_one_side": "recorded on the {side} side only",
    "too_few_recordings": "more replicates, each from its own process, would settle it",
    "not_probed": "the run ended before it was looked into: give a larger --budget, or --resume",
    "metric_near_threshold": "close to its threshold: a larger --budget would settle it",
}

_CAVEATS: dict[Code, str] = {
    "took_turns": "the sides could not be loaded at once, so they took turns by process: noisier",
    "device_clock_blind": (
        "the device clock cannot see its GPU work, if it has any, so only the wall clock counts"
    ),
    "synchronises": "the statement waits for the GPU, so its device time includes host time",
    "disturbed": "measured while {what}",
    "uses_up_inputs": (
        "the statement uses up {names:list}, so later calls have less to do or nothing: "
        "give it `restore`"
    ),
    "changes_inputs": (
        "the statement changes {names:list}, so later calls see other data: give it `restore`, "
        "or set `mutates = true`"
    ),
    "stalls": "some calls stall, so total times are compared, not typical ones",
    "slow_first_call": "the first call, which is not timed, is much slower on the new side",
    "failed_once": "failed once, but not on its own ({failure})",
    "finished_work": (
        "the time includes finishing what the statement gives back on {sides:sides}: {what}"
    ),
    "unfinished_work": "some work is not timed on {sides:sides}: {what}",
    "failed_child": "on {sides:sides}, {what}",
    "other_python": "on {sides:sides}, it runs under {what}, which is another environment's",
    "hidden_package": (
        "on {sides:sides}, Python finds {what} before the installed one: run the command from "
        "another folder"
    ),
    "unpaired": "unpaired",
    "more_recompiles": "torch.compile recompiles more often on the new side: {ref:g} → {new:g}",
    "more_graph_breaks": "torch.compile breaks more graphs on the new side: {ref:g} → {new:g}",
    "long_run_failed": "a long run of calls failed on {sides:sides} ({fault})",
    "plain_loop_decides": (
        "a plain loop decides, since quick turns read {quick_delta:+.0%} ({differences:clauses})"
    ),
    "plain_loop_shown": (
        "a plain loop is shown, since quick turns read {quick_delta:+.0%} ({differences:clauses})"
    ),
    "sides_differ": "{differences:clauses}",
    "size_varies": (
        "the change has no single size here: plain loops read from {least_delta:+.0%} to "
        "{most_delta:+.0%}"
    ),
    "page_faults_vary": (
        "page faults vary from process to process on the {side} side: "
        "{fewest:count} to {most:count} a call"
    ),
    "drifts": (
        "time drifts within a process: over {calls:,} calls, those on the {side} side came to "
        "take {factor:.2g}× as long, so the result depends on how many are made"
    ),
    "shared_core": (
        "its threads or child processes shared one core with it: give --threads if they have "
        "cores of their own in real use"
    ),
    "page_faults": "page faults: {ref:count} → {new:count} a call",
    "collections": "garbage collections: {ref:count} → {new:count} a call",
    "full_collections": "full collections: {ref:count} → {new:count} a call",
    "objects": "objects that a collection visits: {ref:count} → {new:count}",
    "threads": "threads: {ref:count} → {new:count}",
    "child_process": "a child process runs on the {side} side",
    "timer": "a timer signal runs on the {side} side",
    "time_in_stalls": "time in stalls: {ref:.0%} → {new:.0%}",
    "time_in_plain_loop": "the {side} side's calls take {factor:.2g}× as long in it",
}

_IS = "is {ref} {voice.on_ref} and {new} {voice.on_new}"
_LARGEST_ERROR = "largest error {error:.3g} ({allowed:.2g} allowed)"
_MAY_BE_ROUNDING = "{path} differs by what may be rounding"

_OUTPUTS: dict[Code, str] = {
    "part_differs": "{path:part} " + _IS,
    "float_differs": _LARGEST_ERROR + ": {path:part} " + _IS,
    "values_differ": "{wrong:,} of {of:,} values differ; " + _LARGEST_ERROR + ": {path} " + _IS,
    "nans_differ": (
        "{wrong:,} of {of:,} values differ, and so does the pattern of NaN and infinity: {path} "
        + _IS
    ),
    "dtype_differs": "the dtype of {path} " + _IS,
    "shape_differs": "the shape of {path} " + _IS,
    "at_call": "at call {call:,}, {difference}",
    "on_one_side": "on the {side} side, {problem}",
    "differed_once": (
        "the outputs differed once, and the run ended before that was confirmed: {difference}"
    ),
    "now_and_then": "the outputs differ now and then: {difference}",
    "in_some_pairs": (
        "the outputs differ now and then, in {wrong} of {of} pairs of processes: {difference}"
    ),
    "call_raised": "the outputs differ now and then: call {call:,} raised {error} on {side}",
    "checking_off": "checking is off",
    "not_run": "the case did not run on both sides",
    "inputs_differ": "the inputs already differ: {names:list}",
    "unread_part": "a part cannot be compared: {part}. The rest matches: give it a `check`",
    "part_on_one_side": "only the {side} side has {path}",
    "private_differs": "only private attributes differ, so give it a `check`: {difference}",
    "clock_reading": "{path} is a clock's reading. Leave it out with a `check`",
    "rounding_beside_values": _MAY_BE_ROUNDING + " beside its largest values, so give it an `atol`",
    "rounding_beside_parts": _MAY_BE_ROUNDING + " beside the other parts, so give it an `atol`",
    "rounding_to_tf32": _MAY_BE_ROUNDING + " to TF32, so declare `tf32` or give it an `rtol`",
    "tied_indices": "its indices differ, which among equal elements they may: give it a `check`",
    "tied_gradient": "the sides differ, but among equal elements any may get the gradient",
    "uninitialised": "it returns uninitialised memory",
    "many_answers": "the sides differ, but it has more than one right answer: give it a `check`",
    "random": "it is random, and the sides draw different numbers",
    "varies": "its result varies from process to process, even on one side. Once, {difference}",
    "output_varies": "its standard output varies from run to run, even on the ref side",
    "not_in_step": "its result changes from call to call, and only the first calls were compared",
    "later_calls_raised": (
        "later calls cannot be compared. Its call {call:,} raised {error} on {side}"
    ),
}

_STOPS: dict[Code, str] = {
    "side_changed": (
        "the {side} side changed during the run ({path}), so its numbers cannot be trusted. "
        "`abtest env snapshot` freezes an environment."
    ),
    "lanes_lost": "every {device} lane was lost. What was measured is kept for --resume.",
    "nodes_lost": "every node was lost. On {node}: {why}.",
    "no_node_fits": "no node that is left can run the cases.",
    "on_node": "on node {node}, {reason}",
}

_TUNING: dict[Code, str] = {
    "defaults_lost": "The defaults, against themselves: {reason}",
    "defaults_not_timed": "The defaults, against themselves: the budget ended first",
    "nothing_faster_yet": "The budget ended before a faster candidate was found.",
    "best_unconfirmed": "The budget ended before the best, at about {delta:+.1%}, was confirmed.",
    "search_cut_short": "the budget ended the search early",
    "defaults_look_slower": (
        "the defaults look slower than the best other candidate, and that was not settled"
    ),
    "outputs_unchecked": "outputs unchecked: {reason}",
}

TEMPLATES = _NO_VERDICT | _CAVEATS | _OUTPUTS | _STOPS | _TUNING

_SIGNS = {
    "page_faults": "page faults",
    "temporaries": "temporary memory",
    "collections": "garbage collections",
    "company": "background threads or processes",
    "pool": "a thread pool",
    "drift": "drift",
    "scatter": "processes that disagree",
}

UNPAIRED_WARNING = (
    "These measurements are unpaired: the sides did not take turns, so a change in the machine "
    "between the two recordings looks like a change in the code."
)


@dataclass(frozen=True)
class Voice:
    """What a command calls the two sides, and which details of a fault it leaves out."""

    on_ref: str = "on ref"
    on_new: str = "on new"
    ref_failed: str = "ref side: "
    new_failed: str = "new side: "
    both_failed: str = "both sides: "
    unnamed_places: Sequence[str] = ()
    unnamed_errors: Sequence[str] = ()
    """Exceptions of which the message alone is given."""


_USUAL_VOICE = Voice()


def worded(code: Code, /, **fields: Any) -> Reason:
    return Reason(_text(code, fields, _USUAL_VOICE), code, fields)


def retold(reason: Reason, voice: Voice) -> Reason:
    """The same reason in a command's own terms. One that has no fields keeps its words."""
    if not reason.fields:
        return reason

    def retell(value: Any) -> Any:
        return retold(value, voice) if isinstance(value, Reason) else map_items(retell, value)

    fields = map_items(retell, reason.fields)
    return Reason(_text(reason.code, fields, voice), reason.code, fields)


def fault_reason(fault: Fault) -> Reason:
    message = fault.message if fault.error else fault.reason
    return worded(fault.kind, error=fault.error, message=message, place=fault.place)


def failure_reason(failure: Failure) -> Reason:
    faults = {side: fault_reason(fault) for side, fault in failure.sides.items()}
    return worded("failed", faults=faults, in_long_run=failure.in_stretch)


def _text(code: Code, fields: Mapping[str, Any], voice: Voice) -> str:
    if code == "failed":
        return _failure_text(voice, **fields)
    if code in get_args(FaultKind):
        return _fault_text(voice, **fields)
    return _Formatter().format(TEMPLATES[code], voice=voice, **fields)


def _failure_text(voice: Voice, faults: Mapping[str, str], in_long_run: bool) -> str:
    when = ", in a long run of calls" if in_long_run else ""
    if faults.get(REF) == faults.get(NEW):
        return f"{voice.both_failed}{faults[REF]}{when}"
    who = {REF: voice.ref_failed, NEW: voice.new_failed}
    return "; ".join(f"{who[side]}{fault}{when}" for side, fault in faults.items())


def _fault_text(voice: Voice, error: str, message: str, place: str) -> str:
    if message and error in voice.unnamed_errors:
        error = ""
    text = ": ".join(filter(None, [error, message]))
    return f"{text} (in {place})" if place and place not in voice.unnamed_places else text


_FORMATS: dict[str, Callable[[Any], str]] = {
    "list": ", ".join,
    "clauses": "; ".join,
    "alternatives": lambda texts: " / ".join(dict.fromkeys(texts)),
    "sides": lambda sides: "both sides" if len(sides) == 2 else f"the {sides[0]} side",
    "signs": lambda signs: " and ".join(_SIGNS[sign] for sign in signs) or "pauses or drift",
    "part": lambda path: "the result" if path == "result" else path,
    "count": lambda count: f"{count:,.0f}" if count >= 10 else f"{count:.2g}",
    "mib": lambda size: f"{size / 2**20:,.0f}",
}


class _Formatter(string.Formatter):
    """Python's own formats, and those of `_FORMATS`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return format(value, format_spec)
