"""What a case's calls were given and what they gave, for the coordinator to compare."""

from __future__ import annotations

import array
import json
import os
import random
import sys
import time
from typing import Any

from .arrays import Bytes, checksum, describe_array
from .digests import digest
from .flat_inputs import FlatInputs
from .flat_result import FlatResult
from .flatten import UNREAD, Flat
from .program import Program
from .ties import without_ties


class Results:
    """Make it before the first call. Nothing here may fail the case."""

    def __init__(self, program: Program, check: dict[str, Any]) -> None:
        self._program, self._check = program, check["code"]
        self.calls = 0
        """How many this process has made of the case. Whoever times calls adds them."""
        self._about: dict[str, Any] = {}
        self._result: Any = None
        self._digest = ""
        """Of the last result that was read."""
        program.keep_next_result()
        start = time.perf_counter()
        try:
            self._note_inputs()
            self._random_state = _random_state(program)
        except Exception as error:
            self._about = {"problem": f"its inputs cannot be read: {error!r:.200}"}
        self._inputs_s = time.perf_counter() - start

    def _note_inputs(self) -> None:
        program = self._program
        digests, dtypes, shapes, has_model = {}, set(), [], False
        earlier = program.names.get("abtest_inputs")
        for name, value in program.inputs().items():
            flat = FlatInputs(program.names)
            flat.add(value, name)
            if not earlier:
                digests[name] = digest(flat, trusted=program.is_as_made)
            has_model |= flat.has_model
            for _, values in flat.arrays:
                dtype, shape = describe_array(values)
                dtypes.add(dtype)
                shapes.append(shape)
        self._about = {
            "inputs": earlier or digests,
            "input_dtypes": sorted(dtypes),
            "input_shapes": shapes,
            "has_model": has_model,
        }

    def summary(self) -> dict[str, Any]:
        """After the first call."""
        self._result = self._program.take_result()
        if "problem" in self._about:
            return self._about
        try:
            before, self._random_state = self._random_state, _random_state(self._program)
            drew = self._random_state != before
            inputs = self._program.inputs().values()
            drew |= any(getattr(value, "abtest_is_random", None) is True for value in inputs)
            flat = self._read()
        except Exception as error:
            return {"problem": f"its result cannot be read: {error!r:.200}"}
        if self._result is None:
            return {"problem": "the statement has no result", "problem_code": "no_result"}
        unread = [f"{path}, {text}" for path, role, _, text in flat.parts if role == UNREAD]
        if len(unread) == len(flat.parts):
            kind = type(self._result).__name__
            return {"problem": f"its {kind} holds nothing that can be compared"}
        found = {"digest": self._digest, "random": drew, "unread": unread[0] if unread else ""}
        return {**self._about, **found, "inputs_s": self._inputs_s}

    def later_calls(self, seconds: float, most: int) -> dict[str, Any]:
        """Stops at the first result that is not the one before it, which is then held."""
        program, start, before = self._program, time.perf_counter(), self._digest
        count, problem, drew = 0, "", False
        try:
            while True:
                count += 1
                self._result = None
                program.keep_next_result()
                program.run(1)
                self._result = program.take_result()
                self._read()
                spent_s = time.perf_counter() - start
                # Another is made only if it should end in time.
                if self._digest != before or count >= most or spent_s / count > seconds - spent_s:
                    break
            drew = _random_state(program) != self._random_state
        except Exception as error:
            problem = f"{error!r:.200}"
        self.calls += count
        made = {"number": self.calls, "count": count, "seconds": time.perf_counter() - start}
        return {"digest": self._digest, "problem": problem, "drew_anew": drew, **made}

    def drop(self) -> None:
        self._result = None

    def _read(self) -> Flat:
        """Turn the held result into what is to be compared."""
        if as_result := self._program.names.get("abtest_checked"):
            self._result = as_result(self._result, bool(self._check))
        if self._check:
            self._result = eval(self._check, {**self._program.names, "result": self._result})
        flat = _flat(self._result)
        self._digest = digest(flat)
        return flat

    def save(self, fd: int) -> dict[str, Any]:
        """Write the arrays one after another, and then a table of them and of the other parts."""
        try:
            with os.fdopen(fd, "wb") as file:
                inputs = [v for v in self._program.inputs().values() if hasattr(v, "ndim")]
                result, resolved = without_ties(self._result, self._program.source, inputs)
                flat, arrays = _flat(result), []
                for path, values in flat.arrays:
                    is_list = isinstance(values, array.array)
                    arrays.append([path, *describe_array(values), file.tell(), is_list])
                    data = Bytes(values)
                    file.write(data.view)
                table_start = file.tell()
                file.write(json.dumps({"arrays": arrays, "parts": flat.parts}).encode())
        except (OSError, MemoryError) as error:
            problem = f"there was no room to compare results that differ: {error!r:.200}"
            return {"problem": problem, "problem_code": "no_room"}
        except Exception as error:
            return {"problem": f"its result cannot be saved: {error!r:.200}"}
        return {"table_start": table_start, "ties_resolved": resolved}


def _flat(result: Any) -> Flat:
    flat = FlatResult()
    flat.add(result, "result")
    return flat


def _random_state(program: Program) -> list[Any]:
    """Of every generator that the statement can be seen to have."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    generators = [random.random.__self__, *program.names.values()]  # type: ignore[attr-defined]
    if torch and hasattr(torch, "default_generator"):
        generators += [torch.default_generator, *torch.cuda.default_generators]
    if numpy and "numpy.random" in sys.modules:
        generators.append(numpy.random.random.__self__)
    states: list[Any] = []
    for generator in generators:
        if isinstance(generator, random.Random) and not isinstance(generator, random.SystemRandom):
            states.append(generator.getstate())
        elif torch and type(generator) is getattr(torch, "Generator", None):
            states.append(checksum(generator.get_state()))
        elif type(generator).__module__.startswith("numpy.random"):
            bits = getattr(generator, "_bit_generator", generator)
            states.append(digest(_flat(getattr(bits, "state", None))))
    return states
