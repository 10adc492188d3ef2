"""What keeps a tape right when memory is shared: saved values, snapshots and the write hook.

A storage lists the tensors over it that tapes know: those with an identity, and the saved values
that still share its bytes. A write replaces the handle of each saved value with a copy.
"""

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.tensor.races cimport note_change
from tfbuf_ext.bindings.tensor.tensor cimport enlist, tick, unlist, wrap
from tfbuf_ext.bindings.tensor.tracing cimport tracer_of
from tfbuf_ext.core.base.counters cimport count_snapshot
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.copy cimport may_overlap
from tfbuf_ext.core.tensor.handle cimport byte_size, retain, same_shape
from tfbuf_ext.core.tensor.views cimport broadcast_view, restride

cdef extern from "Python.h":
    Py_ssize_t reference_count "Py_REFCNT"(PyObject* obj)

cdef uint64_t last_identity = 0
WRITTEN = <uint64_t>1 << 63


cdef list listed_tensors(Tensor tensor):
    found = []
    cdef PyObject* entry = <PyObject*>tensor.handle.storage.saved_views
    while entry != NULL:
        # One that is being destroyed stays listed while its weak references' callbacks run.
        if reference_count(entry) > 0:
            found.append(<object>entry)
        entry = (<Tensor>entry).following
    return found


cdef list views_of(Tensor tensor):
    """All the live tensors over the same storage, leaving out the tapes' own."""
    found = []
    cdef void* entry = tensor.handle.storage.first_view
    while entry != NULL:
        if reference_count(<PyObject*>entry) > 0 and not (<Tensor>entry).saved:
            found.append(<object>entry)
        entry = (<Tensor>entry).next_view
    return found


cdef void set_identity(Tensor tensor, uint64_t identity) noexcept:
    tensor.identity = identity
    tensor.overwritten = False
    if identity != 0 and not tensor.saved:
        enlist(tensor)


cdef uint64_t ensure_identity(Tensor tensor) noexcept:
    global last_identity
    if tensor.identity == 0:
        last_identity += 1
        set_identity(tensor, last_identity)
    return tensor.identity


cpdef Tensor alias(Tensor tensor):
    """Another Python object for the same value, which tapes cannot tell from the first."""
    cdef Tensor twin = wrap(retain(tensor.handle))
    tracer = tracer_of(tensor)
    if tracer is not None:
        twin._symbol = tracer.symbol_of(tensor)
    if tensor.variable:
        ensure_identity(tensor)
    set_identity(twin, tensor.identity)
    twin.escapes = tensor.escapes
    return twin


cdef Handle* snapshot_of(Handle* source) except NULL:
    """Copies each distinct element once, so that a broadcast stays small."""
    cdef int64_t shape[MAX_RANK]
    cdef TF_Status status
    cdef int axis
    init_status(&status)
    for axis in range(source.ndim):
        shape[axis] = source.shape[axis]
        if source.strides[axis] == 0 and source.count > 0:
            shape[axis] = 1
    cdef Tensor distinct = wrap(
        checked(restride(source, shape, source.strides, source.ndim, &status), &status)
    )
    cdef Tensor copy = wrap(plain_clone(distinct.handle))
    count_snapshot(byte_size(copy.handle))
    return checked(broadcast_view(copy.handle, source.shape, source.ndim, &status), &status)


cpdef Tensor save(Tensor tensor, bint snapshot):
    """The value that `tensor` has now, for a gradient rule to read later."""
    tracer = tracer_of(tensor)
    symbol = None if tracer is None else tracer.frozen_symbol(tensor)
    if symbol is not None and not symbol.is_known:
        snapshot = False  # a graph's values never change, and the example is not read
    cdef bint copy_now = snapshot and (
        tensor.handle.storage.exposed or tensor.handle.storage.writers > 0
    )
    cdef Tensor kept = private_copy(tensor) if copy_now else saved(tensor, retain(tensor.handle))
    kept._symbol = symbol
    if snapshot and not copy_now:
        enlist(kept)
    return kept


