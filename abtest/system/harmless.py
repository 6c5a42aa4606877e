"""The variables whose values may be written. Any other could be a secret, whatever its name."""

import re

_NUMBERS = re.compile(r"[-+]?\d{1,10}(\.\d{1,6})?([kmg]i?b?|%)?([,-]\d{1,5})*", re.IGNORECASE)
_SWITCHES = {
    *("", "true", "false", "on", "off", "yes", "no", "y", "n", "none", "all", "auto", "default"),
    *("enabled", "disabled", "ref", "new", "old", "fast", "slow", "debug", "release"),
    *("cpu", "cuda", "gpu"),
}
# Those that take words or paths. The many others take a number or a switch.
_TUNING = re.compile(
    r"""
    OMP_(PLACES|PROC_BIND|SCHEDULE|WAIT_POLICY) | GOMP_(CPU_AFFINITY|SPINCOUNT)
    | KMP_(AFFINITY|HW_SUBSET|LIBRARY|BLOCKTIME) | OPENBLAS_CORETYPE | BLAS | USE_[A-Z0-9_]+
    | MKL_(CBWR|ENABLE_INSTRUCTIONS|THREADING_LAYER|DOMAIN_NUM_THREADS) | NUMBA_THREADING_LAYER
    | (ONEDNN|DNNL)_(MAX_CPU_ISA|DEFAULT_FPMATH_MODE) | ATEN_CPU_CAPABILITY
    | NPY_(DIS|EN)ABLE_CPU_FEATURES | (JE_)?MALLOC_CONF | GLIBC_TUNABLES
    | LD_(PRELOAD|LIBRARY_PATH) | PYTHON(PATH|MALLOC|WARNINGS|HASHSEED) | PATH
    | LANG | LC_[A-Z]+ | TZ | (TORCHINDUCTOR|TRITON)_CACHE_DIR
    | PYTORCH_(CUDA_)?ALLOC_CONF | TORCH_(LOGS|CUDA_ARCH_LIST|HOME)
    | TORCHINDUCTOR_MAX_AUTOTUNE_(GEMM|CONV)_BACKENDS | CUDA_(VISIBLE_DEVICES|MODULE_LOADING|HOME)
    | CUBLAS_WORKSPACE_CONFIG | NCCL_(ALGO|PROTO|DEBUG) | XLA_FLAGS | JAX_PLATFORMS
    | CC | CXX | FC | (C|CXX|CPP|LD|RUST)FLAGS
    | CMAKE_(BUILD_TYPE|GENERATOR|PREFIX_PATH|\w+_COMPILER(_LAUNCHER)?)
    """,
    re.VERBOSE,
)
SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRET|PASS|\w*PASSW(OR)?D|CREDENTIALS?|(API)?KEY|AUTH|WEBHOOK)(_|$)", re.I
)
_ALSO_SECRET_NAME = re.compile(r"(^|_)(PAT|PIN|OTP|COOKIE|DSN)(_|$)", re.IGNORECASE)


def sounds_secret(name: str) -> bool:
    """A name can only add to the doubt, as for a number that is a PIN."""
    return bool(SECRET_NAME.search(name) or _ALSO_SECRET_NAME.search(name))


def is_harmless(name: str, value: str) -> bool:
    if sounds_secret(name) or "://" in value:
        return False
    is_plain = value.lower() in _SWITCHES or _NUMBERS.fullmatch(value)
    return bool(is_plain or _TUNING.fullmatch(name))
