"""Compare the two sides' results of one call. `match` means that all of both was compared."""

import math
from collections.abc import Mapping
from dataclasses import replace

from abtest.engine.constants import SHARE_OF_LARGEST
from abtest.engine.outputs import elements, parts
from abtest.engine.outputs.operation import Operation
from abtest.engine.outputs.parts import Difference
from abtest.engine.outputs.tolerance import tolerance
from abtest.lanes.returned import Part, SavedArray, SavedResult, Summary
from abtest.model.case import Case, Check
from abtest.model.reasons import NO_REASON, Reason
from abtest.model.records import NEW, REF, SIDES, Outputs
from abtest.report.wording import worded

_MOST_KEPT = 50


def without_values(case: Case, calls: Mapping[str, Summary]) -> Outputs | None:
    """The outcome, if the summaries alone settle it."""
    ref, new = calls[REF], calls[NEW]
    digests = [calls[side].digest for side in SIDES]
    if ref.problem and new.problem:
        return Outputs(case.id, "unchecked", _problem(new))
    if ref.problem or new.problem:
        side = REF if ref.problem else NEW
        problem = _problem(calls[side])
        detail = worded("on_one_side", side=side, problem=problem)
        lost_its_result = problem.code == "no_result" and case.on(REF).stmt == case.on(NEW).stmt
        return Outputs(case.id, "differ" if lost_its_result else "unchecked", detail, None, digests)
    if apart := differing_inputs(case, calls):
        return Outputs(case.id, "unchecked", worded("inputs_differ", names=apart))
    if ref.digest != new.digest:
        return None
    if ref.unread:
        return Outputs(case.id, "unchecked", worded("unread_part", part=ref.unread), None, digests)
    return Outputs(case.id, "match", NO_REASON, 0.0, digests)


def differing_inputs(case: Case, calls: Mapping[str, Summary]) -> list[str]:
    if NEW in case.variants:
        return []  # A candidate's options, and what setup makes of them, differ by design.
    if case.on(REF).setup != case.on(NEW).setup:
        return []  # So may what two setups make. It only excuses results that differ.
    return inputs_apart(case, calls)


def inputs_apart(case: Case, calls: Mapping[str, Summary]) -> list[str]:
    ref, new = calls[REF].inputs, calls[NEW].inputs
    # Two statements need not name the same variables.
    names = [name for name in ref if name in new or not case.side_code]
    return [name for name in names if ref[name] != new.get(name)]


def compare(case: Case, first: Summary, ref: SavedResult, new: SavedResult) -> Outputs:
    """`first` is of ref's first call, and says what the inputs are."""
    if ref.problem or new.problem:
        return Outputs(case.id, "unchecked", _problem(ref if ref.problem else new))
    return _Comparison(case, first, ref, new).outcome()


def _problem(answer: Summary | SavedResult) -> Reason:
    return Reason(answer.problem, answer.problem_code)