cdef Tensor private_copy(Tensor tensor):
    """A saved value in memory of its own."""
    return saved(tensor, snapshot_of(tensor.handle))


cdef inline Tensor saved(Tensor tensor, Handle* handle):
    """Consumes `handle`, which holds the tensor's value."""
    cdef Tensor kept = wrap(handle)
    kept.saved = True
    kept.handle.storage.live_views -= 1
    kept.identity = ensure_identity(tensor) if tensor.variable else tensor.identity
    kept.escapes = tensor.escapes
    return kept


def save_if_view(Tensor result not None, Tensor source not None):
    """Makes an op's new result a saved value too, if it is a view of one."""
    if result.saved or not source.saved or result.handle.storage != source.handle.storage:
        return
    result.saved = True
    result.handle.storage.live_views -= 1
    if source.listed:
        enlist(result)
    else:
        unlist(result)


cdef int snapshot_saved(Tensor written) except -1:
    cdef Tensor tensor
    cdef Tensor copy
    cdef dict copies = {}
    cdef bint again = True
    # A large copy lets other threads run, and they may save more.
    while again:
        again = False
        for tensor in listed_tensors(written):
            if not (tensor.saved and tensor.listed):
                continue
            again = True
            key = <size_t>tensor.handle
            copy = copies.get(key)
            if copy is None:
                copy = copies[key] = wrap(snapshot_of(tensor.handle))
            if tensor.listed:
                unlist(tensor)
                # Code further up the stack may still be reading the old handle.
                tensor.replaced_handle = tensor.handle
                tensor.handle = retain(copy.handle)
                note_change(tensor.handle.storage)
    return 0


cdef bint same_elements(const Handle* first, const Handle* second) noexcept:
    cdef int axis
    if first.data != second.data or first.dtype != second.dtype or not same_shape(first, second):
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != 1 and first.strides[axis] != second.strides[axis]:
            return False
    return True


def holds_same_value(Tensor kept not None, Tensor tensor not None):
    """Whether `kept`, which was saved from the tensor, is known to equal it with no comparison."""
    return kept.listed and kept.handle == tensor.handle


def is_same_view(Tensor first not None, Tensor second not None):
    return same_elements(first.handle, second.handle)


def live_views(Tensor tensor not None):
    """How many tensors share the storage, leaving out the tapes' own."""
    return tensor.handle.storage.live_views


def recent_twin(Tensor view not None, int among):
    """Another view of the same elements, if there is one among the storage's newest few."""
    cdef void* entry = view.handle.storage.first_view
    while entry != NULL and among > 0:
        if entry != <void*>view and reference_count(<PyObject*>entry) > 0:
            if not (<Tensor>entry).saved and same_elements((<Tensor>entry).handle, view.handle):
                return <object>entry
        entry = (<Tensor>entry).next_view
        among -= 1
    return None


def known_views(Tensor tensor not None):
    """The live tensors over the same storage that some tape has seen."""
    return [view for view in listed_tensors(tensor) if not (<Tensor>view).saved]


def is_exposed(Tensor tensor not None):
    return tensor.handle.storage.exposed


def is_saved(Tensor tensor not None):
    return tensor.saved


def stamp_of(Tensor tensor not None):
    return tensor.stamp & ~WRITTEN


def is_fresh(Tensor tensor not None, uint64_t start):
    """Whether it was made after the tick `start`, and has not been written to since."""
    return start < tensor.stamp < WRITTEN


def overlaps(Tensor first not None, Tensor second not None):
    return may_overlap(first.handle, second.handle)


def viewed_among(Tensor tensor not None, tuple others not None):
    """The position of the first that has the same storage, or None."""
    for position, other in enumerate(others):
        if (<Tensor?>other).handle.storage == tensor.handle.storage:
            return position
    return None


def take_identity(Tensor tensor not None, Tensor source):
    """Tells tapes that `tensor` now holds the value of `source`, or one that they never saw."""
    set_identity(tensor, 0 if source is None else source.identity)
    tensor.escapes = None if source is None else source.escapes
    tensor.stamp = tick() | (tensor.stamp & WRITTEN)
