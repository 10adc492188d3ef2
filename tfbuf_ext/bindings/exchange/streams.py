"""Ordering a consumer's stream after the work that made a device tensor.

tfbuf launches nothing. An import has the producer order its work before the device's default
stream, so an export must order the default stream before the consumer's. For CUDA that takes the
driver, which any process with CUDA memory has already loaded.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tfbuf_ext.bindings.base.errors import BadState, BadType, BadValue, quoted

# DLPack's device types.
_CUDA_KINDS = (2, 13)
_ROCM = 10

NO_ORDERING = -1
_LEGACY_DEFAULT = 1
_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
_EVENT_DISABLE_TIMING = 2


def check_stream(kind: int, stream: object) -> None:
    """The values that the Array API standard allows. Other devices define their own."""
    if stream is None or (kind not in _CUDA_KINDS and kind != _ROCM):
        return
    if not isinstance(stream, int) or isinstance(stream, bool):
        raise BadType(f"stream must be an integer or None, not {quoted(stream)}")
    if not NO_ORDERING <= stream < 2**64 or stream in ((1, 2) if kind == _ROCM else (0,)):
        platform = "ROCm" if kind == _ROCM else "CUDA"
        raise BadValue(f"{quoted(stream)} is not a valid stream on {platform}")


def _call(driver: ctypes.CDLL, name: str, *arguments: object) -> None:
    code = getattr(driver, name)(*arguments)
    if code != 0:
        raise BadState(f"cannot order CUDA streams: {name} failed with error {code}")


def _loaded_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None


def _ordinal_of(driver: ctypes.CDLL, address: int) -> int | None:
    """The index of the memory's device, or None if the memory is not the driver's."""
    ordinal = ctypes.c_int()
    failure = driver.cuPointerGetAttribute(
        ctypes.byref(ordinal), _POINTER_ATTRIBUTE_DEVICE_ORDINAL, ctypes.c_uint64(address)
    )
    return None if failure else ordinal.value


def device_of(address: int) -> int:
    """The index of the CUDA device that holds an address. It is 0 if there is no driver to ask."""
    driver = _loaded_driver()
    ordinal = 0 if driver is None else _ordinal_of(driver, address)
    if ordinal is None:
        raise BadValue(f"the CUDA driver knows no memory at {address:#x}")
    return ordinal


@contextmanager
def _driver_for(kind: int, address: int) -> Iterator[ctypes.CDLL | None]:
    """The driver, with the memory's device current, or None if the memory is not the driver's."""
    driver = _loaded_driver() if kind in _CUDA_KINDS else None
    ordinal = None if driver is None else _ordinal_of(driver, address)
    if driver is None or ordinal is None:
        yield None
        return
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call(driver, "cuDeviceGet", ctypes.byref(device), ordinal)
    _call(driver, "cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    try:
        _call(driver, "cuCtxPushCurrent_v2", context)
        try:
            yield driver
        finally:
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    finally:
        driver.cuDevicePrimaryCtxRelease_v2(device)


def follow_default_stream(kind: int, address: int, stream: int | None) -> None:
    """Makes `stream` wait for what is on the default stream now. The host does not wait."""
    if stream is not None and stream != _LEGACY_DEFAULT:
        _order(kind, address, _LEGACY_DEFAULT, stream)


def precede_default_stream(kind: int, address: int, stream: int | None) -> None:
    """Makes the default stream wait for what is on `stream` now, for a producer that cannot."""
    if stream is not None and stream != _LEGACY_DEFAULT:
        _order(kind, address, stream, _LEGACY_DEFAULT)


def _order(kind: int, address: int, first: int, second: int) -> None:
    with _driver_for(kind, address) as driver:
        if driver is None:
            return
        event = ctypes.c_void_p()
        _call(driver, "cuEventCreate", ctypes.byref(event), _EVENT_DISABLE_TIMING)
        try:
            _call(driver, "cuEventRecord", event, ctypes.c_void_p(first))
            _call(driver, "cuStreamWaitEvent", ctypes.c_void_p(second), event, 0)
        finally:
            driver.cuEventDestroy_v2(event)


def finish_default_stream(kind: int, address: int) -> None:
    """Waits on the host, for a consumer that names no stream and does not use the default one."""
    with _driver_for(kind, address) as driver:
        if driver is not None:
            _call(driver, "cuStreamSynchronize", ctypes.c_void_p(_LEGACY_DEFAULT))
