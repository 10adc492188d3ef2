"""Running a plugin's op: its shape function, its cached kernel, and a check of what that made."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free

from tfbuf_ext.core.attr cimport AttrValue, clear_attr, copy_attr, same_attr
from tfbuf_ext.core.builtins cimport atomic_add
from tfbuf_ext.core.handle cimport Handle, allocate_handle, is_sole_holder
from tfbuf_ext.core.kernel_builder cimport KernelBuilder, choose_kernel
from tfbuf_ext.core.locks cimport lock, unlock
from tfbuf_ext.core.op cimport MAX_ATTRS, OpDef
from tfbuf_ext.core.pthread cimport pthread_mutex_t
from tfbuf_ext.core.shape_inference cimport Shape, check_output_shapes, infer_output_shapes
from tfbuf_ext.core.status cimport init_status, move_status, new_zeroed
from tfbuf_ext.core.types cimport TF_FLOAT, TF_OK

cdef enum:
    # An attr that differs in every call would otherwise fill memory with kernels.
    MAX_STATELESS_INSTANCES = 1024

# A kernel that has been created for one context and set of attrs.
cdef struct Instance:
    Instance* next
    int64_t references  # the cache's, and one for each call that is using it
    const OpDef* op
    const void* context
    const KernelBuilder* kernel  # NULL until `create` has run
    void* state
    AttrValue attrs[MAX_ATTRS]

# Most recently used first. No code of a plugin's runs under the lock.
cdef Instance* cache
cdef pthread_mutex_t cache_lock


cdef void release_instance(Instance* instance) noexcept nogil:
    cdef int index
    if instance == NULL or atomic_add(&instance.references, -1) > 0:
        return
    if instance.kernel != NULL and instance.kernel.destroy != NULL:
        instance.kernel.destroy(instance.state)
    for index in range(instance.op.attr_count):
        clear_attr(&instance.attrs[index])
    free(instance)


cdef bint matches(const Instance* instance, const Call* call) noexcept nogil:
    cdef int index
    if instance.op != call.op or instance.context != call.context:
        return False
    for index in range(call.op.attr_count):
        if not same_attr(&instance.attrs[index], &call.attrs[index]):
            return False
    return True


cdef Instance* unlink(Instance** slot) noexcept nogil:
    cdef Instance* instance = slot[0]
    slot[0] = instance.next
    return instance


cdef Instance* find_or_add(const Call* call, Instance* fresh) noexcept nogil:
    """Consumes `fresh`, which may be NULL, and caches it unless another thread was first."""
    global cache
    cdef Instance** slot = &cache
    cdef Instance** oldest = NULL
    cdef Instance* spare = NULL
    cdef Instance* instance = fresh
    cdef int stateless = 0
    lock(&cache_lock)
    while slot[0] != NULL and not matches(slot[0], call):
        if not slot[0].op.is_stateful:
            stateless += 1
            oldest = slot
        slot = &slot[0].next
    if slot[0] != NULL:
        instance = unlink(slot)
        spare = fresh
    elif fresh != NULL and stateless >= MAX_STATELESS_INSTANCES:
        spare = unlink(oldest)
    if instance != NULL:
        instance.next = cache
        cache = instance
        atomic_add(&instance.references, 1)
    unlock(&cache_lock)
    release_instance(spare)
    return instance


cdef Instance* create_instance(const Call* call) noexcept nogil:
    cdef const KernelBuilder* kernel = choose_kernel(call)
    cdef Construction construction = Construction(call, call.status)
    cdef int index
    if kernel == NULL:
        return NULL
    cdef Instance* instance = <Instance*>new_zeroed(sizeof(Instance), call.status)
    if instance == NULL:
        return NULL
    instance.references = 1
    instance.op = call.op
    instance.context = call.context
    for index in range(call.op.attr_count):
        copy_attr(&instance.attrs[index], &call.attrs[index], call.status)
    if call.status.code == TF_OK:
        instance.kernel = kernel
        if kernel.create != NULL:
            instance.state = kernel.create(&construction)
    if call.status.code != TF_OK:
        release_instance(instance)
        return NULL
    return find_or_add(call, instance)


cdef void compute(Call* call) noexcept nogil:
    cdef KernelContext context = KernelContext(call, call.status)
    cdef Instance* instance = find_or_add(call, NULL)
    if instance == NULL:
        instance = create_instance(call)
    if instance != NULL:
        instance.kernel.compute(instance.state, &context)
        release_instance(instance)


cdef void fill_missing_outputs(Call* call) noexcept nogil:
    """As TensorFlow does."""
    cdef int64_t empty = 0
    cdef int index
    for index in range(call.output_count):
        if call.outputs[index] == NULL:
            call.outputs[index] = allocate_handle(TF_FLOAT, &empty, 1, call.status)


cdef bint shares_an_input(const Call* call, const Handle* output) noexcept nogil:
    cdef int index
    for index in range(call.input_count):
        if call.inputs[index].storage == output.storage:
            return True
    return False


cdef void expose_kept_outputs(Call* call) noexcept nogil:
    """A kernel that holds on to an output, as its state, can write to it behind a tape's back."""
    cdef Handle* output
    cdef int index
    for index in range(call.output_count):
        output = call.outputs[index]
        if output != NULL and not is_sole_holder(output) and not shares_an_input(call, output):
            output.storage.exposed = True


cdef int run_plugin(Call* call) noexcept nogil:
    # The plugin's verdict is read from a status, and the caller's may be NULL or stale.
    cdef TF_Status* callers = call.status
    cdef TF_Status failure
    cdef Shape* expected = NULL
    init_status(&failure)
    call.status = &failure
    if call.op.state != NULL:
        expected = infer_output_shapes(call)
    if failure.code == TF_OK:
        compute(call)
    if failure.code == TF_OK and expected != NULL:
        check_output_shapes(call, expected)
    if failure.code == TF_OK:
        expose_kept_outputs(call)
        fill_missing_outputs(call)
    free(expected)
    call.status = callers
    if failure.code == TF_OK:
        return 0
    move_status(callers, &failure)
    return -1


cdef void forget_kernels(const void* context) noexcept nogil:
    cdef Instance** slot = &cache
    cdef Instance* forgotten = NULL
    cdef Instance* instance
    lock(&cache_lock)
    while slot[0] != NULL:
        if slot[0].context == context:
            instance = unlink(slot)
            instance.next = forgotten
            forgotten = instance
        else:
            slot = &slot[0].next
    unlock(&cache_lock)
    while forgotten != NULL:
        release_instance(unlink(&forgotten))
