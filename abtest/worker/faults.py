"""Describe an exception to the coordinator."""

from __future__ import annotations

import contextlib
import traceback

from .program import Program

_LONGEST_SUMMARY = 500


def fault_of(error: BaseException) -> dict[str, str]:
    message = ""
    with contextlib.suppress(Exception):  # Its `__str__` may raise.
        message = str(error).strip()
    frames = traceback.extract_tb(error.__traceback__)
    places = [frame.filename for frame in frames if frame.filename in Program.FILES]
    name = type(error).__name__
    summary = _summary(message) if message else ""
    place = places[0].strip("<>") if places else ""
    reason = f"{name}: {summary}" if summary else name
    if place:
        reason += f" (in {place})"
    pieces = {"error": name, "message": summary, "place": place}
    return {"kind": _kind(error, message), "reason": reason, **pieces}


def _kind(error: BaseException, message: str) -> str:
    """For some of these torch raises a plain RuntimeError, so only its words tell."""
    class_names = {cls.__name__ for cls in type(error).__mro__}
    if class_names & {"MemoryError", "OutOfMemoryError"} or "can't allocate memory" in message:
        return "memory"
    if class_names & {"NotImplementedError", "SkipTest"} or "not implemented for '" in message:
        return "unsupported"
    return "raised"


def _summary(message: str) -> str:
    line = message.splitlines()[0]
    return f"{line[:_LONGEST_SUMMARY]}..." if len(line) > _LONGEST_SUMMARY else line
