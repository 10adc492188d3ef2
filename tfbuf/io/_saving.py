"""`save`, and the checks that come before anything is written."""

from __future__ import annotations

import errno
import math
import os
from collections.abc import Callable, Mapping

from tfbuf._typing import TensorLike
from tfbuf.io._errors import naming, place
from tfbuf.io._faults import renewed
from tfbuf.io._formats import FORMATS, format_of_suffix, path_text, suffixes
from tfbuf.io._interface import DTYPES, Format, Source, TensorInfo
from tfbuf.io._loading import TensorFile
from tfbuf_ext.bindings.base.errors import BadType, BadValue, Error, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

_LARGE_SAVE = 1 << 32  # in bytes


class Selection(Source):
    """What is to be saved."""

    def __init__(
        self,
        listing: Mapping[str, TensorInfo],
        metadata: Mapping[str, str],
        fetch: Callable[[str], Tensor],
    ) -> None:
        self.listing = listing
        self.metadata = metadata
        self._fetch = fetch

    def read(self, name: str) -> Tensor:
        tensor = self._fetch(name)
        info = self.listing[name]
        # A header may be written already.
        if (tensor.dtype.name, tensor.shape) != (info.dtype, info.shape):
            raise BadValue(
                f"tensor {name!r} changed from {info.dtype} {info.shape} to "
                f"{tensor.dtype} {tensor.shape} while it was being saved"
            )
        return tensor


