"""A table of functions and their programs."""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, strcmp

from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.hash_table cimport (
    first_in_bucket, hash_text, insert_link, next_link, remove_link, take_links
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, NO_MEMORY, UNKNOWN_NAME, TF_Message, clear_status, fail, init_status, new_zeroed
)
from tfbuf_ext.core.base.types cimport TF_NOT_FOUND
from tfbuf_ext.core.graph.graph_ops cimport find_node_op
from tfbuf_ext.core.ops.kernel_cache cimport release_instances, take_instances
from tfbuf_ext.core.ops.op cimport find_op, look_for_op
from tfbuf_ext.core.runtime.compiler cimport compile_entry
from tfbuf_ext.core.runtime.executed_ops cimport (
    clear_executed_ops, mark_executed_ops, write_marked_ops
)
from tfbuf_ext.core.runtime.program cimport release_program


cdef Entry* find_entry(const Library* library, const char* name) noexcept nogil:
    cdef uint64_t hash = hash_text(name)
    cdef Entry* entry = <Entry*>first_in_bucket(&library.entries, hash)
    while entry != NULL:
        if entry.link.hash == hash and strcmp(entry.function.signature.name, name) == 0:
            break
        entry = <Entry*>entry.link.next
    return entry


cdef inline Entry* next_entry(const Library* library, const Entry* entry) noexcept nogil:
    return <Entry*>next_link(&library.entries, <const Link*>entry)


cdef bint same_function(const Function* first, const Function* second) noexcept nogil:
    return first == second or (
        first.serialised.left == second.serialised.left
        and memcmp(first.serialised.next, second.serialised.next, first.serialised.left) == 0
    )


cdef int check_names_no_op(const char* name, TF_Status* status) noexcept nogil:
    cdef TF_Status search
    cdef int outcome = 0
    init_status(&search)
    if find_node_op(name, &search) != NULL:
        outcome = fail(status, BAD_VALUE, "an op is already named '%.200s'", name)
    elif search.code != TF_NOT_FOUND:
        outcome = fail(status, NO_MEMORY, "%s", TF_Message(&search))
    clear_status(&search)
    return outcome


cdef int add_entry(Library* library, Function* function, TF_Status* status) noexcept nogil:
    cdef const char* name = function.signature.name
    cdef Entry* entry = find_entry(library, name)
    if entry != NULL:
        if not same_function(entry.function, function):
            return fail(status, BAD_VALUE, "another function is already named '%.200s'", name)
        entry.registrations += 1
        return 0
    entry = <Entry*>new_zeroed(sizeof(Entry), status)
    if entry == NULL:
        return -1
    entry.function = function
    entry.registrations = 1
    insert_link(&library.entries, &entry.link, hash_text(name))
    atomic_add(&function.references, 1)
    return 0


cdef int add_function(Library* library, Function* function, TF_Status* status) noexcept nogil:
    if check_names_no_op(function.signature.name, status) < 0:
        return -1
    lock(&library.lock)
    cdef int outcome = add_entry(library, function, status)
    unlock(&library.lock)
    return outcome


cdef int note_call(Entry* caller, Entry* callee, TF_Status* status) noexcept nogil:
    cdef CallSite* site = <CallSite*>new_zeroed(sizeof(CallSite), status)
    if site == NULL:
        return -1
    site[0] = CallSite(caller, caller.calls, callee.callers, &callee.callers)
    if callee.callers != NULL:
        callee.callers.slot_in_callee = &site.next_of_callee
    caller.calls = site
    callee.callers = site
    return 0


cdef void forget_calls(Entry* caller) noexcept nogil:
    cdef CallSite* site
    while caller.calls != NULL:
        site = caller.calls
        caller.calls = site.next_of_caller
        site.slot_in_callee[0] = site.next_of_callee
        if site.next_of_callee != NULL:
            site.next_of_callee.slot_in_callee = site.slot_in_callee
        free(site)


