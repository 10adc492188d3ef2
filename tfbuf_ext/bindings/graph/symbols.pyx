"""What a tracer knows of a tensor: which memory it stands for, and how it views that.

A graph's values never change, so a write gives a buffer a new value, and each view of the buffer
is taken again when it is next read. A tensor holds its symbol and is hidden from the collector,
so nothing here may hold a traced tensor or a tracer.
"""

cimport cython

from tfbuf_ext.bindings.base.owner cimport release_with_gil
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, link_view, unlink_view, unlist
from tfbuf_ext.bindings.tensor.tracing cimport current_tracer
from tfbuf_ext.core.tensor.handle cimport Handle, retain

from tfbuf_ext.bindings.tensor.refusals import described, refusal


@cython.final
@cython.no_gc
cdef class Scope:
    """Names one tracer."""

    cdef readonly str name
    cdef public bint is_open
    cdef public bint has_unknown_sizes  # in its graph
    # How many of the buffers that it made from Python's values some tensor still stands for.
    cdef readonly Py_ssize_t live_constants

    def __cinit__(self, str name not None):
        self.name = name


@cython.final
@cython.no_gc
cdef class Buffer:
    """`is_known` says that the elements depend on no input, so that the example is exact.

    `owner` says whose the memory is, if the traced code may not write to it. One that starts out
    known counts among the `live_constants` of its `maker`.
    """

    cdef public bint is_known
    cdef readonly str owner
    cdef public Py_ssize_t version
    cdef Scope maker

    def __cinit__(self, bint is_known, str owner=None, Scope maker=None):
        self.is_known = is_known
        self.owner = owner
        if is_known and maker is not None:
            self.maker = maker
            maker.live_constants += 1

    def __dealloc__(self):
        if self.maker is not None:
            self.maker.live_constants -= 1


# A chain of views may be of any length.
@cython.final
@cython.trashcan(True)
cdef class View:
    """One output of the node at `node`, whose input at `position` was `parent`'s value."""

    cdef readonly object parent
    cdef readonly Py_ssize_t node
    cdef readonly Py_ssize_t position
    cdef readonly Py_ssize_t output

    def __cinit__(
        self, Symbol parent not None, Py_ssize_t node, Py_ssize_t position, Py_ssize_t output
    ):
        self.parent = parent
        self.node = node
        self.position = position
        self.output = output


@cython.final
@cython.no_gc
cdef class Symbol:
    """`value` holds as long as `version` is the buffer's."""

    cdef readonly Scope scope
    cdef public object value
    cdef readonly Buffer buffer
    cdef public Py_ssize_t version
    cdef readonly View view

    def __cinit__(self, Scope scope not None, value, Buffer buffer not None, View view=None):
        self.scope = scope
        self.value = value
        self.buffer = buffer
        self.version = buffer.version
        self.view = view

    @property
    def is_known(self):
        return self.buffer.is_known

    def note_sizes_read(self):
        """What reads the sizes of an example may build them into the graph."""
        if self.scope.has_unknown_sizes and (tracer := current_tracer()) is not None:
            tracer.note_sizes_read(self)

    def check_outside(self, tensor):
        """For a use outside the trace, where only an exact example is an ordinary tensor."""
        if not self.buffer.is_known:
            raise refusal(
                f"a traced value ({described(tensor)}) has escaped from {self.scope.name}",
                "it holds no data, so return it as a result, or assign it to a Variable",
            )
        if not self.scope.is_open:
            tensor._symbol = None


def replace_elements(Tensor example not None, Tensor other not None):
    """Lays a traced tensor, which nothing is reading, over the memory of another."""
    cdef Handle* old = example.handle
    unlist(example)
    unlink_view(example)
    example.handle = retain(other.handle)
    link_view(example)
    if not example.saved:
        old.storage.live_views -= 1
        example.handle.storage.live_views += 1
    release_with_gil(old)
