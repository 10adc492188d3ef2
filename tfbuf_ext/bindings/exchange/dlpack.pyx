"""The Python side of DLPack: capsules, and the protocol's arguments."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_SetName
from cpython.ref cimport PyObject
from libc.stdint cimport uintptr_t

from tfbuf_ext.bindings.base.copies cimport copy_flag, exchange_clone
from tfbuf_ext.bindings.base.dtypes cimport DType
from tfbuf_ext.bindings.base.owner cimport note_capsule_import
from tfbuf_ext.bindings.base.shapes cimport device_text
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.callers cimport jax_or_tensorflow_is_calling, torch_is_calling
from tfbuf_ext.bindings.exchange.handoff cimport for_immutable_consumer, has_negative_stride
from tfbuf_ext.bindings.exchange.provenance cimport (
    FROM_DEVICE, FROM_IMMUTABLE, is_immutable, note_export, note_source, producer_of, reuse_keeper
)
from tfbuf_ext.bindings.exchange.round_trips cimport rejoin, remember_export
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport freeze, is_frozen
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.counters cimport COPY_READ_ONLY, COPY_REQUESTED, COPY_STRIDED
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_UINT8
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dlpack cimport (
    CUDA_HOST, CUDA_MANAGED, DLPACK_MAJOR, DLPACK_MINOR, FLAG_IS_COPIED, FLAG_READ_ONLY, ONEAPI,
    ROCM_HOST, DLManagedTensor, DLManagedTensorVersioned, TFBUF_HandleFromDLPack,
    TFBUF_HandleFromDLPackVersioned, TFBUF_HandleToDLPack, TFBUF_HandleToDLPackVersioned
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport Handle, Layout, layout_of, new_view, release

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.pending import PendingCopy

cdef extern from "Python.h":
    # A capsule's destructor gets an object that has no references left, so it must not be counted.
    ctypedef void (*CapsuleDestructor)(PyObject* capsule) noexcept
    object new_capsule "PyCapsule_New"(void* pointer, const char* name, CapsuleDestructor destroy)
    bint capsule_is "PyCapsule_IsValid"(PyObject* capsule, const char* name)
    void* capsule_pointer "PyCapsule_GetPointer"(PyObject* capsule, const char* name)

cdef tuple VERSION = (DLPACK_MAJOR, DLPACK_MINOR)


cdef void delete_unused(PyObject* capsule) noexcept:
    cdef DLManagedTensor* legacy
    cdef DLManagedTensorVersioned* versioned
    if capsule_is(capsule, "dltensor_versioned"):
        versioned = <DLManagedTensorVersioned*>capsule_pointer(capsule, "dltensor_versioned")
        versioned.deleter(versioned)
    elif capsule_is(capsule, "dltensor"):
        legacy = <DLManagedTensor*>capsule_pointer(capsule, "dltensor")
        legacy.deleter(legacy)


cdef object legacy_capsule(DLManagedTensor* managed):
    """Consumes `managed`, on failure too."""
    try:
        return new_capsule(managed, "dltensor", delete_unused)
    except MemoryError:
        managed.deleter(managed)
        raise


cdef object versioned_capsule(Handle* handle, bint copied):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensorVersioned* managed = TFBUF_HandleToDLPackVersioned(handle, &status)
    if managed == NULL:
        raise_status(&status)
    if copied:
        managed.flags |= FLAG_IS_COPIED
    if is_frozen(handle):
        managed.flags |= FLAG_READ_ONLY
    try:
        return new_capsule(managed, "dltensor_versioned", delete_unused)
    except MemoryError:
        managed.deleter(managed)
        raise


cdef tuple integer_pair(object value, str name):
    try:
        first, second = value
        return first.__index__(), second.__index__()
    except (TypeError, ValueError, AttributeError):
        raise BadType(f"{name} must be a pair of integers or None, not {quoted(value)}") from None


cdef int order_stream(Tensor tensor, object stream) except -1:
    """Makes the data ready on a consumer's stream."""
    cdef Handle* handle = tensor.handle
    if handle.device.kind == HOST:
        if stream is not None:
            raise BadValue(f"the CPU has no streams, so stream must be None, not {quoted(stream)}")
        return 0
    from tfbuf_ext.bindings.exchange import streams  # late, because it needs ctypes

    streams.check_stream(handle.device.kind, stream)
    if stream == streams.NO_ORDERING:
        return 0
    producer = producer_of(handle.storage)
    if producer is not None:
        # Only the producer knows what it has queued since the import. Its capsule goes unused.
        request_capsule(producer, {"stream": stream})
    streams.follow_default_stream(handle.device.kind, <uintptr_t>handle.data, stream)
    return 0


