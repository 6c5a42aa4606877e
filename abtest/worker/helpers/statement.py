"""A statement as a module from tensors to tensors, which is what every backend takes."""

from __future__ import annotations

import ast
import linecache
import textwrap
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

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
        spelled = {name: self._spelled(names[name]) for name in used if name in names}
        self._bindings = [f"{name} = {code}" for name, code in spelled.items() if code]
        self._before = [tensor.clone() for tensor in self.inputs]
        self._versions = [tensor._version for tensor in self.inputs]
        result = self._module("_result")(*self.inputs)
        self._leaves, self._form = tree_flatten(result)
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
        for tensor, before, version in zip(self.inputs, self._before, self._versions):
            if tensor._version != version:
                tensor.copy_(before)
        self._before = []

    def _spelled(self, value: Any) -> str | None:
        """Code for `value` in terms of the arguments. None if it holds no tensor or module."""
        if isinstance(value, torch.Tensor):
            self.inputs.append(value)
            return f"_input{len(self.inputs) - 1}"
        if isinstance(value, torch.nn.Module):
            self.modules.append(value)
            return f"_self.part{len(self.modules) - 1}"
        if type(value) not in (list, tuple, dict):
            return None
        items = list(value.values() if isinstance(value, dict) else value)
        codes = [self._spelled(item) for item in items]
        if not any(codes):
            return None
        parts = [code or self._hold(item) for code, item in zip(codes, items)]
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._hold(k)}: {v}" for k, v in zip(value, parts)) + "}"
        return f"[{', '.join(parts)}]" if isinstance(value, list) else f"({', '.join(parts)},)"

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


def _tensors(result: Any) -> tuple[Any, ...]:
    return tuple(leaf for leaf in tree_flatten(result)[0] if isinstance(leaf, torch.Tensor))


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
