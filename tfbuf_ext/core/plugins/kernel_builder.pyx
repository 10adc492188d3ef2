"""Registering a plugin's kernels, and choosing among them."""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport strcmp, strcpy, strlen

from tfbuf_ext.core.base.hash_table cimport first_in_bucket, hash_text, insert_link, take_links
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, CAUSE_TYPE, TF_Status, check_given, clear_status, fail, init_status, new_zeroed
)
from tfbuf_ext.core.base.types cimport TF_ALREADY_EXISTS, TF_NOT_FOUND, TF_DataType
from tfbuf_ext.core.kernels.catalog cimport look_for_op
from tfbuf_ext.core.ops.attr cimport ATTR_TYPE, AttrValue
from tfbuf_ext.core.ops.flags cimport OP_FROM_PLUGIN
from tfbuf_ext.core.ops.op cimport OpDef, find_attr
from tfbuf_ext.core.ops.staging cimport Stage, current_stage, note_registration, set_current_stage
from tfbuf_ext.core.tensor.dtype cimport dtype_name

# The kernel of highest priority among those seen so far that serve a call.
cdef struct Choice:
    const KernelBuilder* best
    bint is_tied

cdef HashTable published
cdef pthread_mutex_t published_lock


cdef inline char* op_name_of(const KernelBuilder* builder) noexcept nogil:
    return <char*>(builder + 1)


cdef public KernelBuilder* TF_NewKernelBuilder(
    const char* op_name, const char* device_name, Create create, Compute compute, Destroy destroy
) noexcept nogil:
    if op_name == NULL or device_name == NULL or compute == NULL:
        fail(NULL, BAD_VALUE, "a kernel needs an op name, a device name and a compute function")
        return NULL
    cdef size_t size = sizeof(KernelBuilder) + strlen(op_name) + 1
    cdef KernelBuilder* builder = <KernelBuilder*>new_zeroed(size, NULL)
    if builder != NULL:
        strcpy(op_name_of(builder), op_name)
        builder.create = create
        builder.compute = compute
        builder.destroy = destroy
        builder.is_for_host = strcmp(device_name, "CPU") == 0
    return builder


