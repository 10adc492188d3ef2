"""A table of functions and their programs."""

from libc.string cimport memcmp, strlen

from tfbuf_ext.core.builtins cimport atomic_add, atomic_load
from tfbuf_ext.core.compiler cimport compile_entry
from tfbuf_ext.core.graph_ops cimport find_node_op
from tfbuf_ext.core.locks cimport lock, unlock
from tfbuf_ext.core.names cimport add_name, clear_names, forget_names
from tfbuf_ext.core.op cimport find_op, look_for_op
from tfbuf_ext.core.program cimport Step, release_program, step_count
from tfbuf_ext.core.status cimport (
    BAD_VALUE, NO_MEMORY, UNKNOWN_NAME, TF_Message, clear_status, fail, init_status
)
from tfbuf_ext.core.types cimport TF_NOT_FOUND
from tfbuf_ext.core.vector cimport append, clear_vector, extend, reserve
from tfbuf_ext.core.wire cimport write_raw


cdef inline int entry_count(const Library* library) noexcept nogil:
    return library.entries.size // sizeof(Entry)


cdef inline Entry* entry_at(const Library* library, int index) noexcept nogil:
    return <Entry*>library.entries.data + index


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
        outcome = fail(status, BAD_VALUE, "an op is already named '%s'", name)
    elif search.code != TF_NOT_FOUND:
        outcome = fail(status, NO_MEMORY, "%s", TF_Message(&search))
    clear_status(&search)
    return outcome


cdef int add_entry(Library* library, Function* function, TF_Status* status) noexcept nogil:
    cdef const char* name = function.signature.name
    cdef Entry* entry = find_entry(library, name)
    if entry != NULL:
        if not same_function(entry.function, function):
            return fail(status, BAD_VALUE, "another function is already named '%s'", name)
        entry.registrations += 1
        return 0
    entry = <Entry*>extend(&library.entries, sizeof(Entry), status)
    if entry == NULL:
        return -1
    if add_name(&library.names, name_of(name, 0), entry_count(library) - 1, status) < 0:
        library.entries.size -= sizeof(Entry)
        return -1
    entry[0] = Entry(function, NULL, 1, False)
    atomic_add(&function.references, 1)
    return 0


cdef int add_function(Library* library, Function* function, TF_Status* status) noexcept nogil:
    if check_names_no_op(function.signature.name, status) < 0:
        return -1
    lock(&library.lock)
    cdef int outcome = add_entry(library, function, status)
    unlock(&library.lock)
    return outcome


cdef int note_executed_op(Library* library, const char* name, TF_Status* status) noexcept nogil:
    cdef Vector* text = &library.executed_text
    # Room first: a name that was noted but not written would be missing for good.
    if reserve(text, strlen(name) + 1, status) < 0:
        return -1
    cdef int is_new = add_name(&library.executed, name_of(name, 0), 0, status)
    if is_new <= 0:
        return is_new
    if text.size > 0:
        append(text, b",", 1, status)
    return append(text, name, strlen(name), status)


cdef int note_executed_ops(Library* library, TF_Status* status) noexcept nogil:
    cdef const Program* program
    cdef const char* name  # the registry's, which never dies
    cdef int index, step
    for index in range(entry_count(library)):
        program = entry_at(library, index).program
        if program == NULL or not atomic_load(&program.has_run):
            continue
        for step in range(step_count(program)):
            name = (<Step*>program.steps.data)[step].op.name
            if name != NULL and note_executed_op(library, name, status) < 0:
                return -1
    return 0


cdef int remove_entry(Library* library, const char* name, TF_Status* status) noexcept nogil:
    cdef Entry* entry = find_entry(library, name)
    cdef int index
    if entry == NULL:
        return fail(status, BAD_VALUE, "no function named '%s' is registered", name)
    if entry.registrations > 1:
        entry.registrations -= 1
        return 0
    if note_executed_ops(library, status) < 0:
        return -1
    release_program(entry.program)
    release_function(entry.function)
    entry[0] = entry_at(library, entry_count(library) - 1)[0]
    library.entries.size -= sizeof(Entry)
    forget_names(&library.names)
    for index in range(entry_count(library)):
        entry = entry_at(library, index)
        add_name(&library.names, name_of(entry.function.signature.name, 0), index, NULL)
        if entry.program != NULL and entry.program.depth > 0:  # it may call the one that has gone
            release_program(entry.program)
            entry.program = NULL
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
    cdef int index
    for index in range(entry_count(library)):
        release_program(entry_at(library, index).program)
        release_function(entry_at(library, index).function)
    clear_vector(&library.entries)
    clear_vector(&library.executed_text)
    clear_names(&library.names)
    clear_names(&library.executed)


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
    lock(&library.lock)
    cdef int outcome = remove_entry(library, name, status)
    unlock(&library.lock)
    return outcome


cdef bint has_function(Library* library, const char* name) noexcept nogil:
    lock(&library.lock)
    cdef bint is_found = find_entry(library, name) != NULL
    unlock(&library.lock)
    return is_found


cdef void write_executed_ops(Library* library, Writer* writer) noexcept nogil:
    lock(&library.lock)
    writer.failed = note_executed_ops(library, writer.status) < 0
    write_raw(writer, library.executed_text.data, library.executed_text.size)
    unlock(&library.lock)
