"""Watch a GPU through NVML for what would spoil a measurement."""

from typing import Any

from abtest.lanes.gpus import Gpu, ask, nvml
from abtest.lanes.interface import Disturbance

# Bits of nvmlClocksEventReasons. The others (idle, a clock setting) are no disturbance.
THROTTLE_REASONS = {
    0x04: "its power cap",
    0x08: "a hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "the power brake",
}
_CLOCK_DRIFT = 0.05
_LASTING_AFTER = 6


def clock_reasons(library: Any, handle: Any) -> int:
    """Drivers renamed the query from "throttle reasons" to "event reasons"."""
    for name in (
        "nvmlDeviceGetCurrentClocksEventReasons",
        "nvmlDeviceGetCurrentClocksThrottleReasons",
    ):
        if hasattr(library, name) and (bits := ask(getattr(library, name), handle)) is not None:
            return int(bits)
    return 0


def throttled_by(bits: int) -> str:
    return " and ".join(dict.fromkeys(why for bit, why in THROTTLE_REASONS.items() if bits & bit))


class GpuWatch:
    def __init__(self, gpu: Gpu) -> None:
        self._nvml = library = nvml()
        self._board = library.nvmlDeviceGetHandleByUUID(gpu.board_uuid)
        self._device = library.nvmlDeviceGetHandleByUUID(gpu.uuid)
        """The board itself, or a MIG instance on it."""
        self._clock_mhz: int | None = None
        self._in_a_row = 0

    def start(self) -> None:
        self._clock_mhz = self._clock()

    def disturbance(self, own_processes: int) -> Disturbance | None:
        what = self._look(own_processes)
        if not what:
            self._in_a_row = 0
            return None
        self._in_a_row += 1
        return Disturbance(what, lasting=self._in_a_row > _LASTING_AFTER)

    def _look(self, own_processes: int) -> str | None:
        # Counted, not matched by id: in a container NVML gives the host's process ids.
        processes = ask(self._nvml.nvmlDeviceGetComputeRunningProcesses, self._device) or ()
        if len(processes) > own_processes:
            return "another process was using the GPU"
        if reasons := throttled_by(clock_reasons(self._nvml, self._board)):
            return f"the GPU was throttled by {reasons}"
        before, after = self._clock_mhz, self._clock()
        if before and after and abs(after - before) > _CLOCK_DRIFT * before:
            return "the GPU's clock was changing"
        return None

    def _clock(self) -> int | None:
        return ask(self._nvml.nvmlDeviceGetClockInfo, self._board, self._nvml.NVML_CLOCK_SM)
