"""The aliases that public signatures share."""

from typing import Any, TypeAlias

from tfbuf_ext.bindings.base.dtypes import DType

# Whatever `asarray` takes. No static type covers the arrays of every framework.
TensorLike: TypeAlias = Any
# A DType, its name, or anything that NumPy takes as a dtype.
DTypeLike: TypeAlias = DType | str | type | Any
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | tuple[int, ...] | None
