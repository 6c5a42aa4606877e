"""The variables that size and bind thread pools. abtest sets only those that the user has not."""

from collections.abc import Mapping

_OPENMP_COUNT = "OMP_NUM_THREADS"
_COUNTS = (
    *(_OPENMP_COUNT, "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS"),
    "TORCHINDUCTOR_COMPILE_THREADS",
)
_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def with_counts(
    inherited: Mapping[str, str], for_side: Mapping[str, str], cores: int
) -> dict[str, str]:
    """`for_side` holds one side's `--ref-var` or `--new-var`."""
    users = {**inherited, **for_side}
    # BLAS libraries follow OpenMP's count unless they have one of their own.
    outer_count = users.get(_OPENMP_COUNT, "").partition(",")[0].strip()
    count = outer_count if outer_count.isdecimal() and int(outer_count) > 0 else str(cores)
    return dict.fromkeys(_COUNTS, count) | users


def binds_a_pool(variables: Mapping[str, str]) -> bool:
    return variables[_OPENMP_COUNT] != "1" and any(variables.get(name) for name in _BINDINGS)


def clashes(inherited: Mapping[str, str], for_side: Mapping[str, str], cores: int) -> list[str]:
    """Warnings for counts that were set outside this run, and are not the lane's."""
    return [
        f"{name}={inherited[name]} is set and is kept, though --threads is {cores}. "
        "Unset it, or give the same number to both."
        for name in _COUNTS
        if name not in for_side and inherited.get(name, "") not in ("", str(cores))
    ]
