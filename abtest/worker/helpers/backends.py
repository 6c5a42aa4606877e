"""Run a statement under a backend. NotImplementedError means that this torch lacks the backend."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import time
import warnings
from collections.abc import Mapping
from typing import Any, Callable

import torch

from .model import resolve
from .onnx_runtime import onnx_runtime
from .statement import Statement

Runner = Any
_WARM_UP_CALLS = 3  # TorchScript profiles twice before it optimises.
_MORE_THAN_ROUNDING = 0.01
_FUSERS = {"torchscript": "none", "nnc": "fuser1", "nvfuser": "fuser2"}
_settings: list[Any] = []


def prepare(
    names: dict[str, Any], stmt: str, backend: str, registered: Mapping[str, str]
) -> Callable[[], Any]:
    """The call to time. Its process runs no other backend, since their settings are global."""
    torch.set_grad_enabled(False)
    statement, is_reference = Statement(names, stmt), names.get("abtest_reference")
    backend = "eager" if is_reference else backend
    moving: set[int] = set()
    if backend != "eager":
        if not (statement.inputs and statement.outputs):
            raise NotImplementedError("the statement must name a tensor, and give one")
        moving = _moving_in_eager(statement)
        statement.release_constant_buffers()
    inputs, start = tuple(statement.inputs), time.perf_counter()
    run = _runner(backend, statement, registered)
    call = functools.partial(run, *inputs)
    call()
    if any(tensor.is_cuda for tensor in inputs):
        torch.cuda.synchronize()
    names["abtest_compile_s"] = time.perf_counter() - start if backend != "eager" else 0.0
    for _ in range(_WARM_UP_CALLS):
        call()
    # The right answer for one input is no proof: a tracer stores what it cannot follow.
    if moving and moving & statement.unmoved(run, 0.0):
        raise RuntimeError("an output ignores the inputs: it was stored, and is not computed")
    statement.put_inputs_back()
    statement.forget_copies()
    expected = names.get("expected_outputs") if is_reference else None
    names["abtest_checked"] = lambda got, for_a_check: statement.as_result(
        got if expected is None else expected, for_a_check
    )
    return call


def _moving_in_eager(statement: Statement) -> set[int]:
    """The outputs that clearly follow the inputs."""
    if not statement.is_random:
        # It may take no other inputs. A script must not be optimised before its fuser is chosen.
        with contextlib.suppress(Exception), torch.jit.optimized_execution(False):
            still = statement.unmoved(statement.module.forward, _MORE_THAN_ROUNDING)
            return set(range(len(statement.outputs))) - still
    return set()


def _runner(backend: str, statement: Statement, registered: Mapping[str, str]) -> Runner:
    module, inputs = statement.module, tuple(statement.inputs)
    if backend in registered:
        return resolve(*registered[backend].split(":"))(module, inputs)
    wrapper, _, wrapped = backend.partition("+")
    if wrapper == "cudagraphs":
        if not all(tensor.is_cuda for tensor in inputs):
            raise NotImplementedError("CUDA graphs need the inputs on a GPU")
        return _graphed(_runner(wrapped or "eager", statement, registered), inputs)
    if backend == "eager":
        _keep(torch.jit.optimized_execution(False))  # For a model that came as TorchScript.
        return module.forward
    if backend in _FUSERS:
        _check_fuser(backend, inputs)
        _keep(torch.jit.fuser(_FUSERS[backend]))
        return _traced(module, inputs).forward
    if backend == "frozen":
        frozen = torch.jit.freeze(_traced(module, inputs))
        return torch.jit.optimize_for_inference(frozen).forward
    if backend == "onnxruntime":
        return onnx_runtime(statement)
    return _compiled(backend.removeprefix("compile:"), statement)


def _keep(setting: Any) -> None:
    setting.__enter__()
    _settings.append(setting)  # Or collecting it would undo it.


def _traced(module: Any, inputs: tuple[Any, ...]) -> Any:
    if not hasattr(torch.jit, "trace"):
        raise NotImplementedError("this torch has no TorchScript")
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        traced = torch.jit.trace(module, inputs, check_trace=False)
    if any("tensor to a NumPy array" in str(warning.message) for warning in heard):
        raise NotImplementedError("a trace would leave out what passes through NumPy")
    return traced


def _check_fuser(backend: str, inputs: tuple[Any, ...]) -> None:
    def has(query: str) -> bool:
        return hasattr(torch._C, query) and bool(getattr(torch._C, query)())

    on_gpu = inputs[0].is_cuda
    if backend == "nnc" and not (on_gpu or has("_llvm_enabled")):
        raise NotImplementedError("NNC needs LLVM on a CPU, and this torch was built without it")
    if backend == "nvfuser" and not has("_jit_nvfuser_can_be_enabled"):
        raise NotImplementedError("this torch has no nvFuser for TorchScript")
    if backend == "nvfuser" and not on_gpu:
        raise NotImplementedError("nvFuser needs a GPU")


def _compiled(backend: str, statement: Statement) -> Runner:
    name, _, mode = backend.partition(":")
    if "tensorrt" in name:
        if not importlib.util.find_spec("torch_tensorrt"):
            raise NotImplementedError("torch_tensorrt is not installed")
        importlib.import_module("torch_tensorrt")  # Which registers it.
    dynamo = importlib.import_module("torch._dynamo")
    if name not in dynamo.list_backends(()):
        known = ", ".join(dynamo.list_backends())
        raise NotImplementedError(f"torch.compile has no backend {name!r}; it has {known}")
    if hasattr(dynamo.eval_frame, "check_if_dynamo_supported"):
        try:
            dynamo.eval_frame.check_if_dynamo_supported()
        except RuntimeError as error:
            raise NotImplementedError(str(error)) from error
    dynamo.reset()
    dynamo.config.suppress_errors = False  # Or eager would be timed under the backend's name.
    module = statement.module
    if statement.is_scripted:
        # Dynamo cannot look into TorchScript, so it gets the ATen calls that the script makes.
        make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
        try:
            with torch.jit.optimized_execution(False):
                module = make_fx(module)(*statement.inputs)
        except RuntimeError as error:
            why = "torch.compile cannot read TorchScript whose calls depend on the data"
            raise NotImplementedError(why) from error
    return torch.compile(module, backend=name, mode=mode or None, dynamic=False)


def _graphed(run: Runner, inputs: tuple[Any, ...]) -> Runner:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_CALLS):
            run(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = run(*inputs)

    def replay(*inputs: Any, _owner: Runner = run) -> Any:
        # `_owner` keeps alive the weights and kernels that the graph points to.
        graph.replay()
        return outputs

    return replay
