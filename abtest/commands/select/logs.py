"""Reading templates' times: Inductor's matmul logs, and the results of `abtest tune`."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from abtest.commands.select.results import Shape, Template, TemplateLog
from abtest.errors import AbtestError
from abtest.report import formats
from abtest.store import cache
from abtest.system import limits
from abtest.system.files import read_bytes

TRITON_FIELDS = ("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_stages", "num_warps")
# jq rewrites Infinity as the largest float.
_LONGEST_TIME = 1e100
_FAILED_TIMES = (None, "inf", "Infinity", "nan", "NaN")
_SHOWN_NAMES = 3
_SHOWN_CHARACTERS = 60
_KINDS = {dict: "an object", list: "a list", str: "text", int: "a whole number"}
_EXPECTED = "Expected Inductor's matmul log (TORCHINDUCTOR_MM_LOGGING_FILE) or tune's results."

_Times = dict[int | None, float]
"""One shape's, by the template's place in the list. The library's is under None."""


def read_template_log(path: Path) -> TemplateLog:
    document = _read_json(path)
    try:
        if isinstance(document, list):
            return _InductorReader().read(document)
        if isinstance(document, dict) and ("tunings" in document or "format" in document):
            return _TuningReader().read(document)
    except AbtestError as error:
        raise AbtestError(f"{path}: {error}") from error
    raise AbtestError(f'{path} has neither a list of entries nor "tunings". {_EXPECTED}')


def _read_json(path: Path) -> Any:
    try:
        data = read_bytes(path, limits.TEMPLATE_LOG_BYTES)
        if not data.strip():
            raise AbtestError(f"{path} is empty. {_EXPECTED}")
        return json.loads(data)
    except OSError as error:
        raise AbtestError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise AbtestError(f"{path} is not UTF-8 or UTF-16 text. {_EXPECTED}") from error
    except json.JSONDecodeError as error:
        hint = _EXPECTED
        if error.msg == "Extra data":
            hint = "To join several logs, put their entries in one list: jq -s add A B."
        elif error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
            hint = "It ends too early: was it still being written?"
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise AbtestError(f"{place}: not valid JSON ({error.msg}). {hint}") from error
    except (RecursionError, ValueError) as error:
        raise AbtestError(f"{path} is nested too deeply, or has too long a number.") from error


def _shown(value: Any) -> str:
    return formats.clipped(json.dumps(value, ensure_ascii=False), _SHOWN_CHARACTERS)


def _checked(value: Any, kind: type, what: str) -> Any:
    if type(value) is not kind:
        raise AbtestError(f"{what} must be {_KINDS[kind]}, not {_shown(value)}.")
    return value


def _field(record: Mapping[str, Any], key: str, kind: type | None = None) -> Any:
    if key not in record:
        raise AbtestError(f'"{key}" is missing from {_shown(record)}.')
    value = record[key]
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return _checked(value, kind, f'"{key}"') if kind else value


def _time(record: Mapping[str, Any], key: str) -> float:
    """Infinite for a failure, however it was written."""
    value = _field(record, key)
    if value in _FAILED_TIMES:
        return math.inf
    if type(value) not in (int, float) or value < 0:
        raise AbtestError(f'"{key}" must be a number that is not negative, not {_shown(value)}.')
    return float(value) if value < _LONGEST_TIME else math.inf


def _first_few(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_SHOWN_NAMES])
    if len(names) > _SHOWN_NAMES:
        return f"{shown} and {len(names) - _SHOWN_NAMES:,} more"
    return shown


def _keep_least(times: _Times, choice: int | None, time: float) -> None:
    times[choice] = min(time, times.get(choice, math.inf))


class _Reader:
    """Gathers templates, shapes and notes."""

    def __init__(self) -> None:
        self._templates: list[Template] = []
        self._places: dict[Any, int] = {}
        self._shapes: list[Shape] = []
        self._notes: list[str] = []
        self._remarks: defaultdict[str, list[str]] = defaultdict(list)

    def _remark(self, what: str, shape: str) -> None:
        self._remarks[what].append(shape)

    def _place(self, key: Any, template: Template) -> int:
        if key not in self._places:
            self._places[key] = len(self._templates)
            self._templates.append(template)
        return self._places[key]

    def _add_shape(self, name: str, count: float, times: _Times) -> None:
        usable = {choice: time for choice, time in times.items() if time < math.inf}
        if not usable:
            self._remark("Shapes left out, as nothing ran on them", name)
            return
        if None not in usable:
            self._remark("Shapes with no library time, which need a template", name)
        if 0 in usable.values():
            self._remark("Shapes with a time of zero, taken as it is", name)
        by_template = {choice: time for choice, time in usable.items() if choice is not None}
        self._shapes.append(Shape(name, count, usable.get(None, math.inf), by_template))

    def _log(self, unit: str, library: str, if_empty: str) -> TemplateLog:
        notes = [*self._notes, *self._summed_remarks()]
        if not self._shapes:
            raise AbtestError(" ".join(["no shape has a time.", if_empty, *notes]))
        return TemplateLog(self._shapes, self._templates, unit, library, notes)

    def _summed_remarks(self) -> Iterator[str]:
        for what, shapes in self._remarks.items():
            yield f"{what} ({len(shapes):,}): {_first_few(list(dict.fromkeys(shapes)))}."


