"""What a node is, asked before anything of it is reserved."""

from functools import cache
from pathlib import Path
from typing import Any

from abtest.lanes import cpus, gpus, valgrind
from abtest.system.files import content_digest, digest


def survey() -> dict[str, Any]:
    allowed = cpus.allowed_cpus()
    cores = cpus.physical_cores((), allowed)
    return {
        "code": code_digest(),
        "cpu": cpus.cpu_model(),
        "cpu_design": cpus.cpu_design(),
        "cores": len(cores),
        "threads_a_core": len(allowed) // len(cores),
        "gpus": list(dict.fromkeys(gpu.model for gpu in gpus.inventory())),
        "system": cpus.system_name(),
        "has_valgrind": bool(valgrind.find()),
    }


def free_resources() -> dict[str, dict[str, float]]:
    """For each node, by its id."""
    import ray

    return dict(ray._private.state.available_resources_per_node())


@cache
def code_digest() -> str:
    """Of abtest itself, since two checkouts can share a version number."""
    return digest(sorted(map(content_digest, Path(__file__).parents[2].rglob("*.py"))))
