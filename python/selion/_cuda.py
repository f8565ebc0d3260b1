"""The two things that lending a batch asks of the CUDA driver."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    if code := getattr(driver(), function)(*arguments):
        raise RuntimeError(f"{function} failed with CUDA error {code}")


@contextmanager
def primary_context(gpu: int) -> Iterator[None]:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    with ExitStack() as undo:
        call("cuDeviceGet", ctypes.byref(device), gpu)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        undo.callback(call, "cuDevicePrimaryCtxRelease_v2", device)
        call("cuCtxPushCurrent_v2", context)
        undo.callback(call, "cuCtxPopCurrent_v2", ctypes.byref(context))
        yield


def wait(gpu: int, event: int) -> None:
    with primary_context(gpu):
        call("cuEventSynchronize", ctypes.c_void_p(event))


def read(gpu: int, address: int, size: int) -> bytes:
    data = ctypes.create_string_buffer(size)
    with primary_context(gpu):
        call("cuMemcpyDtoH_v2", data, ctypes.c_uint64(address), ctypes.c_size_t(size))
    return data.raw
