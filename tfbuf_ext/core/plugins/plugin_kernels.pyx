"""Running a plugin's op: its shape function, its cached kernel, and a check of what that made."""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport bsearch, free, malloc, qsort

from tfbuf_ext.core.base.status cimport TF_Status, init_status, move_status
from tfbuf_ext.core.base.types cimport TF_FLOAT, TF_OK
from tfbuf_ext.core.ops.attr cimport ATTR_INT, AttrValue, list_attr
from tfbuf_ext.core.ops.call cimport fail_missing_output
from tfbuf_ext.core.ops.flags cimport OP_STATEFUL
from tfbuf_ext.core.ops.kernel_cache cimport (
    Instance, KernelCache, KernelKey, add_instance, find_instance, new_instance, release_instance
)
from tfbuf_ext.core.ops.op cimport Inference
from tfbuf_ext.core.ops.shape_function cimport check_output_shapes, clear_inference, infer_shapes
from tfbuf_ext.core.plugins.callbacks cimport ArgPlace, Construction, KernelContext
from tfbuf_ext.core.plugins.kernel_builder cimport KernelBuilder, choose_kernel
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, is_sole_holder

cdef enum:
    FEW_INPUTS = 16

# Where a call finds its kernel, or keeps it once it is created.
cdef struct Home:
    KernelCache* cache
    KernelKey key
    bint has_writable_tensors

cdef KernelCache python_kernels  # Python's calls have no context


cdef inline Home shared_home(const Call* call) noexcept nogil:
    """That of all the calls with this context, op and attrs."""
    cdef KernelCache* cache = <KernelCache*>call.kernel_cache
    if cache == NULL:
        cache = &python_kernels
    return Home(cache, KernelKey(call.op, call.attrs, call.op.attr_count), False)


cdef Instance* create_instance(const Call* call, const Home* home) noexcept nogil:
    cdef const KernelBuilder* builder = choose_kernel(call)
    cdef Construction construction = Construction(call, call.status)
    if builder == NULL:
        return NULL
    cdef Instance* instance = new_instance(&home.key, home.has_writable_tensors, call.status)
    if instance == NULL:
        return NULL
    instance.builder = builder
    instance.destroy = builder.destroy
    if builder.create != NULL:
        instance.state = builder.create(&construction)
    if call.status.code != TF_OK:
        release_instance(instance)
        return NULL
    return add_instance(home.cache, instance)


cdef int require_outputs(const Call* call) noexcept nogil:
    cdef int index
    for index in range(call.output_count):
        if call.outputs[index] == NULL:
            return fail_missing_output(call.status, index)
    return 0


cdef void compute(Call* call, const Home* home) noexcept nogil:
    cdef KernelContext context = KernelContext(
        call, call.status, ArgPlace(0, 0), ArgPlace(0, 0), False
    )
    cdef Instance* instance = find_instance(home.cache, &home.key)
    if instance == NULL:
        instance = create_instance(call, home)
    if instance == NULL:
        return
    (<const KernelBuilder*>instance.builder).compute(instance.state, &context)
    release_instance(instance)
    if context.was_refused_an_output and call.status.code == TF_OK:
        require_outputs(call)


cdef int fill_missing_outputs(Call* call) noexcept nogil:
    """As TensorFlow's TFE_Execute does."""
    cdef int64_t empty = 0
    cdef int index
    for index in range(call.output_count):
        if call.outputs[index] == NULL:
            call.outputs[index] = allocate_handle(TF_FLOAT, &empty, 1, call.status)
            if call.outputs[index] == NULL:
                return -1
    return 0


cdef int compare_addresses(const void* first, const void* second) noexcept nogil:
    cdef uintptr_t one = (<const uintptr_t*>first)[0]
    cdef uintptr_t other = (<const uintptr_t*>second)[0]
    return (one > other) - (one < other)


cdef uintptr_t* sorted_storages(const Call* call) noexcept nogil:
    """Those of the inputs, or NULL if memory is short."""
    cdef uintptr_t* storages = <uintptr_t*>malloc(call.input_count * sizeof(uintptr_t))
    cdef int index
    if storages != NULL:
        for index in range(call.input_count):
            storages[index] = <uintptr_t>call.inputs[index].storage
        qsort(storages, call.input_count, sizeof(uintptr_t), compare_addresses)
    return storages


cdef bint shares_an_input(
    const Call* call, const Handle* output, const uintptr_t* storages
) noexcept nogil:
    """`storages` is from sorted_storages, or NULL."""
    cdef uintptr_t wanted = <uintptr_t>output.storage
    cdef int index
    if storages != NULL:
        return bsearch(
            &wanted, storages, call.input_count, sizeof(uintptr_t), compare_addresses
        ) != NULL
    for index in range(call.input_count):
        if call.inputs[index].storage == output.storage:
            return True
    return False


cdef void expose_kept_outputs(Call* call) noexcept nogil:
    """A kernel that holds on to an output, as its state, can write to it behind a tape's back."""
    cdef uintptr_t* storages = NULL
    cdef Handle* output
    cdef int index
    if min(call.input_count, call.output_count) > FEW_INPUTS:
        storages = sorted_storages(call)
    for index in range(call.output_count):
        output = call.outputs[index]
        if output == NULL or is_sole_holder(output):
            continue
        if not shares_an_input(call, output, storages):
            output.storage.exposed = True
    free(storages)


cdef int run_in(Call* call, const Home* home) noexcept nogil:
    # The plugin's verdict is read from a status, and the caller's may be NULL or stale.
    cdef TF_Status* callers = call.status
    cdef TF_Status failure
    cdef Inference inference
    init_status(&failure)
    call.status = &failure
    if infer_shapes(&inference, call) == 0:
        compute(call, home)
    if failure.code == TF_OK:
        check_output_shapes(&inference)
    clear_inference(&inference)
    call.status = callers
    if failure.code != TF_OK:
        move_status(callers, &failure)
        return -1
    expose_kept_outputs(call)
    return 0


cdef int run_as_step(Call* call) noexcept nogil:
    """A stateful op in a function has a kernel for each path of calls that leads to its node."""
    cdef AttrValue place = list_attr(ATTR_INT, call.run.path, call.run.depth + 1)
    cdef Home home = shared_home(call)
    if call.run.node_kernels != NULL and call.op.flags & OP_STATEFUL:
        home = Home(<KernelCache*>call.run.node_kernels, KernelKey(call.op, &place, 1), False)
    return run_in(call, &home)


cdef int run_plugin(Call* call) noexcept nogil:
    if call.run != NULL:
        return run_as_step(call)
    cdef bint is_from_python = call.kernel_cache == NULL
    cdef Home home = shared_home(call)
    home.has_writable_tensors = is_from_python  # C's setters copy them
    if run_in(call, &home) < 0:
        return -1
    return require_outputs(call) if is_from_python else fill_missing_outputs(call)