class _InductorReader(_Reader):
    def __init__(self) -> None:
        super().__init__()
        self._invokes: Counter[str] = Counter()
        self._times: defaultdict[str, dict[str, _Times]] = defaultdict(dict)
        """By shape, kernel type and choice."""

    def read(self, entries: Sequence[Any]) -> TemplateLog:
        for number, entry in enumerate(entries, 1):
            try:
                self._read_entry(_checked(entry, dict, "it"))
            except AbtestError as error:
                raise AbtestError(f"entry {number}: {error}") from error
        if self._times and not self._invokes:
            self._notes.append('The log has no "invoke" entries, so each shape counts once.')
        for shape, kernels in self._times.items():
            count = self._count(shape, len(kernels))
            for kernel, times in kernels.items():
                self._add_shape(f"{kernel} {shape}".strip(), count, times)
        for shape in self._invokes:
            if shape not in self._times:
                self._remark("Shapes left out, as they were invoked but never timed", shape)
        advice = "Inductor logs times only when it autotunes: use max-autotune and an empty cache."
        return self._log("ms", "cuBLAS", advice)

    def _count(self, shape: str, kernels: int) -> float:
        invokes = self._invokes[shape]
        if self._invokes and not invokes:
            self._remark('Shapes with no "invoke" entry, counted once', shape)
        if invokes and kernels > 1:
            self._remark("Shapes whose count is shared evenly by several kernel types", shape)
            return invokes / kernels
        return invokes or 1

    def _read_entry(self, entry: Mapping[str, Any]) -> None:
        shapes = [key for key in entry if key != "invoke" and isinstance(entry[key], list)]
        if "invoke" in entry:
            self._invokes[_field(entry, "invoke", str)] += 1
        elif not shapes:
            raise AbtestError(f'no "invoke" and no list of choices in {_shown(entry)}. {_EXPECTED}')
        for key in entry:
            if key not in (*shapes, "invoke", "kernel_type"):
                self._remark("Unknown keys, ignored", key)
        kernel = _checked(entry.get("kernel_type") or "", str, '"kernel_type"')
        for shape in shapes:
            name = f"{kernel} {shape}".strip()
            if kernel in self._times[shape]:
                self._remark("Repeated shapes, where each choice's least time counts", name)
            self._read_choices(entry[shape], name, self._times[shape].setdefault(kernel, {}))

    def _read_choices(self, rows: Sequence[Any], name: str, times: _Times) -> None:
        seen = set()
        for row in rows:
            kind = None if row is None else _field(_checked(row, dict, "a choice"), "type", str)
            if kind not in ("cublas", "triton"):
                self._remark("Choices left out, as they are neither cuBLAS nor Triton", name)
                continue
            choice = self._template(row) if kind == "triton" else None
            time = _time(row, "time")
            if time == math.inf:
                self._remark("Choices left out, as they failed", name)
            elif choice is not None and choice in seen:
                self._remark("Variants of one template, where the fastest counts", name)
            seen.add(choice)
            _keep_least(times, choice, time)

    def _template(self, row: Mapping[str, Any]) -> int:
        options = {key: _field(row, key, int) for key in TRITON_FIELDS}
        return self._place(tuple(options.values()), Template(options))


def _subject(tuning: Any, number: int) -> object:
    """What was tuned, and where."""
    if not isinstance(tuning, dict):
        return number  # It stays apart, to be refused by its number.
    keys = ("workload", "mode", "params", "device", "threads", "environment", "hardware")
    return json.dumps([tuning.get(key) for key in keys])


class _TuningReader(_Reader):
    def read(self, document: Mapping[str, Any]) -> TemplateLog:
        if "format" in document and _field(document, "format", int) > cache.FORMAT:
            raise AbtestError("it was written by a newer abtest. Upgrade abtest to read it.")
        tunings = _field(document, "tunings", list)
        # An edited suite leaves its earlier tunings behind, higher up in the cache.
        latest = {_subject(tuning, n): (n, tuning) for n, tuning in enumerate(tunings, 1)}
        for number, tuning in latest.values():
            try:
                self._read_tuning(_checked(tuning, dict, "it"))
            except AbtestError as error:
                raise AbtestError(f"tuning {number}: {error}") from error
        self._warn_of_unlike(tunings)
        return self._log("s", "defaults", "Run `abtest tune` first.")

    def _warn_of_unlike(self, tunings: Sequence[Mapping[str, Any]]) -> None:
        for key, plural in (
            ("hardware", "hardware"),
            ("device", "devices"),
            ("environment", "environments"),
        ):
            kinds = list(dict.fromkeys(_shown(tuning.get(key)) for tuning in tunings))
            if len(kinds) > 1:
                self._notes.append(
                    f"Warning: the totals add up times from unlike {plural} ({_first_few(kinds)}). "
                    "To choose for one alone, tune with a --cache-file of its own."
                )

    def _read_tuning(self, tuning: Mapping[str, Any]) -> None:
        workload = f"{_field(tuning, 'workload', str)} {tuning.get('mode', 'fwd')}"
        params = _checked(tuning.get("params", {}), dict, '"params"')
        name = " ".join([workload, *(f"{key}={value}" for key, value in params.items())])
        times: _Times = {None: _time(tuning, "default_s")}
        for candidate in _field(tuning, "candidates", list):
            options = _field(_checked(candidate, dict, "a candidate"), "options", dict)
            if (time := _time(candidate, "seconds")) == math.inf:
                self._remark("Candidates left out, as they failed", name)
            elif options != tuning.get("defaults"):
                key = (workload, json.dumps(options, sort_keys=True))
                _keep_least(times, self._place(key, Template(options, workload)), time)
            elif times[None] == math.inf:
                # Otherwise a second timing of the defaults could pass for a gain over them.
                times[None] = time
        self._add_shape(name, 1, times)
