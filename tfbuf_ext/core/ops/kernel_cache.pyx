"""Keeping the kernels that plugins create."""

from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free

from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.hash_table cimport (
    first_in_bucket, insert_link, mix_word, remove_link, take_links
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.ops.attr cimport ATTR_TENSOR, clear_attr, copy_attr, same_attr
from tfbuf_ext.core.ops.attr_hash cimport mix_attr
from tfbuf_ext.core.ops.flags cimport OP_STATEFUL
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.handle cimport Handle, release

cdef enum:
    # An attr that differs in every call would otherwise fill memory with kernels.
    MAX_STATELESS_INSTANCES = 1024


cdef void release_instance(Instance* instance) noexcept nogil:
    cdef int index
    if instance == NULL or atomic_add(&instance.references, -1) > 0:
        return
    if instance.destroy != NULL:
        instance.destroy(instance.state)
    for index in range(instance.key.count):
        clear_attr(<AttrValue*>&instance.key.values[index])
    free(instance)


cdef int copy_tensors(AttrValue* value, TF_Status* status) noexcept nogil:
    """Gives a value from copy_attr tensors of its own."""
    cdef int64_t index
    if value.kind != ATTR_TENSOR:
        return 0
    if value.is_list:
        for index in range(value.count):
            if copy_tensors(<AttrValue*>&value.items[index], status) < 0:
                return -1
        return 0
    cdef Handle* copy = clone(value.tensor, status)
    if copy == NULL:
        return -1
    release(value.tensor)
    value.tensor = copy
    return 0


cdef Instance* new_instance(
    const KernelKey* key, bint copies_tensors, TF_Status* status
) noexcept nogil:
    cdef size_t size = sizeof(Instance) + key.count * sizeof(AttrValue)
    cdef Instance* instance = <Instance*>new_zeroed(size, status)
    cdef int index
    if instance == NULL:
        return NULL
    cdef AttrValue* values = <AttrValue*>(instance + 1)
    instance.references = 1
    instance.key = KernelKey(key.op, values, key.count)
    for index in range(key.count):
        if copy_attr(&values[index], &key.values[index], status) < 0 or (
            copies_tensors and copy_tensors(&values[index], status) < 0
        ):
            release_instance(instance)
            return NULL
    return instance


cdef uint64_t hash_key(const KernelKey* key) noexcept nogil:
    cdef uint64_t hash = mix_word(0, <uintptr_t>key.op)
    cdef int index
    for index in range(key.count):
        hash = mix_attr(hash, &key.values[index])
    return mix_word(hash, 0)


cdef bint same_key(const KernelKey* first, const KernelKey* second) noexcept nogil:
    cdef int index
    if first.op != second.op:
        return False
    for index in range(first.count):
        if not same_attr(&first.values[index], &second.values[index]):
            return False
    return True


cdef void leave_order(KernelCache* cache, Instance* instance) noexcept nogil:
    if instance.newer == NULL:
        cache.newest = instance.older
    else:
        instance.newer.older = instance.older
    if instance.older == NULL:
        cache.oldest = instance.newer
    else:
        instance.older.newer = instance.newer
    cache.stateless_count -= 1


cdef void become_newest(KernelCache* cache, Instance* instance) noexcept nogil:
    instance.newer = NULL
    instance.older = cache.newest
    if cache.newest == NULL:
        cache.oldest = instance
    else:
        cache.newest.newer = instance
    cache.newest = instance
    cache.stateless_count += 1


cdef Instance* search(KernelCache* cache, const KernelKey* key, uint64_t hash) noexcept nogil:
    """For a caller that holds the lock."""
    cdef Instance* instance = <Instance*>first_in_bucket(&cache.instances, hash)
    while instance != NULL and not (instance.link.hash == hash and same_key(&instance.key, key)):
        instance = <Instance*>instance.link.next
    if instance == NULL:
        return NULL
    if not key.op.flags & OP_STATEFUL and instance != cache.newest:
        leave_order(cache, instance)
        become_newest(cache, instance)
    atomic_add(&instance.references, 1)
    return instance


cdef Instance* find_instance(KernelCache* cache, const KernelKey* key) noexcept nogil:
    lock(&cache.lock)
    cdef Instance* instance = cache.newest
    if instance != NULL and same_key(&instance.key, key):  # no hash, in a loop over one op
        atomic_add(&instance.references, 1)
    else:
        instance = search(cache, key, hash_key(key))
    unlock(&cache.lock)
    return instance


cdef Instance* add_instance(KernelCache* cache, Instance* fresh) noexcept nogil:
    cdef uint64_t hash = hash_key(&fresh.key)
    cdef Instance* spare = NULL
    lock(&cache.lock)
    cdef Instance* instance = search(cache, &fresh.key, hash)
    if instance != NULL:
        spare = fresh
    else:
        instance = fresh
        atomic_add(&fresh.references, 1)
        insert_link(&cache.instances, &fresh.link, hash)
        if not fresh.key.op.flags & OP_STATEFUL:
            become_newest(cache, fresh)
        if cache.stateless_count > MAX_STATELESS_INSTANCES:
            spare = cache.oldest
            leave_order(cache, spare)
            remove_link(&cache.instances, &spare.link)
    unlock(&cache.lock)
    release_instance(spare)
    return instance


cdef void take_instances(KernelCache* cache, Link** taken) noexcept nogil:
    cdef Link* link
    lock(&cache.lock)
    cdef Link* waiting = take_links(&cache.instances)
    cache.newest = cache.oldest = NULL
    cache.stateless_count = 0
    unlock(&cache.lock)
    while waiting != NULL:
        link = waiting
        waiting = link.next
        link.next = taken[0]
        taken[0] = link


cdef void release_instances(Link* taken) noexcept nogil:
    cdef Instance* instance
    while taken != NULL:
        instance = <Instance*>taken
        taken = taken.next
        release_instance(instance)


cdef void clear_kernel_cache(KernelCache* cache) noexcept nogil:
    cdef Link* taken = NULL
    take_instances(cache, &taken)
    release_instances(taken)
