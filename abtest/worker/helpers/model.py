"""Build a user's model, with the weights and inputs that every other worker has."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import os
from collections.abc import Mapping
from typing import Any

import torch

from .nested import mapped
from .once import made_once


def build(
    module: str, factory: str, device: str, inference: bool, keywords: dict[str, Any] | None = None
) -> tuple[Any, Any, Any]:
    """The model, and its positional and keyword arguments. `keywords` are for the factory."""
    make, keywords = resolve(module, factory), keywords or {}
    on_device = {"device": device} if "device" in inspect.signature(make).parameters else {}
    model, args, kwargs = _parts(make(**on_device, **keywords), factory)
    is_module = isinstance(model, torch.nn.Module)
    weights = {**dict(model.named_parameters()), **dict(model.named_buffers())} if is_module else {}
    made_here = ({name: weight.data for name, weight in weights.items()}, args, kwargs)
    save = functools.partial(torch.save, made_here)
    path = made_once(f"{module}:{factory} {device} {keywords}", save, for_both_sides=True)
    shared, args, kwargs = torch.load(path, map_location="cpu", weights_only=False)
    for name in weights.keys() & shared.keys():
        weights[name].data.copy_(shared[name])
    if is_module:
        model.to(device).train(model.training and not inference)
    return model, _moved(args, device), _moved(kwargs, device)


def resolve(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _parts(made: Any, factory: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    if not isinstance(made, (tuple, list)) or len(made) not in (2, 3) or not callable(made[0]):
        raise TypeError(f"{factory}() must return (model, inputs), not a {type(made).__name__}")
    model, inputs, *keywords = made
    if isinstance(inputs, Mapping):
        return model, (), dict(inputs)
    args = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)
    return model, args, dict(*keywords)


def _moved(value: Any, device: str) -> Any:
    return mapped(value, lambda tensor: tensor.detach().to(device), objects=False)


def load_exported(path: str, device: str) -> tuple[Any, Any, Any]:
    """A `torch.export` archive, with the example inputs that it holds."""
    if not hasattr(getattr(torch, "export", None), "load"):
        raise NotImplementedError("this torch cannot read torch.export archives")
    program = torch.export.load(path)
    if not program.example_inputs:
        raise ValueError(f"{path} holds no example inputs")
    args, kwargs = program.example_inputs
    if importlib.util.find_spec("torch.export.passes"):  # It also moves devices named in the graph.
        passes = importlib.import_module("torch.export.passes")
        program = passes.move_to_device_pass(program, device)
    return program.module().to(device), _moved(args, device), _moved(kwargs or {}, device)


def load_subgraph(folder: str, device: str, inference: bool) -> tuple[Any, Any, Any, Any]:
    """As `build`, and then the saved outputs or None."""

    def saved(name: str) -> Any:
        path = os.path.join(folder, name)
        return _moved(torch.load(path, device, weights_only=True), device)

    model = torch.jit.load(os.path.join(folder, "model.ts"), device)
    model, args, kwargs = _parts((model, saved("example_inputs.pt")), folder)
    if inference and hasattr(model, "training"):
        model.eval()
    has_outputs = os.path.exists(os.path.join(folder, "example_outputs.pt"))
    return model, args, kwargs, saved("example_outputs.pt") if has_outputs else None
