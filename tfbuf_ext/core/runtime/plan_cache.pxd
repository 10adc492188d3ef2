# The plans of one graph, one for each set of feeds and fetches that has been asked for. The graph
# may gain nodes meanwhile, but those that it has must not change. The owner does any locking.

from tfbuf_ext.core.base.hash_table cimport HashTable
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.graph.pruning cimport Subgraph
from tfbuf_ext.core.runtime.plan cimport Plan, PlanOptions

# All zero is an empty one.
cdef struct PlanCache:
    HashTable plans

cdef extern nogil:
    # Borrowed from the cache, or NULL. Of the options, only the skipped passes may differ from one
    # call to the next.
    Plan* plan_for "tfbuf_plan_for"(
        PlanCache* cache, const Graph* graph, const Subgraph* part, const PlanOptions* options,
        TF_Status* status
    ) noexcept
    void clear_plan_cache "tfbuf_clear_plan_cache"(PlanCache* cache) noexcept
