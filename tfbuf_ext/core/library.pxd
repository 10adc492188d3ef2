# The functions of one context, by name. All zero is an empty library.

from tfbuf_ext.core.context_functions cimport function_kernel
from tfbuf_ext.core.function cimport Function, release_function
from tfbuf_ext.core.names cimport Names, look_up_name, name_of
from tfbuf_ext.core.op cimport OpDef
from tfbuf_ext.core.program cimport Program
from tfbuf_ext.core.pthread cimport pthread_mutex_t
from tfbuf_ext.core.status cimport TF_Status
from tfbuf_ext.core.vector cimport Vector
from tfbuf_ext.core.wire cimport Writer

cdef struct Entry:
    Function* function
    Program* program  # or NULL until it is first needed
    int registrations
    bint is_compiling

cdef struct Library:
    pthread_mutex_t lock
    Vector entries  # Entry
    Names names
    Names executed  # the ops of the programs that have run
    Vector executed_text

cdef extern nogil:
    # Retains the function.
    int add_function "tfbuf_add_function"(
        Library* library, Function* function, TF_Status* status
    ) noexcept
    # Compiles it if need be. Returns one reference, or NULL.
    Program* program_of "tfbuf_program_of"(
        Library* library, const Function* function, TF_Status* status
    ) noexcept
    void clear_library "tfbuf_clear_library"(Library* library) noexcept
    # An op of the registry, or a function's signature. Give it back with release_definition.
    const OpDef* find_definition "tfbuf_find_definition"(
        Library* library, const char* name, TF_Status* status
    ) noexcept
    int remove_function "tfbuf_remove_function"(
        Library* library, const char* name, TF_Status* status
    ) noexcept
    bint has_function "tfbuf_has_function"(Library* library, const char* name) noexcept
    void write_executed_ops "tfbuf_write_executed_ops"(Library* library, Writer* writer) noexcept


cdef inline Entry* find_entry(const Library* library, const char* name) noexcept nogil:
    """For a caller that holds the lock."""
    cdef int index = look_up_name(&library.names, name_of(name, 0))
    return NULL if index < 0 else <Entry*>library.entries.data + index


cdef inline void release_definition(const OpDef* definition) noexcept nogil:
    if definition.kernel == function_kernel:
        release_function(<Function*>definition.state)
