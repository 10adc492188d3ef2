"""From a registered function to its graph and its plan."""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport strcmp

from tfbuf_ext.core.base.hash_table cimport first_in_bucket, hash_text
from tfbuf_ext.core.base.status cimport BAD_VALUE, UNKNOWN_NAME, fail, new_zeroed
from tfbuf_ext.core.graph.building cimport fail_too_deep
from tfbuf_ext.core.graph.function_import cimport Callees, import_function
from tfbuf_ext.core.graph.graph cimport release_graph
from tfbuf_ext.core.graph.pruning cimport Subgraph, whole_of
from tfbuf_ext.core.ops.call cimport add_function_name_to_error
from tfbuf_ext.core.ops.op cimport MAX_CALL_DEPTH
from tfbuf_ext.core.runtime.executed_ops cimport list_ops
from tfbuf_ext.core.runtime.plan cimport PlanOptions
from tfbuf_ext.core.runtime.plan_cache cimport clear_plan_cache, plan_for

# One function that is being compiled.
cdef struct Job:
    const HashTable* table
    ExecutedOps* executed
    Registered* function
    int depth  # how many functions wait for this one


cdef Registered* find_registered(const HashTable* table, const char* name) noexcept nogil:
    cdef uint64_t hash = hash_text(name)
    cdef Registered* found = <Registered*>first_in_bucket(table, hash)
    while found != NULL:
        if found.link.hash == hash and strcmp(found.function.signature.name, name) == 0:
            break
        found = <Registered*>found.link.next
    return found


cdef int note_call(Registered* caller, Registered* callee, TF_Status* status) noexcept nogil:
    cdef CallSite* site = <CallSite*>new_zeroed(sizeof(CallSite), status)
    if site == NULL:
        return -1
    site[0] = CallSite(caller, caller.calls, callee.callers, &callee.callers)
    if callee.callers != NULL:
        callee.callers.slot_in_callee = &site.next_of_callee
    caller.calls = site
    callee.callers = site
    return 0


cdef void forget_calls(Registered* caller) noexcept nogil:
    cdef CallSite* site
    while caller.calls != NULL:
        site = caller.calls
        caller.calls = site.next_of_caller
        site.slot_in_callee[0] = site.next_of_callee
        if site.next_of_callee != NULL:
            site.next_of_callee.slot_in_callee = site.slot_in_callee
        free(site)


cdef void drop_compiled(Registered* function, Compiled** dropped) noexcept nogil:
    while function.callers != NULL:
        drop_compiled(function.callers.caller, dropped)
    forget_calls(function)
    if function.compiled != NULL:
        function.compiled.next_dropped = dropped[0]
        dropped[0] = function.compiled
        function.compiled = NULL


cdef void free_compiled(Compiled* dropped) noexcept nogil:
    cdef Compiled* compiled
    while dropped != NULL:
        compiled = dropped
        dropped = compiled.next_dropped
        clear_plan_cache(&compiled.plans)
        release_graph(compiled.graph)
        free(compiled)


cdef const Function* function_named(void* job, const char* name) noexcept nogil:
    cdef const Registered* callee = find_registered((<Job*>job).table, name)
    return NULL if callee == NULL else callee.function


cdef Graph* graph_named(void* job, const char* name, TF_Status* status) noexcept nogil:
    cdef const Job* caller = <Job*>job
    cdef Registered* callee = find_registered(caller.table, name)
    if callee == NULL:
        fail(status, UNKNOWN_NAME, "no function named '%.200s' is registered", name)
        return NULL
    cdef Job inner = Job(caller.table, caller.executed, callee, caller.depth + 1)
    if note_call(caller.function, callee, status) < 0 or run_job(&inner, status) < 0:
        return NULL
    return callee.compiled.graph


cdef Plan* plan_of_callee(void* job, const Graph* callee) noexcept nogil:
    return find_registered((<Job*>job).table, callee.name).compiled.plan


cdef int fill_compiled(Job* job, Compiled* compiled, TF_Status* status) noexcept nogil:
    cdef PlanOptions options = PlanOptions(0, True, plan_of_callee, job)
    cdef Callees callees = Callees(job, function_named, graph_named)
    compiled.graph = import_function(job.function.function, callees, status)
    if compiled.graph == NULL or list_ops(job.executed, compiled.graph, status) < 0:
        return -1
    cdef Subgraph whole = whole_of(compiled.graph)
    compiled.plan = plan_for(&compiled.plans, compiled.graph, &whole, &options, status)
    return -1 if compiled.plan == NULL else 0


cdef int run_job(Job* job, TF_Status* status) noexcept nogil:
    cdef Registered* function = job.function
    cdef const char* name = function.function.signature.name
    if function.compiled != NULL:
        return 0
    if function.is_compiling:
        return fail(status, BAD_VALUE, "a cycle: '%.200s' calls itself", name)
    if job.depth > MAX_CALL_DEPTH:
        return fail_too_deep(status)
    cdef Compiled* compiled = <Compiled*>new_zeroed(sizeof(Compiled), status)
    if compiled == NULL:
        return -1
    function.is_compiling = True
    cdef int outcome = fill_compiled(job, compiled, status)
    function.is_compiling = False
    if outcome == 0:
        function.compiled = compiled
        return 0
    free_compiled(compiled)  # it has never run, so it has no kernels
    forget_calls(function)
    return add_function_name_to_error(status, name) if job.depth > 0 else -1


cdef int compile_function(
    const HashTable* table, Registered* function, ExecutedOps* executed, TF_Status* status
) noexcept nogil:
    cdef Job job = Job(table, executed, function, 0)
    return run_job(&job, status)
