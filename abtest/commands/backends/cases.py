"""The cases that run a model under a backend. worker/helpers/backends.py does the running."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from abtest.commands.backends.options import BackendOptions
from abtest.errors import AbtestError
from abtest.model.case import HELPERS, Case
from abtest.model.records import REF
from abtest.workloads.models import from_callable_spec
from abtest.workloads.workload import Workload

EAGER = "eager"
_ANYWHERE = (EAGER, "torchscript", "frozen", "nnc", "inductor", "onnxruntime")
_ON_A_GPU = ("nvfuser", "cudagraphs", "cudagraphs+inductor", "tensorrt")
_WITHOUT_DYNAMO = (EAGER, "torchscript", "frozen", "nnc", "nvfuser", "onnxruntime", "cudagraphs")
_ALIASES = {
    **dict.fromkeys(("ts", "jit", "script"), "torchscript"),
    **dict.fromkeys(("ofi", "torchscript_frozen", "optimize_for_inference"), "frozen"),
    **dict.fromkeys(("onnx", "ort", "onnx_runtime"), "onnxruntime"),
    **dict.fromkeys(("compile", "torch.compile"), "inductor"),
    **dict.fromkeys(("cudagraph", "cuda_graphs"), "cudagraphs"),
}


def registered(options: BackendOptions) -> tuple[dict[str, str], list[Path]]:
    """Each of the user's own backends as `module:function`, and the folders to import from."""
    found = {n: from_callable_spec(spec, "--register") for n, spec in options.register.items()}
    for name in found:
        if not re.fullmatch(r"[\w.-]+", name) or name in (*_ANYWHERE, *_ON_A_GPU):
            raise AbtestError(f"--register: {name!r} is taken, or is not a plain name.")
    specs = {name: f"{module}:{function}" for name, (module, function, _) in found.items()}
    return specs, [folder for _, _, folder in found.values()]


def is_skipped(options: BackendOptions, name: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in options.skip)


def backends_for(options: BackendOptions, device: str) -> list[str]:
    """Eager is always among them: its row is the check of the others' baseline."""

    def usual(part: str) -> str:
        known = part.lower() in (*_ANYWHERE, *_ON_A_GPU) and part not in options.register
        alias = None if part in options.register else _ALIASES.get(part.lower().replace("-", "_"))
        return alias or (part.lower() if known else part)

    named = ["+".join(map(usual, name.split("+"))) for name in options.backend]
    built_in = (*_ANYWHERE, *_ON_A_GPU) if device == "cuda" else _ANYWHERE
    default = [*built_in, *options.register]
    return list(
        dict.fromkeys([EAGER, *(b for b in named or default if not is_skipped(options, b))])
    )


def why_no_backend(workload: Workload) -> str:
    if workload.side_code:
        return "its sides run different code, and backends are compared on one statement"
    if workload.whole_process:
        return "it is a whole process"
    return "" if workload.timed else "it is not timed"


def under(case: Case, backend: str, users_backends: Mapping[str, str]) -> Case:
    """For two environments: both sides run `backend`."""
    inner = backend.rpartition("+")[2]
    # Imports that lead a setup are done once, in the parent, and these take seconds.
    slow = ""
    if inner not in (*_WITHOUT_DYNAMO, *users_backends):
        slow += "import torch._dynamo\n"
    if inner.partition(":")[0] == "inductor":
        slow += "import torch._inductor.compile_fx\n"
    used = {name: spec for name, spec in users_backends.items() if name == inner}
    imports = "".join(f"\nimport {spec.partition(':')[0]}" for spec in used.values())
    setup = (
        f"import torch\n{slow}{case.setup}{imports}\nfrom {HELPERS}.backends import prepare\n"
        f"run_backend = prepare(globals(), {case.stmt!r}, {backend!r}, {used})"
    )
    return replace(
        case,
        workload=f"{case.workload} [{backend}]",
        setup=setup,
        stmt="run_backend()",
        stands_for=case.stmt,
        skip=case.skip or _why_not(case),
    )


def against_eager(case: Case, backend: str, users_backends: Mapping[str, str]) -> Case:
    """For one environment: ref is eager, and stands for the saved outputs if there are any."""
    return replace(under(case, backend, users_backends), variants={REF: {"abtest_reference": True}})


def _why_not(case: Case) -> str:
    nodes: Sequence[ast.AST] = list(ast.walk(ast.parse(case.restore)))
    if any(isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) for node in nodes):
        return "its `restore` makes new variables, and a backend keeps the first ones: use `copy_`"
    return ""
