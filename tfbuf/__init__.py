"""TensorFlow's C tensor ABI, zero-copy exchange between frameworks, and eager gradients."""

import sys as _sys
import typing as _typing_module

from tfbuf import _accounting, _threadpoolctl
from tfbuf import errors as errors
from tfbuf import nn as nn
from tfbuf._accounting import aligned_numpy as aligned_numpy
from tfbuf._accounting import no_copy as no_copy
from tfbuf._accounting import profile as profile
from tfbuf._accounting import stats as stats
from tfbuf._accounting import track_storages as track_storages
from tfbuf._dtypes import *
from tfbuf._lazy import LazyModule as _LazyModule
from tfbuf._lazy import lazy_hook as _lazy_hook
from tfbuf._paths import extension_options as extension_options
from tfbuf._paths import get_include as get_include
from tfbuf._plugins import load_library as load_library
from tfbuf._plugins import register_op as register_op
from tfbuf._publishing import publish as _publish
from tfbuf.graph.conditionals import *
from tfbuf.graph.interface import *
from tfbuf.interop import pickling as _pickling
from tfbuf.interop import sources as _sources
from tfbuf.interop import transfer as _transfer
from tfbuf.interop.foreign import foreign as foreign
from tfbuf.interop.transfer import *
from tfbuf.ops import arithmetic as _arithmetic
from tfbuf.ops import assignment as _assignment
from tfbuf.ops import datatypes as _datatypes
from tfbuf.ops import exponentials as _exponentials
from tfbuf.ops import indexing as _indexing
from tfbuf.ops import inspection as _inspection
from tfbuf.ops import joining as _joining
from tfbuf.ops import logic as _logic
from tfbuf.ops import matmul as _matmul
from tfbuf.ops import methods as _methods
from tfbuf.ops import promotion as _promotion
from tfbuf.ops import sets as _sets
from tfbuf.ops import signs as _signs
from tfbuf.ops.arithmetic import *
from tfbuf.ops.complex_parts import *
from tfbuf.ops.contraction import *
from tfbuf.ops.creation import *
from tfbuf.ops.cumulative import *
from tfbuf.ops.datatypes import *
from tfbuf.ops.diagonals import *
from tfbuf.ops.differences import *
from tfbuf.ops.einsum import *
from tfbuf.ops.execute import *
from tfbuf.ops.exponentials import *
from tfbuf.ops.gathering import *
from tfbuf.ops.inspection import *
from tfbuf.ops.joining import *
from tfbuf.ops.logic import *
from tfbuf.ops.manipulation import *
from tfbuf.ops.matmul import *
from tfbuf.ops.ranges import *
from tfbuf.ops.reductions import *
from tfbuf.ops.rounding import *
from tfbuf.ops.searching import *
from tfbuf.ops.selection import *
from tfbuf.ops.sets import *
from tfbuf.ops.signs import *
from tfbuf.ops.sorting import *
from tfbuf.ops.statistics import *
from tfbuf.ops.trigonometry import *
from tfbuf.tape.custom import custom_gradient as custom_gradient
from tfbuf.tape.custom import stop_gradient as stop_gradient
from tfbuf.tape.gradient_tape import GradientTape as GradientTape
from tfbuf.tape.user_rules import register_gradient as register_gradient
from tfbuf.tape.variable import Variable as Variable
from tfbuf.transforms import checking as _checking
from tfbuf.transforms.checking import *
from tfbuf.transforms.derivatives import *
from tfbuf_ext.bindings.base import hooks as _hooks
from tfbuf_ext.bindings.base.dtypes import DType as DType
from tfbuf_ext.bindings.base.dtypes import as_dtype as _as_dtype
from tfbuf_ext.bindings.base.pool_size import get_num_threads as get_num_threads
from tfbuf_ext.bindings.base.pool_size import set_num_threads as set_num_threads
from tfbuf_ext.bindings.exchange import extension_api as _extension_api
from tfbuf_ext.bindings.exchange.addresses import from_pointer as from_pointer
from tfbuf_ext.bindings.exchange.buffer import Buffer as Buffer
from tfbuf_ext.bindings.exchange.c_pointers import from_c as from_c
from tfbuf_ext.bindings.exchange.convert import asarray as asarray
from tfbuf_ext.bindings.exchange.convert import from_dlpack as from_dlpack
from tfbuf_ext.bindings.exchange.memory import from_buffer as from_buffer
from tfbuf_ext.bindings.tensor.tensor import Tensor as Tensor
from tfbuf_ext.bindings.tensor.tensor import add_methods as _add_methods

