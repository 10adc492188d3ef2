# The one registry of ops: built-in ones, those of plugins, and those written in Python.
# Callers look ops up through kernels/catalog.pxd, which defines the built-in ones first.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport OpDef

cdef extern nogil:
    # NULL if there is none.
    OpDef* published_op "tfbuf_published_op"(const char* name) noexcept
    OpDef* first_published_op "tfbuf_first_published_op"() noexcept
    # Publishes a list of ops that `next_in_order` links, with distinct names. If one name is taken
    # it publishes none, and they are still the caller's.
    int publish_ops "tfbuf_publish_ops"(OpDef* first, TF_Status* status) noexcept
    int fail_op_exists "tfbuf_fail_op_exists"(const char* name, TF_Status* status) noexcept
