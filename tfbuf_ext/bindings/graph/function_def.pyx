"""Loading a FunctionDef."""

from libc.string cimport memset

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.graph.graph cimport wrap_graph
from tfbuf_ext.bindings.graph.plans cimport wrap_plan
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.graph.function cimport read_function, release_function
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.ops.call cimport add_function_name_to_error
from tfbuf_ext.core.runtime.function_table cimport (
    FunctionTable, add_function, clear_function_table, graph_of, plan_of
)
from tfbuf_ext.core.runtime.plan cimport Plan as CorePlan


cdef Function* register(FunctionTable* table, bytes data) except NULL:
    """The function is borrowed from the table, which may have had its like already."""
    cdef TF_Status status
    init_status(&status)
    cdef Function* function = read_function(<const char*>data, len(data), &status)
    cdef bint failed = function == NULL or add_function(table, function, &status) < 0
    release_function(function)
    if failed:
        raise_status(&status)
    return function


def load_function_def(bytes data not None, library=()):
    cdef FunctionTable table
    cdef TF_Status status
    cdef Function* function
    cdef CorePlan* core
    cdef list payloads = []
    memset(&table, 0, sizeof(FunctionTable))
    init_status(&status)
    try:
        function = register(&table, data)  # first, so that the table keeps this very one
        for other in library:
            register(&table, <bytes?>other)
        core = plan_of(&table, function, &status)
        if core == NULL:
            add_function_name_to_error(&status, function.signature.name)
            raise_status(&status)
        plan = wrap_plan(core, payloads)
        return plan, wrap_graph(graph_of(&table, function, &status), payloads)  # compiled by now
    finally:
        clear_function_table(&table)