cdef public void TF_KernelBuilder_TypeConstraint(
    KernelBuilder* builder, const char* name, TF_DataType dtype, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(builder, "the builder", status) < 0 or check_given(name, "the name", status) < 0:
        return
    cdef size_t size = sizeof(Constraint) + strlen(name) + 1
    cdef Constraint* constraint = <Constraint*>new_zeroed(size, status)
    if constraint != NULL:
        constraint[0] = Constraint(builder.constraints, dtype)
        strcpy(<char*>(constraint + 1), name)
        builder.constraints = constraint


cdef public void TF_KernelBuilder_Priority(KernelBuilder* builder, int32_t priority) noexcept nogil:
    if check_given(builder, "the builder", NULL) == 0:
        builder.priority = priority


cdef public void TF_KernelBuilder_Label(KernelBuilder* builder, const char* label) noexcept nogil:
    if check_given(builder, "the builder", NULL) == 0:
        builder.has_label = label != NULL and label[0] != 0


cdef public void TF_KernelBuilder_HostMemory(
    KernelBuilder* builder, const char* arg
) noexcept nogil:
    check_given(builder, "the builder", NULL)


cdef public void TF_DeleteKernelBuilder(KernelBuilder* builder) noexcept nogil:
    cdef Constraint* constraint
    while builder != NULL and builder.constraints != NULL:
        constraint = builder.constraints
        builder.constraints = constraint.next
        free(constraint)
    free(builder)


cdef int check_builder(const KernelBuilder* builder, TF_Status* status) noexcept nogil:
    cdef const OpDef* op
    if check_given(builder, "the kernel builder", status) < 0:
        return -1
    cdef Stage* stage = current_stage()
    # Only the published ops matter here, and finding a staged one would count as a use of it.
    set_current_stage(NULL)
    cdef int outcome = look_for_op(op_name_of(builder), &op, status)
    set_current_stage(stage)
    if outcome < 0:
        return -1
    if op != NULL and not op.flags & OP_FROM_PLUGIN and builder.is_for_host:
        return fail(status, TF_ALREADY_EXISTS, "%s has a kernel that cannot be replaced", op.name)
    return 0


cdef void publish(KernelBuilder* builder) noexcept nogil:
    lock(&published_lock)
    insert_link(&published, &builder.link, hash_text(op_name_of(builder)))
    unlock(&published_lock)


cdef public void TF_RegisterKernelBuilder(
    const char* kernel_name, KernelBuilder* builder, TF_Status* status
) noexcept nogil:
    cdef TF_Status outcome
    init_status(&outcome)
    if check_builder(builder, &outcome) < 0:
        TF_DeleteKernelBuilder(builder)
    elif current_stage() != NULL:
        insert_link(&current_stage().kernels, &builder.link, hash_text(op_name_of(builder)))
    else:
        publish(builder)
    note_registration(&outcome, status)


cdef void publish_kernels(HashTable* staged) noexcept nogil:
    cdef Link* link = take_links(staged)
    cdef KernelBuilder* builder
    while link != NULL:
        builder = <KernelBuilder*>link
        link = link.next
        publish(builder)


cdef void delete_kernels(HashTable* staged) noexcept nogil:
    cdef Link* link = take_links(staged)
    cdef KernelBuilder* builder
    while link != NULL:
        builder = <KernelBuilder*>link
        link = link.next
        TF_DeleteKernelBuilder(builder)


cdef bint satisfies(const Call* call, const Constraint* constraint) noexcept nogil:
    cdef int attr = find_attr(call.op, <const char*>(constraint + 1))
    cdef int64_t index
    if attr < 0 or call.attrs[attr].kind != ATTR_TYPE:
        return False
    cdef const AttrValue* value = &call.attrs[attr]
    if not value.is_list:
        return value.integer == constraint.dtype
    for index in range(value.count):
        if value.ints[index] != constraint.dtype:
            return False
    return True


cdef bint serves(const KernelBuilder* kernel, const Call* call) noexcept nogil:
    if not kernel.is_for_host or kernel.has_label or strcmp(op_name_of(kernel), call.op.name) != 0:
        return False
    cdef const Constraint* constraint = kernel.constraints
    while constraint != NULL and satisfies(call, constraint):
        constraint = constraint.next
    return constraint == NULL


cdef void fail_without_kernel(const Call* call) noexcept nogil:
    cdef char types[256]
    cdef size_t used
    cdef int index
    types[0] = 0
    for index in range(call.op.attr_count):
        if call.attrs[index].kind == ATTR_TYPE and not call.attrs[index].is_list:
            used = strlen(types)
            snprintf(
                types + used, sizeof(types) - used, " for %s=%s", call.op.attrs[index].name,
                dtype_name(call.attrs[index].integer)
            )
    fail(call.status, TF_NOT_FOUND + 256 * CAUSE_TYPE, "no CPU kernel is registered%s", types)


cdef void consider(Choice* choice, const HashTable* kernels, const Call* call) noexcept nogil:
    cdef const Link* link = first_in_bucket(kernels, hash_text(call.op.name))
    cdef const KernelBuilder* kernel
    while link != NULL:
        kernel = <const KernelBuilder*>link
        link = link.next
        if not serves(kernel, call):
            continue
        if choice.best == NULL or kernel.priority > choice.best.priority:
            choice[0] = Choice(kernel, False)
        elif kernel.priority == choice.best.priority:
            choice.is_tied = True


cdef const KernelBuilder* choose_kernel(const Call* call) noexcept nogil:
    cdef Choice choice = Choice(NULL, False)
    cdef Stage* stage = current_stage()
    if stage != NULL:
        consider(&choice, &stage.kernels, call)
        stage.is_referred_to |= choice.best != NULL
    lock(&published_lock)
    consider(&choice, &published, call)
    unlock(&published_lock)
    if choice.is_tied:
        fail(call.status, BAD_VALUE, "more than one kernel of the same priority fits the call")
        return NULL
    if choice.best == NULL:
        fail_without_kernel(call)
    return choice.best
