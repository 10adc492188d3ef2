# Where the registry keeps its ops. See op.pxd for the registry itself.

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
