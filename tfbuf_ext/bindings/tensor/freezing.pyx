"""Keeping the arrays of JAX, TensorFlow and Arrow unchanged while they share our memory.

Each such export *freezes* a range of bytes until it is released. Before a write to frozen bytes,
the tensors over them move to a copy. Where they cannot, the write is refused.
"""

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memmove

from tfbuf_ext.bindings.base.copies cimport allow_copy
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.tensor.sharing cimport before_write, set_identity, views_of
from tfbuf_ext.bindings.tensor.tensor cimport link_view, unlink_view, unlist, wrap
from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load, atomic_store
from tfbuf_ext.core.base.counters cimport COPY_READ_ONLY, count_copy
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_UINT8
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.handle cimport (
    Layout, allocate_handle, itemsize, layout_of, new_view, release, retain
)
from tfbuf_ext.core.tensor.storage cimport Storage
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, Extent, checked_extent

import gc
import sys
import time

from tfbuf_ext.bindings.base.errors import BadState, OutOfMemory

cdef struct Range:
    uintptr_t begin
    uintptr_t end

cdef struct Freeze:
    Range bytes
    Handle* handle
    int64_t ended  # set by the deleter, on any thread. It is then ours to free, with the GIL.

# Sorted by where they begin. None is longer than `longest`.
cdef Freeze** freezes = NULL
cdef Py_ssize_t count = 0
cdef Py_ssize_t capacity = 0
cdef size_t longest = 0

cdef void (*delete_export)(DLManagedTensor* managed) noexcept nogil


cdef Range range_of(const Handle* handle) noexcept:
    cdef Extent extent
    cdef uintptr_t first = <uintptr_t>handle.data
    checked_extent(
        handle.shape, handle.strides, handle.ndim, handle.count, itemsize(handle), &extent, NULL
    )
    return Range(first + extent.begin, first + extent.end)


cdef Py_ssize_t count_before(uintptr_t address) noexcept:
    cdef Py_ssize_t low = 0, high = count, middle
    while low < high:
        middle = (low + high) // 2
        if freezes[middle].bytes.begin < address:
            low = middle + 1
        else:
            high = middle
    return low


cdef void drop_ended() noexcept:
    global count, longest
    cdef Py_ssize_t index, kept = 0
    longest = 0
    for index in range(count):
        if atomic_load(&freezes[index].ended):
            free(freezes[index])
        else:
            longest = max(longest, freezes[index].bytes.end - freezes[index].bytes.begin)
            freezes[kept] = freezes[index]
            kept += 1
    count = kept


cdef Freeze* begin_freeze(Handle* handle) except NULL:
    global freezes, count, capacity, longest
    cdef Freeze** larger
    if count > 2 * atomic_load(&live_freezes):
        drop_ended()
    if count == capacity:
        larger = <Freeze**>realloc(freezes, (2 * capacity + 16) * sizeof(Freeze*))
        if larger == NULL:
            raise OutOfMemory("out of memory")
        freezes, capacity = larger, 2 * capacity + 16
    cdef Freeze* entry = <Freeze*>malloc(sizeof(Freeze))
    if entry == NULL:
        raise OutOfMemory("out of memory")
    entry[0] = Freeze(range_of(handle), retain(handle), False)
    cdef Py_ssize_t place = count_before(entry.bytes.begin + 1)
    memmove(freezes + place + 1, freezes + place, (count - place) * sizeof(Freeze*))
    freezes[place] = entry
    count += 1
    longest = max(longest, entry.bytes.end - entry.bytes.begin)
    atomic_add(&live_freezes, 1)
    return entry


cdef void end_freeze(Freeze* entry) noexcept nogil:
    cdef Handle* handle = entry.handle
    # First, since the addresses may be reused as soon as the handle is released.
    atomic_store(&entry.ended, True)
    atomic_add(&live_freezes, -1)
    release(handle)


cdef void delete_frozen_export(DLManagedTensor* managed) noexcept nogil:
    cdef Freeze* entry = <Freeze*>managed.manager_ctx
    managed.manager_ctx = entry.handle
    end_freeze(entry)
    delete_export(managed)


cdef int freeze(DLManagedTensor* managed) except -1:
    """Freezes the host memory of a struct that we have just made, until it is deleted."""
    global delete_export
    managed.manager_ctx = begin_freeze(<Handle*>managed.manager_ctx)
    delete_export = managed.deleter
    managed.deleter = delete_frozen_export
    return 0


cdef class Holder:
    cdef Freeze* entry

    def __dealloc__(self):
        if self.entry != NULL:
            end_freeze(self.entry)


