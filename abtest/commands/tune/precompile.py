"""Call candidates once on every idle core, so that the lanes find them compiled and cached."""

import contextlib
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from abtest.bench.local import LocalBench
from abtest.engine.evidence import Evidence
from abtest.lanes.interface import WorkerFault
from abtest.model.records import NEW, Failure

_MOST_AT_ONCE = 16


def precompile(bench: LocalBench, evidence: Sequence[Evidence]) -> None:
    """A hang is recorded, to be waited for only once. The lanes find the other faults."""
    cases = [known.case for known in evidence]
    fork, placement = bench.forker(cases), bench.placement
    gpu = placement.places[0].gpu
    if not placement.spare_cpus or (gpu and gpu.exclusive):
        return
    cores = [*placement.spare_cpus, *(cpu for place in placement.places for cpu in place.cpus)]
    fit = bench.executor.memory_bytes // (8 * max(1, cases[0].input_bytes))
    waiting: queue.SimpleQueue[Evidence] = queue.SimpleQueue()
    for known in evidence:
        waiting.put(known)

    def work(core: int) -> None:
        with contextlib.suppress(queue.Empty):
            while not waiting.empty():
                with contextlib.closing(fork(NEW, [core])) as worker:
                    try:
                        while True:
                            current = waiting.get_nowait()
                            worker.load(current.case, 0, False)
                            worker.time(1)
                            worker.unload()
                    except WorkerFault as error:
                        if error.fault.kind == "hung":
                            current.add(Failure(current.case.id, {NEW: error.fault}))

    with ThreadPoolExecutor(len(cores)) as threads:
        try:
            list(threads.map(work, cores[: max(1, min(_MOST_AT_ONCE, len(cases), fit))]))
        finally:
            bench.executor.cancel()
