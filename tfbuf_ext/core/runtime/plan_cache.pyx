"""Keeping a graph's plans."""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp

from tfbuf_ext.core.base.hash_table cimport (
    Link, first_in_bucket, insert_link, mix_bytes, take_links
)
from tfbuf_ext.core.base.lists cimport IntList, clear_ints, push_int
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.runtime.plan cimport make_plan, release_plan

cdef struct CachedPlan:
    Link link
    IntList key
    Plan* plan


cdef int push_list(IntList* key, const IntList* values, TF_Status* status) noexcept nogil:
    cdef int index
    for index in range(values.count):
        if push_int(key, values.items[index], status) < 0:
            return -1
    return push_int(key, -1, status)


cdef int write_key(
    IntList* key, const Graph* graph, const Subgraph* part, int skipped_passes, TF_Status* status
) noexcept nogil:
    if push_list(key, &part.feeds, status) < 0 or push_list(key, &part.fetches, status) < 0:
        return -1
    # The nodes that are run whether they are needed or not.
    if part.first_node < graph.nodes.count:
        if push_int(key, part.first_node, status) < 0:
            return -1
        if push_int(key, graph.nodes.count, status) < 0:
            return -1
    return push_int(key, skipped_passes, status)


cdef void free_cached(CachedPlan* cached) noexcept nogil:
    release_plan(cached.plan)
    clear_ints(&cached.key)
    free(cached)


cdef Plan* find_plan(const PlanCache* cache, const IntList* key, uint64_t hash) noexcept nogil:
    cdef const CachedPlan* cached = <CachedPlan*>first_in_bucket(&cache.plans, hash)
    while cached != NULL:
        if cached.key.count == key.count:
            if memcmp(cached.key.items, key.items, key.count * sizeof(int)) == 0:
                return cached.plan
        cached = <CachedPlan*>cached.link.next
    return NULL


cdef Plan* plan_for(
    PlanCache* cache, const Graph* graph, const Subgraph* part, const PlanOptions* options,
    TF_Status* status
) noexcept nogil:
    cdef CachedPlan* fresh = <CachedPlan*>new_zeroed(sizeof(CachedPlan), status)
    cdef Plan* found = NULL
    cdef uint64_t hash = 0
    if fresh == NULL:
        return NULL
    if write_key(&fresh.key, graph, part, options.skipped_passes, status) == 0:
        hash = mix_bytes(0, fresh.key.items, fresh.key.count * sizeof(int))
        found = find_plan(cache, &fresh.key, hash)
        if found == NULL:
            fresh.plan = make_plan(graph, part, options, status)
    if fresh.plan == NULL:
        free_cached(fresh)
        return found
    insert_link(&cache.plans, &fresh.link, hash)
    return fresh.plan


cdef void clear_plan_cache(PlanCache* cache) noexcept nogil:
    cdef Link* waiting = take_links(&cache.plans)
    cdef CachedPlan* cached
    while waiting != NULL:
        cached = <CachedPlan*>waiting
        waiting = waiting.next
        free_cached(cached)
