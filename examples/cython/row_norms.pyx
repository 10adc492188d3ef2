"""One function that takes the arrays of NumPy, torch, JAX and TensorFlow, and links with none."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport tfbuf


cdef void fill_norms(tfbuf.TF_Tensor* matrix, float* norms) noexcept nogil:
    cdef const char* data = <const char*>tfbuf.TF_TensorData(matrix)
    cdef int64_t columns = tfbuf.TF_Dim(matrix, 1)
    cdef int64_t row, column
    cdef double total
    cdef float value
    for row in range(tfbuf.TF_Dim(matrix, 0)):
        total = 0
        for column in range(columns):
            # Shared memory may be at any alignment, and memcpy costs nothing here.
            memcpy(&value, data + (row * columns + column) * sizeof(float), sizeof(float))
            total += <double>value * value
        norms[row] = <float>sqrt(total)


def row_norms(array):
    """The Euclidean length of each row of a float32 matrix, as a `tfbuf.Tensor`."""
    cdef tfbuf.TF_Tensor* matrix = tfbuf.TFBUF_TensorFromPython(array, tfbuf.TFBUF_READ)
    cdef tfbuf.TF_Tensor* norms
    cdef int64_t rows
    try:
        if tfbuf.TF_TensorType(matrix) != tfbuf.TF_FLOAT or tfbuf.TF_NumDims(matrix) != 2:
            raise TypeError("row_norms takes a float32 matrix")
        rows = tfbuf.TF_Dim(matrix, 0)
        norms = tfbuf.TF_AllocateTensor(tfbuf.TF_FLOAT, &rows, 1, rows * sizeof(float))
        if norms == NULL:
            raise MemoryError(tfbuf.TFBUF_LastError().decode())
        with nogil:
            fill_norms(matrix, <float*>tfbuf.TF_TensorData(norms))
        return tfbuf.TFBUF_TensorToPython(norms)
    finally:
        tfbuf.TF_DeleteTensor(matrix)
