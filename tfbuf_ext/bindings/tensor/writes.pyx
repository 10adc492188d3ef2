"""Changing a tensor's elements in place: the checks that come first, and the copy itself."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from tfbuf_ext.bindings.base.copies cimport RELEASE_GIL_ELEMENTS, plain_clone
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.tensor.freezing cimport thaw
from tfbuf_ext.bindings.tensor.races cimport (
    add_writer, note_change, remove_writer, was_written_during
)
from tfbuf_ext.bindings.tensor.sharing cimport WRITTEN, before_write, same_elements
from tfbuf_ext.bindings.tensor.tensor cimport is_readonly, tick, wrap
from tfbuf_ext.bindings.tensor.tracing cimport current_tracer, tracer_of
from tfbuf_ext.bindings.tensor.updates cimport others_are_updating, takes_turns, updating
from tfbuf_ext.core.base.observer cimport finish_op, start_op
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.copy cimport copy_elements, may_overlap
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, check_on_host, itemsize, release
from tfbuf_ext.core.tensor.views cimport broadcast_view

from tfbuf_ext.bindings.base.errors import BadType, BadValue


cdef int check_writable(Tensor tensor) except -1:
    cdef Handle* handle = tensor.handle
    cdef TF_Status status
    cdef int axis
    init_status(&status)
    if check_on_host(handle, &status) < 0:
        raise_status(&status)
    if not handle.compact:
        for axis in range(handle.ndim):
            if handle.strides[axis] == 0 and handle.shape[axis] > 1:
                raise BadValue(
                    f"cannot write to a broadcast tensor of shape {tensor.shape}, which is "
                    "read-only because its elements share memory: write to a copy()"
                )
    if is_readonly(tensor):
        raise BadValue("cannot write to a read-only tensor: write to a copy()")
    return 0


def require_writable(Tensor tensor not None):
    check_writable(tensor)


cdef void mark_overwritten(Tensor written) noexcept:
    """A tape that records the write takes the mark off again, as it gives out new identities."""
    cdef PyObject* entry = <PyObject*>written.handle.storage.saved_views
    # A view of a variable reads that variable, whatever it holds.
    while entry != NULL:
        if (<Tensor>entry).variable:
            (<Tensor>entry).stamp = tick() | WRITTEN
            return
        entry = (<Tensor>entry).following
    entry = <PyObject*>written.handle.storage.saved_views
    while entry != NULL:
        if may_overlap((<Tensor>entry).handle, written.handle):
            (<Tensor>entry).overwritten = True
        entry = (<Tensor>entry).following


cpdef begin_write(Tensor tensor):
    """Call this just before changing the elements in place."""
    check_writable(tensor)
    if tracer_of(tensor) is not None:
        current_tracer().refuse_write()
    before_write(tensor)
    thaw(tensor)
    mark_overwritten(tensor)
    tensor.stamp = note_change(tensor.handle.storage) | WRITTEN


cpdef write(Tensor target, Tensor source):
    """Copies `source`, broadcast, into `target`. They may overlap. No tape sees it."""
    cdef TF_Status status
    init_status(&status)
    check_writable(target)
    if check_on_host(source.handle, &status) < 0:
        raise_status(&status)
    if source.handle.dtype != target.handle.dtype:
        raise BadType(f"cannot write {source.dtype} into a tensor of {target.dtype}")
    if tracer_of(target) is not None or tracer_of(source) is not None:
        if current_tracer().write(target, source):
            mark_overwritten(target)
            target.stamp = tick() | WRITTEN
    # A small write keeps the GIL, so it needs a turn only if an update is under way.
    elif takes_turns(target) and (
        target.handle.count >= RELEASE_GIL_ELEMENTS or others_are_updating()
    ):
        with updating((target,)):
            copy_into(target, source)
    else:
        copy_into(target, source)


def write_if_unchanged(Tensor target not None, Tensor source not None, Tensor before not None):
    """Writes one element, unless another thread has changed it since it was read as `before`.

    Returns whether it wrote. No thread can write between the test and the write: this one keeps
    the GIL, and first waits for its turn if an update is under way.
    """
    check_writable(target)
    if takes_turns(target) and others_are_updating():
        with updating((target,)):
            return compare_and_write(target, source, before)
    return compare_and_write(target, source, before)


cdef bint compare_and_write(Tensor target, Tensor source, Tensor before) except -1:
    cdef const Handle* now = target.handle
    if now.ndim == 0 and now.dtype == before.handle.dtype:
        if was_written_during((target,), before.stamp & ~WRITTEN):
            if memcmp(now.data, before.handle.data, itemsize(now)) != 0:
                return False
    write(target, source)
    return True


cdef int copy_into(Tensor target, Tensor source) except -1:
    cdef TF_Status status
    init_status(&status)
    if same_elements(target.handle, source.handle):
        return 0
    cdef int64_t started = start_op()
    if may_overlap(target.handle, source.handle):
        source = wrap(plain_clone(source.handle))
    cdef Handle* to = target.handle
    cdef Handle* spread = checked(
        broadcast_view(source.handle, to.shape, to.ndim, &status), &status
    )
    cdef int outcome
    try:
        begin_write(target)
        to = target.handle  # which may have moved off frozen memory
        # Assigning a string, say, frees the old one, which another thread may be reading.
        if to.count < RELEASE_GIL_ELEMENTS or not is_plain_dtype(to.dtype):
            outcome = copy_elements(to, spread, &status)
        else:
            add_writer(to.storage)
            with nogil:
                outcome = copy_elements(to, spread, &status)
            remove_writer(to.storage)
    finally:
        release(spread)
    if outcome < 0:
        raise_status(&status)
    finish_op("TfbufAssign", started)
    return 0


@cython.final
@cython.no_gc_clear
cdef class writing:
    """A block in which Python code changes a tensor's elements."""

    cdef Tensor target
    cdef bint is_open
    cdef updating turn

    def __cinit__(self, Tensor target not None):
        self.target = target

    def __enter__(self):
        if takes_turns(self.target):
            self.turn = updating((self.target,))
            self.turn.begin()
        try:
            begin_write(self.target)
        except BaseException:
            self.end()
            raise
        add_writer(self.target.handle.storage)
        self.is_open = True

    def __exit__(self, kind, error, traceback):
        self.end()

    def __dealloc__(self):
        self.end()

    cdef int end(self) except -1:
        if self.is_open:
            self.is_open = False
            remove_writer(self.target.handle.storage)
        if self.turn is not None:
            self.turn.end()
        return 0
