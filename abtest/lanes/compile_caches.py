"""Where a side's compilers keep what they have compiled."""

from pathlib import Path

# Two builds with one version number would take each other's kernels for their own, and a side
# that had been used before would seem to compile in no time.
_FOR_EVERY_WORKER = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "NUMBA_CACHE_DIR": "numba",
    "CUPY_CACHE_DIR": "cupy",
}
# These are keyed safely, and can take minutes to fill.
_FOR_COLD_WORKERS = {"CUDA_CACHE_PATH": "cuda", "TORCH_EXTENSIONS_DIR": "extensions"}


def variables(folder: Path, cold: bool = False) -> dict[str, str]:
    caches = _FOR_EVERY_WORKER | _FOR_COLD_WORKERS if cold else _FOR_EVERY_WORKER
    return {name: str(folder / cache) for name, cache in caches.items()}