def _is_unicode(text: str) -> bool:
    """False if it has a lone surrogate, which UTF-8 cannot encode."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def _advice(able: list[Format]) -> str:
    return f"use {suffixes(able)}" if able else "no other format can either"


def tensor_refusal(format: Format, name: str, info: TensorInfo) -> str | None:
    """Why the tensor cannot be saved in this format, and where it can."""
    if info.dtype not in DTYPES:
        return f"tfbuf has no dtype {info.dtype}"
    if not _is_unicode(name):
        return "the name is not valid Unicode"
    what = format.refusal(name, info)
    if what is None:
        return None
    able = [other for other in FORMATS if other.holds_names and not other.refusal(name, info)]
    return f"{format.name} cannot hold {what}: {_advice(able)}"


def metadata_refusal(format: Format, metadata: Mapping[str, str]) -> str | None:
    if not all(_is_unicode(key + value) for key, value in metadata.items()):
        return "the metadata is not valid Unicode"
    if not metadata or format.holds_metadata:
        return None
    able = [other for other in FORMATS if other.holds_metadata]
    return f"{format.name} cannot hold metadata: {_advice(able)}"


def _check_room(path: str, source: Source) -> None:
    """A broadcast view can have any size, and writing it would first fill the disk."""
    needed = sum(
        math.prod(info.shape) if info.dtype == "string" else info.nbytes
        for info in source.listing.values()
    )
    if needed < _LARGE_SAVE:
        return
    disk = os.statvfs(os.path.dirname(os.path.realpath(path)))
    free = disk.f_bfree * disk.f_frsize
    if disk.f_blocks > 0 and needed > free:  # some file systems report no size
        raise OSError(errno.ENOSPC, f"it needs {needed:,} bytes, and the disk has {free:,} free")


def write(path: str, format: Format, source: Source) -> None:
    """Refuses what the format cannot hold, and only then writes."""
    if not format.holds_names and len(source.listing) != 1:
        able = [other for other in FORMATS if other.holds_names]
        raise BadValue(
            f"{path}: {format.name} holds one tensor, not {len(source.listing)}: {_advice(able)}"
        )
    for name, info in source.listing.items():
        if why := tensor_refusal(format, name, info):
            raise BadValue(f"{place(path, name if format.holds_names else None)}: {why}")
    if why := metadata_refusal(format, source.metadata):
        raise BadValue(f"{path}: {why}, or pass metadata={{}}")
    with naming(path), unrecorded():
        _check_room(path, source)
        format.write(path, source)


def _checked_metadata(path: str, metadata: object) -> dict[str, str]:
    if not isinstance(metadata, Mapping):
        raise BadType(f"{path}: metadata must be a mapping, not {type(metadata).__name__}")
    for key, value in metadata.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise BadType(f"{path}: metadata maps str to str, not {quoted(key)} to {quoted(value)}")
        if not _is_unicode(key + value):
            raise BadValue(f"{path}: metadata {key!r} is not valid Unicode")
    return dict(metadata)


def _host_tensor(where: str, value: TensorLike) -> Tensor:
    if isinstance(value, Mapping):
        raise BadType(f"{where}: mappings cannot be nested: join the names, as in 'layer/bias'")
    try:
        tensor = as_tensor(value)
    except Error as error:
        raise type(error)(f"{where}: {error}") from None
    if tensor.device != "cpu":
        raise BadValue(f"{where}: the tensor is on {tensor.device}: move it to the CPU first")
    return tensor


def _info_of(tensor: Tensor) -> TensorInfo:
    return TensorInfo(tensor.dtype.name, tensor.shape, tensor.nbytes)


def _select(path: str, tensors: Mapping[str, TensorLike], metadata: dict[str, str]) -> Selection:
    if isinstance(tensors, TensorFile):
        for error in tensors._source.faults.values():
            raise renewed(error)
        return Selection(tensors._source.listing, metadata, tensors.__getitem__)
    for name in tensors:
        if not isinstance(name, str):
            raise BadType(f"{path}: a tensor's name must be a str, not {quoted(name)}")

    def fetch(name: str) -> Tensor:
        return _host_tensor(place(path, name), tensors[name])

    if isinstance(tensors, dict):
        held = {name: fetch(name) for name in tensors}
        return Selection({name: _info_of(held[name]) for name in held}, metadata, held.__getitem__)
    # Another kind of mapping may be lazy, and larger than memory, so its values are not kept.
    return Selection({name: _info_of(fetch(name)) for name in tensors}, metadata, fetch)


def save(
    path: str | os.PathLike[str],
    tensors: Mapping[str, TensorLike] | TensorLike,
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Saves one array, or a mapping from names to arrays, to a file.

    The save is atomic: if it fails, an existing file is left whole. No dtype is converted.

    Args:
        path: The file, whose suffix picks the format: `.npy`, `.npz`, `.safetensors`, or `.index`
            for a TensorFlow checkpoint.
        tensors: One array for `.npy`, and otherwise a mapping. One from `load` is copied a tensor
            at a time, and brings its metadata unless other metadata is given.
        metadata: Notes to store, from strings to strings. Only `.safetensors` holds them.

    Raises:
        ValueError: If the suffix is unknown, or the format cannot hold a dtype, a name or the
            metadata. Nothing is written then.
        TypeError: If `.npy` is given a mapping, or another format is not.
        OSError: If the file cannot be written.

    Examples:
        >>> tfbuf.io.save("counts.npy", [1, 2, 3])
        >>> np.load("counts.npy")
        array([1, 2, 3])
    """
    path = path_text(path)
    format = format_of_suffix(path)
    if metadata is None:
        metadata = tensors.metadata if isinstance(tensors, TensorFile) else {}
    metadata = _checked_metadata(path, metadata)
    if isinstance(tensors, Mapping) and not format.holds_names:
        able = [other for other in FORMATS if other.holds_names]
        raise BadType(f"{path}: {format.name} holds one array, not a mapping: {_advice(able)}")
    if not isinstance(tensors, Mapping):
        if format.holds_names:
            raise BadType(
                f"{path}: {format.name} holds a mapping from names to arrays, not a "
                f"{type(tensors).__name__}: pass {{'name': array}}, or use .npy"
            )
        tensors = {"array": _host_tensor(path, tensors)}
    write(path, format, _select(path, tensors, metadata))
