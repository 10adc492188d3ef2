"""The registry: a hash table that only grows, so that readers need no lock."""

from libc.stdint cimport uint32_t
from libc.stdio cimport fprintf, stderr
from libc.string cimport strcmp

from tfbuf_ext.core.builtins cimport atomic_load_pointer, atomic_store_pointer
from tfbuf_ext.core.locks cimport lock, unlock
from tfbuf_ext.core.op_spec cimport free_op, parse_op
from tfbuf_ext.core.pthread cimport pthread_mutex_t, pthread_once, pthread_once_t
from tfbuf_ext.core.status cimport UNKNOWN_NAME, TF_Message, clear_status, fail, init_status
from tfbuf_ext.core.types cimport TF_ALREADY_EXISTS
from tfbuf_ext.kernels.catalog cimport register_builtin_ops

cdef enum:
    BUCKET_COUNT = 512

cdef OpDef* buckets[BUCKET_COUNT]
cdef OpDef* first_op
cdef OpDef* last_op
cdef pthread_mutex_t writers
cdef pthread_once_t builtins_once


cdef inline OpDef** bucket_of(const char* name) noexcept nogil:
    cdef uint32_t mixed = 0
    while name[0] != 0:
        mixed = mixed * 31 + <unsigned char>name[0]
        name += 1
    return &buckets[mixed % BUCKET_COUNT]


cdef inline OpDef* look_up(const char* name) noexcept nogil:
    cdef OpDef* op = <OpDef*>atomic_load_pointer(bucket_of(name))
    while op != NULL and strcmp(op.name, name) != 0:
        op = op.next_in_bucket
    return op


cdef int publish(OpDef* op, TF_Status* status) noexcept nogil:
    global last_op
    cdef OpDef** bucket = bucket_of(op.name)
    lock(&writers)
    cdef bint is_new = look_up(op.name) == NULL
    if is_new:
        op.next_in_bucket = bucket[0]
        atomic_store_pointer(bucket, op)
        atomic_store_pointer(&first_op if last_op == NULL else &last_op.next_in_order, op)
        last_op = op
    unlock(&writers)
    if is_new:
        return 0
    fail(status, TF_ALREADY_EXISTS, "an op named %s is already registered", op.name)
    free_op(op)
    return -1


cdef void define_op(
    const char* name, const char* inputs, const char* outputs, const char* attrs, Kernel kernel,
    int variant
) noexcept nogil:
    cdef TF_Status status
    init_status(&status)
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, &status)
    if op != NULL:
        op.kernel = kernel
        op.variant = variant
    if op == NULL or publish(op, &status) < 0:
        fprintf(stderr, "tfbuf: a built-in op is unavailable: %s\n", TF_Message(&status))
        clear_status(&status)


cdef int register_op(OpDef* op, TF_Status* status) noexcept nogil:
    pthread_once(&builtins_once, register_builtin_ops)
    return publish(op, status)


cdef const OpDef* find_op(const char* name, TF_Status* status) noexcept nogil:
    pthread_once(&builtins_once, register_builtin_ops)
    cdef const OpDef* op = look_up(name)
    if op == NULL:
        fail(status, UNKNOWN_NAME, "no op named '%s' is registered", name)
    return op


cdef const OpDef* next_op(const OpDef* op) noexcept nogil:
    pthread_once(&builtins_once, register_builtin_ops)
    if op == NULL:
        return <OpDef*>atomic_load_pointer(&first_op)
    return <OpDef*>atomic_load_pointer(&op.next_in_order)


cdef int find_attr(const OpDef* op, const char* name) noexcept nogil:
    cdef int index
    for index in range(op.attr_count):
        if strcmp(op.attrs[index].name, name) == 0:
            return index
    return -1