cpdef object capsule_for(Tensor tensor, stream=None, bint frozen=False):
    """An unversioned capsule, for a consumer that the caller knows can take this tensor.

    It drops the read-only flag, and has no odd values in the places that are never followed.
    `frozen` is for a consumer whose arrays must never change.
    """
    cdef TF_Status status
    cdef int axis
    init_status(&status)
    order_stream(tensor, stream)
    if tensor.handle.device.kind != HOST or is_immutable(tensor.handle.storage):
        frozen = False  # tfbuf cannot write to either
    check_readable(tensor)
    # A freeze is counted and allows no writes, so it does not expose the storage.
    cdef Handle* handle = tensor.handle if frozen else export(tensor, True)
    note_export(handle)
    cdef Layout layout = layout_of(handle)
    layout.readonly = False
    if handle.compact:
        layout.strides = NULL
    if handle.count == 0:
        layout.data = NULL
    cdef Handle* view = checked(new_view(&layout, handle.storage, &status), &status)
    for axis in range(0 if view.compact else view.ndim):
        if view.shape[axis] == 1:
            view.strides[axis] = 1
    cdef DLManagedTensor* managed = TFBUF_HandleToDLPack(view, &status)
    release(view)
    if managed == NULL:
        raise_status(&status)
    capsule = legacy_capsule(managed)
    if frozen:
        freeze(managed)
    else:
        remember_export(managed)
    return capsule


def relabel_as_bytes(capsule):
    """For an unused result of `capsule_for`, whose consumer may lack its dtype of one byte."""
    cdef DLManagedTensor* managed = <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    managed.dl_tensor.dtype.code = DTYPES[<int>TF_UINT8].dlpack_code
    return capsule


cdef object to_capsule(Tensor tensor, stream, max_version, dl_device, copy):
    cdef Handle* handle = tensor.handle
    copy = copy_flag(copy)
    cdef bint versioned = (
        max_version is not None and integer_pair(max_version, "max_version")[0] >= DLPACK_MAJOR
    )
    if dl_device is not None:
        if integer_pair(dl_device, "dl_device") != (handle.device.kind, handle.device.index):
            raise BadBuffer(
                f"cannot export a tensor on {device_text(handle.device)} to device "
                f"{quoted(dl_device)}"
            )
    check_readable(tensor)
    check_export(tensor, "DLPack")
    order_stream(tensor, stream)
    if copy is True:
        tensor = wrap(exchange_clone(handle, COPY_REQUESTED, "copy=True", copy))
    elif not handle.compact and torch_is_calling() and has_negative_stride(tensor):
        why = "torch aborts on a negative stride"
        tensor, copy = wrap(exchange_clone(handle, COPY_STRIDED, why, copy)), True
    elif is_frozen(handle) and torch_is_calling():
        why = "an immutable array shares the memory, and torch could write to it"
        tensor, copy = wrap(exchange_clone(handle, COPY_READ_ONLY, why, copy)), True
    elif jax_or_tensorflow_is_calling():
        given = for_immutable_consumer(tensor, True, copy)
        if given is not None:
            return capsule_for(given, stream, True)
    handle = export(tensor, True)
    note_export(handle)
    if versioned:
        return versioned_capsule(handle, copy is True)
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensor* managed = TFBUF_HandleToDLPack(handle, &status)
    if managed == NULL:
        raise_status(&status)
    return legacy_capsule(managed)


cdef Tensor consume_versioned(object capsule, bint* copied):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>PyCapsule_GetPointer(
        capsule, "dltensor_versioned"
    )
    copied[0] = managed.major == DLPACK_MAJOR and managed.flags & FLAG_IS_COPIED
    cdef Handle* handle = checked(TFBUF_HandleFromDLPackVersioned(managed, &status), &status)
    PyCapsule_SetName(capsule, "used_dltensor_versioned")
    note_capsule_import(handle, managed, True)
    return wrap(handle)


cdef Tensor consume_legacy(object capsule):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensor* managed = <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    cdef Handle* handle = checked(TFBUF_HandleFromDLPack(managed, &status), &status)
    PyCapsule_SetName(capsule, "used_dltensor")
    note_capsule_import(handle, managed, False)
    # This struct cannot say whether writing is allowed, so we do not.
    handle.readonly = True
    return wrap(handle)


