"""Read the recordings that a user names, and give a case for each distinct call in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case, TensorSpec
from abtest.workloads.recorded.call import Call, Constant, mapped
from abtest.workloads.recorded.case_code import case_of_call
from abtest.workloads.recorded.logs import read_log
from abtest.workloads.recorded.traces import read_trace

FLOATS = ("float16", "bfloat16", "float32", "float64")
_SUFFIXES = re.compile(r"(\.pt\.trace)?\.(json|txt|log)(\.gz)?$|\.gz$", re.IGNORECASE)
_NOT_RECORDINGS = (".", "license", "readme")


@dataclass(frozen=True)
class Recording:
    calls: Sequence[Call]
    """Those that were asked for."""
    total: int


Recordings = dict[str, Recording]


def is_aten(op: str) -> bool:
    return bool(re.match(r"(torch\.ops\.)?aten(\.|::)", op, re.IGNORECASE))


def read_recordings(paths: Sequence[Path], ops: Sequence[str]) -> tuple[Recordings, list[str]]:
    """Each model's calls, or only those of `ops`; and a note on each other file in a folder."""
    models: dict[str, list[Call]] = {}
    notes = []
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        name = _SUFFIXES.sub("", file.name)
        try:
            models[str(file) if name in models else name] = _read(file)
        except AbtestError as error:
            if file in paths:
                raise
            notes.append(f"A file is left out: {error}")
    if notes and not models:
        raise AbtestError(" ".join(notes))
    known = {name for calls in models.values() for call in calls for name in _names(call)}
    wanted = {op.lower().removeprefix("torch.ops.").replace("::", ".") for op in ops}
    if unknown := wanted - known:
        op = min(unknown)
        raise AbtestError(f"--op: the recordings have no {op}.{suggestion(op, known)}")
    recordings = {}
    for name, calls in models.items():
        asked_for = [call for call in calls if not ops or wanted & _names(call)]
        recordings[name] = Recording(asked_for, total=sum(call.count for call in calls))
    return recordings, notes


def _read(file: Path) -> list[Call]:
    is_trace = ".json" in file.name.lower() or file.suffix.lower() == ".gz"
    listed = read_trace(file) if is_trace else read_log(file)
    calls = [call for call in listed if call.count]
    if not calls:
        raise AbtestError(f"{file} records no ATen call.")
    return calls


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(filter(_may_be_a_recording, path.rglob("*")))
    if not files:
        raise AbtestError(f"{path} holds no operator log (.txt) or trace (.json, .json.gz).")
    return files


def _may_be_a_recording(file: Path) -> bool:
    if file.name.lower().startswith(_NOT_RECORDINGS):
        return False
    return file.is_file() and bool(_SUFFIXES.search(file.name))


def _names(call: Call) -> set[str]:
    """By which `--op` may ask for it."""
    names = {call.op.lower()}
    if call.overload:
        names.add(f"{call.op}.{call.overload}".lower())
    return names


def recorded_cases(model: str, recording: Recording, dtype: str | None, device: str) -> list[Case]:
    """Floats are recast to `dtype`. Calls that come out alike share a case."""
    cases: dict[str, Case] = {}
    for call in recording.calls:
        case = case_of_call(_recast(call, dtype) if dtype else call, model, device)
        earlier = cases[case.id].weight if case.id in cases else 0
        cases[case.id] = replace(case, weight=earlier + call.count, model_calls=recording.total)
    return list(cases.values())


def _recast(call: Call, dtype: str) -> Call:
    def recast_value(value: Any) -> Any:
        if isinstance(value, TensorSpec) and value.dtype in FLOATS:
            return replace(value, dtype=dtype)
        if isinstance(value, Constant) and value.name in FLOATS:
            return Constant(dtype)
        return value

    kwargs = {key: mapped(value, recast_value) for key, value in call.kwargs.items()}
    return replace(call, args=mapped(call.args, recast_value), kwargs=kwargs)
