"""The Python side of DLPack: capsules, and the protocol's arguments."""

from cpython.pycapsule cimport (
    PyCapsule_CheckExact, PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_SetName
)
from cpython.ref cimport PyObject

from tfbuf_ext.copies cimport allow_copy, copy_flag, exchange_clone
from tfbuf_ext.core.counters cimport COPY_REQUESTED, COPY_SOURCE, count_copy
from tfbuf_ext.core.dlpack cimport (
    DLPACK_MAJOR, DLPACK_MINOR, FLAG_IS_COPIED, DLManagedTensor, DLManagedTensorVersioned,
    TFBUF_HandleFromDLPack, TFBUF_HandleFromDLPackVersioned, TFBUF_HandleToDLPack,
    TFBUF_HandleToDLPackVersioned
)
from tfbuf_ext.core.handle cimport HOST, Handle, byte_size
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.shapes cimport device_text
from tfbuf_ext.sharing cimport export
from tfbuf_ext.status cimport checked, raise_status
from tfbuf_ext.tensor cimport wrap

from tfbuf_ext.errors import BadBuffer, BadType, BadValue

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


cdef object legacy_capsule(Handle* handle):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensor* managed = TFBUF_HandleToDLPack(handle, &status)
    if managed == NULL:
        raise_status(&status)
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
        raise BadType(f"{name} must be a pair of integers or None, not {value!r}") from None


cdef object to_capsule(Tensor tensor, stream, max_version, dl_device, copy):
    cdef Handle* handle = tensor.handle
    copy = copy_flag(copy)
    cdef bint versioned = (
        max_version is not None and integer_pair(max_version, "max_version")[0] >= DLPACK_MAJOR
    )
    if dl_device is not None:
        if integer_pair(dl_device, "dl_device") != (handle.device.kind, handle.device.index):
            raise BadBuffer(
                f"cannot export a tensor on {device_text(handle.device)} to device {dl_device}"
            )
    if stream is not None and handle.device.kind == HOST:
        raise BadValue(f"the CPU has no streams, so stream must be None, not {stream!r}")
    if copy is True:
        tensor = wrap(exchange_clone(handle, COPY_REQUESTED, "copy=True", copy))
    handle = export(tensor, True)
    return versioned_capsule(handle, copy is True) if versioned else legacy_capsule(handle)


cdef Tensor consume_versioned(object capsule, bint* copied):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>PyCapsule_GetPointer(
        capsule, "dltensor_versioned"
    )
    copied[0] = managed.major == DLPACK_MAJOR and managed.flags & FLAG_IS_COPIED
    cdef Handle* handle = checked(TFBUF_HandleFromDLPackVersioned(managed, &status), &status)
    PyCapsule_SetName(capsule, "used_dltensor_versioned")
    return wrap(handle)


cdef Tensor consume_legacy(object capsule):
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensor* managed = <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    cdef Handle* handle = checked(TFBUF_HandleFromDLPack(managed, &status), &status)
    PyCapsule_SetName(capsule, "used_dltensor")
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
    raise BadType(f"expected a DLPack capsule, not {capsule!r:.80}")


cdef object request_capsule(object producer, object device, object copy):
    export_method = getattr(producer, "__dlpack__", None)
    if export_method is None:
        raise BadType(f"{type(producer).__name__} has no __dlpack__ method: use tfbuf.asarray")
    # copy=True is never passed on: producers ignore or refuse it, so we make that copy ourselves.
    options = {"max_version": VERSION}
    if copy is False:
        options["copy"] = False
    if device == "cpu" and producer.__dlpack_device__()[0] != HOST:
        options["dl_device"] = (HOST, 0)
    try:
        return export_method(**options)
    except TypeError as error:
        # The standard's way to recognise a producer from before these arguments.
        if "argument" not in str(error):
            raise
    return export_method()


cdef int check_device(Tensor tensor, object device) except -1:
    if device is not None and device != device_text(tensor.handle.device):
        raise BadValue(
            f"the data is on {device_text(tensor.handle.device)!r}, and tfbuf cannot move it to "
            f"{device!r}"
        )
    return 0


cdef Tensor import_dlpack(object source, object device, object copy):
    cdef bint copied = False
    cdef bint is_capsule = PyCapsule_CheckExact(source)
    cdef Tensor tensor = consume(
        source if is_capsule else request_capsule(source, device, copy), &copied
    )
    check_device(tensor, device)
    if copied and not is_capsule:
        count_copy(COPY_SOURCE, byte_size(tensor.handle))
        allow_copy("the producer could only export a copy", copy)
    elif copy is True:
        tensor = wrap(exchange_clone(tensor.handle, COPY_REQUESTED, "copy=True", copy))
    return tensor


def from_dlpack(x, /, *, device=None, copy=None):
    """Returns a tensor that shares the memory of a DLPack producer, or of a capsule.

    `copy=True` gives a copy instead. Memory from an unversioned capsule is read-only.
    """
    return import_dlpack(x, device, copy_flag(copy))
