"""Write `torch.utils.benchmark.Measurement`s without importing torch.

The pickle calls the classes' constructors, whose arguments are the same in every torch 2 release,
and leaves their private state alone.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from abtest.model.case import Case
from abtest.model.records import Replicate

MODULE = "torch.utils.benchmark.utils.common"
_PROTOCOL = 2


def _plain(value: Any) -> bytes:
    return pickle.dumps(value, _PROTOCOL)[2:-1]  # Without its header and its STOP.


def _call(name: str, *arguments: bytes) -> bytes:
    function = pickle.GLOBAL + f"{MODULE}\n{name}\n".encode()
    return function + pickle.MARK + b"".join(arguments) + pickle.TUPLE + pickle.REDUCE


def _measurements(case: Case, replicates: Iterable[Replicate]) -> Iterator[bytes]:
    # `merge` and `Compare` go by the task alone, so the sub-label must tell cases apart.
    sub_label = " ".join(
        [*(f"{name}={value}" for name, value in case.params.items()), f"[{case.id}]"]
    )
    for number, replicate in enumerate(replicates):
        for side, timing in replicate.sides.items():
            as_run = case.on(side)
            task = (
                as_run.stmt,
                as_run.setup,
                "",
                case.workload,
                sub_label,
                case.device,
                side,
                case.threads,
            )
            about = {"case_id": case.id, "workload": case.workload, "device": case.device}
            metadata = {**about, "replicate": number, **case.params}
            yield _call(
                "Measurement",
                _plain(timing.loops),
                _plain([seconds * timing.loops for seconds in timing.own_wall]),
                _call("TaskSpec", *map(_plain, task)),
                _plain(metadata),
            )


def measurements_pickle(cases: Iterable[tuple[Case, Iterable[Replicate]]]) -> bytes:
    items = (
        item + pickle.APPEND
        for case, replicates in cases
        for item in _measurements(case, replicates)
    )
    return pickle.PROTO + bytes([_PROTOCOL]) + pickle.EMPTY_LIST + b"".join(items) + pickle.STOP
