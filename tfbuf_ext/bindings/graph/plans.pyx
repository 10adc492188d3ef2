"""Making plans of graphs, and running them. plans.pyi documents the methods."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from tfbuf_ext.bindings.graph.graph cimport Graph, given_attrs, int_list, wrap_graph
from tfbuf_ext.bindings.graph.signals cimport poll_signals
from tfbuf_ext.bindings.ops.python_ops cimport (
    forget_exception, hold_exception, inputs_of, op_of, raise_failure, set_outputs
)
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.graph.graph cimport retain_graph
from tfbuf_ext.core.graph.pruning cimport Subgraph
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.passes.passes cimport PASS_COUNT, pass_name
from tfbuf_ext.core.runtime.plan cimport PlanOptions, release_plan, retain_plan
from tfbuf_ext.core.runtime.plan_cache cimport PlanCache, clear_plan_cache, plan_for
from tfbuf_ext.core.runtime.run cimport SIZES_CHANGED, RunOptions, run_plan
from tfbuf_ext.core.tensor.handle cimport Handle, release

from tfbuf_ext.bindings.base.errors import BadType, OutOfMemory

cdef enum:
    INLINE_HANDLES = 32

PASS_NAMES = tuple([pass_name(number).decode() for number in range(<int>PASS_COUNT)])


class TraceOutgrown(BaseException):
    pass


class SizesChanged(TraceOutgrown):
    pass


@cython.final
@cython.no_gc_clear
cdef class Plan:
    def __init__(self):
        raise BadType("use Planner")

    def __dealloc__(self):
        release_plan(self.core)

    @property
    def graph(self):
        return wrap_graph(retain_graph(self.core.graph), self.payloads)

    @property
    def has_stateful_kernels(self):
        return self.core.has_stateful_kernels

    cpdef list run(self, object inputs, object journal=None):
        cdef tuple tensors = tuple(inputs)
        cdef int input_count = len(tensors)
        cdef int output_count = self.core.graph.outputs.count
        cdef Handle* inline_handles[INLINE_HANDLES]
        cdef Handle** handles = inline_handles
        cdef Handle* output
        cdef int index
        if input_count + output_count > INLINE_HANDLES:
            handles = <Handle**>PyMem_Malloc((<size_t>input_count + output_count) * sizeof(Handle*))
            if handles == NULL:
                raise OutOfMemory("out of memory")
        for index in range(output_count):
            handles[index] = NULL
        try:
            execute(self, tensors, journal, handles + output_count, handles)
            results = []
            for index in range(output_count):
                output = handles[index]
                handles[index] = NULL
                results.append(wrap(output))
            return results
        finally:
            for index in range(output_count):
                release(handles[index])
            if handles != inline_handles:
                PyMem_Free(handles)


cdef int ask_journal(object journal, Call* call) noexcept:
    try:
        return set_outputs(call, journal.run(op_of(call.op), inputs_of(call), given_attrs(call)))
    except BaseException as error:
        return hold_exception(error, call.status)


cdef int run_through_journal(void* journal, Call* call) noexcept nogil:
    with gil:
        return ask_journal(<object>journal, call)


cdef int execute(
    Plan plan, tuple tensors, object journal, Handle** inputs, Handle** outputs
) except -1:
    cdef RunOptions options = RunOptions(NULL, poll_signals, NULL, <void*>journal)
    cdef const CorePlan* core = plan.core
    cdef int count = len(tensors)
    cdef TF_Status status
    cdef int index, outcome
    init_status(&status)
    if journal is not None:
        options.run_users_op = run_through_journal
    for index in range(count):
        if not isinstance(tensors[index], Tensor):
            raise BadType(f"a plan takes tensors, not {type(tensors[index]).__name__}")
        inputs[index] = (<Tensor>tensors[index]).handle
    if plan.keeps_gil:
        outcome = run_plan(core, inputs, count, outputs, &options, &status)
    else:
        with nogil:
            outcome = run_plan(core, inputs, count, outputs, &options, &status)
    if outcome == SIZES_CHANGED:
        discard_failure(&status)
        raise SizesChanged
    return 0 if outcome == 0 else raise_failure(&status)


cdef Plan wrap_plan(CorePlan* core, list payloads):
    cdef Plan plan
    try:
        plan = Plan.__new__(Plan)
    except MemoryError:
        release_plan(core)
        raise
    plan.core = core
    plan.payloads = payloads
    # Assigning a string frees the old one, so its readers hold the GIL.
    plan.keeps_gil = core.has_owning_elements
    return plan


@cython.final
@cython.no_gc_clear
cdef class Planner:
    cdef Graph graph
    cdef PlanCache cache
    cdef PlanOptions options

    def __cinit__(self, Graph graph not None, skipped_passes=()):
        self.graph = graph
        for name in skipped_passes:
            self.options.skipped_passes |= 1 << <int>PASS_NAMES.index(name)

    def __dealloc__(self):
        clear_plan_cache(&self.cache)

    def plan(self, feeds=None, fetches=None, int first_node=0):
        cdef TF_Status status
        init_status(&status)
        memory = []
        cdef Subgraph part = Subgraph(
            int_list(self.graph.inputs if feeds is None else feeds, memory),
            int_list(self.graph.outputs if fetches is None else fetches, memory), first_node
        )
        cdef CorePlan* core = plan_for(&self.cache, self.graph.core, &part, &self.options, &status)
        if core == NULL:
            raise_failure(&status)
        forget_exception()  # of a node that was left unfolded
        return wrap_plan(retain_plan(core), self.graph.payloads)
