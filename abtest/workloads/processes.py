"""Workloads that are whole processes: `--import` and `--command`."""

from collections.abc import Sequence

from abtest.workloads.workload import Workload


def process_workloads(modules: Sequence[str], commands: Sequence[str]) -> list[Workload]:
    return []
