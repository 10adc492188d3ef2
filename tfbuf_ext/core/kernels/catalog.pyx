"""Looking ops up, and filling the registry with the built-in ones when it is first needed."""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport (
    atomic_load, atomic_load_pointer, atomic_store, atomic_store_pointer
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport UNKNOWN_NAME, fail
from tfbuf_ext.core.kernels.array.filling cimport register_filling_ops
from tfbuf_ext.core.kernels.array.gather cimport register_gather_ops
from tfbuf_ext.core.kernels.array.joining cimport register_joining_ops
from tfbuf_ext.core.kernels.array.reshaping cimport register_reshaping_ops
from tfbuf_ext.core.kernels.array.slicing cimport register_slicing_ops
from tfbuf_ext.core.kernels.control.graph_ops cimport register_graph_ops
from tfbuf_ext.core.kernels.math.elementwise_ops cimport register_elementwise_ops
from tfbuf_ext.core.kernels.math.fused_op cimport register_fused_op
from tfbuf_ext.core.kernels.math.matmul cimport register_matmul_ops
from tfbuf_ext.core.kernels.math.reduce cimport register_reduction_ops
from tfbuf_ext.core.kernels.math.scan cimport register_scan_ops
from tfbuf_ext.core.kernels.nn.softmax cimport register_softmax_ops
from tfbuf_ext.core.ops.definitions cimport finish_definitions
from tfbuf_ext.core.ops.flags cimport OP_UNTYPED
from tfbuf_ext.core.ops.op_spec cimport free_op
from tfbuf_ext.core.ops.registry cimport first_published_op, publish_ops, published_op
from tfbuf_ext.core.ops.staging cimport Stage, current_stage, stage_op, use_staged_op

cdef enum:
    HINT_COUNT = 1024

# What was last found by a name at each address. Most names are literals, so this spares the hash.
cdef OpDef* hints[HINT_COUNT]
cdef int64_t has_builtins
cdef pthread_mutex_t builtins_lock


cdef void register_families() noexcept nogil:
    register_elementwise_ops()
    register_filling_ops()
    register_fused_op()
    register_gather_ops()
    register_graph_ops()
    register_joining_ops()
    register_matmul_ops()
    register_reduction_ops()
    register_reshaping_ops()
    register_scan_ops()
    register_slicing_ops()
    register_softmax_ops()


cdef int define_builtins(TF_Status* status) noexcept nogil:
    """If memory runs out, the next call goes on from where this one stopped."""
    if atomic_load(&has_builtins):
        return 0
    lock(&builtins_lock)
    register_families()
    cdef int outcome = finish_definitions(status)
    atomic_store(&has_builtins, outcome == 0)
    unlock(&builtins_lock)
    return outcome


cdef int register_op(OpDef* op, TF_Status* status) noexcept nogil:
    cdef Stage* stage = current_stage()
    cdef int outcome = define_builtins(status)
    if outcome == 0:
        outcome = publish_ops(op, status) if stage == NULL else stage_op(stage, op, status)
    if outcome < 0:
        free_op(op)
    return outcome


cdef int look_for_op(const char* name, const OpDef** op, TF_Status* status) noexcept nogil:
    cdef OpDef** hint = &hints[<uintptr_t>name % HINT_COUNT]
    op[0] = <OpDef*>atomic_load_pointer(hint)
    if op[0] != NULL and strcmp(op[0].name, name) == 0:
        return 0
    op[0] = NULL
    if define_builtins(status) < 0:
        return -1
    op[0] = published_op(name)
    if op[0] != NULL:
        atomic_store_pointer(hint, <void*>op[0])
    else:
        op[0] = use_staged_op(name)
    return 0


cdef const OpDef* find_op(const char* name, TF_Status* status) noexcept nogil:
    cdef const OpDef* op
    if look_for_op(name, &op, status) < 0:
        return NULL
    if op == NULL or op.flags & OP_UNTYPED:
        fail(status, UNKNOWN_NAME, "no op named '%.200s' is registered", name)
        return NULL
    return op


cdef const OpDef* next_op(const OpDef* op) noexcept nogil:
    define_builtins(NULL)
    if op == NULL:
        return first_published_op()
    return <OpDef*>atomic_load_pointer(&op.next_in_order)
