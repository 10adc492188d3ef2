"""The registry of ops, which fills itself with the built-in ones when it is first needed."""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport (
    atomic_load, atomic_load_pointer, atomic_store, atomic_store_pointer
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport UNKNOWN_NAME, fail, move_status
from tfbuf_ext.core.base.types cimport TF_OK
from tfbuf_ext.core.kernels.catalog cimport register_builtin_ops
from tfbuf_ext.core.ops.op_spec cimport free_op, parse_op
from tfbuf_ext.core.ops.op_table cimport first_published_op, publish_ops, published_op
from tfbuf_ext.core.ops.staging cimport use_staged_op

cdef enum:
    HINT_COUNT = 1024

# What was last found by a name at each address. Most names are literals, so this spares the hash.
cdef OpDef* hints[HINT_COUNT]
cdef int64_t has_builtins
cdef pthread_mutex_t builtins_lock
cdef TF_Status builtins_failure


cdef int publish(OpDef* op, TF_Status* status) noexcept nogil:
    if publish_ops(op, status) == 0:
        return 0
    free_op(op)
    return -1


cdef void define_op(
    const char* name, const char* inputs, const char* outputs, const char* attrs, Kernel kernel,
    int variant
) noexcept nogil:
    if builtins_failure.code != TF_OK or published_op(name) != NULL:
        return
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, &builtins_failure)
    if op != NULL:
        op.kernel = kernel
        op.variant = variant
        publish(op, &builtins_failure)


cdef int define_builtins(TF_Status* status) noexcept nogil:
    """If memory runs out, the next call goes on from where this one stopped."""
    if atomic_load(&has_builtins):
        return 0
    lock(&builtins_lock)
    register_builtin_ops()
    cdef bint is_complete = builtins_failure.code == TF_OK
    atomic_store(&has_builtins, is_complete)
    if not is_complete:
        move_status(status, &builtins_failure)
    unlock(&builtins_lock)
    return 0 if is_complete else -1


cdef int register_op(OpDef* op, TF_Status* status) noexcept nogil:
    if define_builtins(status) < 0:
        free_op(op)
        return -1
    return publish(op, status)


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
    if look_for_op(name, &op, status) == 0 and op == NULL:
        fail(status, UNKNOWN_NAME, "no op named '%.200s' is registered", name)
    return op


cdef const OpDef* next_op(const OpDef* op) noexcept nogil:
    define_builtins(NULL)
    if op == NULL:
        return first_published_op()
    return <OpDef*>atomic_load_pointer(&op.next_in_order)


cdef int find_attr(const OpDef* op, const char* name) noexcept nogil:
    cdef int index
    for index in range(op.attr_count):
        if strcmp(op.attrs[index].name, name) == 0:
            return index
    return -1
