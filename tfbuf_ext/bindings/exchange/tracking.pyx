"""The table behind `tfbuf.track_storages`: the live storages, and the lines that made them.

The hooks here are called in the middle of other work. So they never wait for the GIL, run no Python
code and start no garbage collection, any of which could change what that work sees.
"""

from cpython.exc cimport PyErr_Fetch, PyErr_Restore
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free, malloc

from tfbuf_ext.bindings.tensor.tensor cimport Tensor, native_hooks
from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store_pointer
from tfbuf_ext.core.base.hash_table cimport (
    HashTable, Link, first_in_bucket, insert_link, mix_word, next_link, remove_link, take_links
)
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.storage cimport Storage, release_storage, retain_storage
from tfbuf_ext.core.tensor.storage_hooks cimport current_tracker

from tfbuf_ext.bindings.base.errors import BadState, OutOfMemory
from tfbuf_ext.bindings.base.frames import LIBRARIES

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
    #endif
    /* PyGILState_Check says yes to every thread once there has been a subinterpreter. */
    static inline int holds_gil(void) {
        PyThreadState* own = PyGILState_GetThisThreadState();
        return own != NULL && own == PyThreadState_GetUnchecked();
    }
    #define call_with_gil_held(function) function()
    """
    bint holds_gil() nogil
    int call_with_gil_held(int (*function)() noexcept) nogil
    PyObject* current_frame "(PyObject*)PyEval_GetFrame"()
    int PyGC_Disable()
    int PyGC_Enable()
    Py_ssize_t reference_count "Py_REFCNT"(PyObject* obj)

cdef enum:
    NO_LINE = -1

cdef struct Entry:
    Link link
    Storage* storage
    uint64_t serial  # counts the storages that have been entered
    size_t nbytes
    int made_at  # an index into `lines`, or NO_LINE
    int exported_at

# Guarded by `table_lock`.
cdef pthread_mutex_t table_lock
cdef HashTable table
cdef uint64_t next_serial = 0
cdef int open_blocks = 0
cdef uint64_t missed = 0  # how many storages were left out, for lack of memory

# Guarded by the GIL.
cdef int trackers = 0
cdef dict lines = {}
cdef dict tensor_lines = {}  # by the tensor's address


cdef int find_user_line() noexcept:
    """As `frames.user_line`, which is Python code."""
    cdef PyObject* innermost = current_frame()
    frame = None if innermost == NULL else <object>innermost
    while frame is not None:
        module = dict.get(frame.f_globals, "__name__")
        if type(module) is not str or module.partition(".")[0] not in LIBRARIES:
            return lines.setdefault(f"{frame.f_code.co_filename}:{frame.f_lineno}", len(lines))
        frame = frame.f_back
    return NO_LINE


cdef int user_line() noexcept:
    cdef PyObject* kind
    cdef PyObject* error
    cdef PyObject* traceback
    PyErr_Fetch(&kind, &error, &traceback)
    cdef bint was_collecting = PyGC_Disable()
    cdef int line = find_user_line()
    if was_collecting:
        PyGC_Enable()
    PyErr_Restore(kind, error, traceback)
    return line


cdef inline uint64_t hash_of(const Storage* storage) noexcept nogil:
    return mix_word(0, <uintptr_t>storage)


cdef Entry* entry_of(const Storage* storage) noexcept nogil:
    cdef Link* link = first_in_bucket(&table, hash_of(storage))
    while link != NULL and (<Entry*>link).storage != storage:
        link = link.next
    return <Entry*>link


cdef void add_entry(Storage* storage) noexcept nogil:
    global next_serial, missed
    # A large op has let go of the GIL. Its result gets a line when it becomes a tensor.
    cdef int line = NO_LINE
    if holds_gil() and open_blocks > 0:
        line = call_with_gil_held(user_line)
    cdef Entry* entry
    lock(&table_lock)
    if open_blocks > 0:
        entry = <Entry*>malloc(sizeof(Entry))
        if entry == NULL:
            missed += 1
        else:
            entry.storage = storage
            entry.serial = next_serial
            entry.nbytes = storage.owner.nbytes
            entry.made_at = line
            entry.exported_at = NO_LINE
            insert_link(&table, &entry.link, hash_of(storage))
            next_serial += 1
    unlock(&table_lock)


cdef void remove_entry(const Storage* storage) noexcept nogil:
    lock(&table_lock)
    cdef Entry* entry = entry_of(storage)
    if entry != NULL:
        remove_link(&table, &entry.link)
    unlock(&table_lock)
    free(entry)


cdef void track(Storage* storage, bint is_new) noexcept nogil:
    if is_new:
        add_entry(storage)
    else:
        remove_entry(storage)


cdef void note_holder(Tensor tensor, bint is_export) noexcept:
    lock(&table_lock)
    cdef Entry* entry = entry_of(tensor.handle.storage)
    unlock(&table_lock)
    if entry == NULL:
        return
    # The tensor keeps the entry alive, and its lines are only used with the GIL from here on.
    cdef int line = user_line()
    if is_export:
        entry.exported_at = line
        return
    tensor_lines[<uintptr_t><void*>tensor] = line
    if entry.made_at == NO_LINE:
        entry.made_at = line


cdef void stop_tracking() noexcept:
    atomic_store_pointer(&current_tracker, NULL)
    native_hooks.note_holder = NULL
    lock(&table_lock)
    cdef Link* link = take_links(&table)
    unlock(&table_lock)
    cdef Link* following
    while link != NULL:
        following = link.next
        free(link)
        link = following
    lines.clear()
    tensor_lines.clear()


cdef list tensors_over(const Storage* storage):
    found = []
    cdef void* view = storage.first_view
    while view != NULL:
        if reference_count(<PyObject*>view) > 0:
            found.append(<object>view)
        view = (<Tensor>view).next_view
    return found


cdef bint has_other_holders(Storage* storage, list tensors) except -1:
    """Whether the counts are more than these tensors, and the caller's own reference, explain."""
    cdef Tensor tensor
    cdef Handle* handle
    cdef dict uses = {}
    for tensor in tensors:
        handle = tensor.handle if tensor.handle.storage == storage else tensor.replaced_handle
        uses[<uintptr_t>handle] = uses.get(<uintptr_t>handle, 0) + 1
    for address, count in uses.items():
        if atomic_load(&(<Handle*><uintptr_t>address).references) > count:
            return True
    return atomic_load(&storage.references) > len(uses) + 1


