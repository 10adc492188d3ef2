"""The order in which a function's nodes can run."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, new_zeroed
from tfbuf_ext.core.graph.function_def cimport NodeDef

cdef enum Visit:
    UNSEEN
    OPEN
    DONE

cdef struct Frame:
    int node
    int next_input


cdef int sort_nodes(
    Function* function, Frame* stack, char* visits, TF_Status* status
) noexcept nogil:
    """A depth-first walk on a stack of its own, as a chain may be of any length."""
    cdef int placed = 0
    cdef int root, depth, source
    cdef Frame* frame
    cdef const NodeDef* node
    for root in range(function.node_count):
        depth = visits[root] == UNSEEN
        stack[0] = Frame(root, 0)
        while depth > 0:
            frame = &stack[depth - 1]
            node = &function.nodes[frame.node]
            visits[frame.node] = OPEN
            if frame.next_input == node.input_count:
                visits[frame.node] = DONE
                function.order[placed] = frame.node
                placed += 1
                depth -= 1
                continue
            source = node.inputs[frame.next_input].node
            frame.next_input += 1
            if source >= 0 and visits[source] == OPEN:
                return fail(status, BAD_VALUE, "node '%.200s' is part of a cycle", node.name)
            if source >= 0 and visits[source] == UNSEEN:
                stack[depth] = Frame(source, 0)
                depth += 1
    return 0


cdef int order_nodes(Function* function, TF_Status* status) noexcept nogil:
    cdef size_t count = function.node_count
    function.order = <int*>arena_array(&function.store.arena, count, sizeof(int), status)
    cdef Frame* stack = <Frame*>new_zeroed(count * (sizeof(Frame) + 1), status)
    cdef int outcome = -1
    if function.order != NULL and stack != NULL:
        outcome = sort_nodes(function, stack, <char*>(stack + count), status)
    free(stack)
    return outcome