# The only place that has it: the build copies it to the files for pip, C, CMake and pkg-config.
__version__ = "0.1.0"

# Importing the bindings has turned a free-threaded interpreter's GIL on, unless it is forced off.
if not getattr(_sys, "_is_gil_enabled", lambda: True)():
    raise ImportError("tfbuf needs the GIL: start Python without PYTHON_GIL=0 or -X gil=0")

if _typing_module.TYPE_CHECKING:
    from tfbuf import fft as fft
    from tfbuf import io as io
    from tfbuf import linalg as linalg
    from tfbuf import shared as shared
    from tfbuf import timing as timing
else:
    fft = _LazyModule("tfbuf.fft")
    io = _LazyModule("tfbuf.io")
    linalg = _LazyModule("tfbuf.linalg")
    shared = _LazyModule("tfbuf.shared")
    timing = _LazyModule("tfbuf.timing")

    # Hidden from type checkers, which read the imports above, and cannot read a computed list.
    __all__ = sorted(
        {"errors", "fft", "io", "linalg", "nn", "shared", "timing"}
        | {"__array_api_version__", "__array_namespace_info__"}
        | {
            name
            for name, value in globals().items()
            if not name.startswith("_") and not isinstance(value, type(_sys))
        }
    )

# Stored pickles and compiled extensions look these up by name.
_unpickle_dtype = _as_dtype
_C_API = _extension_api.capsule

_publish(
    __name__,
    _pickling._unpickle,
    _accounting.Stats,
    _checking.Comparison,
    _datatypes.FloatLimits,
    _datatypes.IntegerLimits,
    _inspection.NamespaceInfo,
    _sets.UniqueAll,
    _sets.UniqueCounts,
    _sets.UniqueInverse,
    _transfer.Explanation,
)

_threadpoolctl.register_when_imported(__version__)
_add_methods(*_methods.METHODS)

_hooks.install(
    namespace=_sys.modules[__name__],
    choose_route=_sources.choose_route,
    reduce_tensor=_pickling.reduce_tensor,
    copy_tensor=_pickling.copy_tensor,
    stack_nested=_joining.stack_nested,
    array_ufunc=_lazy_hook("tfbuf.numpy_dispatch.protocols", "array_ufunc"),
    array_function=_lazy_hook("tfbuf.numpy_dispatch.protocols", "array_function"),
    readable=_lazy_hook("tfbuf_ext.bindings.exchange.printing", "readable"),
    describe=_lazy_hook("tfbuf_ext.bindings.exchange.printing", "describe"),
    values_text=_lazy_hook("tfbuf_ext.bindings.exchange.printing", "values_text"),
    cast=_promotion.cast,
    matmul=_matmul.matmul,
    get_item=_indexing.get_item,
    set_item=_assignment.set_item,
    store_result=_assignment.store_result,
    add=_arithmetic.ADD,
    subtract=_arithmetic.SUBTRACT,
    multiply=_arithmetic.MULTIPLY,
    divide=_arithmetic.DIVIDE,
    floor_divide=_arithmetic.FLOOR_DIVIDE,
    remainder=_arithmetic.REMAINDER,
    power=_exponentials.POW,
    square=_arithmetic.SQUARE,
    negative=_arithmetic.NEGATIVE,
    positive=_arithmetic.POSITIVE,
    absolute=_signs.ABS,
    invert=_logic.BITWISE_INVERT,
    bitwise_and=_logic.BITWISE_AND,
    bitwise_or=_logic.BITWISE_OR,
    bitwise_xor=_logic.BITWISE_XOR,
    left_shift=_logic.BITWISE_LEFT_SHIFT,
    right_shift=_logic.BITWISE_RIGHT_SHIFT,
    less=_logic.LESS,
    less_equal=_logic.LESS_EQUAL,
    equal=_logic.EQUAL,
    not_equal=_logic.NOT_EQUAL,
    greater=_logic.GREATER,
    greater_equal=_logic.GREATER_EQUAL,
)
