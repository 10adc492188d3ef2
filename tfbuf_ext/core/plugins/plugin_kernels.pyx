"""Running a plugin's op: its shape function, its cached kernel, and a check of what that made."""

from libc.stdint cimport uintptr_t
from libc.stdlib cimport bsearch, free, malloc, qsort

from tfbuf_ext.core.base.status cimport fail, init_status, move_status
from tfbuf_ext.core.base.types cimport TF_FLOAT, TF_INTERNAL, TF_OK
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.ops.attr cimport ATTR_INT, AttrValue, list_attr
from tfbuf_ext.core.ops.kernel_cache cimport (
    Instance, KernelKey, add_instance, find_instance, new_instance, release_instance
)
from tfbuf_ext.core.plugins.kernel_builder cimport KernelBuilder, choose_kernel
from tfbuf_ext.core.plugins.shape_api cimport (
    Inference, check_output_shapes, clear_inference, infer_output_shapes
)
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
    cdef Context* context = <Context*>call.context
    cdef KernelCache* cache = &python_kernels if context == NULL else &context.kernels
    return Home(cache, KernelKey(call.op, &call.attrs[0], call.op.attr_count), False)


cdef Instance* create_instance(const Call* call, const Home* home) noexcept nogil:
    cdef const KernelBuilder* builder = choose_kernel(call)
    cdef Construction construction = Construction(call, call.status)
    if builder == NULL:
        return NULL
    cdef Instance* instance = new_instance(&home.key, home.has_writable_tensors, call.status)
    if instance == NULL:
        return NULL
    instance.builder = builder
    if builder.create != NULL:
        instance.state = builder.create(&construction)
    if call.status.code != TF_OK:
        release_instance(instance)
        return NULL
    return add_instance(home.cache, instance)


cdef int fail_missing_output(TF_Status* status, int index) noexcept nogil:
    return fail(
        status, TF_INTERNAL,
        "the kernel did not set output %d: it must set each output, with the dtype that the op "
        "declares, or report a failure", index
    )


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
    cdef bint has_shape_function = call.op.state != NULL
    init_status(&failure)
    call.status = &failure
    if has_shape_function:
        infer_output_shapes(&inference, call)
    if failure.code == TF_OK:
        compute(call, home)
    if has_shape_function:
        if failure.code == TF_OK:
            check_output_shapes(&inference)
        clear_inference(&inference)
    call.status = callers
    if failure.code != TF_OK:
        move_status(callers, &failure)
        return -1
    expose_kept_outputs(call)
    return 0


cdef int run_plugin(Call* call) noexcept nogil:
    cdef bint is_from_python = call.context == NULL
    cdef Home home = shared_home(call)
    home.has_writable_tensors = is_from_python  # C's setters copy them
    if run_in(call, &home) < 0:
        return -1
    return require_outputs(call) if is_from_python else fill_missing_outputs(call)


cdef int run_plugin_step(
    Call* call, KernelCache* node_kernels, const int64_t* path, int path_length
) noexcept nogil:
    cdef AttrValue place = list_attr(ATTR_INT, path, path_length)
    cdef Home home = shared_home(call)
    if node_kernels != NULL and call.op.is_stateful:
        home = Home(node_kernels, KernelKey(call.op, &place, 1), False)
    return run_in(call, &home)
