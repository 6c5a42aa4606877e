"""The variables of the user's shell that change what a build makes."""

import os
import re
from collections.abc import Collection

_TOOLCHAIN = "CC|CXX|FC|(C|CXX|CPP|F|LD|ARCH|RUST)FLAGS|CMAKE_.+|CARGO_PROFILE_.+|RUSTUP_TOOLCHAIN"
_CUDA = "CUDA_HOME|CUDACXX|CUDAHOSTCXX|TORCH_CUDA_ARCH_LIST|TORCH_NVCC_FLAGS|PYTORCH_ROCM_ARCH"
# Not every BUILD_*: CI services put a job's number there, and no build would ever be reused.
_PYTORCH = "DEBUG|REL_WITH_DEB_INFO|USE_.+|BLAS|ATEN_THREADING|MKL_THREADING|BUILD_SHARED_LIBS"
_SETTING = re.compile(f"{_TOOLCHAIN}|{_CUDA}|{_PYTORCH}")
_ONLY_FOR_SPEED = re.compile("CMAKE_BUILD_PARALLEL_LEVEL|CMAKE_.+_COMPILER_LAUNCHER")


def build_settings(set_by_recipe: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if _SETTING.fullmatch(name)
        if not (name in set_by_recipe or _ONLY_FOR_SPEED.fullmatch(name))
    }
