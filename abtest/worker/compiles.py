"""Count how often `torch.compile` has had to break a graph, or to compile a function again."""

from __future__ import annotations

import sys


def read() -> dict[str, int]:
    """Dynamo keeps these for its own logs, under the same names from torch 2.0 or 2.1 on."""
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    frames = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COMPILE_COUNTER", {})
    return {
        "graph_breaks": sum(counters.get("graph_break", {}).values()),
        "recompiles": sum(max(0, compiles - 1) for compiles in frames.values()),
    }


def since(before: dict[str, int]) -> dict[str, int]:
    return {name: max(0, count - before[name]) for name, count in read().items()}