cdef tuple row_of(const Entry* entry, list known_lines):
    tensors = [] if entry.storage == NULL else tensors_over(entry.storage)
    has_others = entry.storage == NULL or has_other_holders(entry.storage, tensors)
    placed = []
    for tensor in tensors:
        line = tensor_lines.get(<uintptr_t><void*>tensor, NO_LINE)
        placed.append((tensor, known_lines[line] if line < len(known_lines) - 1 else None))
    made_at, exported_at = known_lines[entry.made_at], known_lines[entry.exported_at]
    return entry.nbytes, made_at, exported_at, placed[::-1], has_others


cdef class Tracking:
    """Follows the storages that are made within one `with` block, for as long as this lives."""

    cdef bint is_started
    cdef bint is_open
    cdef uint64_t first_serial
    cdef uint64_t end_serial
    cdef uint64_t missed_before

    def __enter__(self):
        global trackers, open_blocks
        if self.is_started:
            raise BadState("a tracker follows one block: call tfbuf.track_storages() again")
        self.is_started = self.is_open = True
        trackers += 1
        atomic_store_pointer(&current_tracker, <void*>track)
        native_hooks.note_holder = note_holder
        lock(&table_lock)
        open_blocks += 1
        self.first_serial = next_serial
        self.missed_before = missed
        unlock(&table_lock)
        return self

    def __exit__(self, kind, error, traceback):
        if not self.is_open:
            raise BadState("the tracker's block is not open")
        close_block(self)

    def __dealloc__(self):
        global trackers
        if self.is_open:
            close_block(self)
        if self.is_started:
            trackers -= 1
            if trackers == 0:
                stop_tracking()

    def _rows(self):
        """A row for each live storage, oldest first.

        It has the size, the lines that made it and last exported it, each tensor over it with the
        line that made that, and whether anything but a tensor holds it.
        """
        if not self.is_started:
            raise BadState("the tracker has not started: use it in a `with` statement")
        cdef size_t count = 0
        cdef size_t index
        cdef Entry* entries = copy_entries(self, &count)
        if entries == NULL:
            raise OutOfMemory("the tracker ran out of memory: track a shorter block")
        rows = {}
        try:
            known_lines = [*lines, None]
            for index in range(count):
                rows[entries[index].serial] = row_of(&entries[index], known_lines)
        finally:
            for index in range(count):
                if entries[index].storage != NULL:
                    release_storage(entries[index].storage)
            free(entries)
        return [rows[serial] for serial in sorted(rows)]


cdef void close_block(Tracking tracking) noexcept:
    global open_blocks
    tracking.is_open = False
    lock(&table_lock)
    open_blocks -= 1
    tracking.end_serial = next_serial
    unlock(&table_lock)


cdef Entry* copy_entries(Tracking tracking, size_t* count) noexcept:
    """For the caller to free, or NULL. Each holds a reference to its storage, or has NULL there."""
    cdef Entry* copies = NULL
    cdef Entry* entry
    lock(&table_lock)
    cdef uint64_t end = next_serial if tracking.is_open else tracking.end_serial
    if missed == tracking.missed_before:
        copies = <Entry*>malloc((table.count + 1) * sizeof(Entry))
    cdef Link* link = NULL if copies == NULL else next_link(&table, NULL)
    while link != NULL:
        entry = <Entry*>link
        if tracking.first_serial <= entry.serial < end:
            copies[count[0]] = entry[0]
            # With no tensor over it, another thread may be dropping its last reference just now.
            if entry.storage.first_view == NULL:
                copies[count[0]].storage = NULL
            else:
                retain_storage(entry.storage)
            count[0] += 1
        link = next_link(&table, link)
    unlock(&table_lock)
    return copies
