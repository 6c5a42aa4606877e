"""Where a case's time goes: seconds a call for each ATen op, GPU kernel and Python function."""

from __future__ import annotations

import cProfile
import os
import re
import sys
import warnings
from typing import Any

from .helpers import event_loop
from .program import Program


def profile(program: Program, loops: int, cuda: bool) -> dict[str, dict[str, float]]:
    if process := program.names.get("abtest_process"):
        return {"module": process.import_times()}
    found = {"Python function": _python(program, loops)}
    if hasattr(sys.modules.get("torch"), "autograd"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found.update(_torch(program, loops, cuda))
    return {
        kind: {name: seconds / loops for name, seconds in times.items()}
        for kind, times in found.items()
    }


def _python(program: Program, loops: int) -> dict[str, float]:
    profiler = cProfile.Profile()
    rounds, calls = (loops, 1) if program.restores else (1, loops)
    for _ in range(rounds):
        program.restore()
        profiler.runcall(program.run, calls)
    times: dict[str, float] = {}
    for entry in profiler.getstats():
        if name := _name(entry.code):
            times[name] = times.get(name, 0.0) + entry.inlinetime
    return times


def _name(code: Any) -> str | None:
    """With no line numbers, folders or addresses, which differ between the sides."""
    if isinstance(code, str):
        plain = re.sub(r" at 0x\w+|built-in (method|function) |^<|>$", "", code)
        return None if "_lsprof" in plain else plain
    if os.path.dirname(code.co_filename) == os.path.dirname(__file__):
        return None
    if code.co_filename == event_loop.__file__:
        return None
    if code.co_name == "_abtest_loop":
        return "the statement itself"
    return f"{code.co_name} ({os.path.basename(code.co_filename)})"


def _torch(program: Program, loops: int, cuda: bool) -> dict[str, dict[str, float]]:
    torch = sys.modules["torch"]
    kinds = torch.profiler.ProfilerActivity
    activities = [kinds.CPU, kinds.CUDA] if cuda else [kinds.CPU]
    program.restore()
    with torch.profiler.profile(activities=activities) as profiler:
        program.run(1 if program.restores else loops)
        if cuda:
            torch.cuda.synchronize()
    scale = 1e-6 * (loops if program.restores else 1)
    ops, kernels, launches = {}, {}, {}
    for event in profiler.key_averages():
        if "CUDA" in str(event.device_type):
            newer = hasattr(event, "self_device_time_total")
            self_us = event.self_device_time_total if newer else event.self_cuda_time_total
            kernels[event.key] = self_us * scale
            launches[event.key] = event.count * (loops if program.restores else 1)
        elif "::" in event.key:
            ops[event.key] = event.self_cpu_time_total * scale
    return {"ATen op": ops, "kernel": kernels, "launches": launches}
