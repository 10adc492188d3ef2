"""Holding a plugin's ops and kernels back until it has loaded without a failure."""

from libc.stdlib cimport free
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load
from tfbuf_ext.core.base.hash_table cimport first_in_bucket, hash_text, insert_link, take_links
from tfbuf_ext.core.base.status cimport keep_first_failure, move_status, new_zeroed
from tfbuf_ext.core.ops.op_spec cimport free_op
from tfbuf_ext.core.ops.registry cimport fail_op_exists, publish_ops, published_op

cdef extern from *:
    """
    static __thread void* thread_stage;
    """
    void* thread_stage

cdef int64_t unstaged


cdef Stage* current_stage() noexcept nogil:
    return <Stage*>thread_stage


cdef void set_current_stage(Stage* stage) noexcept nogil:
    global thread_stage
    thread_stage = stage


cdef OpDef* staged_op(const Stage* stage, const char* name) noexcept nogil:
    cdef PluginOp* entry = <PluginOp*>first_in_bucket(&stage.ops_by_name, hash_text(name))
    while entry != NULL and strcmp(entry.op.name, name) != 0:
        entry = <PluginOp*>entry.link.next
    return NULL if entry == NULL else entry.op


cdef const OpDef* use_staged_op(const char* name) noexcept nogil:
    cdef Stage* stage = current_stage()
    cdef const OpDef* op = NULL if stage == NULL else staged_op(stage, name)
    if op != NULL:
        stage.is_referred_to = True
    return op


cdef int stage_op(Stage* stage, OpDef* op, TF_Status* status) noexcept nogil:
    if staged_op(stage, op.name) != NULL or published_op(op.name) != NULL:
        return fail_op_exists(op.name, status)
    cdef PluginOp* entry = <PluginOp*>new_zeroed(sizeof(PluginOp), status)
    if entry == NULL:
        return -1
    entry.op = op
    entry.next = stage.ops
    stage.ops = entry
    insert_link(&stage.ops_by_name, &entry.link, hash_text(op.name))
    return 0


cdef void note_registration(TF_Status* outcome, TF_Status* status) noexcept nogil:
    cdef Stage* stage = current_stage()
    if stage != NULL:
        stage.registrations += 1
        keep_first_failure(&stage.failure, outcome)
    else:
        atomic_add(&unstaged, 1)
    move_status(status, outcome)


cdef int64_t unstaged_registrations() noexcept nogil:
    return atomic_load(&unstaged)


cdef int publish_staged_ops(Stage* stage) noexcept nogil:
    cdef OpDef* first = NULL
    cdef PluginOp* entry = stage.ops
    while entry != NULL:
        entry.op.next_in_order = first
        first = entry.op
        entry = entry.next
    if publish_ops(first, &stage.failure) < 0:
        return -1
    take_links(&stage.ops_by_name)
    return 0


cdef void discard_staged_ops(Stage* stage) noexcept nogil:
    cdef PluginOp* entry
    take_links(&stage.ops_by_name)
    while stage.ops != NULL:
        entry = stage.ops
        stage.ops = entry.next
        free_op(entry.op)
        free(entry)
