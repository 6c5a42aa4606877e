"""Stands in for pynvml. The file in $FAKE_NVML holds the GPUs' state, and takes every change."""

import json
import os
from pathlib import Path

NVML_CLOCK_SM, NVML_CLOCK_MEM = 1, 2
NVML_COMPUTEMODE_EXCLUSIVE_PROCESS = 3
NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NO_PERMISSION = 3, 4


class NVMLError(Exception):
    def __init__(self, value):
        self.value = value


def state():
    return json.loads(Path(os.environ["FAKE_NVML"]).read_text())


def change(uuid, **fields):
    gpus = [gpu | fields if gpu["uuid"] == uuid else gpu for gpu in state()]
    partial = Path(os.environ["FAKE_NVML"] + ".partial")
    partial.write_text(json.dumps(gpus))
    partial.replace(os.environ["FAKE_NVML"])


def _get(uuid, key, default=None):
    everything = [device for gpu in state() for device in (gpu, *gpu.get("mig", ()))]
    value = next(gpu for gpu in everything if gpu["uuid"] == uuid).get(key, default)
    if value is None:
        raise NVMLError(NVML_ERROR_NOT_SUPPORTED)
    return value


def nvmlInit():
    state()


def nvmlDeviceGetCount():
    return len(state())


def nvmlDeviceGetHandleByIndex(index):
    return state()[index]["uuid"]


def nvmlDeviceGetHandleByUUID(uuid):
    return uuid


def nvmlDeviceGetUUID(handle):
    return handle


def nvmlDeviceGetName(handle):
    return _get(handle, "model", "Fake GPU")


def nvmlDeviceGetCpuAffinity(handle, words):
    mask = sum(1 << cpu for cpu in _get(handle, "near"))
    return [mask >> 64 * word & 2**64 - 1 for word in range(words)]


def nvmlDeviceGetComputeMode(handle):
    return _get(handle, "mode", 0)


def nvmlDeviceGetMigMode(handle):
    return [bool(_get(handle, "mig"))] * 2


def nvmlDeviceGetMaxMigDeviceCount(handle):
    return 7


def nvmlDeviceGetMigDeviceHandleByIndex(handle, index):
    if index >= len(_get(handle, "mig")):
        raise NVMLError(6)
    return _get(handle, "mig")[index]["uuid"]


def nvmlDeviceGetGpuInstanceId(handle):
    return _get(handle, "instance")


def nvmlDeviceGetComputeInstanceId(handle):
    return 0


def nvmlDeviceGetComputeRunningProcesses(handle):
    return [object()] * _get(handle, "processes", 0)


def nvmlDeviceGetCurrentClocksEventReasons(handle):
    return _get(handle, "reasons", 0)


def nvmlDeviceGetClockInfo(handle, kind):
    return _get(handle, "mhz", 1980)


def nvmlDeviceGetMaxClockInfo(handle, kind):
    return 1980


def nvmlDeviceGetSupportedGraphicsClocks(handle, memory_mhz):
    return list(range(1980, 300, -15))


def nvmlDeviceSetGpuLockedClocks(handle, low, high):
    if _get(handle, "denied", False):
        raise NVMLError(NVML_ERROR_NO_PERMISSION)
    change(handle, locked=[low, high])


def nvmlDeviceResetGpuLockedClocks(handle):
    change(handle, locked=None)
