"""How the Python functions take their options."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from abtest.errors import AbtestError, suggestion
from abtest.options.flags import Flag, field_name, read_values
from abtest.options.groups import ExportOptions
from abtest.options.run import RUN_FLAGS

Function = TypeVar("Function", bound=Callable[..., Any])

# In the first release every function accepted all of these, so none may refuse them. Never add one.
_ONCE_ACCEPTED_EVERYWHERE = """
    ref new pr test_variance ref_var new_var path repo base recipe with_ ref_index new_index
    python build op op_collection suite shapes model setup stmt restore from_ case keyword param
    mode cases seed dtype max_numel device num_gpus gpus cpus threads ray isolate max_memory
    cache cudagraph gpu_lockdown threshold alpha allow strict check rtol atol budget timeout
    min_calls warmup iter findings plant out resume dry_run pop_size generations crossover_rate
    mutation_rate elites good bad envs track baseline state explore stale_nights keep_nights
    bisect webhook machine backend register name skip limit only_new max_age stats start
    restore_number log_generations cache_file min_templates max_templates time_limit verbose
    json csv markdown junit html plot pytorch_benchmark bencher github_benchmark label columns
    quiet
"""


def read_keywords(
    function: str, keywords: Mapping[str, Any], flags: Mapping[str, Flag]
) -> dict[str, Any]:
    """Check and convert what `abtest.<function>` was given, where `flags` are those it takes."""
    # Another command's option has the effect that it always had, if any.
    readable = {**RUN_FLAGS, **ExportOptions.flags(), **flags}
    raw = {}
    for key, value in keywords.items():
        if value is None:
            continue
        name = field_name(key)
        if name not in flags:
            _warn_or_refuse(function, key, flags)
        if name in readable:
            raw[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return read_values(raw, readable)


def _warn_or_refuse(function: str, key: str, flags: Mapping[str, Flag]) -> None:
    name = field_name(key)
    if name not in _ONCE_ACCEPTED_EVERYWHERE.split():
        raise AbtestError(f"Unknown option {key!r} for abtest.{function}.{suggestion(name, flags)}")
    message = f"{key!r} is no option of abtest.{function}: it belongs to another command."
    warnings.warn(message, stacklevel=4)


def refuse_dry_run(given: Mapping[str, Any]) -> None:
    if given.get("dry_run"):
        raise AbtestError("A dry run has no result: use the command line for one.")
    if given.get("forecast"):
        raise AbtestError("A forecast has no result: use the command line for one.")


def showing_keywords(keywords: type) -> Callable[[Function], Function]:
    """Spell `**options` out for `help()` and notebooks. Editors read its `Unpack` instead."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *leading, _ = signature.parameters.values()
        spelled_out = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in keywords.__annotations__
        ]
        # It stays, for a keyword's other spellings, such as `k`.
        rest = inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)
        parameters = [*leading, *spelled_out, rest]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate
