"""A recording has no values. Choose ones that the operator accepts, and that time as usual."""

import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from abtest.model.case import TensorSpec
from abtest.workloads.recorded.call import mapped

Args = list[Any]


def _classes(scores: TensorSpec) -> int:
    return scores.shape[min(1, len(scores.shape) - 1)]


def _along(args: Args) -> int:
    return int((args[0].shape or (1,))[args[1]])


# For each operator: which argument holds indices, and how many places they may point to.
_INDICES: dict[str, tuple[int, Callable[[Args], int]]] = {
    r"embedding|_?embedding_bag(_forward_only)?": (1, lambda a: a[0].shape[0]),
    r"embedding(_dense)?_backward": (1, lambda a: a[2]),
    r"nll_loss(2d|_nd)?(_forward)?|cross_entropy_loss": (1, lambda a: _classes(a[0])),
    r"nll_loss(2d)?_backward": (2, lambda a: _classes(a[1])),
    r"gather|index_(select|add|copy|fill|reduce)_?|scatter(_add|_reduce)?_?": (2, _along),
    r"gather_backward": (3, lambda a: a[1].shape[a[2]]),
    r"index_select_backward": (3, lambda a: a[1][a[2]]),
    r"take|put_?": (1, lambda a: a[0].numel),
    r"one_hot": (0, lambda a: max(1, a[1])),
    r"max_pool2d_with_indices_backward": (7, lambda a: math.prod(a[1].shape[-2:])),
    r"max_pool3d_with_indices_backward": (7, lambda a: math.prod(a[1].shape[-3:])),
    r"adaptive_max_pool2d_backward": (2, lambda a: math.prod(a[1].shape[-2:])),
}
_INDEX_LIST = re.compile(r"_?(unsafe_)?index(_put(_impl)?_?)?")
# Negative numbers would give NaN or an error; those near zero, infinity.
_POSITIVE = re.compile(
    r"r?sqrt|log(2|10|1p|it)?_?$|pow|div|reciprocal|remainder|fmod|norm|nll_loss|entropy|bernoulli"
    r"|multinomial|_softmax_backward_data$"
)
_INDEX_DTYPES = ("int64", "int32")


def with_contents(name: str, args: Args) -> Args:
    """Integers that may be indices are 0 unless more is known, since 0 is always valid."""
    positive = _POSITIVE.search(name)
    divides = re.search("div|remainder|fmod", name)

    def usual(value: Any) -> Any:
        if not isinstance(value, TensorSpec) or value.dtype == "bool":
            return value
        if "int" in value.dtype:
            return replace(value, range=(1, 9) if divides else (0, 0))
        return replace(value, range=(0.25, 1)) if positive else value

    filled = mapped(args, usual)
    # Arguments that do not fit the table are for the operator to refuse, with its own reason.
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        for pattern, (position, places) in _INDICES.items():
            if re.fullmatch(pattern, name):
                filled[position] = _indices(args[position], places(args))
        if _INDEX_LIST.fullmatch(name):
            filled[1] = [_indices(*pair) for pair in zip(args[1], args[0].shape, strict=False)]
        if re.fullmatch(r"_?embedding_bag(_forward_only)?", name):
            filled[2] = replace(_indices(args[2], args[1].numel), values="sorted")
    return list(filled)


def _indices(value: Any, places: int) -> Any:
    is_index = isinstance(value, TensorSpec) and value.dtype in _INDEX_DTYPES
    return replace(value, range=(0, max(0, places - 1))) if is_index else value


def flops_of(name: str, args: Args) -> float | None:
    """For the operators that do far more work than their tensors' sizes suggest."""
    with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError, ZeroDivisionError):
        if name in ("mm", "bmm", "matmul", "addmm", "baddbmm"):
            left, right = args[1:3] if "add" in name else args[:2]
            return float(2 * left.numel * right.shape[-1])
        if name == "linear":
            return float(2 * args[0].numel * args[1].shape[0])
        if name == "convolution" and not args[6]:
            per_channel = args[0].numel / args[0].shape[1] / math.prod(args[3])
            return float(2 * per_channel * args[1].numel)
        if name == "convolution_backward" and not args[7]:
            return float(4 * args[0].numel / args[0].shape[1] * args[2].numel)
    return None
