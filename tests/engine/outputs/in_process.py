"""The worker's own code behind the engine's check, with no processes and no clock."""

import contextlib
import os
import random
from dataclasses import replace
from itertools import count

import numpy as np

from abtest.engine.outputs.check import OutputCheck
from abtest.engine.outputs.confirm import settled
from abtest.engine.outputs.looks import Look, needs_another_look, next_look
from abtest.lanes.returned import LaterCalls, SavedResult, Summary
from abtest.model.case import Case, Check
from abtest.worker.outputs import Results
from abtest.worker.program import Program

CALL_S = 1e-3
"""What every call is taken to cost."""
TIMED_CALLS = {"ref": 20, "new": 33}


class Side:
    def __init__(self, case, variables):
        self.program = Program(case.to_json(), 0)
        self.program.names.update(np=np, **variables)
        self.results = Results(self.program, vars(case.check))
        self.time(1)
        self.summary = Summary(**self.results.summary() | {"inputs_s": 0.0})
        self.random_state = random.getstate()

    @contextlib.contextmanager
    def own_generator(self):
        """As it would have in a process of its own."""
        random.setstate(getattr(self, "random_state", random.getstate()))
        yield
        self.random_state = random.getstate()

    def time(self, loops):
        with self.own_generator():
            for _ in range(loops):
                self.program.restore()
                self.program.run(1)
        self.results.calls += loops

    def later_calls(self, seconds, most):
        with self.own_generator():
            made = self.results.later_calls(1e9, max(1, min(most, int(seconds / CALL_S))))
        return LaterCalls(**made | {"seconds": made["count"] * CALL_S})

    def save_result(self, file):
        return SavedResult.read(file, self.results.save(os.dup(file.fileno())), str)

    def drop_result(self):
        self.results.drop()


class Returns:
    def __init__(self, value):
        self._value = value

    def __call__(self, *args, **kwargs):
        return self._value

    empty = partition = amax = argsort = cumsum = conv2d = __call__


def outcome(ref, new, stmt="f()", inputs=({}, {}), **check):
    """Of one pair of first calls, which return `ref` and `new`."""
    case = Case("w", "", stmt, check=Check(**check))
    return first_calls(case, {"f": Returns(ref), **inputs[0]}, {"f": Returns(new), **inputs[1]})


def first_calls(case, ref, new, device="cpu"):
    sides = {"ref": Side(case, ref), "new": Side(case, new)}
    with OutputCheck(replace(case, device=device), Look.FIRST_CALL) as check:
        check.calls = {name: side.summary for name, side in sides.items()}
        for name, side in sides.items():
            check.take(name, side)
        return check.outcome()


def looks(ref, new, take_turns=False, visits=4):
    """Every record of a run. `ref` and `new` take the call's number and the process's."""
    case, seen = Case("w", "", "f()", check=Check()), []
    functions = {"ref": ref, "new": new}
    for process in count():
        look = next_look(case, seen)
        if not look or (process >= visits and not needs_another_look(case, seen)):
            break
        with OutputCheck(case, look, share_s=0.2) as check:
            for names in [["new"], ["ref"]] if take_turns else [["ref", "new"]]:
                sides = {
                    name: Side(case, {"f": numbered(functions[name], process)}) for name in names
                }
                check.calls |= {name: side.summary for name, side in sides.items()}
                for name, side in sides.items():
                    check.take(name, side)
                check.before_timing(sides, contextlib.nullcontext)
                for name, side in sides.items():
                    side.time(TIMED_CALLS[name])
                check.after_timing(sides, contextlib.nullcontext)
            seen.append(check.outcome())
    return case, seen


def numbered(function, process):
    calls = count(1)
    return lambda: function(next(calls), process)


def run(ref, new, **how):
    return settled(*looks(ref, new, **how))
