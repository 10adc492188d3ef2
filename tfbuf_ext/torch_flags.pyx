"""The three flags of a torch tensor that its DLPack table ignores: grad, negative and conjugate.

Asking through Python costs as much as the rest of an import. So we call torch's exported C++
functions, once we have seen that its DLPack context starts with the `at::Tensor` that they take.
With any other torch, we ask through Python.
"""

from libc.stdint cimport uint8_t, uintptr_t
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

cdef extern from "<dlfcn.h>":
    enum:
        RTLD_NOLOAD

ctypedef uint8_t (*Query)(const void* subject) noexcept nogil

cdef enum Method:
    UNDECIDED
    NATIVE
    PYTHON

cdef Method method = UNDECIDED
cdef Query is_neg
cdef Query is_conj
cdef Query impl_requires_grad


cdef inline const void* impl_of(const void* context) noexcept:
    """An `at::Tensor` is one pointer, to its `c10::TensorImpl`."""
    return (<const void* const*>context)[0]


cdef Method choose_method(object tensor, const void* context):
    global is_neg, is_conj, impl_requires_grad
    cdef void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)
    if library == NULL or context == NULL:
        return PYTHON
    # A mangled name spells out its arguments, so one that is found has the signature we expect.
    is_neg = <Query>dlsym(library, "_ZN2at6native6is_negERKNS_6TensorE")
    is_conj = <Query>dlsym(library, "_ZN2at6native7is_conjERKNS_6TensorE")
    impl_requires_grad = <Query>dlsym(library, "_ZNK3c1010TensorImpl13requires_gradEv")
    if is_neg == NULL or is_conj == NULL or impl_requires_grad == NULL:
        return PYTHON
    return NATIVE if getattr(tensor, "_cdata", None) == <uintptr_t>impl_of(context) else PYTHON


cdef bint needs_care(object tensor, const void* context, bint is_complex) except -1:
    """Whether any flag is set. `context` is from the struct that torch exported for `tensor`."""
    global method
    if method == UNDECIDED:
        method = choose_method(tensor, context)
    if method == NATIVE:
        return impl_requires_grad(impl_of(context)) or is_neg(context) or is_conj(context)
    return tensor.requires_grad or tensor.is_neg() or (is_complex and tensor.is_conj())


def reads_natively(enabled=None):
    """Lets tests see which method is in use, and reach the other."""
    global method
    if enabled is not None:
        method = UNDECIDED if enabled else PYTHON
    return method == NATIVE
