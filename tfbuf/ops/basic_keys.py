"""What a basic key selects. Such a key holds integers, slices, None and the ellipsis."""

from typing import Any, TypeAlias

from tfbuf._typing import Shape

Key: TypeAlias = tuple[Any, ...]


def expanded(key: Key, ndim: int) -> Key:
    """A basic key with an entry for each axis, and no ellipsis."""
    at = key.index(Ellipsis) if Ellipsis in key else len(key)
    given = sum(entry is not None and entry is not Ellipsis for entry in key)
    return key[:at] + (slice(None),) * (ndim - given) + key[at + 1 :]


def ranges_of(key: Key, shape: Shape) -> list[range]:
    """The positions that a basic key takes along each axis."""
    entries = [entry for entry in expanded(key, len(shape)) if entry is not None]
    ranges = []
    for entry, size in zip(entries, shape, strict=True):
        positions = range(size)[entry]
        positions = positions if isinstance(entry, slice) else range(positions, positions + 1)
        if len(positions) < 2:
            positions = range(positions[0], positions[0] + 1) if positions else range(0)
        ranges.append(positions)
    return ranges
