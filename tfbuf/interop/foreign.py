"""Opening another library with TensorFlow's C ABI."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tfbuf_ext.bindings.base.errors import BadType

if TYPE_CHECKING:
    from ctypes import CDLL

    from tfbuf_ext.bindings.exchange.foreign import ForeignLibrary


def foreign(library: CDLL | str | os.PathLike[str], /) -> ForeignLibrary:
    """Returns an object that makes and takes the `TF_Tensor*` of another library.

    A `TF_Tensor*` is good only with the library that made it, so `Tensor.to_c` and `from_c` serve
    tfbuf's alone. The result has the same two calls for real TensorFlow, or for any other library
    with its C ABI. That library stays loaded until the process ends.

    Args:
        library: A `ctypes.CDLL`, or a path for one. It may be a library that only links TensorFlow.

    Raises:
        OSError: If the library cannot be loaded.
        ValueError: If it lacks TensorFlow's calls on tensors.

    Examples:
        The drop-in stands for TensorFlow here.

        >>> other = tfbuf.foreign(tfbuf.get_include() + "/../lib/drop_in/libtensorflow.so.2")
        >>> reference = other.to_c(tfbuf.arange(3))  # an argument for that library's functions
        >>> other.from_c(reference).tolist()
        [0, 1, 2]
    """
    # Late, since few programs need them.
    import ctypes

    from tfbuf_ext.bindings.exchange.foreign import bind_library

    if isinstance(library, str | bytes | os.PathLike):
        library = ctypes.CDLL(os.fsdecode(library))
    if not isinstance(library, ctypes.CDLL):
        raise BadType(f"library must be a ctypes.CDLL or a path, not {type(library).__name__}")
    return bind_library(library._handle, str(library._name or "the program"))
