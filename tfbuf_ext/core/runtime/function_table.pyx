"""Adding, finding and removing the functions of a context."""

from libc.stdlib cimport free
from libc.string cimport memcmp

from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load
from tfbuf_ext.core.base.hash_table cimport (
    Link, hash_text, insert_link, next_link, remove_link, take_links
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.status cimport BAD_VALUE, UNKNOWN_NAME, fail, new_zeroed
from tfbuf_ext.core.graph.graph cimport retain_graph
from tfbuf_ext.core.kernels.catalog cimport find_op, look_for_op
from tfbuf_ext.core.ops.flags cimport OP_UNTYPED
from tfbuf_ext.core.ops.kernel_cache cimport release_instances, take_instances
from tfbuf_ext.core.runtime.compiling cimport (
    Compiled, Registered, compile_function, drop_compiled, find_registered, free_compiled
)
from tfbuf_ext.core.runtime.executed_ops cimport (
    clear_executed_ops, mark_executed_ops, write_marked_ops
)
from tfbuf_ext.core.runtime.plan cimport retain_plan


cdef inline Registered* next_entry(
    const FunctionTable* table, const Registered* entry
) noexcept nogil:
    return <Registered*>next_link(&table.registered, <const Link*>entry)


cdef bint same_function(const Function* first, const Function* second) noexcept nogil:
    return first == second or (
        first.serialised.left == second.serialised.left
        and memcmp(first.serialised.next, second.serialised.next, first.serialised.left) == 0
    )


cdef int add_entry(FunctionTable* table, Function* function, TF_Status* status) noexcept nogil:
    cdef const char* name = function.signature.name
    cdef Registered* entry = find_registered(&table.registered, name)
    if entry != NULL:
        if not same_function(entry.function, function):
            return fail(status, BAD_VALUE, "another function is already named '%.200s'", name)
        entry.registrations += 1
        return 0
    entry = <Registered*>new_zeroed(sizeof(Registered), status)
    if entry == NULL:
        return -1
    entry.function = function
    entry.registrations = 1
    insert_link(&table.registered, &entry.link, hash_text(name))
    atomic_add(&function.references, 1)
    return 0


cdef int add_function(FunctionTable* table, Function* function, TF_Status* status) noexcept nogil:
    cdef const OpDef* namesake
    if look_for_op(function.signature.name, &namesake, status) < 0:
        return -1
    if namesake != NULL and not namesake.flags & OP_UNTYPED:
        return fail(status, BAD_VALUE, "an op is already named '%.200s'", namesake.name)
    lock(&table.lock)
    cdef int outcome = add_entry(table, function, status)
    unlock(&table.lock)
    return outcome


cdef void mark_if_run(FunctionTable* table, const Compiled* compiled) noexcept nogil:
    if compiled != NULL and atomic_load(&compiled.plan.has_run):
        mark_executed_ops(&table.executed, compiled.graph)


cdef int remove_entry(
    FunctionTable* table, const char* name, Compiled** dropped, TF_Status* status
) noexcept nogil:
    cdef Registered* entry = find_registered(&table.registered, name)
    if entry == NULL:
        return fail(status, BAD_VALUE, "no function named '%.200s' is registered", name)
    entry.registrations -= 1
    if entry.registrations > 0:
        return 0
    drop_compiled(entry, dropped)
    cdef const Compiled* compiled = dropped[0]
    while compiled != NULL:
        mark_if_run(table, compiled)
        compiled = compiled.next_dropped
    remove_link(&table.registered, &entry.link)
    release_function(entry.function)
    free(entry)
    return 0


cdef int remove_function(FunctionTable* table, const char* name, TF_Status* status) noexcept nogil:
    cdef Compiled* dropped = NULL
    lock(&table.lock)
    cdef int outcome = remove_entry(table, name, &dropped, status)
    unlock(&table.lock)
    free_compiled(dropped)
    return outcome


cdef bint has_function(FunctionTable* table, const char* name) noexcept nogil:
    lock(&table.lock)
    cdef bint is_found = find_registered(&table.registered, name) != NULL
    unlock(&table.lock)
    return is_found


cdef const Compiled* compiled_form(
    FunctionTable* table, const Function* function, TF_Status* status
) noexcept nogil:
    cdef Registered* entry = find_registered(&table.registered, function.signature.name)
    if entry == NULL or not same_function(entry.function, function):
        fail(status, UNKNOWN_NAME, "the function has been removed from the context")
        return NULL
    compile_function(&table.registered, entry, &table.executed, status)
    return entry.compiled


cdef Plan* plan_of(
    FunctionTable* table, const Function* function, TF_Status* status
) noexcept nogil:
    lock(&table.lock)
    cdef const Compiled* compiled = compiled_form(table, function, status)
    cdef Plan* plan = NULL if compiled == NULL else retain_plan(compiled.plan)
    unlock(&table.lock)
    return plan


cdef Graph* graph_of(
    FunctionTable* table, const Function* function, TF_Status* status
) noexcept nogil:
    lock(&table.lock)
    cdef const Compiled* compiled = compiled_form(table, function, status)
    cdef Graph* graph = NULL if compiled == NULL else retain_graph(compiled.graph)
    unlock(&table.lock)
    return graph


cdef const OpDef* find_definition(
    FunctionTable* table, const char* name, TF_Status* status
) noexcept nogil:
    cdef const OpDef* definition
    if look_for_op(name, &definition, status) < 0:
        return NULL
    if definition != NULL and not definition.flags & OP_UNTYPED:
        return definition
    definition = NULL
    lock(&table.lock)
    cdef Registered* entry = find_registered(&table.registered, name)
    if entry != NULL:
        atomic_add(&entry.function.references, 1)
        definition = &entry.function.signature
    unlock(&table.lock)
    return definition if definition != NULL else find_op(name, status)


cdef void write_executed_ops(FunctionTable* table, Writer* writer) noexcept nogil:
    lock(&table.lock)
    cdef Registered* entry = next_entry(table, NULL)
    while entry != NULL:
        mark_if_run(table, entry.compiled)
        entry = next_entry(table, entry)
    write_marked_ops(&table.executed, writer)
    unlock(&table.lock)


cdef void clear_node_kernels(FunctionTable* table) noexcept nogil:
    cdef Link* taken = NULL
    lock(&table.lock)
    cdef Registered* entry = next_entry(table, NULL)
    while entry != NULL:
        if entry.compiled != NULL:
            take_instances(&entry.compiled.plan.node_kernels, &taken)
        entry = next_entry(table, entry)
    unlock(&table.lock)
    release_instances(taken)


cdef void clear_function_table(FunctionTable* table) noexcept nogil:
    cdef Compiled* dropped = NULL
    cdef Registered* entry = next_entry(table, NULL)
    while entry != NULL:
        drop_compiled(entry, &dropped)
        entry = next_entry(table, entry)
    free_compiled(dropped)
    cdef Link* waiting = take_links(&table.registered)
    while waiting != NULL:
        entry = <Registered*>waiting
        waiting = waiting.next
        release_function(entry.function)
        free(entry)
    clear_executed_ops(&table.executed)
