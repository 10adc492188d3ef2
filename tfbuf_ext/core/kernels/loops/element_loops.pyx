"""Finding the inner loop for a function and a dtype, on this CPU."""

from libc.stdint cimport intptr_t

from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT

cdef extern from "core/simd/elementwise.h" nogil:
    ctypedef struct FunctionLoops:
        ElementLoop (*find)(int function, int dtype) noexcept nogil

    ctypedef struct CastLoops:
        ElementLoop (*find)(int source_dtype, int target_dtype, int mode) noexcept nogil

    const FunctionLoops* arithmetic_loops() noexcept
    const FunctionLoops* logic_loops() noexcept
    const FunctionLoops* unary_loops() noexcept
    const CastLoops* cast_loops() noexcept

# A search takes as long as a small op's arithmetic. Threads that race store the same address.
cdef int64_t found[<int>FN_LIMIT][<int>DTYPE_LIMIT]


cdef const FunctionLoops* family_of(int function) noexcept nogil:
    if function >= FN_FIRST_UNARY:
        return unary_loops()
    return logic_loops() if function >= FN_FIRST_LOGIC else arithmetic_loops()


cdef ElementLoop function_loop(int function, int dtype) noexcept nogil:
    cdef int64_t address = atomic_load(&found[function][dtype])
    if address == 0:
        address = <intptr_t>family_of(function).find(function, dtype)
        atomic_store(&found[function][dtype], address)
    return <ElementLoop><intptr_t>address


cdef ElementLoop cast_loop(int source_dtype, int target_dtype, int mode) noexcept nogil:
    return cast_loops().find(source_dtype, target_dtype, mode)
