"""A statement as a module from tensors to tensors, which is what every backend takes."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import linecache
import textwrap
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Callable

import torch
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from ..outputs import input_digests

_FILE = "<statement>"
_DEEPEST = 4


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
        buffers = [(each, each.clone()) for part in self.modules for each in part.buffers()]
        result = self._module("_result")(*self.inputs)
        self._state = [(now, before) for now, before in buffers if not torch.equal(now, before)]
        self._leaves, self._form = tree_flatten(_opened(result))
        self.outputs = _tensors(result)
        if isinstance(result, torch.Tensor):
            self.module = self._module("_result")
        else:
            plain = isinstance(result, (tuple, list)) and all(map(torch.is_tensor, result))
            self.module = self._module("tuple(_result)" if plain else "_abtest_tensors(_result)")

    @property
    def is_scripted(self) -> bool:
        return any(isinstance(part, torch.jit.ScriptModule) for part in self.module.modules())

    def as_result(self, outputs: Any) -> Any:
        tensors = list(_tensors(outputs))
        if len(tensors) != len(self.outputs):
            return outputs
        leaves = [tensors.pop(0) if torch.is_tensor(leaf) else leaf for leaf in self._leaves]
        return tree_unflatten(leaves, self._form)

    def put_inputs_back(self) -> None:
        """Backends call it a different number of times while they compile."""
        for tensor, before, version in self._before:
            if tensor._version != version:
                tensor.copy_(before)
        for buffer, before in self._state:
            buffer.copy_(before)

    def forget_copies(self) -> None:
        self._before, self._state = [], []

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
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
        items: dict[Any, Any]
        if is_record:
            items = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        elif type(value) in (dict, OrderedDict):
            items = value
        elif type(value) in (list, tuple) or hasattr(type(value), "_make"):
            items = dict(enumerate(value))
        else:
            return None
        codes = [self._spelled(item) for item in items.values()]
        if not any(codes):
            return None
        parts = [code or self._hold(item) for code, item in zip(codes, items.values())]
        if isinstance(value, (list, tuple)):
            code = f"[{', '.join(parts)}]" if isinstance(value, list) else f"({', '.join(parts)},)"
        else:
            keys = (repr(key) if is_record else self._hold(key) for key in items)
            code = "{" + ", ".join(f"{key}: {part}" for key, part in zip(keys, parts)) + "}"
        if type(value) in (list, tuple, dict):
            return code
        spread = "**" if is_record else "*" * isinstance(value, tuple)
        return f"{self._hold(type(value))}({spread}{code})"

    def _hold(self, value: Any) -> str:
        self._held.append(value)
        return f"_abtest_held[{len(self._held) - 1}]"

    def _module(self, returned: str) -> Any:
        arguments = ", ".join(["_self", *(f"_input{n}" for n in range(len(self.inputs)))])
        body = "\n".join([*self._bindings, self._body, f"return {returned}"])
        source = f"def _abtest_forward({arguments}):\n{textwrap.indent(body, '    ')}\n"
        linecache.cache[_FILE] = (len(source), None, source.splitlines(True), _FILE)
        self._names.update(_abtest_held=self._held, _abtest_tensors=_tensors)
        exec(compile(source, _FILE, "exec"), self._names)
        module = type(
            "Statement", (torch.nn.Module,), {"forward": self._names["_abtest_forward"]}
        )()
        for number, part in enumerate(self.modules):
            module.add_module(f"part{number}", part)
        module.training = False  # An exported module refuses `eval()`.
        return module


def _tensors(result: Any, depth: int = _DEEPEST) -> tuple[Any, ...]:
    leaves = tree_flatten(_opened(result, depth))[0]
    return tuple(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))


def _opened(result: Any, depth: int = _DEEPEST) -> Any:
    """With no tensor hidden in an object, or a tracer would drop the work that makes it."""

    def opened(leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, torch.Tensor) or callable(leaf) or not depth:
            return leaf
        if isinstance(leaf, Mapping):
            return _opened(dict(leaf), depth - 1)
        if hasattr(leaf, "__dataclass_fields__"):
            return _opened({n: getattr(leaf, n) for n in leaf.__dataclass_fields__}, depth - 1)
        return _tensors(list(getattr(leaf, "__dict__", {}).values()), depth - 1) or leaf

    return tree_map(opened, result)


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
