"""Input tensors that are bit-identical in every torch version, on every device.

torch's generators change between versions, so the bits come from SHAKE-128. Element i is
`columns[i % WIDTH] ^ rows[i // WIDTH]`: random to any operator, and as quick to make as a copy.
"""

from __future__ import annotations

import functools
import hashlib
import math
from typing import Any

from . import allocator

_WIDTH = 65521  # A prime, so that no dimension lines up with the rows.
_ROWS_AT_ONCE = {"cpu": 2, "cuda": 256}
_FEW = 8
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def make_tensor(spec: dict[str, Any], seed: int, device: str) -> Any:
    """Unless it has a range, floats are uniform in [-1, 1], and integers over all their values."""
    import torch

    shape, layout, steps, strides = (spec[key] for key in ("shape", "layout", "steps", "strides"))
    stored_shape = [shape[dim] * steps[dim] for dim in layout]
    count = math.prod(stored_shape)
    if strides and count:
        count = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
    flat = torch.empty(count, dtype=getattr(torch, spec["dtype"]), device=device)
    if device == "cpu":
        allocator.fault_in(flat.data_ptr(), count * flat.element_size())
    parts = torch.view_as_real(flat).view(-1) if flat.is_complex() else flat
    _fill(parts, _PARTS.get(spec["dtype"], spec["dtype"]), spec, seed, device)
    if strides:
        tensor = flat.as_strided(shape, strides)
    else:
        tensor = flat.view(stored_shape).permute([layout.index(dim) for dim in range(len(layout))])
        tensor = tensor[tuple(slice(None, None, step) for step in steps)]
    if spec["values"] in ("sorted", "reversed"):
        # In order when read row by row, and so along every dimension.
        ramp = torch.arange(tensor.numel(), dtype=torch.float64, device=device)
        ramp = ramp.flip(0) if spec["values"] == "reversed" else ramp
        unit = ramp.mul_(1 / max(1, tensor.numel()))
        tensor.copy_(_spread(unit, tensor, spec["range"]).view(shape))
    return tensor.detach()  # Autograd would treat a view in ways of its own.


def _spread(unit: Any, like: Any, bounds: list[float]) -> Any:
    """From doubles in [0, 1) to the range of values. Each step rounds alike everywhere."""
    import torch

    if like.is_floating_point() or like.is_complex():
        low, high = bounds or (-1, 1)
        scaled = unit.mul_(high - low).add_(low)
        return scaled if like.dtype in (torch.float64, torch.complex128) else scaled.float()
    if not bounds:
        most = 1 if like.dtype == torch.bool else min(2**31 - 1, torch.iinfo(like.dtype).max)
        bounds = [-most if like.dtype.is_signed else 0, most]
    return unit.mul_(bounds[1] - bounds[0] + 1).floor_().add_(bounds[0])


def _fill(flat: Any, dtype: str, spec: dict[str, Any], seed: int, device: str) -> None:
    word = "int64" if dtype in ("int64", "float64") else "int32"
    columns = _columns(word, device)[: max(1, len(flat))]
    rows = _words(f"rows {seed}", len(flat) // _WIDTH + 1, word, device)[:, None]
    step = _ROWS_AT_ONCE[device]
    for row in range(0, len(rows), step):
        part = flat[row * _WIDTH : (row + step) * _WIDTH]
        bits = (rows[row : row + step] ^ columns).view(-1)[: len(part)]
        if spec["range"] or spec["values"] == "few":
            levels = _FEW if spec["values"] == "few" else 2**31
            unit = (bits & (levels - 1)).double().mul_(1 / levels)
            part.copy_(_spread(unit, part, spec["range"]))
        elif dtype in ("float32", "float64"):
            # Rounding to nearest and scaling by a power of two are exact everywhere.
            part.copy_(bits).mul_(2.0 ** (1 - 8 * bits.element_size()))
        elif flat.is_floating_point():
            part.copy_(bits.float().mul_(2.0**-31))
        elif dtype == "bool":
            part.copy_(bits & 1)
        else:
            part.copy_(bits)  # Keeps the low bits.


@functools.cache
def _columns(word: str, device: str) -> Any:
    return _words("columns", _WIDTH, word, device)


def _words(label: str, count: int, word: str, device: str) -> Any:
    import torch

    data = hashlib.shake_128(label.encode()).digest(count * (8 if word == "int64" else 4))
    return torch.frombuffer(bytearray(data), dtype=getattr(torch, word)).to(device)
