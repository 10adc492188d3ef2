from libc.stdint cimport uint64_t

from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tape.rules cimport Gradient
from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef enum:
    NO_SLOT = -1
    INLINE_SLOTS = 3

cdef struct SlotEntry:
    uint64_t identity  # 0 in an entry that is free
    Py_ssize_t slot


cdef class RecordedOp:
    cdef Op op
    cdef readonly Gradient gradient  # None if the op has no rule
    cdef Py_ssize_t input_count
    cdef Py_ssize_t* input_slots  # NO_SLOT for an input that gets no gradient
    cdef Py_ssize_t inline_slots[INLINE_SLOTS]
    cdef Py_ssize_t first_output  # the outputs take consecutive slots
    cdef readonly Py_ssize_t output_count
    cdef tuple arguments  # those of a joint rule, or a tuple of them for each input's rule
    cdef tuple broadcast_shapes  # None, or each input's shape where it is not the output's

    cdef object partial(self, Py_ssize_t index, object cotangent)
    cpdef list pull(self, object cotangent, list wanted)


cdef class Recording:
    cdef readonly bint snapshot
    # For a tracer's own tape, those around the trace: it watches what they track, once it meets it.
    cdef public list enclosing
    # From identities to slots: an open-addressed table, which is never more than half full.
    cdef SlotEntry* table
    cdef size_t table_size
    cdef Py_ssize_t slot_count
    cdef set watched_slots  # those that no recorded op computed
    cdef list nodes
    # This many of the first slots are for views that were made for this tape alone.
    cdef public Py_ssize_t private_slots
    # What other threads have done with its values. See escapes.pyx.
    cdef uint64_t serial
    cdef dict escapes  # by thread

    cdef int grow_table(self) except -1
    cdef Py_ssize_t add_slot(self, Tensor tensor) except -1
    cdef Py_ssize_t add_identity(self, uint64_t identity) except -1
    cdef Py_ssize_t find_identity(self, uint64_t identity) noexcept
    cdef Py_ssize_t find_slot(self, Tensor tensor) noexcept
    cdef bint is_stale(self, Tensor tensor) except -1
    cdef list escapes_on(self, Tensor tensor)
    cdef int admit(self, Tensor tensor) except -1
    cpdef bint tracks(self, Tensor tensor) except -1
    cpdef check_current(self, Tensor tensor)
    cpdef Py_ssize_t watch(self, Tensor tensor) except -1
