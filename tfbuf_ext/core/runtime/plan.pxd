# A plan is an optimised graph as a flat list of steps over numbered slots. It never changes, and a
# run keeps its state to itself, so threads can share one.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.lists cimport IntList
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph, Node
from tfbuf_ext.core.graph.pruning cimport Subgraph
from tfbuf_ext.core.ops.kernel_cache cimport KernelCache
from tfbuf_ext.core.tensor.handle cimport Handle

# One node. Its lists hold slots, and live in the plan's arena.
cdef struct Step:
    const Node* node
    void* state  # from the kernel's `create`, or else the node's payload
    IntList inputs
    int first_output  # the outputs have consecutive slots
    IntList dying  # what is released after it
    IntList shielded  # the inputs that are still needed, if it may overwrite the others
    bint may_reuse_inputs
    bint checks_outputs  # they might have other types than the graph says
    bint copies_outputs  # they are views, which would keep their source from changing in place
    Plan* callees[2]  # owned

cdef struct Constant:
    Handle* tensor  # the graph's
    int slot

# The graph's inputs have the first slots.
cdef struct Plan:
    int64_t references
    Graph* graph  # owned, and so are the optimised graphs that its nodes call
    Step* steps
    int step_count
    Constant* constants
    int constant_count
    int* outputs
    int slot_count
    char* is_read  # for each slot
    int widest_step  # in inputs
    size_t callee_room  # the largest room_for_run of a callee
    bint is_function
    bint has_owning_elements  # some value, here or in a callee, is not plain bytes
    bint has_stateful_kernels  # here or in a callee
    Arena arena
    # These two are all that a run touches, and each is safe for threads.
    KernelCache node_kernels  # for a function: those of its callees' nodes too
    int64_t has_run  # to its end

cdef struct PlanOptions:
    int skipped_passes  # see passes.pxd
    # A function checks its arguments' shapes, and each of its stateful nodes has a kernel of its
    # own. A trace from Python shares the kernels of eager calls, since it must give what they
    # would.
    bint is_function
    # Lends the plan that a called graph has already. If this is NULL, each node gets a new one.
    Plan* (*find_callee)(void* owner, const Graph* callee) noexcept nogil
    void* owner

cdef extern nogil:
    # Optimises a pruned copy of the source, which does not change. Returns one reference, or NULL.
    Plan* make_plan "tfbuf_make_plan"(
        const Graph* source, const Subgraph* part, const PlanOptions* options, TF_Status* status
    ) noexcept
    void release_plan "tfbuf_release_plan"(Plan* plan) noexcept


cdef inline Plan* retain_plan(Plan* plan) noexcept nogil:
    atomic_add(&plan.references, 1)
    return plan


cdef inline size_t room_for_run(const Plan* plan) noexcept nogil:
    """The most handles that a run holds at once: its slots, one step's inputs, and a callee's."""
    return <size_t>plan.slot_count + plan.widest_step + plan.callee_room