class _Comparison:
    def __init__(self, case: Case, first: Summary, ref: SavedResult, new: SavedResult) -> None:
        self._case, self._first, self._ref, self._new = case, first, ref, new
        self._parts = parts.by_path(ref.parts), parts.by_path(new.parts)
        self._differences: list[Difference] = []
        self._wrong_arrays: list[SavedArray] = []
        self._open_points: list[Reason] = []
        """Why it is no match, even if nothing differs."""
        self._rearranged: list[str] = []
        """How the paths start of private attributes that do not mean the same on both sides."""
        self._largest_error = 0.0

    def outcome(self) -> Outputs:
        self._compare_parts()
        self._compare_arrays()
        case_id = self._case.id
        only_values_differ = len(self._wrong_arrays) == len(self._differences) or all(
            difference.worst for difference in self._differences
        )
        if self._differences and only_values_differ and (excuse := self._excuse()):
            return Outputs(case_id, "unchecked", excuse)
        if self._differences:
            ranked = sorted(self._differences, key=_gravity)[:_MOST_KEPT]
            kept = [part._replace(detail=self._scrubbed(part.detail)) for part in ranked]
            worst = kept[0]
            return Outputs(case_id, "differ", worst.detail, worst.error, (), worst.worst, kept)
        if self._open_points:
            return Outputs(case_id, "unchecked", self._scrubbed(self._open_points[0]))
        return Outputs(case_id, "match", error=self._largest_error)

    def _scrubbed(self, reason: Reason) -> Reason:
        return reason.scrubbed(self._ref.scrub).scrubbed(self._new.scrub)

    def _compare_parts(self) -> None:
        ref, new = self._parts
        for key, part in (new | ref).items():
            found = [by_path[key] for by_path in (ref, new) if key in by_path]
            if unread := next((part for part in found if part.role == parts.UNREAD), None):
                which = f"{unread.path}, {unread.text}"
                self._open_points.append(worded("unread_part", part=which))
            elif len(found) == 2:
                if ref[key].text != new[key].text:
                    self._compare_unequal(ref[key], new[key])
            elif part.role != parts.OPTIONAL:
                side = REF if key in ref else NEW
                self._open_points.append(worded("part_on_one_side", side=side, path=part.path))

    def _compare_unequal(self, ref: Part, new: Part) -> None:
        if ref.role == parts.LAYOUT:
            self._rearranged.append(ref.path.removesuffix("_dict__"))
        if not (ref.is_float and new.is_float):
            self._note(parts.text_difference(ref, new))
        elif not self._is_clock(ref.path, complex(ref.text).real, complex(new.text).real):
            within = tolerance(self._case, self._first, "float64", ())
            error, difference = parts.float_difference(ref, new, within)
            self._largest_error = max(self._largest_error, error)
            if difference:
                self._note(difference)

    def _is_clock(self, place: str, ref: float, new: float) -> bool:
        is_clock = ref != new and parts.are_clock_readings(ref, new)
        if is_clock:
            self._open_points.append(worded("clock_reading", path=place))
        return is_clock

    def _note(self, difference: Difference) -> bool:
        """Whether it counts."""
        key = difference.path, 0
        roles = [by_path[key].role for by_path in self._parts if key in by_path]
        if parts.PRIVATE in roles or difference.path.startswith(tuple(self._rearranged)):
            self._open_points.append(worded("private_differs", difference=difference.detail))
            return False
        self._differences.append(difference)
        return True

    def _compare_arrays(self) -> None:
        ref, new = parts.by_path(self._ref.arrays), parts.by_path(self._new.arrays)
        sizes = {key: elements.typical_size(self._ref, ref[key]) for key in ref.keys() & new}
        largest = max(sizes.values(), default=0.0)
        for key, array in ref.items():
            if key not in new:
                continue  # Its part has said so.
            if mismatch := _other_kind(array, new[key]):
                self._note(Difference(array.path, f"{array.dtype} {array.shape}", mismatch))
            else:
                self._compare_elements(array, new[key], sizes[key], largest)

    def _compare_elements(
        self, array: SavedArray, other: SavedArray, size: float, largest: float
    ) -> None:
        def errors_at(case: Case, scale: float) -> elements.Errors:
            within = tolerance(case, self._first, array.dtype, array.shape)
            return elements.errors(self._ref, self._new, (array, other), within, scale)

        case = self._case
        shared = max(size, SHARE_OF_LARGEST * largest) if self._first.has_model else size
        found = errors_at(case, size if case.mode == "fwd" else shared)
        may_be_clock = array.dtype == "float64" and found.wrong <= 1
        if may_be_clock and self._is_clock(found.place, found.ref, found.new):
            return
        if not found.wrong:
            self._largest_error = max(self._largest_error, found.largest)
            if found.dwarfed and (
                array.is_list or elements.hides_a_column(self._ref, self._new, (array, other))
            ):
                self._open_points.append(worded("rounding_beside_values", path=array.path))
        elif array.shape and shared > size and not errors_at(case, shared).wrong:
            self._open_points.append(worded("rounding_beside_parts", path=array.path))
        elif self._may_use_tf32() and not errors_at(_with_tf32(case), size).wrong:
            self._open_points.append(worded("rounding_to_tf32", path=array.path))
        else:
            error = found.largest if math.isfinite(found.largest) else None
            mark = elements.fingerprint(self._ref, array)
            if self._note(Difference(array.path, mark, found.describe(), error, found.evidence())):
                self._wrong_arrays.append(array)

    def _may_use_tf32(self) -> bool:
        convolves = any(operation.convolves for operation in Operation.of_sides(self._case))
        return self._case.device == "cuda" and convolves

    def _excuse(self) -> Reason | None:
        if self._case.check and self._case.check.code:
            return None
        operations = Operation.of_sides(self._case)
        are_indices = len(self._wrong_arrays) == len(self._differences) and all(
            array.path == "result[1]" or (array.dtype == "int64" and array.path != "result[0]")
            for array in self._wrong_arrays
        )
        may_tie = any(each.may_pick_other_indices(len(self._ref.arrays)) for each in operations)
        resolved = self._ref.ties_resolved and (self._new.ties_resolved or not self._case.side_code)
        if are_indices and may_tie and not resolved:
            return worded("tied_indices")
        return next((each.excuse for each in operations if each.excuse), None)


def _with_tf32(case: Case) -> Case:
    return replace(case, check=replace(case.check or Check(), tf32=True))


def _gravity(difference: Difference) -> tuple[bool, float]:
    """Another dtype comes first, since chance cannot excuse it. Then the largest error."""
    return difference.detail.code != "dtype_differs", -(difference.error or math.inf)


def _other_kind(ref: SavedArray, new: SavedArray) -> Reason | None:
    if ref.dtype != new.dtype:
        return worded("dtype_differs", path=ref.path, ref=ref.dtype, new=new.dtype)
    if ref.shape != new.shape:
        return worded("shape_differs", path=ref.path, ref=list(ref.shape), new=list(new.shape))
    return None
