# Compiling the functions of a table, and undoing that when one that they call is removed. The
# caller of each of these holds the table's lock.

from tfbuf_ext.core.base.hash_table cimport HashTable, Link
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.runtime.executed_ops cimport ExecutedOps
from tfbuf_ext.core.runtime.plan cimport Plan
from tfbuf_ext.core.runtime.plan_cache cimport PlanCache

cdef struct Compiled:
    Graph* graph  # owned; as it was imported
    PlanCache plans
    Plan* plan  # the one from its parameters to its results
    Compiled* next_dropped

# A place where one function calls another. It is in a list of each.
cdef struct CallSite:
    Registered* caller
    CallSite* next_of_caller
    CallSite* next_of_callee
    CallSite** slot_in_callee  # the pointer that leads here

cdef struct Registered:
    Link link
    Function* function
    Compiled* compiled  # or NULL until it is first needed
    CallSite* calls
    CallSite* callers
    int registrations
    bint is_compiling

cdef extern nogil:
    # NULL if there is none.
    Registered* find_registered "tfbuf_find_registered"(
        const HashTable* table, const char* name
    ) noexcept
    # Sets `compiled` of the function and of those that it calls, unless they have it.
    int compile_function "tfbuf_compile_function"(
        const HashTable* table, Registered* function, ExecutedOps* executed, TF_Status* status
    ) noexcept
    # Moves `compiled` of the function, and of those that call it, to the list `dropped`.
    void drop_compiled "tfbuf_drop_compiled"(Registered* function, Compiled** dropped) noexcept

cdef extern nogil:
    # Frees that list. It runs plugins' code, so the lock must not be held.
    void free_compiled "tfbuf_free_compiled"(Compiled* dropped) noexcept