cdef object frozen_holder(Handle* handle):
    """An object that keeps the host memory alive and frozen."""
    cdef Holder holder = Holder.__new__(Holder)
    holder.entry = begin_freeze(handle)
    return holder


cdef bint overlaps_a_freeze(const Handle* handle) noexcept:
    # By address, since two imports of one foreign array have a storage each.
    if handle.count == 0 or handle.device.kind != HOST:
        return False
    cdef Range bytes = range_of(handle)
    cdef Freeze* entry
    cdef Py_ssize_t index = count_before(bytes.end) - 1
    while index >= 0 and freezes[index].bytes.begin + longest > bytes.begin:
        entry = freezes[index]
        if entry.bytes.end > max(entry.bytes.begin, bytes.begin) and not atomic_load(&entry.ended):
            return True
        index -= 1
    return False


cdef bint can_move(Storage* storage) noexcept:
    """Whether we know all that points to the bytes, and no tensor among it has moved before."""
    if storage.exposed or storage.collectable or storage.writers:
        return False
    cdef void* view = storage.first_view
    while view != NULL:
        if (<Tensor>view).replaced_handle != NULL and not (<Tensor>view).saved:
            return False
        view = (<Tensor>view).next_view
    return True


cdef Handle* same_view_of(const Handle* handle, Storage* storage, char* start) except NULL:
    """`start` is where the bytes of the handle's own storage begin in `storage`."""
    cdef TF_Status status
    init_status(&status)
    cdef Layout layout = layout_of(handle)
    layout.data = start + (handle.data - <char*>handle.storage.owner.data)
    return checked(new_view(&layout, storage, &status), &status)


cdef void give_handle(Tensor tensor, Handle* handle) noexcept:
    cdef bint overwritten = tensor.overwritten
    unlist(tensor)
    unlink_view(tensor)
    # Another thread may still be reading through the old handle.
    tensor.replaced_handle = tensor.handle
    tensor.handle = retain(handle)
    link_view(tensor)
    set_identity(tensor, tensor.identity)
    tensor.overwritten = overwritten


cdef int move_tensors(Tensor written) except -1:
    cdef Storage* old = written.handle.storage
    cdef TF_Status status
    init_status(&status)
    cdef size_t offset = <uintptr_t>old.owner.data % ALIGNMENT
    cdef int64_t length = offset + old.owner.nbytes
    cdef Tensor block = wrap(checked(allocate_handle(TF_UINT8, &length, 1, &status), &status))
    cdef Storage* fresh = block.handle.storage
    cdef char* start = block.handle.data + offset
    cdef Tensor tensor
    # Whatever can fail comes first, so that either every tensor moves or none does.
    cdef list twins = []
    cdef list moves = views_of(written)
    for tensor in moves:
        twins.append(wrap(same_view_of(tensor.handle, fresh, start)))
    memcpy(start, old.owner.data, old.owner.nbytes)
    count_copy(COPY_READ_ONLY, old.owner.nbytes)
    for tensor, twin in zip(moves, twins):
        give_handle(tensor, (<Tensor>twin).handle)
    old.live_views -= len(moves)
    fresh.live_views += len(moves)
    fresh.written_at = old.written_at
    fresh.changing = True
    return 0


cdef bint is_released_soon(Tensor tensor) except -1:
    """A framework may hold an array for work that it has queued, or free it at its leisure."""
    jax = sys.modules.get("jax")
    if jax is not None:
        jax.block_until_ready(jax.live_arrays())
    if is_frozen(tensor.handle):
        gc.collect(0)  # JAX lets go of Python's objects at each collection
    for pause in (0.001, 0.01):
        if is_frozen(tensor.handle):
            time.sleep(pause)
    if is_frozen(tensor.handle):
        gc.collect()
    return not is_frozen(tensor.handle)


cdef int leave_frozen_memory(Tensor tensor) except -1:
    if can_move(tensor.handle.storage):
        try:
            allow_copy("an array of JAX, TensorFlow or Arrow shares the memory to be written", None)
        except BufferError:
            if is_released_soon(tensor):
                return 0
            raise
        before_write(tensor)
        # Those two may have let another thread run.
        if not is_frozen(tensor.handle):
            return 0
        if can_move(tensor.handle.storage):
            return move_tensors(tensor)
    if is_released_soon(tensor):
        return 0
    raise BadState(
        "cannot write to memory that an array of JAX, TensorFlow or Arrow shares, since that array "
        "must never change: hand it over with tfbuf.to(..., copy=True), or delete the array first"
    )


def thaw_for_numpy(target):
    """For what NumPy is about to write through a view, which is read-only while it is frozen."""
    if isinstance(target, Tensor) and not (<Tensor>target).handle.readonly:
        thaw(<Tensor>target)
