"""What only torch knows of the GPU: its current stream, its memory, and how to capture a graph."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .cuda_driver import DEFAULT_STREAM
from .program import Program


def _cuda() -> Any:
    """`torch.cuda`, or None while nothing has used it."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def start() -> None:
    """Or the first case to use torch would pay for this."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_available():
        cuda.init()


def current_stream() -> int:
    cuda = _cuda()
    return int(cuda.current_stream().cuda_stream) if cuda else DEFAULT_STREAM


def launching_on(stream: int) -> Any:
    """A context in which torch, and so Triton, launches on `stream`."""
    cuda = _cuda()
    if not cuda or stream == current_stream():
        return contextlib.nullcontext()
    return cuda.stream(cuda.ExternalStream(stream))


def in_use() -> bool:
    return _cuda() is not None


def allocated_bytes() -> int:
    cuda = _cuda()
    return int(cuda.memory_allocated()) if cuda else 0


def idle_bytes() -> int:
    """What torch has taken from the driver and keeps for later."""
    cuda = _cuda()
    return int(cuda.memory_reserved() - cuda.memory_allocated()) if cuda else 0


def peak_bytes() -> int:
    cuda = _cuda()
    return int(cuda.max_memory_allocated()) if cuda else 0


def reset_peak() -> None:
    if cuda := _cuda():
        cuda.reset_peak_memory_stats()


def release_large_cache() -> None:
    cuda = _cuda()
    if cuda and cuda.memory_reserved() > cuda.get_device_properties(0).total_memory // 16:
        cuda.empty_cache()


def stream_for_capture() -> int:
    import torch

    return int(torch.cuda.Stream().cuda_stream)


def capture(program: Program) -> Any:
    """One call on the current stream, as a graph with a `replay` method."""
    graph = _cuda().CUDAGraph()
    graph.capture_begin()
    program.run(1)
    graph.capture_end()
    return graph
