"""The list of op families. Each has a function that calls define_op for its ops."""

from tfbuf_ext.kernels.elementwise_ops cimport register_elementwise_ops
from tfbuf_ext.kernels.filling cimport register_filling_ops
from tfbuf_ext.kernels.gather cimport register_gather_ops
from tfbuf_ext.kernels.joining cimport register_joining_ops
from tfbuf_ext.kernels.matmul cimport register_matmul_ops
from tfbuf_ext.kernels.reduce cimport register_reduction_ops
from tfbuf_ext.kernels.reshaping cimport register_reshaping_ops
from tfbuf_ext.kernels.scan cimport register_scan_ops
from tfbuf_ext.kernels.slicing cimport register_slicing_ops
from tfbuf_ext.kernels.softmax cimport register_softmax_ops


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
