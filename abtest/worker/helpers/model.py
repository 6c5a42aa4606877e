"""Build a user's model, with the weights and inputs that every other worker has."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Mapping
from typing import Any

import torch

from .once import made_once


def build(module: str, factory: str, device: str, inference: bool) -> tuple[Any, Any, Any]:
    """The model, and its positional and keyword arguments."""
    make: Any = functools.reduce(getattr, factory.split("."), importlib.import_module(module))
    made = make(device=device) if "device" in inspect.signature(make).parameters else make()
    model, args, kwargs = _parts(made, factory)
    is_module = isinstance(model, torch.nn.Module)
    weights = {**dict(model.named_parameters()), **dict(model.named_buffers())} if is_module else {}
    own = ({name: weight.data for name, weight in weights.items()}, args, kwargs)
    path = made_once(f"{module}:{factory} {device}", functools.partial(torch.save, own), True)
    shared, args, kwargs = torch.load(path, map_location="cpu", weights_only=False)
    for name in weights.keys() & shared.keys():
        weights[name].data.copy_(shared[name])
    if is_module:
        model.to(device).train(model.training and not inference)
    return model, _moved(args, device), _moved(kwargs, device)


def _parts(made: Any, factory: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    if not isinstance(made, (tuple, list)) or len(made) not in (2, 3) or not callable(made[0]):
        raise TypeError(f"{factory}() must return (model, inputs), not a {type(made).__name__}")
    model, inputs, *keywords = made
    if isinstance(inputs, Mapping):
        return model, (), dict(inputs)
    args = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)
    return model, args, dict(*keywords)


def _moved(value: Any, device: str) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().to(device)
    if type(value) is dict:
        return {key: _moved(item, device) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_moved(item, device) for item in value)
    return value
