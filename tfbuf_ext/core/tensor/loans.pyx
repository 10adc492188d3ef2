"""The memory that tensors of other libraries share with ours.

Such a tensor cannot say that it is read-only, or whose memory it has. When one comes back, its
address finds the loan, which says both.
"""

from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free

from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.tensor.handle cimport byte_size, release, retain

cdef enum:
    BUCKET_BITS = 12
    BUCKET_COUNT = 4096

cdef struct Loan:
    Loan* next
    Loan** link  # the pointer to this one
    Handle* handle
    const void* tensor  # the library's, or NULL. It may have been deleted, so it is only compared.

cdef pthread_mutex_t loans_lock
cdef Loan* writable_loans[BUCKET_COUNT]
# One list, because even a slice from the middle of one must come back read-only.
cdef Loan* readonly_loans


cdef inline Loan** bucket_of(const void* data) noexcept nogil:
    return &writable_loans[<uint64_t><uintptr_t>data * 0x9E3779B97F4A7C15ULL >> (64 - BUCKET_BITS)]


cdef void* start_loan(Handle* handle, bint readonly, TF_Status* status) noexcept nogil:
    cdef Loan* loan = <Loan*>new_zeroed(sizeof(Loan), status)
    if loan == NULL:
        return NULL
    loan.handle = retain(handle)
    loan.link = &readonly_loans if readonly else bucket_of(handle.data)
    lock(&loans_lock)
    loan.next = loan.link[0]
    if loan.next != NULL:
        loan.next.link = &loan.next
    loan.link[0] = loan
    unlock(&loans_lock)
    return loan


cdef void end_loan(void* data, size_t length, void* arg) noexcept nogil:
    cdef Loan* loan = <Loan*>arg
    lock(&loans_lock)
    loan.link[0] = loan.next
    if loan.next != NULL:
        loan.next.link = loan.link
    unlock(&loans_lock)
    release(loan.handle)
    free(loan)


cdef void name_borrower(void* loan, const void* tensor) noexcept nogil:
    lock(&loans_lock)
    (<Loan*>loan).tensor = tensor
    unlock(&loans_lock)


cdef const Loan* search(
    const Loan* loan, const void* tensor, const void* data, size_t nbytes
) noexcept nogil:
    """A loan in the list that holds these bytes: the one made for `tensor`, or else any."""
    cdef const Loan* found = NULL
    cdef size_t offset, lent
    while loan != NULL:
        offset = <uintptr_t>data - <uintptr_t>loan.handle.data
        lent = byte_size(loan.handle)
        if offset < lent and nbytes <= lent - offset:
            if loan.tensor == tensor:
                return loan
            found = loan
        loan = loan.next
    return found


cdef inline bint was_made_for(const Loan* loan, const void* tensor) noexcept nogil:
    return loan != NULL and loan.tensor == tensor


cdef inline bint keeps_its_memory(const Handle* handle) noexcept nogil:
    return handle.storage.allocated or handle.storage.owner.deallocator != NULL


cdef Handle* find_lender(
    const void* tensor, const void* data, size_t nbytes, bint* readonly
) noexcept nogil:
    lock(&loans_lock)
    cdef const Loan* writable = search(bucket_of(data)[0], tensor, data, nbytes)
    cdef const Loan* loan = search(readonly_loans, tensor, data, nbytes)
    # The same bytes may be lent both ways. In doubt, they are read-only.
    readonly[0] = loan != NULL and (
        was_made_for(loan, tensor) or not was_made_for(writable, tensor)
    )
    if not readonly[0]:
        loan = writable
    cdef Handle* lender = NULL
    # A lender that does not keep its memory may be a view of what `tensor` itself owns.
    if loan != NULL and (was_made_for(loan, tensor) or keeps_its_memory(loan.handle)):
        lender = retain(<Handle*>loan.handle)
    unlock(&loans_lock)
    return lender
