"""Read pickled `torch.utils.benchmark.Measurement`s as data.

Nothing that a pickle names is imported or called. Each name becomes an inert class that only
remembers what it was given.
"""

import io
import math
import pickle
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.store.pickle_writer import MODULE
from abtest.system import limits
from abtest.system.files import read_bytes

_FIELDS = {
    "Measurement": ("number_per_run", "raw_times", "task_spec", "metadata"),
    "TaskSpec": (
        *("stmt", "setup", "global_setup", "label", "sub_label", "description", "env"),
        "num_threads",
    ),
}
_NUMPY_SCALARS = {"f8": "d", "f4": "f", "i8": "q", "i4": "i"}


class _Inert:
    __slots__ = ("arguments", "state")
    origin = ("", "")
    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_Inert":
        made = super().__new__(cls)
        made.arguments, made.state = arguments, None
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def _ignore(self, *arguments: Any) -> None:
        """Containers in the metadata are filled through these."""

    __setitem__ = append = extend = _ignore


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Inert", (_Inert,), {"origin": (module, name), "__slots__": ()})


@dataclass(frozen=True)
class _Measurement:
    task: Mapping[str, Any]
    metadata: Mapping[str, Any]
    call_times: Sequence[float]


def _fields(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, _Inert) or value.origin != (MODULE, name):
        held = ".".join(value.origin) if isinstance(value, _Inert) else type(value).__name__
        raise ValueError(f"it holds a {held} where a {name} should be")
    return {**dict(zip(_FIELDS[name], value.arguments, strict=False)), **(value.state or {})}


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, _Inert) and value.origin[1] == "scalar":
        dtype, data = value.arguments
        if isinstance(data, _Inert):  # Protocol 2 stores bytes as Latin-1 text.
            data = data.arguments[0].encode("latin-1")
        if code := _NUMPY_SCALARS.get(dtype.arguments[0]):
            return struct.unpack(f"<{code}", data)[0]
    if isinstance(value, _Inert) and value.origin == ("torch", "Size"):
        value = value.arguments[0]
    if isinstance(value, list | tuple) and depth < 3:
        return [_plain(item, depth + 1) for item in value[:1000]]
    if value is None or isinstance(value, str | int | float):
        return value
    return ".".join(map(str, getattr(value, "origin", [type(value).__name__])))


class _Allowance:
    """A pickle can name one list many times, and so stand for far more than it holds."""

    def __init__(self, size: int) -> None:
        self._items = limits.ITEMS_A_BYTE * size

    def spend(self, items: int) -> None:
        self._items -= items
        if self._items < 0:
            raise ValueError(
                f"it repeats itself past the limit of {limits.ITEMS_A_BYTE} items a byte"
            )


def _flatten(value: Any, allowance: _Allowance, depth: int = 0) -> Iterator[Any]:
    if not isinstance(value, list | tuple):
        yield value
        return
    if depth > limits.NESTING:
        raise ValueError(f"it is nested more deeply than the limit of {limits.NESTING} levels")
    allowance.spend(1 + len(value))
    for item in value:
        yield from _flatten(item, allowance, depth + 1)


def _measurement(value: Any, allowance: _Allowance) -> _Measurement:
    fields = _fields(value, "Measurement")
    task = _fields(fields["task_spec"], "TaskSpec")
    times = [_plain(time) / _plain(fields["number_per_run"]) for time in fields["raw_times"]]
    if not times or not all(0 <= time < math.inf for time in times):
        raise ValueError(f"a measurement of {task['stmt']!r} has no valid times")
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    for _ in _flatten([fields["raw_times"], [*metadata.values()], [*task.values()]], allowance):
        pass  # Before any of it is written out.
    return _Measurement(
        {name: str(_plain(task.get(name)) or "") for name in _FIELDS["TaskSpec"]},
        {str(key): _plain(item) for key, item in metadata.items()},
        times,
    )


def _read(path: Path) -> list[_Measurement]:
    try:
        data, found = read_bytes(path, limits.PICKLE_BYTES), []
        file, allowance = io.BytesIO(data), _Allowance(len(data))
        while file.tell() < len(data):
            items = _flatten(_Unpickler(file).load(), allowance)
            found += [_measurement(item, allowance) for item in items]
    except AbtestError:
        raise
    except OSError as error:
        raise AbtestError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        why = str(error) or type(error).__name__
        raise AbtestError(f"{path} is not a pickle of torch Measurements: {why}.") from error
    if not found:
        raise AbtestError(f"{path} holds no measurements.")
    return found


def read_pickles(ref: Path, new: Path) -> list[tuple[Case, dict[str, list[Sequence[float]]]]]:
    """Each task, with its replicates on each side. Tasks match as for `merge`, `env` aside."""
    paths = {REF: ref, NEW: new}
    sides = {side: _read(path) for side, path in paths.items()}
    names = [name for name in _FIELDS["TaskSpec"] if name != "env"]
    if all(map(_share_a_description, sides.values())):
        names.remove("description")  # People often put the build's name there.
    tasks: dict[tuple[str, ...], tuple[Case, dict[str, list[Sequence[float]]]]] = {}
    for side, measurements in sides.items():
        envs: dict[tuple[str, ...], str] = {}
        for measurement in measurements:
            key, env = tuple(measurement.task[name] for name in names), measurement.task["env"]
            if envs.setdefault(key, env) != env:
                raise AbtestError(
                    f"{paths[side]} mixes the environments {envs[key]!r} and {env!r}. Give one "
                    "pickle for each; for an abtest run, give its folder."
                )
            if key not in tasks:
                tasks[key] = _case(measurement, "description" in names), {}
            tasks[key][1].setdefault(side, []).append(measurement.call_times)
    if not any(len(recorded) == 2 for _, recorded in tasks.values()):
        raise AbtestError(
            f"No task is in both {ref} and {new}: the statement, setup, label, sub-label, "
            "description and thread count must be the same."
        )
    return list(tasks.values())


def _share_a_description(measurements: Sequence[_Measurement]) -> bool:
    return len({measurement.task["description"] for measurement in measurements}) == 1


def _case(measurement: _Measurement, described: bool) -> Case:
    task = measurement.task
    label_names = ["sub_label", "description"] if described else ["sub_label"]
    labels = {name: task[name] for name in label_names if task[name]}
    return Case(
        workload=task["label"] or task["stmt"],
        setup=task["setup"],
        stmt=task["stmt"],
        params=labels | dict(measurement.metadata),
        device="cuda" if str(measurement.metadata.get("device")).startswith("cuda") else "cpu",
        threads=int(task["num_threads"]) if task["num_threads"].isdecimal() else 1,
    )
