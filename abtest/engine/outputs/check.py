"""Check a case's results in one visit: both sides' first calls, and then later ones."""

import contextlib
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from abtest.engine.constants import CALLS_TO_RULE_OUT_CHANCE, CHEAP_SHARE, MOST_LATER_CALLS
from abtest.engine.outputs.later_calls import Catching, Course, in_step
from abtest.engine.outputs.looks import Look
from abtest.engine.outputs.operation import Operation
from abtest.engine.outputs.parts import Difference
from abtest.lanes.interface import Worker
from abtest.lanes.returned import SavedResult, Summary
from abtest.model.case import Case
from abtest.model.reasons import NO_REASON, Code, Reason
from abtest.model.records import NEW, REF, SIDES, Outputs
from abtest.report.wording import worded


class OutputCheck(contextlib.ExitStack):
    """For one visit. Results are written out only if their digests do not settle it."""

    def __init__(self, case: Case, look: int = Look.USUAL, share_s: float = 0.0) -> None:
        super().__init__()
        self.case, self._look, self._share_s = case, look, share_s
        self.calls: dict[str, Summary] = {}
        """Each side's first."""
        self._saved: dict[str, SavedResult] = {}
        self._saved_later: dict[str, SavedResult] = {}
        self._courses: dict[str, Course] = {}
        self._in_step: Outputs | None = None
        """How the last results compared whose digests did not settle it."""

    def take(self, side: str, worker: Worker) -> None:
        """Take over what `worker` holds. The other side may have yet to make its call."""
        first = self.calls[side]
        self._courses[side] = Course(first.digest)
        is_wanted_later = self._look == Look.IN_STEP and side == REF
        is_settled = len(self.calls) == 2 and self._plain_outcome()
        if not first.problem and (is_wanted_later or not is_settled):
            self._saved[side] = self._save(worker)
        worker.drop_result()

    def before_timing(self, workers: Mapping[str, Worker], catching: Catching) -> None:
        """The workers have made their first call, and no other."""
        if self._look != Look.IN_STEP or not self._is_comparable:
            return
        if len(workers) == 1:
            self._advance(workers, catching, most=1)
        elif self._first and self._first.status != "differ":
            for _ in in_step(self._courses, workers, catching):
                self._in_step = self._compared_in_step(workers, catching)
                has_state = all(course.has_changed for course in self._courses.values())
                # Rounding that a statement feeds back to itself would grow into a difference.
                if has_state or not self._in_step or self._in_step.status == "differ":
                    break
        self._drop(workers, catching)

    def after_timing(self, workers: Mapping[str, Worker], catching: Catching) -> None:
        """The workers have made their timed calls. `catching` books a fault to a side."""
        if self._look == Look.USUAL and self._is_comparable:
            self._advance(workers, catching, MOST_LATER_CALLS)
        elif self._in_step and self._in_step.status == "differ" and self._is_by_chance(2):
            with catching(REF):  # If ref's result stays the same, chance is no excuse.
                self._courses[REF].advance(workers[REF], self._share_s, MOST_LATER_CALLS)

    def outcome(self) -> Outputs | None:
        if len(self.calls) < 2 or not (found := self._first):
            return None
        strayed = NO_REASON
        if found.status != "differ" and (later := self._later()):
            if later.status == "differ" and self._look == Look.USUAL:
                strayed = later.detail  # The sides' calls were not the same ones, so it is a lead.
            elif later.status == "differ" or found.status == "match":
                found = later
        if found.status == "differ" and (apart := self._inputs_apart()):
            return Outputs(self.case.id, "unchecked", worded("inputs_differ", names=apart))
        if found.status == "differ" and self._is_excused_by_chance(found):
            found = Outputs(self.case.id, "unchecked", worded("random"))
            if self._look != Look.IN_STEP:
                return found  # Later calls would say no more.
        return replace(
            found,
            in_step=self._look == Look.IN_STEP,
            changing=self._changing(strayed),
            strayed=strayed,
            cheap=self._is_cheap(),
        )

    @property
    def _is_comparable(self) -> bool:
        from abtest.engine.outputs.compare import differing_inputs

        if any(call.problem for call in self.calls.values()):
            return False
        return len(self.calls) < 2 or not differing_inputs(self.case, self.calls)

    def _inputs_apart(self) -> list[str]:
        """Those to which each side's own setup gives another value."""
        from abtest.engine.outputs.compare import inputs_apart

        return inputs_apart(self.case, self.calls) if self.case.side_code else []

    def _plain_outcome(self) -> Outputs | None:
        from abtest.engine.outputs.compare import without_values

        return without_values(self.case, self.calls)

    @cached_property
    def _first(self) -> Outputs | None:
        """How the first calls compare. For when both sides have made theirs."""
        if (outcome := self._plain_outcome()) or len(self._saved) < 2:
            return outcome
        compared = self._compare(self._saved[REF], self._saved[NEW])
        return replace(compared, digests=[self.calls[side].digest for side in SIDES])

    def _compare(self, ref: SavedResult, new: SavedResult) -> Outputs:
        from abtest.engine.outputs.compare import compare

        return compare(self.case, self.calls[REF], ref, new)

    def _save(self, worker: Worker) -> SavedResult:
        return worker.save_result(self.enter_context(tempfile.TemporaryFile()))

    def _drop(self, workers: Mapping[str, Worker], catching: Catching) -> None:
        for side, worker in workers.items():
            with catching(side):
                worker.drop_result()

    def _advance(self, workers: Mapping[str, Worker], catching: Catching, most: int) -> None:
        """Each side by itself. What it ends at is saved if that may have to be compared."""
        for side, worker in workers.items():
            with catching(side):
                self._courses[side].advance(worker, self._share_s, most)
        changed = [course for course in self._courses.values() if course.has_changed]
        if len(workers) == 1 or len(changed) == 1:
            for side, worker in workers.items():
                with catching(side):
                    self._saved_later[side] = self._save(worker)

    def _compared_in_step(
        self, workers: Mapping[str, Worker], catching: Catching
    ) -> Outputs | None:
        ref, new = self._courses[REF], self._courses[NEW]
        saved = {REF: self._saved[REF]} if ref.calls > new.calls else {}
        ref_digest = self.calls[REF].digest if saved else ref.digest
        for side in SIDES:
            if side not in saved:
                with catching(side):
                    saved[side] = self._save(workers[side])
        if len(saved) < 2:
            return None
        compared = replace(self._compare(saved[REF], saved[NEW]), digests=[ref_digest, new.digest])
        return _at_call(compared, new.calls + 1)

    def _later(self) -> Outputs | None:
        """How later calls compare, if that adds to what the first ones showed."""
        courses = self._courses
        for side, course in courses.items():
            if course.last and course.problem:
                return self._raised(side, course.last.number, course.problem)
        changed = [course.last for course in courses.values() if course.has_changed and course.last]
        are_same_calls = self._look == Look.IN_STEP
        if len(self._saved_later) < 2 or not changed or (len(changed) == 2 and not are_same_calls):
            return self._in_step
        compared = self._compare(self._saved_later[REF], self._saved_later[NEW])
        digests = [courses[side].digest for side in SIDES]
        return _at_call(replace(compared, digests=digests), max(2, changed[0].number))

    def _raised(self, side: str, number: int, problem: str) -> Outputs:
        """Its inputs may be used up, unless the other side got as far."""
        other = self._courses[NEW if side == REF else REF]
        other_got_as_far = other.last and not other.problem and other.last.number >= number
        code: Code = "call_raised" if other_got_as_far else "later_calls_raised"
        detail = worded(code, call=number, error=problem, side=side)
        return Outputs(self.case.id, "unchecked", detail)

    def _changing(self, strayed: Reason) -> list[str]:
        sides = [
            side for side in SIDES if side in self._courses and self._courses[side].has_changed
        ]
        was_compared = self._first and self._first.status != "differ"
        # One side alone, and within tolerance: atomic additions do that.
        is_rounding = self._look == Look.USUAL and len(sides) == 1 and was_compared and not strayed
        return [] if is_rounding else sides

    def _is_excused_by_chance(self, found: Outputs) -> bool:
        if not found.parts:
            return False
        gravest = Difference(*found.parts[0])
        return gravest.detail.code != "dtype_differs" and self._is_by_chance(found.call)

    def _is_by_chance(self, call: int) -> bool:
        """It draws numbers, and ref has not shown that its result is the same whatever they are."""
        ref = self._courses[REF]
        is_unseeded = any(operation.is_unseeded for operation in Operation.of_sides(self.case))
        if self.calls[REF].random or is_unseeded:
            # A backward pass uses one draw in every call, as does a statement that sets a seed.
            drew_anew = is_unseeded or (ref.last and ref.last.drew_anew)
            enough = max(CALLS_TO_RULE_OUT_CHANCE, call)
            return ref.has_changed or not drew_anew or ref.calls < enough
        # Ref may have a generator that cannot be seen. A variant may not bring in chance.
        only_new_draws = self.calls[NEW].random and not self.case.variants
        return only_new_draws and (ref.has_changed or not ref.calls)

    def _is_cheap(self) -> bool:
        for side in SIDES:
            last = self._courses[side].last if side in self._courses else None
            if not last:
                return False
            if self.calls[side].inputs_s + last.seconds / last.count > CHEAP_SHARE * self._share_s:
                return False
        return True


def _at_call(compared: Outputs, number: int) -> Outputs:
    if compared.status != "differ":
        return replace(compared, digests=())
    detail = worded("at_call", call=number, difference=compared.detail)
    return replace(compared, call=number, detail=detail)
