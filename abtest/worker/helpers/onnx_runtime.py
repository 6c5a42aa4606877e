"""Export a statement to ONNX, and run it in ONNX Runtime."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
from typing import Any, Callable

import torch

from .once import made_once
from .statement import Statement

_CUDA = "CUDAExecutionProvider"


def onnx_runtime(statement: Statement) -> Callable[..., Any]:
    for needed in ("onnxruntime", "onnx"):
        if not importlib.util.find_spec(needed):
            raise NotImplementedError(f"{needed} is not installed")
    runtime, on_gpu = importlib.import_module("onnxruntime"), statement.inputs[0].is_cuda
    if on_gpu and _CUDA not in runtime.get_available_providers():
        raise NotImplementedError("this ONNX Runtime has no CUDA provider")
    if any(t.dtype == torch.bfloat16 for t in (*statement.inputs, *statement.outputs)):
        raise NotImplementedError("ONNX Runtime's Python interface takes no bfloat16")
    names = [f"input{number}" for number in range(len(statement.inputs))]
    path = made_once(
        f"onnx {statement.key}", lambda file: _export(statement, names, file), for_both_sides=False
    )
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    tf32 = {"use_tf32": int(torch.backends.cuda.matmul.allow_tf32)}
    session = runtime.InferenceSession(
        path, settings, providers=[(_CUDA, tf32) if on_gpu else "CPUExecutionProvider"]
    )
    if on_gpu and _CUDA not in session.get_providers():
        raise NotImplementedError("ONNX Runtime's CUDA provider did not load")
    used = {declared.name: names.index(declared.name) for declared in session.get_inputs()}
    if on_gpu:
        return _bound(session, used, statement.outputs)

    def run(*inputs: Any) -> Any:
        feed = {name: inputs[place].detach().numpy() for name, place in used.items()}
        return [torch.from_numpy(output) for output in session.run(None, feed)]

    return run


def _export(statement: Statement, names: list[str], file: str) -> None:
    """By the newer exporter where it can run. It cannot read TorchScript."""
    how = {}
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        newer = torch.__version__ >= "2.9" and importlib.util.find_spec("onnxscript")
        how["dynamo"] = bool(newer) and not statement.is_scripted
    module, inputs = statement.module, tuple(statement.inputs)
    if statement.is_scripted:
        module = torch.jit.trace(module, inputs, check_trace=False)
    try:
        torch.onnx.export(module, inputs, file, input_names=names, **how)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:  # The outer ones only say at which step it failed.
            cause = cause.__cause__
        raise RuntimeError(f"the export failed: {str(cause).strip() or repr(cause)}") from error


def _bound(session: Any, used: dict[str, int], like: tuple[Any, ...]) -> Callable[..., Any]:
    """With the inputs and outputs left on the GPU."""
    binding = session.io_binding()
    outputs = [torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda") for tensor in like]

    def place(tensor: Any) -> tuple[Any, ...]:
        dtype = torch.empty(0, dtype=tensor.dtype).numpy().dtype
        return "cuda", 0, dtype, list(tensor.shape), tensor.data_ptr()

    for declared, output in zip(session.get_outputs(), outputs):
        binding.bind_output(declared.name, *place(output))

    def run(*inputs: Any) -> Any:
        dense = {name: inputs[number].contiguous() for name, number in used.items()}
        for name, tensor in dense.items():
            binding.bind_input(name, *place(tensor))
        torch.cuda.synchronize()  # It works on a stream of its own.
        session.run_with_iobinding(binding)
        return outputs

    return run
