# The functions of one context, by name. All zero is an empty library.

from tfbuf_ext.core.base.hash_table cimport HashTable, Link
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.eager.context_functions cimport function_kernel
from tfbuf_ext.core.graph.function cimport Function, release_function
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.proto.wire cimport Writer
from tfbuf_ext.core.runtime.executed_ops cimport ExecutedOps
from tfbuf_ext.core.runtime.program cimport Program

# A place where one entry's program calls another's. It is in a list of each entry.
cdef struct CallSite:
    Entry* caller
    CallSite* next_of_caller
    CallSite* next_of_callee
    CallSite** slot_in_callee  # the pointer that leads here

cdef struct Entry:
    Link link
    Function* function
    Program* program  # or NULL until it is first needed
    CallSite* calls
    CallSite* callers
    int registrations
    bint is_compiling

cdef struct Library:
    pthread_mutex_t lock
    HashTable entries
    ExecutedOps executed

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
    # Deletes the kernels of the stateful nodes.
    void clear_node_kernels "tfbuf_clear_node_kernels"(Library* library) noexcept
    # An op of the registry, or a function's signature. Give it back with release_definition.
    const OpDef* find_definition "tfbuf_find_definition"(
        Library* library, const char* name, TF_Status* status
    ) noexcept
    int remove_function "tfbuf_remove_function"(
        Library* library, const char* name, TF_Status* status
    ) noexcept
    bint has_function "tfbuf_has_function"(Library* library, const char* name) noexcept
    void write_executed_ops "tfbuf_write_executed_ops"(Library* library, Writer* writer) noexcept

# For a caller that holds the lock.
cdef extern nogil:
    Entry* find_entry "tfbuf_find_function_entry"(const Library* library, const char* name) noexcept
    # So that removing `callee` drops the program of `caller`.
    int note_call "tfbuf_note_call"(Entry* caller, Entry* callee, TF_Status* status) noexcept
    void forget_calls "tfbuf_forget_calls"(Entry* caller) noexcept


cdef inline void release_definition(const OpDef* definition) noexcept nogil:
    if definition.kernel == function_kernel:
        release_function(<Function*>definition.state)
