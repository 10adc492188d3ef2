"""A tensor over memory that another library's protocol describes by its address."""

from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.owner cimport wrap_object
from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.exchange.addresses cimport read_address
from tfbuf_ext.bindings.exchange.memory cimport plain_dtype
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.handle cimport Layout, host_layout

from tfbuf_ext.bindings.base.errors import BadValue, quoted


def tensor_at(address, shape, dtype, keeper, *, strides=None, device=(HOST, 0), readonly=True):
    """The tensor keeps `keeper` alive. `strides` count elements, and `device` is as in DLPack."""
    cdef int64_t dims[MAX_RANK]
    cdef int64_t steps[MAX_RANK]
    cdef int ndim = read_dims(shape, dims, "shape")
    cdef void* data = read_address(address, "the data pointer")
    cdef Layout layout = host_layout(plain_dtype(dtype), dims, NULL, ndim, data)
    layout.device.kind, layout.device.index = device
    layout.readonly = readonly
    if strides is not None:
        if read_dims(strides, steps, "strides") != ndim:
            raise BadValue(f"the strides do not match the shape {quoted(shape)}")
        layout.strides = steps
    return wrap(wrap_object(&layout, keeper))
