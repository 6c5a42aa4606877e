"""Ways to launch GPU work. Each is a module whose `f()` does `N` times some work: 1, then 2."""

from pathlib import Path
from typing import NamedTuple


class Kind(NamedTuple):
    source: str
    wait: str
    """What a plain loop runs after its last call. The module is `lib`."""
    cause: str | None = "kernel"
    verdict: str = "regressed"

    def module(self, side: str) -> str:
        return f"N = {2 if side == 'new' else 1}\n{self.source}"


TORCH = """import torch
x = torch.ones(2**26, device="cuda")
y = torch.empty_like(x)
def work(times):
    for _ in range(times):
        torch.mul(x, 2, out=y)
"""
CUPY = """import cupy
a = cupy.ones(2**26, "float32")
b = cupy.empty_like(a)
def cupy_work(times):
    for _ in range(times):
        cupy.multiply(a, 2, out=b)
"""
JAX = """import os
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
x = jax.numpy.ones(2**26 * N)
double = jax.jit(lambda x: x * 2)
"""
ON_SIDE_STREAM = """side = torch.cuda.Stream()
def on_side(times):
    with torch.cuda.stream(side):
        work(times)
"""
TRITON = """import triton, triton.language as tl
@triton.jit
def double(source, target, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at) * 2)
def f():
    with torch.cuda.stream(side):
        for _ in range(N):
            double[(2**16,)](x, y, 1024)
"""
GRAPH = """work(1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    work(N)
def f():
    with torch.cuda.stream(side):
        graph.replay()
"""
POOL = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
TORCH_WAIT = "lib.torch.cuda.synchronize()"
CUPY_WAIT = "lib.cupy.cuda.Device().synchronize()"

WITH_TORCH = {
    "side_stream": Kind(TORCH + ON_SIDE_STREAM + "def f(): on_side(N)", TORCH_WAIT),
    "same_side_stream": Kind(
        TORCH + ON_SIDE_STREAM + "def f(): on_side(1)", TORCH_WAIT, None, "unchanged"
    ),
    "moved_to_side_stream": Kind(
        TORCH + ON_SIDE_STREAM + "def f(): (work if N == 1 else on_side)(1)",
        TORCH_WAIT,
        None,
        "unchanged",
    ),
    "two_streams": Kind(TORCH + ON_SIDE_STREAM + "def f(): work(1); on_side(N)", TORCH_WAIT),
    "side_stream_awaited": Kind(
        TORCH + ON_SIDE_STREAM + "def f(): on_side(N); side.synchronize()", TORCH_WAIT, None
    ),
    "side_stream_launch": Kind(
        TORCH + ON_SIDE_STREAM + "x, y = x[:8], y[:8]\ndef f(): on_side(1); sum(range(3000 * N))",
        TORCH_WAIT,
        "launch",
    ),
    "triton_side_stream": Kind(TORCH + ON_SIDE_STREAM + TRITON, TORCH_WAIT),
    "graph_side_stream": Kind(TORCH + ON_SIDE_STREAM + GRAPH, TORCH_WAIT),
    "thread_awaited": Kind(TORCH + POOL + "def f(): pool.submit(work, N).result()", TORCH_WAIT),
    "thread_not_awaited": Kind(
        TORCH + POOL + "def f(): pool.submit(work, N)",
        f"lib.pool.submit(int).result(); {TORCH_WAIT}",
    ),
    "torch_and_cupy": Kind(TORCH + CUPY + "def f(): work(2); cupy_work(N)", TORCH_WAIT),
}
WITH_CUPY_ALONE = {
    "cupy_default_stream": Kind(CUPY + "def f(): cupy_work(N)", CUPY_WAIT),
    "cupy_non_blocking": Kind(
        CUPY + "side = cupy.cuda.Stream(non_blocking=True)\ndef f():\n    with side: cupy_work(N)",
        CUPY_WAIT,
    ),
}
WITH_JAX_ALONE = {
    "jax_not_awaited": Kind(
        JAX + "def f():\n    global last\n    last = double(x)", "lib.last.block_until_ready()"
    ),
    "jax_awaited": Kind(JAX + "def f(): double(x).block_until_ready()", "pass", None),
}
# A run for each, since the cases of one run share their imports.
GROUPS = {"torch": WITH_TORCH, "cupy": WITH_CUPY_ALONE, "jax": WITH_JAX_ALONE}
# These kinds are about time. Work that is not awaited keeps more memory in some probes than in
# others, and following that up would take most of the run.
_DEFAULTS = '[defaults]\nmetrics.leak = { floor = "1Mi" }\n'


def flags_for(library: str, folder: Path) -> list[str]:
    """Write each side's modules and a suite into `folder`, and return the flags that run them."""
    kinds = GROUPS[library]
    flags = ["--suite", str(folder / "suite.toml"), "--device", "cuda"]
    for side in ("ref", "new"):
        (folder / side).mkdir()
        for name, kind in kinds.items():
            (folder / side / f"{name}.py").write_text(kind.module(side))
        flags += [f"--{side}-var", f"PYTHONPATH={folder / side}"]
    tables = [
        f'[[workload]]\nname = "{name}"\nsetup = "import {library}, {name}"\nstmt = "{name}.f()"\n'
        for name in kinds
    ]
    (folder / "suite.toml").write_text("\n".join([_DEFAULTS, *tables]))
    return flags


def plain_loop(name: str, kind: Kind) -> str:
    """A program that prints the mean time of a call."""
    return f"""import time, {name} as lib
for calls in (20, 500):
    start = time.perf_counter()
    for _ in range(calls):
        lib.f()
    {kind.wait}
print((time.perf_counter() - start) / calls)
"""
