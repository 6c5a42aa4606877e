"""A statement as a module from tensors to tensors, which is what every backend takes."""

from __future__ import annotations

import ast
import contextlib
import linecache
import textwrap
from typing import Any, Callable

import torch

from ..digests import input_digests
from .nested import Step, mapped, parts_of, tensors_in, with_parts

_FILE = "<statement>"


class Statement:
    """`module(*inputs)` runs it. `as_result` gives its outputs the statement's own form again."""

    def __init__(self, names: dict[str, Any], stmt: str) -> None:
        self.key = names.get("__abtest_seed__")
        """The same in every process that runs this case."""
        self.inputs: list[Any] = []
        self.modules: list[Any] = []
        self._held: list[Any] = []
        self._names, self._body = names, _returning(ast.parse(stmt).body)
        used = sorted({n.id for n in ast.walk(ast.parse(stmt)) if isinstance(n, ast.Name)})
        used = [name for name in used if name in names]
        with contextlib.suppress(Exception):  # The check of the outputs will say why not.
            names["abtest_inputs"] = input_digests(names, used)
        spelled = {name: self._spelled(names[name]) for name in used}
        self._bindings = [f"{name} = {code}" for name, code in spelled.items() if code]
        self._before = [(tensor, tensor.clone(), tensor._version) for tensor in self.inputs]
        random_state = self._random_state()
        self._result = result = self._module("_result")(*self.inputs)
        self.is_random = not all(map(torch.equal, random_state, self._random_state()))
        # After that call, in which a lazy module makes its buffers.
        buffers = (buffer for part in self.modules for buffer in part.buffers())
        dense = (buffer for buffer in buffers if buffer.layout == torch.strided)
        self._buffers = [(buffer, buffer.clone()) for buffer in dense]
        self._restored: set[int] = set()
        found = list(tensors_in(result))
        self.outputs = tuple(tensor for _, tensor in found)
        # Every tensor is returned, or a tracer would drop the work that makes it.
        picked = "".join(f"_result{''.join(map(self._access, path))}, " for path, _ in found)
        holds_tensors = bool(found) and not isinstance(result, torch.Tensor)
        self.module = self._module(f"({picked})" if holds_tensors else "_result")

    @property
    def is_scripted(self) -> bool:
        return any(isinstance(part, torch.jit.ScriptModule) for part in self.module.modules())

    def as_result(self, outputs: Any, for_a_check: bool) -> Any:
        if not self.outputs or len(tensors := _tensors(outputs)) != len(self.outputs):
            return outputs
        if len([*tensors_in(self._result, objects=False)]) < len(tensors) and not for_a_check:
            return tensors  # The rest of such an object is eager's on both sides.
        return mapped(self._result, lambda _: tensors.pop(0))

    def put_inputs_back(self) -> None:
        """Backends call it a different number of times while they compile."""
        for tensor, before, version in self._before:
            if tensor._version != version:
                tensor.copy_(before)
        for buffer, before in self._buffers:
            if buffer.shape == before.shape and not torch.equal(buffer, before):
                buffer.copy_(before)
                self._restored.add(id(buffer))

    def release_constant_buffers(self) -> None:
        """Those that no call has changed are a backend's to change, as when it folds a norm."""
        self._buffers = [
            (buffer, before) for buffer, before in self._buffers if id(buffer) in self._restored
        ]

    def forget_copies(self) -> None:
        self._before, self._buffers = [], []

    def unmoved(self, run: Callable[..., Any], within: float) -> set[int]:
        """Which of its outputs stay the same, `within` that, when the inputs are halved."""
        self.put_inputs_back()
        usual = [output.clone() for output in _tensors(run(*self.inputs))]
        self.put_inputs_back()
        try:
            for tensor in self.inputs:
                if tensor.is_floating_point() and 0 not in tensor.stride():
                    tensor.mul_(0.5)
            pairs = zip(usual, _tensors(run(*self.inputs)))
            return {n for n, pair in enumerate(pairs) if _are_alike(*pair, within)}
        finally:
            self.put_inputs_back()

    def _spelled(self, value: Any) -> str | None:
        """Code for `value` in terms of the arguments. None if it holds no tensor or module."""
        if isinstance(value, torch.Tensor):
            self.inputs.append(value)
            return f"_input{len(self.inputs) - 1}"
        if isinstance(value, torch.nn.Module):
            self.modules.append(value)
            return f"_self.part{len(self.modules) - 1}"
        parts = parts_of(value, objects=False)
        codes = {step: self._spelled(part) for step, part in parts.items()}
        if not any(codes.values()):
            return None
        kind = type(value)
        items = [code or self._hold(parts[step]) for step, code in codes.items()]
        if kind is dict:
            entries = (f"{self._hold(key)}: {item}" for key, item in zip(value, items))
            return "{" + ", ".join(entries) + "}"
        if kind is list:
            return f"[{', '.join(items)}]"
        if kind is tuple:
            return f"({', '.join(items)},)"
        if "_fields" in vars(kind):
            return f"{self._hold(kind)}({', '.join(items)})"
        replaced = ", ".join(f"{self._hold(step)}: {code}" for step, code in codes.items() if code)
        return f"_abtest_with_parts({self._hold(value)}, {{{replaced}}})"

    def _access(self, step: Step) -> str:
        is_attribute, key = step
        plain = repr(key) if type(key) in (int, str) else self._hold(key)
        return f".{key}" if is_attribute else f"[{plain}]"

    def _random_state(self) -> list[Any]:
        states = [torch.get_rng_state()]
        if any(tensor.is_cuda for tensor in self.inputs):
            states.append(torch.cuda.get_rng_state())
        return states

    def _hold(self, value: Any) -> str:
        self._held.append(value)
        return f"_abtest_held[{len(self._held) - 1}]"

    def _module(self, returned: str) -> Any:
        arguments = ", ".join(["_self", *(f"_input{n}" for n in range(len(self.inputs)))])
        body = "\n".join([*self._bindings, self._body, f"return {returned}"])
        source = f"def _abtest_forward({arguments}):\n{textwrap.indent(body, '    ')}\n"
        linecache.cache[_FILE] = (len(source), None, source.splitlines(True), _FILE)
        self._names.update(_abtest_held=self._held, _abtest_with_parts=with_parts)
        exec(compile(source, _FILE, "exec"), self._names)
        methods = {"forward": self._names["_abtest_forward"]}
        module = type("Statement", (torch.nn.Module,), methods)()
        for number, part in enumerate(self.modules):
            module.add_module(f"part{number}", part)
        module.training = False  # An exported module refuses `eval()`.
        return module


def _tensors(value: Any) -> list[Any]:
    return [tensor for _, tensor in tensors_in(value)]


def _are_alike(first: Any, second: Any, within: float) -> bool:
    if first.shape != second.shape:
        return False
    if not first.is_floating_point():
        return bool((first != second).sum() <= within * first.numel())
    return bool(torch.allclose(first, second, within, within, equal_nan=True))


def _returning(body: list[ast.stmt]) -> str:
    """The statement, leaving its last value in `_result`."""
    inner = body
    while isinstance(inner[-1], ast.With):
        inner = inner[-1].body
    last = inner[-1]
    if isinstance(last, ast.Expr):
        inner[-1] = ast.parse(f"_result = ({ast.unparse(last)})").body[0]
    elif isinstance(last, (ast.Assign, ast.AugAssign)):
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        while isinstance(target, ast.Subscript):
            target = target.value
        inner += ast.parse(f"_result = {ast.unparse(target)}").body
    else:
        inner += ast.parse("_result = None").body
    return "\n".join(map(ast.unparse, body))
