"""The list of op families. Each has a function that calls define_op for its ops."""

from tfbuf_ext.core.kernels.array.filling cimport register_filling_ops
from tfbuf_ext.core.kernels.array.gather cimport register_gather_ops
from tfbuf_ext.core.kernels.array.joining cimport register_joining_ops
from tfbuf_ext.core.kernels.array.reshaping cimport register_reshaping_ops
from tfbuf_ext.core.kernels.array.slicing cimport register_slicing_ops
from tfbuf_ext.core.kernels.math.elementwise_ops cimport register_elementwise_ops
from tfbuf_ext.core.kernels.math.matmul cimport register_matmul_ops
from tfbuf_ext.core.kernels.math.reduce cimport register_reduction_ops
from tfbuf_ext.core.kernels.math.scan cimport register_scan_ops
from tfbuf_ext.core.kernels.nn.softmax cimport register_softmax_ops


cdef void register_builtin_ops() noexcept nogil:
    register_elementwise_ops()
    register_filling_ops()
    register_gather_ops()
    register_joining_ops()
    register_matmul_ops()
    register_reduction_ops()
    register_reshaping_ops()
    register_scan_ops()
    register_slicing_ops()
    register_softmax_ops()
