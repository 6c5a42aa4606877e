"""The GPU, through NVIDIA's driver alone, so that a case need not use torch."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

DEFAULT_STREAM = 0

_OUT_OF_MEMORY, _NOT_READY = 2, 600
_L2_CACHE_SIZE = 38

# The driver compiles this for whichever GPU there is.
_SPIN_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry abtest_spin(.param .u64 nanoseconds) {
    .reg .u64 %now, %until;
    .reg .pred %early;
    ld.param.u64 %until, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %until, %until, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %until;
    @%early bra again;
    ret;
}
"""


class CudaError(RuntimeError):
    pass


class Gpu:
    """Works in the primary context, which torch, Triton, CuPy, JAX and Numba all share.

    Streams and events are the driver's handles, as integers.
    """

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        device, l2_bytes = c_int(), c_int()
        self._call("cuDeviceGet", byref(device), 0)
        self._context = c_void_p(self._handle("cuDevicePrimaryCtxRetain", device))
        self._call("cuCtxSetCurrent", self._context)

        module = c_void_p(self._handle("cuModuleLoadData", _SPIN_KERNEL))
        self._spin = c_void_p(self._handle("cuModuleGetFunction", module, b"abtest_spin"))
        self._call("cuDeviceGetAttribute", byref(l2_bytes), _L2_CACHE_SIZE, device)
        self._flush_bytes = c_size_t(2 * l2_bytes.value)
        self._flush_buffer = c_void_p(self._handle("cuMemAlloc_v2", self._flush_bytes))

        self.events = [self._handle("cuEventCreate", 0) for _ in range(3)]
        self._everything_done = c_void_p(self._handle("cuEventCreate", 2))  # 2: keeps no time.
        self.can_fence = self._try_fence()

    @functools.cached_property
    def spare_stream(self) -> int:
        """Unlike torch's streams, it keeps its order with what goes to the default stream."""
        return self._handle("cuStreamCreate", 0)

    def in_other_context(self) -> bool:
        """Whether the case has switched to a context of its own, as PyCUDA can."""
        return self._handle("cuCtxGetCurrent") != self._context.value

    def synchronize(self) -> None:
        """Wait for every stream."""
        if self._handle("cuCtxGetCurrent") not in (0, self._context.value):
            self._call("cuCtxSynchronize")
        with self._entered():
            self._call("cuCtxSynchronize")

    def used_bytes(self) -> int:
        """By every process on the GPU, in steps of 2 MiB."""
        free, total = c_size_t(), c_size_t()
        with self._entered():
            self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return total.value - free.value

    def spin(self, stream: int, seconds: float) -> None:
        nanoseconds = c_uint64(int(seconds * 1e9))
        arguments = (c_void_p * 1)(ctypes.addressof(nanoseconds))
        one_thread = (1, 1, 1, 1, 1, 1)
        with self._entered():
            self._call(
                "cuLaunchKernel", self._spin, *one_thread, 0, c_void_p(stream), arguments, None
            )

    def flush_cache(self, stream: int) -> None:
        with self._entered():
            self._call(
                "cuMemsetD8Async", self._flush_buffer, 0, self._flush_bytes, c_void_p(stream)
            )

    def record(self, event: int, stream: int) -> None:
        self._call("cuEventRecord", c_void_p(event), c_void_p(stream))

    def has_reached(self, event: int) -> bool:
        # Any other error shows at the next wait.
        return bool(self._driver.cuEventQuery(c_void_p(event)) != _NOT_READY)

    def seconds_between(self, start: int, end: int) -> float:
        milliseconds = c_float()
        self._call("cuEventElapsedTime", byref(milliseconds), c_void_p(start), c_void_p(end))
        return milliseconds.value * 1e-3

    def hold_all_streams(self, until: int) -> None:
        """What any stream is given from now on waits for that event."""
        self._call("cuCtxWaitEvent", self._context, c_void_p(until))

    def join_all_streams(self, stream: int) -> None:
        """What `stream` is given from now on waits for what any stream has now."""
        self._call("cuCtxRecordEvent", self._context, self._everything_done)
        self._call("cuStreamWaitEvent", c_void_p(stream), self._everything_done, 0)

    def _try_fence(self) -> bool:
        try:
            self.record(self.events[0], DEFAULT_STREAM)
            self.hold_all_streams(self.events[0])
            self.join_all_streams(DEFAULT_STREAM)
        except (AttributeError, CudaError):  # Older drivers lack these calls.
            return False
        return True

    @contextlib.contextmanager
    def _entered(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent_v2(byref(c_void_p()))

    def _handle(self, function: str, *arguments: Any) -> int:
        handle = c_void_p()
        self._call(function, byref(handle), *arguments)
        return handle.value or 0

    def _call(self, function: str, *arguments: Any) -> None:
        if code := getattr(self._driver, function)(*arguments):
            text = c_char_p()
            self._driver.cuGetErrorString(code, byref(text))
            kind = MemoryError if code == _OUT_OF_MEMORY else CudaError
            raise kind(f"CUDA error: {text.value.decode() if text.value else code}")


def driver_sees_a_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
