from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

# Views read no data, so they work on any device. Each returns one reference, or NULL.
cdef extern nogil:
    # Checks that `shape` holds the elements of `source`, and fills in its one -1, if any.
    int resolve_shape "tfbuf_resolve_shape"(
        const Handle* source, int64_t* shape, int ndim, TF_Status* status
    ) noexcept
    # Whether strides can give `source` the resolved `shape`. If so, writes them.
    bint reshaped_strides "tfbuf_reshaped_strides"(
        const Handle* source, const int64_t* shape, int ndim, int64_t* strides
    ) noexcept
    # Trusts its arguments: the same first element under another shape and strides.
    Handle* restride "tfbuf_restride"(
        const Handle* source, const int64_t* shape, const int64_t* strides, int ndim,
        TF_Status* status
    ) noexcept
    # Negative axes count from the end.
    Handle* transpose_view "tfbuf_transpose_view"(
        const Handle* source, const int64_t* axes, int count, TF_Status* status
    ) noexcept
    # The result is read-only.
    Handle* broadcast_view "tfbuf_broadcast_view"(
        const Handle* source, const int64_t* shape, int ndim, TF_Status* status
    ) noexcept
    Handle* readonly_view "tfbuf_readonly_view"(const Handle* source, TF_Status* status) noexcept
    # As TensorFlow's Bitcast: a narrower type adds a last dimension, and a wider one takes it.
    # The second needs strides that hold whole elements, and check_bitcast returns 1 if they do
    # not: bitcast a compact copy then. It returns 0 if a view will do, and -1 on failure.
    int check_bitcast "tfbuf_check_bitcast"(
        const Handle* source, int dtype, TF_Status* status
    ) noexcept
    Handle* bitcast_view "tfbuf_bitcast_view"(
        const Handle* source, int dtype, TF_Status* status
    ) noexcept