cdef void drop_programs(Library* library, Entry* entry, Program** dropped) noexcept nogil:
    """Moves the entry's program, and those that call it, to the list `dropped`."""
    while entry.callers != NULL:
        drop_programs(library, entry.callers.caller, dropped)
    forget_calls(entry)
    if entry.program != NULL:
        mark_executed_ops(&library.executed, entry.program)
        entry.program.next_dropped = dropped[0]
        dropped[0] = entry.program
        entry.program = NULL


cdef int remove_entry(
    Library* library, const char* name, Program** dropped, TF_Status* status
) noexcept nogil:
    cdef Entry* entry = find_entry(library, name)
    if entry == NULL:
        return fail(status, BAD_VALUE, "no function named '%.200s' is registered", name)
    entry.registrations -= 1
    if entry.registrations == 0:
        drop_programs(library, entry, dropped)
        remove_link(&library.entries, &entry.link)
        release_function(entry.function)
        free(entry)
    return 0


cdef Program* program_of(
    Library* library, const Function* function, TF_Status* status
) noexcept nogil:
    cdef Program* program = NULL
    lock(&library.lock)
    cdef Entry* entry = find_entry(library, function.signature.name)
    if entry == NULL or not same_function(entry.function, function):
        fail(status, UNKNOWN_NAME, "the function has been removed from the context")
    else:
        program = compile_entry(library, entry, 0, status)
    if program != NULL:
        atomic_add(&program.references, 1)
    unlock(&library.lock)
    return program


cdef void clear_library(Library* library) noexcept nogil:
    cdef Entry* entry = next_entry(library, NULL)
    while entry != NULL:
        forget_calls(entry)
        entry = next_entry(library, entry)
    cdef Link* waiting = take_links(&library.entries)
    while waiting != NULL:
        entry = <Entry*>waiting
        waiting = waiting.next
        release_program(entry.program)
        release_function(entry.function)
        free(entry)
    clear_executed_ops(&library.executed)


cdef void clear_node_kernels(Library* library) noexcept nogil:
    cdef Link* taken = NULL
    lock(&library.lock)
    cdef Entry* entry = next_entry(library, NULL)
    while entry != NULL:
        if entry.program != NULL:
            take_instances(&entry.program.node_kernels, &taken)
        entry = next_entry(library, entry)
    unlock(&library.lock)
    release_instances(taken)


cdef const OpDef* find_definition(
    Library* library, const char* name, TF_Status* status
) noexcept nogil:
    cdef const OpDef* definition
    if look_for_op(name, &definition, status) < 0 or definition != NULL:
        return definition
    lock(&library.lock)
    cdef Entry* entry = find_entry(library, name)
    if entry != NULL:
        atomic_add(&entry.function.references, 1)
        definition = &entry.function.signature
    unlock(&library.lock)
    return definition if definition != NULL else find_op(name, status)


cdef int remove_function(Library* library, const char* name, TF_Status* status) noexcept nogil:
    cdef Program* dropped = NULL
    cdef Program* program
    lock(&library.lock)
    cdef int outcome = remove_entry(library, name, &dropped, status)
    unlock(&library.lock)
    # Only now, since deleting their kernels runs a plugin's code.
    while dropped != NULL:
        program = dropped
        dropped = program.next_dropped
        release_program(program)
    return outcome


cdef bint has_function(Library* library, const char* name) noexcept nogil:
    lock(&library.lock)
    cdef bint is_found = find_entry(library, name) != NULL
    unlock(&library.lock)
    return is_found


cdef void write_executed_ops(Library* library, Writer* writer) noexcept nogil:
    lock(&library.lock)
    cdef Entry* entry = next_entry(library, NULL)
    while entry != NULL:
        mark_executed_ops(&library.executed, entry.program)
        entry = next_entry(library, entry)
    write_marked_ops(&library.executed, writer)
    unlock(&library.lock)
