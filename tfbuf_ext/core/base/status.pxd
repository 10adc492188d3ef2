from libc.stdint cimport int64_t

from tfbuf_ext.core.base.types cimport TF_Code

# What went wrong, in the terms of Python's builtin exceptions.
cdef enum Cause:
    NO_CAUSE = 0
    CAUSE_VALUE = 1
    CAUSE_TYPE = 2
    CAUSE_INDEX = 3
    CAUSE_KEY = 4
    CAUSE_BUFFER = 5
    CAUSE_MEMORY = 6
    CAUSE_MISSING_FILE = 7

# A fault is `code + 256 * cause`, so a bare TF_Code is one too.
cdef enum:
    BAD_VALUE = 3 + 256 * CAUSE_VALUE
    BAD_TYPE = 3 + 256 * CAUSE_TYPE
    BAD_INDEX = 3 + 256 * CAUSE_INDEX
    BAD_BUFFER = 3 + 256 * CAUSE_BUFFER
    UNKNOWN_NAME = 5 + 256 * CAUSE_KEY
    NO_MEMORY = 8 + 256 * CAUSE_MEMORY
    CORRUPT = 15 + 256 * CAUSE_VALUE

cdef struct Payload:
    Payload* next
    char* value  # points into the same block as the key, which follows this struct

# May live on the stack: start with init_status, and end with clear_status if it may have failed.
cdef struct TF_Status "TSL_Status":
    TF_Code code
    Cause cause
    char* message
    Payload* payloads

cdef struct ShapeText:
    char text[160]

cdef extern nogil:
    # Records a failure and returns -1. With a NULL status it goes to TFBUF_LastError. The
    # arguments may point into the status's own message.
    int fail "tfbuf_fail"(TF_Status* status, int fault, const char* template, ...) noexcept
    # Puts "prefix: " before the message of a failure, and keeps the rest of it. Returns -1.
    int prefix_failure "tfbuf_prefix_failure"(TF_Status* status, const char* prefix) noexcept
    int out_of_memory "tfbuf_out_of_memory"(TF_Status* status, size_t nbytes) noexcept
    # For free() to release. NULL with the status set if memory is short.
    void* new_zeroed "tfbuf_new_zeroed"(size_t nbytes, TF_Status* status) noexcept
    # Copies a failure, payloads and all, unless `target` holds one already.
    void keep_first_failure "tfbuf_keep_first_failure"(
        TF_Status* target, const TF_Status* source
    ) noexcept
    # Gives `target`, which may be NULL, the outcome in `source`, and clears that.
    void move_status "tfbuf_move_status"(TF_Status* target, TF_Status* source) noexcept
    void clear_failure "tfbuf_clear_failure"(TF_Status* status) noexcept
    # For messages: `shape_text(dims, n).text` reads "(2, 3)".
    ShapeText shape_text "tfbuf_shape_text"(const int64_t* dims, int ndim) noexcept

    const char* TF_Message(const TF_Status* status) noexcept
    void TF_SetStatusFromIOError(TF_Status* status, int number, const char* context) noexcept


cdef inline void init_status(TF_Status* status) noexcept nogil:
    status.code = <TF_Code>0
    status.cause = NO_CAUSE
    status.message = NULL
    status.payloads = NULL


cdef inline void clear_status(TF_Status* status) noexcept nogil:
    if status != NULL and status.code != 0:
        clear_failure(status)


cdef inline int check_given(
    const void* pointer, const char* what, TF_Status* status
) noexcept nogil:
    return 0 if pointer != NULL else fail(status, BAD_VALUE, "%s is NULL", what)
