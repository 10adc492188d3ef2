"""Making and freeing plans."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.arena cimport arena_array, clear_arena
from tfbuf_ext.core.base.builtins cimport drop_reference
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.graph.building cimport call_of_node
from tfbuf_ext.core.graph.graph cimport release_graph, retain_graph, value_at
from tfbuf_ext.core.graph.pruning cimport pruned_copy, whole_of
from tfbuf_ext.core.ops.flags cimport (
    OP_FROM_USER, OP_IN_PYTHON, OP_SLICES, OP_STATEFUL, OP_UPDATES_INPUT
)
from tfbuf_ext.core.ops.kernel_cache cimport clear_kernel_cache
from tfbuf_ext.core.ops.op cimport CPU, Call, Kernel
from tfbuf_ext.core.passes.passes cimport optimise
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype

# What is known of a value while a plan is made.
cdef struct Lifetime:
    int slot
    int death  # the step after which it is released, counted from 1; or 0, or LIVES_ON
    int last_reader  # the step in hand, counted from 1, if that has read it already
    bint is_updated  # some step would change it in place

cdef enum:
    LIVES_ON = -1


cdef void release_plan(Plan* plan) noexcept nogil:
    cdef const Kernel* kernel
    cdef Step* step
    cdef int number
    if plan == NULL or not drop_reference(&plan.references):
        return
    if plan.is_function:
        clear_kernel_cache(&plan.node_kernels)
    for number in range(plan.step_count):
        step = &plan.steps[number]
        kernel = &step.node.op.kernels[CPU]
        if kernel.destroy != NULL and step.state != NULL:
            kernel.destroy(step.state)
        release_plan(step.callees[0])
        release_plan(step.callees[1])
    release_graph(plan.graph)
    clear_arena(&plan.arena)
    free(plan)


cdef inline void take_slot(Plan* plan, Lifetime* lifetime) noexcept nogil:
    lifetime.slot = plan.slot_count
    plan.slot_count += 1


cdef int assign_slots(Plan* plan, Lifetime* lifetimes, TF_Status* status) noexcept nogil:
    cdef const Graph* graph = plan.graph
    cdef const Node* node
    cdef int index, position
    cdef int constants = 0
    for index in range(graph.inputs.count):
        take_slot(plan, &lifetimes[graph.inputs.items[index]])
    for index in range(graph.values.count):
        plan.has_owning_elements |= not is_plain_dtype(value_at(graph, index).dtype)
        constants += value_at(graph, index).constant != NULL
    plan.constants = <Constant*>arena_array(&plan.arena, constants, sizeof(Constant), status)
    if plan.constants == NULL:
        return -1
    for index in range(graph.values.count):
        if value_at(graph, index).constant != NULL:
            plan.constants[plan.constant_count] = Constant(
                value_at(graph, index).constant, plan.slot_count
            )
            plan.constant_count += 1
            take_slot(plan, &lifetimes[index])
            lifetimes[index].death = LIVES_ON
    for position in range(graph.nodes.count):
        node = graph.nodes.items[position]
        for index in range(node.output_count):
            take_slot(plan, &lifetimes[node.outputs[index]])
        if node.op.flags & OP_UPDATES_INPUT:
            lifetimes[node.inputs[0]].is_updated = True
    return 0


cdef int list_outputs(Plan* plan, Lifetime* lifetimes, TF_Status* status) noexcept nogil:
    cdef const IntList* outputs = &plan.graph.outputs
    cdef int index
    plan.outputs = <int*>arena_array(&plan.arena, outputs.count, sizeof(int), status)
    plan.is_read = <char*>arena_array(&plan.arena, plan.slot_count, 1, status)
    if plan.outputs == NULL or plan.is_read == NULL:
        return -1
    for index in range(outputs.count):
        plan.outputs[index] = lifetimes[outputs.items[index]].slot
        plan.is_read[plan.outputs[index]] = True
        lifetimes[outputs.items[index]].death = LIVES_ON
    return 0


cdef int set_callees(
    Plan* plan, Step* step, Node* node, const PlanOptions* options, TF_Status* status
) noexcept nogil:
    cdef Subgraph whole
    cdef Plan* callee
    cdef int index
    for index in range(node.callee_count):
        whole = whole_of(node.callees[index])
        if options.find_callee != NULL:
            callee = retain_plan(options.find_callee(options.owner, node.callees[index]))
        else:
            callee = make_plan(node.callees[index], &whole, options, status)
        if callee == NULL:
            return -1
        step.callees[index] = callee
        plan.callee_room = max(plan.callee_room, room_for_run(callee))
        plan.has_owning_elements |= callee.has_owning_elements
        plan.has_stateful_kernels |= callee.has_stateful_kernels
        release_graph(node.callees[index])
        node.callees[index] = retain_graph(callee.graph)
    return 0


cdef int create_state(Plan* plan, Step* step, TF_Status* status) noexcept nogil:
    cdef const Kernel* kernel = &step.node.op.kernels[CPU]
    cdef Call call
    if kernel.create == NULL:
        step.state = step.node.payload
        return 0
    if call_of_node(plan.graph, step.node, &call, status) == 0:
        step.state = kernel.create(&call)
    return -1 if step.state == NULL else 0


cdef int add_step(
    Plan* plan, Node* node, const Lifetime* lifetimes, const PlanOptions* options, TF_Status* status
) noexcept nogil:
    cdef size_t room = 3 * <size_t>node.input_count + node.output_count
    cdef int* slots = <int*>arena_array(&plan.arena, room, sizeof(int), status)
    cdef Step* step = &plan.steps[plan.step_count]
    cdef int index
    if slots == NULL:
        return -1
    plan.step_count += 1
    step.node = node
    step.inputs = IntList(slots, node.input_count, 0)
    step.shielded = IntList(slots + node.input_count, 0, 0)
    step.dying = IntList(slots + 2 * node.input_count, 0, 0)
    for index in range(node.input_count):
        slots[index] = lifetimes[node.inputs[index]].slot
        plan.is_read[slots[index]] = True
    if node.output_count > 0:
        step.first_output = lifetimes[node.outputs[0]].slot
    step.checks_outputs = node.has_fixed_sizes or node.op.flags & (OP_FROM_USER | OP_IN_PYTHON)
    step.copies_outputs = node.op.flags & OP_SLICES and lifetimes[node.inputs[0]].is_updated
    plan.has_stateful_kernels |= (node.op.flags & OP_STATEFUL) != 0
    plan.widest_step = max(plan.widest_step, node.input_count)
    if set_callees(plan, step, node, options, status) < 0:
        return -1
    return create_state(plan, step, status)


cdef inline void add_slot(IntList* slots, int slot) noexcept nogil:
    slots.items[slots.count] = slot
    slots.count += 1


cdef inline bint let_die(Step* step, int number, Lifetime* lifetime) noexcept nogil:
    """Returns whether the value dies after this step. Later steps have been planned already."""
    if lifetime.death == 0:
        lifetime.death = number + 1
        add_slot(&step.dying, lifetime.slot)
    return lifetime.death == number + 1


cdef void plan_releases(const Plan* plan, int number, Lifetime* lifetimes) noexcept nogil:
    cdef Step* step = &plan.steps[number]
    cdef const Node* node = step.node
    cdef bint has_repeats = False
    cdef Lifetime* input
    cdef int index
    for index in range(node.input_count):
        input = &lifetimes[node.inputs[index]]
        has_repeats |= input.last_reader == number + 1
        input.last_reader = number + 1
        if let_die(step, number, input):
            step.may_reuse_inputs = True
        elif value_at(plan.graph, node.inputs[index]).constant == NULL:  # the graph shields those
            add_slot(&step.shielded, input.slot)
    for index in range(node.output_count):
        let_die(step, number, &lifetimes[node.outputs[index]])
    # A value that is passed twice has one reference, and a plugin could not tell.
    if has_repeats and node.op.flags & OP_FROM_USER:
        step.may_reuse_inputs = False
    if not step.may_reuse_inputs:
        step.shielded.count = 0


cdef int fill_plan(
    Plan* plan, Lifetime* lifetimes, const PlanOptions* options, TF_Status* status
) noexcept nogil:
    cdef const Graph* graph = plan.graph
    cdef int number
    plan.steps = <Step*>arena_array(&plan.arena, graph.nodes.count, sizeof(Step), status)
    if plan.steps == NULL or assign_slots(plan, lifetimes, status) < 0:
        return -1
    if list_outputs(plan, lifetimes, status) < 0:
        return -1
    for number in range(graph.nodes.count):
        if add_step(plan, graph.nodes.items[number], lifetimes, options, status) < 0:
            return -1
    if graph.frees_early:
        for number in range(plan.step_count - 1, -1, -1):
            plan_releases(plan, number, lifetimes)
    return 0


cdef Plan* make_plan(
    const Graph* source, const Subgraph* part, const PlanOptions* options, TF_Status* status
) noexcept nogil:
    cdef Plan* plan = <Plan*>new_zeroed(sizeof(Plan), status)
    cdef Lifetime* lifetimes = NULL
    if plan == NULL:
        return NULL
    plan.references = 1
    plan.is_function = options.is_function
    plan.graph = pruned_copy(source, part, status)
    if plan.graph != NULL and optimise(plan.graph, options.skipped_passes, status) == 0:
        lifetimes = <Lifetime*>new_zeroed(plan.graph.values.count * sizeof(Lifetime), status)
    if lifetimes == NULL or fill_plan(plan, lifetimes, options, status) < 0:
        release_plan(plan)
        plan = NULL
    free(lifetimes)
    return plan
