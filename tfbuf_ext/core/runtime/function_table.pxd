# The functions of one context, by name. Each is compiled when it is first needed.

from tfbuf_ext.core.base.hash_table cimport HashTable
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function cimport release_function
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.ops.flags cimport OP_FUNCTION
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.proto.wire cimport Writer
from tfbuf_ext.core.runtime.executed_ops cimport ExecutedOps
from tfbuf_ext.core.runtime.plan cimport Plan

# All zero is an empty one.
cdef struct FunctionTable:
    pthread_mutex_t lock
    HashTable registered  # Registered
    ExecutedOps executed

cdef extern nogil:
    # Retains the function.
    int add_function "tfbuf_add_function"(
        FunctionTable* table, Function* function, TF_Status* status
    ) noexcept
    int remove_function "tfbuf_remove_function"(
        FunctionTable* table, const char* name, TF_Status* status
    ) noexcept
    bint has_function "tfbuf_has_function"(FunctionTable* table, const char* name) noexcept
    # Both return one reference, or NULL. The graph is as it was imported, before any pass.
    Plan* plan_of "tfbuf_plan_of"(
        FunctionTable* table, const Function* function, TF_Status* status
    ) noexcept
    Graph* graph_of "tfbuf_graph_of"(
        FunctionTable* table, const Function* function, TF_Status* status
    ) noexcept
    # An op of the registry, or a function's signature. Give it back with release_definition.
    const OpDef* find_definition "tfbuf_find_definition"(
        FunctionTable* table, const char* name, TF_Status* status
    ) noexcept
    void write_executed_ops "tfbuf_write_executed_ops"(
        FunctionTable* table, Writer* writer
    ) noexcept
    # Deletes the kernels of the stateful nodes.
    void clear_node_kernels "tfbuf_clear_node_kernels"(FunctionTable* table) noexcept
    void clear_function_table "tfbuf_clear_function_table"(FunctionTable* table) noexcept


cdef inline bint is_function(const OpDef* definition) noexcept nogil:
    return (definition.flags & OP_FUNCTION) != 0


cdef inline void release_definition(const OpDef* definition) noexcept nogil:
    if is_function(definition):
        release_function(<Function*>definition.state)
