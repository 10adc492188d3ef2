"""What torch's DLPack table ignores: the grad, negative and conjugate flags, and missing memory.

Asking through Python costs as much as the rest of an import. So we call torch's exported C++
functions, once we have seen that its DLPack context starts with the `at::Tensor` that they take.
With any other torch, we ask through Python.
"""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

cdef extern from "<dlfcn.h>":
    enum:
        RTLD_NOLOAD

ctypedef uint8_t (*Query)(const void* subject) noexcept nogil
ctypedef int64_t (*Measure)(const void* subject) noexcept nogil

cdef enum:
    COMPLEX_CODE = 5

cdef enum Method:
    UNDECIDED
    NATIVE
    PYTHON

cdef Method method = UNDECIDED
cdef Query is_neg
cdef Query is_conj
cdef Query impl_requires_grad
cdef Measure impl_storage_offset


cdef inline const void* impl_of(const void* context) noexcept:
    """An `at::Tensor` is one pointer, to its `c10::TensorImpl`."""
    return (<const void* const*>context)[0]


cdef Method choose_method(object tensor, const void* context):
    global is_neg, is_conj, impl_requires_grad, impl_storage_offset
    cdef void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)
    if library == NULL or context == NULL:
        return PYTHON
    # A mangled name spells out its arguments, so one that is found has the signature we expect.
    is_neg = <Query>dlsym(library, "_ZN2at6native6is_negERKNS_6TensorE")
    is_conj = <Query>dlsym(library, "_ZN2at6native7is_conjERKNS_6TensorE")
    impl_requires_grad = <Query>dlsym(library, "_ZNK3c1010TensorImpl13requires_gradEv")
    impl_storage_offset = <Measure>dlsym(library, "_ZNK3c1010TensorImpl21storage_offset_customEv")
    if not (is_neg and is_conj and impl_requires_grad and impl_storage_offset):
        return PYTHON
    return NATIVE if getattr(tensor, "_cdata", None) == <uintptr_t>impl_of(context) else PYTHON


cdef inline bint lacks_memory(const DLManagedTensorVersioned* managed, int64_t offset) noexcept:
    """A view of a storage with no memory points at its own offset from NULL."""
    return (
        <uintptr_t>managed.dl_tensor.data + managed.dl_tensor.byte_offset
        == <uintptr_t>offset * (managed.dl_tensor.dtype.bits // 8)
    )


cdef bint needs_care(object tensor, const DLManagedTensorVersioned* managed) except -1:
    """Whether the slow route must look. `managed` is the struct that torch made for `tensor`."""
    global method
    cdef const void* context = managed.manager_ctx
    if method == UNDECIDED:
        method = choose_method(tensor, context)
    if method == NATIVE:
        return (
            impl_requires_grad(impl_of(context)) or is_neg(context) or is_conj(context)
            or lacks_memory(managed, impl_storage_offset(impl_of(context)))
        )
    return (
        tensor.requires_grad or tensor.is_neg()
        or (managed.dl_tensor.dtype.code == COMPLEX_CODE and tensor.is_conj())
        or lacks_memory(managed, tensor.storage_offset())
    )


def reads_natively(enabled=None):
    """Lets tests see which method is in use, and reach the other."""
    global method
    if enabled is not None:
        method = UNDECIDED if enabled else PYTHON
    return method == NATIVE
