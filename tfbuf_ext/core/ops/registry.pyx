"""A hash table of ops from which none is ever removed, so that readers need no lock."""

from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport calloc
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport (
    atomic_load, atomic_load_pointer, atomic_store, atomic_store_pointer
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport fail
from tfbuf_ext.core.base.types cimport TF_ALREADY_EXISTS

cdef enum:
    FIRST_CAPACITY = 1024

# One that has been outgrown is kept, since a reader may still be in it.
cdef struct Buckets:
    Buckets* outgrown
    int64_t is_outgrown
    size_t doublings  # of FIRST_CAPACITY
    OpDef* heads[FIRST_CAPACITY]  # and as many more as the capacity says

cdef Buckets first_buckets
cdef Buckets* grown_buckets  # or NULL
cdef size_t op_count
cdef OpDef* first_op
cdef OpDef* last_op
cdef pthread_mutex_t writers


cdef inline Buckets* current_buckets() noexcept nogil:
    cdef Buckets* buckets = <Buckets*>atomic_load_pointer(&grown_buckets)
    return &first_buckets if buckets == NULL else buckets


cdef inline size_t capacity_of(const Buckets* buckets) noexcept nogil:
    return <size_t>FIRST_CAPACITY << buckets.doublings


cdef inline OpDef** head_for(Buckets* buckets, const char* name) noexcept nogil:
    cdef uint32_t mixed = 0
    while name[0] != 0:
        mixed = mixed * 31 + <unsigned char>name[0]
        name += 1
    return <OpDef**>buckets.heads + (mixed & (capacity_of(buckets) - 1))


cdef inline OpDef* search(Buckets* buckets, const char* name) noexcept nogil:
    cdef OpDef* op = <OpDef*>atomic_load_pointer(head_for(buckets, name))
    while op != NULL and strcmp(op.name, name) != 0:
        op = <OpDef*>atomic_load_pointer(&op.next_in_bucket)
    return op


cdef OpDef* published_op(const char* name) noexcept nogil:
    cdef Buckets* buckets = current_buckets()
    cdef OpDef* op = search(buckets, name)
    if op == NULL and atomic_load(&buckets.is_outgrown):
        # The ops were being moved, which can lead a search into the wrong bucket.
        lock(&writers)
        op = search(current_buckets(), name)
        unlock(&writers)
    return op


cdef OpDef* first_published_op() noexcept nogil:
    return <OpDef*>atomic_load_pointer(&first_op)


cdef inline void push(Buckets* buckets, OpDef* op) noexcept nogil:
    cdef OpDef** head = head_for(buckets, op.name)
    atomic_store_pointer(&op.next_in_bucket, head[0])
    atomic_store_pointer(head, op)


cdef void grow() noexcept nogil:
    """Without the memory, the buckets just get longer."""
    cdef Buckets* old = current_buckets()
    cdef size_t more_heads = 2 * capacity_of(old) - FIRST_CAPACITY
    cdef Buckets* new = <Buckets*>calloc(1, sizeof(Buckets) + more_heads * sizeof(OpDef*))
    cdef OpDef* op = first_op
    if new == NULL:
        return
    new.outgrown = old
    new.doublings = old.doublings + 1
    atomic_store(&old.is_outgrown, True)
    while op != NULL:
        push(new, op)
        op = op.next_in_order
    atomic_store_pointer(&grown_buckets, new)


cdef void publish(OpDef* op) noexcept nogil:
    global last_op, op_count
    if op_count >= capacity_of(current_buckets()):
        grow()
    op.next_in_order = NULL
    push(current_buckets(), op)
    atomic_store_pointer(&first_op if last_op == NULL else &last_op.next_in_order, op)
    last_op = op
    op_count += 1


cdef int fail_op_exists(const char* name, TF_Status* status) noexcept nogil:
    return fail(status, TF_ALREADY_EXISTS, "an op named %.200s is already registered", name)


cdef int publish_ops(OpDef* first, TF_Status* status) noexcept nogil:
    cdef OpDef* taken = first
    cdef OpDef* op
    lock(&writers)
    while taken != NULL and search(current_buckets(), taken.name) == NULL:
        taken = taken.next_in_order
    while taken == NULL and first != NULL:
        op = first
        first = op.next_in_order
        publish(op)
    unlock(&writers)
    return 0 if taken == NULL else fail_op_exists(taken.name, status)
