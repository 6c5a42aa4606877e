"""The backward pass of whatever a statement returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch


def _floats(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        if value.is_floating_point() or value.is_complex():
            yield value
    elif isinstance(value, (Mapping, list, tuple)):
        items = value.values() if isinstance(value, Mapping) else value
        for item in items:
            yield from _floats(item)


def track(*inputs: Any) -> Any:
    for tensor in _floats(inputs):
        if tensor.is_leaf:
            tensor.requires_grad_()
    return inputs, _random_state()


def _random_state() -> list[Any]:
    generators = (torch.default_generator, *torch.cuda.default_generators)
    return [generator.get_state().tolist() for generator in generators]


def _seed_for(output: Any) -> Any:
    """Irregular, since a pattern could make the gradient of a softmax or an FFT mostly zero."""
    places = torch.arange(output.numel(), device=output.device) % 65521
    steps = places * places % 65521 % 255 - 127
    return (steps.view(output.shape).float() / 128).to(output.dtype)


class Backward:
    """Call it for the gradients of its own result, or of a fresh one."""

    def __init__(self, tracked: Any, result: Any) -> None:
        inputs, random_state_before = tracked
        # The check of outputs reads these two.
        self.inputs = inputs
        self.abtest_is_random = random_state_before != _random_state()
        self._outputs = [tensor for tensor in _floats(result) if tensor.requires_grad]
        if not self._outputs:
            raise NotImplementedError("its result has no gradient")
        self._seeds = [_seed_for(output) for output in self._outputs]
        self._leaves: list[Any] = []
        seen = set()
        nodes = [out.grad_fn for out in self._outputs]
        while nodes:
            node = nodes.pop()
            if node is not None and node not in seen:
                seen.add(node)
                if hasattr(node, "variable"):
                    self._leaves.append(node.variable)
                nodes += [following for following, _ in node.next_functions]
        # In the inputs' order: that of the graph may differ between builds.
        modules = [value for value in self.inputs if isinstance(value, torch.nn.Module)]
        known = [*_floats(self.inputs), *(p for module in modules for p in module.parameters())]
        places = {id(tensor): place for place, tensor in enumerate(known)}
        self._leaves.sort(key=lambda leaf: places.get(id(leaf), len(places)))
        if not self._leaves:
            raise NotImplementedError("its result is one of its inputs")

    def __call__(self, result: Any = None) -> Any:
        if result is not None:
            self._outputs = [tensor for tensor in _floats(result) if tensor.requires_grad]
        return torch.autograd.grad(
            self._outputs, self._leaves, self._seeds, retain_graph=result is None, allow_unused=True
        )
