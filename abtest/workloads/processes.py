"""Workloads that are whole processes: `--import` and `--command`. See worker/helpers/process.py."""

import keyword
from collections.abc import Sequence
from dataclasses import replace

from abtest.errors import AbtestError
from abtest.model.case import HELPERS
from abtest.model.metrics import PEAK_MEMORY, Metric
from abtest.workloads.workload import Workload

RUN_PROCESS = "abtest_process.run()"

_PEAK_MEMORY = replace(PEAK_MEMORY, code="abtest_process.peak_memory()", from_turns=True)
# Wall time has the finer threshold. This is for work that more cores, or less waiting, would hide.
_CPU_TIME = Metric(
    "cpu_time", "s", threshold=10.0, floor=0.002, code="abtest_process.cpu_time()", from_turns=True
)

_IMPORT_SETUP = """\
from {helpers}.interpreter import cold_import
abtest_process = cold_import({module!r})
if False:  # Only so that a run records where each side has it from.
    import {module}"""
_COMMAND_SETUP = """\
from {helpers}.command import Command
abtest_process = Command({command!r})"""


def process_workloads(modules: Sequence[str], commands: Sequence[str]) -> list[Workload]:
    return [*map(_import_workload, modules), *map(_command_workload, commands)]


def _import_workload(module: str) -> Workload:
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        raise AbtestError(
            f"--import takes a module's name as Python's `import` does, such as scipy.stats, "
            f"and {module!r} is not one."
        )
    setup = _IMPORT_SETUP.format(helpers=HELPERS, module=module)
    return replace(_workload(f"import {module}", setup, _PEAK_MEMORY), checked=False)


def _command_workload(command: str) -> Workload:
    setup = _COMMAND_SETUP.format(helpers=HELPERS, command=command)
    return _workload(command, setup, _CPU_TIME, _PEAK_MEMORY)


def _workload(name: str, setup: str, *metrics: Metric) -> Workload:
    return Workload(
        name,
        RUN_PROCESS,
        setup,
        mutates=True,  # The process object keeps its readings.
        declared_modes=("fwd",),
        metrics=metrics,
        whole_process=True,
    )
