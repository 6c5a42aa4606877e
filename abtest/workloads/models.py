"""A workload for a user's whole model."""

import re
from pathlib import Path

from abtest.case import HELPERS
from abtest.errors import AbtestError
from abtest.workloads.workload import Workload

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


def model_workload(spec: str, mode: str) -> Workload:
    """`spec` is `package.module:factory`, or `path/to/file.py:factory`."""
    module, _, factory = spec.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        if not (file := Path(module).expanduser().absolute()).is_file():
            raise AbtestError(f"--model: {module} is not a file.")
        module, folder = file.stem, file.parent
    if not (re.fullmatch(_DOTTED, module) and re.fullmatch(_DOTTED, factory)):
        raise AbtestError(f"--model: expected pkg.module:factory or file.py:factory, got {spec!r}.")
    inference, call = mode == "fwd", "model(*args, **kwargs)"
    return Workload(
        name=f"{module}:{factory}",
        setup=f"import torch\nimport {module}\nfrom {HELPERS}.model import build\n"
        f"model, args, kwargs = build({module!r}, {factory!r}, device, inference={inference})",
        stmt=f"with torch.no_grad():\n    {call}" if inference else call,
        declared_modes=(mode,),
        requires=("torch",),
        folder=folder,
    )
