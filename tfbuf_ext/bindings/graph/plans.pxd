cimport cython

from tfbuf_ext.core.runtime.plan cimport Plan as CorePlan


@cython.final
cdef class Plan:
    cdef CorePlan* core
    cdef list payloads  # see Graph
    cdef bint keeps_gil

    cpdef list run(self, object inputs, object journal=*)


# Consumes `core`.
cdef Plan wrap_plan(CorePlan* core, list payloads)