cdef Tensor consume(object capsule, bint* copied):
    """A capsule that is refused stays unused, so its own destructor frees it."""
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        return consume_versioned(capsule, copied)
    if PyCapsule_IsValid(capsule, "dltensor"):
        return consume_legacy(capsule)
    if PyCapsule_IsValid(capsule, "used_dltensor") or PyCapsule_IsValid(
        capsule, "used_dltensor_versioned"
    ):
        raise BadValue("the DLPack capsule has already been used, and can be used only once")
    raise BadType(f"expected a DLPack capsule, not {quoted(capsule)}")


cdef Tensor from_capsule(object capsule):
    cdef bint copied = False
    return consume(capsule, &copied)


cdef object request_capsule(object producer, dict options):
    """Drops the arguments that the producer is too old for, which the standard shows by TypeError.

    A stream of None is always spelt out, because torch's default is to order nothing.
    """
    export_method = producer.__dlpack__
    stream = options.get("stream")
    oldest = {} if stream is None else {"stream": stream}
    versioned = {"max_version": VERSION, **oldest}
    for attempt in ({"stream": None, **versioned, **options}, versioned):
        try:
            return export_method(**attempt)
        except RecursionError:
            raise BadValue(f"{type(producer).__name__}.__dlpack__ recurses without end") from None
        except (TypeError, NotImplementedError) as error:
            if isinstance(error, TypeError) and "argument" not in str(error):
                raise
    return export_method(**oldest)


cdef Tensor import_copy(object producer, dict options, bint is_moved):
    cdef bint copied = False
    cdef Tensor tensor = consume(request_capsule(producer, options), &copied)
    # Without the flag or a move, nothing says that the producer has let go of this memory.
    return tensor if copied or is_moved or tensor.handle.device.kind != HOST else tensor.copy()


cdef object already_copied(Tensor tensor):
    return PendingCopy("source", "the producer could only export a copy", lambda: tensor)


cpdef object from_producer(object producer):
    """The route for any `__dlpack__`.

    It asks for no copy first, since not every producer flags the copies that it makes. It never
    passes on copy=True, which producers ignore or refuse.
    """
    cdef bint copied = False
    try:
        capsule = request_capsule(producer, {"copy": False})
    except BufferError as error:
        return deferred(producer, {}, False, f"the producer will not share its memory ({error})")
    cdef Tensor tensor = consume(capsule, &copied)
    if copied:
        return already_copied(tensor)
    if tensor.handle.device.kind != HOST:
        note_source(tensor, FROM_DEVICE, producer)
    return tensor


def complete_unversioned_import(Tensor imported not None, DType dtype not None):
    """Tells a new import of writable memory what an old capsule could not say.

    That is that it may be written, and its true dtype, if that has come as bytes.
    """
    imported.handle.readonly = False
    if imported.handle.dtype == TF_UINT8 and DTYPES[dtype.code].size == 1:
        imported.handle.dtype = dtype.code


cdef object deferred(object producer, dict options, bint is_moved, str why):
    return PendingCopy("source", why, lambda: import_copy(producer, options, is_moved))


cdef object moved_to_host(object producer):
    """None if the memory is the host's already."""
    kind = integer_pair(producer.__dlpack_device__(), "a DLPack device")[0]
    if kind in (HOST, CUDA_HOST, ROCM_HOST):
        return None
    # The host can address these two, so their producers may only change the label.
    is_moved = kind not in (CUDA_MANAGED, ONEAPI)
    why = "the data is on a device, not on the CPU"
    return deferred(producer, {"dl_device": (HOST, 0)}, is_moved, why)


def from_immutable(producer):
    """The route for JAX and TensorFlow, whose arrays are complete when they are exported."""
    cdef Tensor tensor = from_capsule(request_capsule(producer, {}))
    tensor.handle.readonly = True
    cdef Tensor ours = rejoin(tensor, tensor.handle.data, True)
    if ours is tensor and not reuse_keeper(tensor, tensor.handle.data, FROM_IMMUTABLE):
        note_source(tensor, FROM_IMMUTABLE, None)
    return ours


cdef int check_device(Tensor tensor, object device) except -1:
    if device is None:
        return 0
    if not isinstance(device, str) or device != device_text(tensor.handle.device):
        raise BadValue(
            f"the data is on {device_text(tensor.handle.device)!r}, and tfbuf cannot move it to "
            f"{quoted(device)}"
        )
    return 0
