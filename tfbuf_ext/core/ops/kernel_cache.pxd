# The plugin kernels that have been created, by key. No code of a plugin's runs under its lock.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.hash_table cimport HashTable, Link
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport OpDef

# What tells the kernels of one op apart: its attrs, or the place of its node.
cdef struct KernelKey:
    const OpDef* op
    const AttrValue* values
    int count

# A kernel that has been created. Its own copy of the key's values follows in the same block.
cdef struct Instance:
    Link link
    Instance* newer  # these two order the stateless ones by their last use
    Instance* older
    int64_t references  # the cache's, and one for each call that is using it
    KernelKey key
    const void* builder  # its KernelBuilder
    void (*destroy)(void* state) noexcept nogil  # or NULL
    void* state

# All zero is an empty one.
cdef struct KernelCache:
    pthread_mutex_t lock
    HashTable instances
    Instance* newest
    Instance* oldest
    int stateless_count

# Those that return an instance return one reference, or NULL.
cdef extern nogil:
    Instance* find_instance "tfbuf_find_instance"(KernelCache* cache, const KernelKey* key) noexcept
    # With `copies_tensors`, the tensors in the key may be written to afterwards.
    Instance* new_instance "tfbuf_new_instance"(
        const KernelKey* key, bint copies_tensors, TF_Status* status
    ) noexcept
    # Consumes `fresh`. Returns it, or the one that another thread added first.
    Instance* add_instance "tfbuf_add_instance"(KernelCache* cache, Instance* fresh) noexcept
    void release_instance "tfbuf_release_instance"(Instance* instance) noexcept

cdef extern nogil:
    # Empties the cache onto the list `taken`, for release_instances to finish outside any lock.
    void take_instances "tfbuf_take_instances"(KernelCache* cache, Link** taken) noexcept
    void release_instances "tfbuf_release_instances"(Link* taken) noexcept
    # Both of those.
    void clear_kernel_cache "tfbuf_clear_kernel_cache"(KernelCache* cache) noexcept
