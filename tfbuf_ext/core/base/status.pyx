"""TF_Status, and the per-thread last error of calls that have none."""

from libc.errno cimport ENOENT, ENOMEM
from libc.stdio cimport snprintf
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, strcmp, strerror, strlen

from tfbuf_ext.core.base.types cimport (
    TF_INVALID_ARGUMENT, TF_OK, TF_UNAUTHENTICATED, TF_UNKNOWN, TF_PayloadVisitor
)

cdef extern from "<stdarg.h>" nogil:
    ctypedef struct va_list:
        pass
    void va_start(va_list arguments, const char* last)
    void va_end(va_list arguments)

cdef extern from "<stdio.h>" nogil:
    int vsnprintf(char* text, size_t size, const char* template, va_list arguments)

cdef extern from "core/base/errno_codes.h":
    struct ErrnoGroup:
        TF_Code code
        const int* numbers
    const ErrnoGroup* ERRNO_GROUPS
    int ERRNO_GROUP_COUNT

cdef extern from *:
    """
    /* A fixed size, so that running out of memory can be reported too. */
    enum { LAST_ERROR_SIZE = 512 };
    static __thread char last_error[LAST_ERROR_SIZE];
    /* The latest failure, whether or not a status received it. Its fault is 0 once it is taken. */
    static __thread char latest_message[LAST_ERROR_SIZE];
    static __thread int latest_fault;
    """
    enum:
        LAST_ERROR_SIZE
    char* last_error
    char* latest_message
    int latest_fault


cdef void clear_failure(TF_Status* status) noexcept nogil:
    cdef Payload* payload
    while status.payloads != NULL:
        payload = status.payloads
        status.payloads = payload.next
        free(payload)
    free(status.message)
    init_status(status)


cdef int fail(TF_Status* status, int fault, const char* template, ...) noexcept nogil:
    global latest_fault
    cdef char start[LAST_ERROR_SIZE]
    cdef va_list arguments
    va_start(arguments, template)
    cdef int length = vsnprintf(start, LAST_ERROR_SIZE, template, arguments)
    va_end(arguments)
    if length < 0:
        length = 0
        start[0] = 0
    memcpy(latest_message, start, strlen(start) + 1)
    latest_fault = fault
    if status == NULL:
        memcpy(last_error, start, strlen(start) + 1)
        return -1

    cdef char* message = <char*>malloc(<size_t>length + 1)
    if message != NULL and length < LAST_ERROR_SIZE:
        memcpy(message, start, length + 1)
    elif message != NULL:
        va_start(arguments, template)
        vsnprintf(message, <size_t>length + 1, template, arguments)
        va_end(arguments)
    clear_failure(status)
    status.code = <TF_Code>(fault % 256)
    status.cause = <Cause>(fault // 256)
    status.message = message
    return -1


cdef int prefix_failure(TF_Status* status, const char* prefix) noexcept nogil:
    if status == NULL:
        return fail(NULL, BAD_VALUE, "%s: %s", prefix, last_error)
    cdef Payload* payloads = status.payloads
    status.payloads = NULL
    fail(status, status.code + 256 * status.cause, "%s: %s", prefix, TF_Message(status))
    status.payloads = payloads
    return -1


cdef int out_of_memory(TF_Status* status, size_t nbytes) noexcept nogil:
    return fail(status, NO_MEMORY, "out of memory: cannot allocate %zu bytes", nbytes)


cdef void* new_zeroed(size_t nbytes, TF_Status* status) noexcept nogil:
    cdef void* block = calloc(1, max(nbytes, 1))
    if block == NULL:
        out_of_memory(status, nbytes)
    return block


cdef ShapeText shape_text(const int64_t* dims, int ndim) noexcept nogil:
    cdef ShapeText result
    cdef size_t longest_entry = 32
    cdef size_t used = 1
    cdef int axis
    result.text[0] = b"("
    for axis in range(ndim):
        if used + longest_entry > sizeof(result.text):
            used += snprintf(result.text + used, longest_entry, ", ...")
            break
        if axis > 0:
            used += snprintf(result.text + used, longest_entry, ", ")
        used += snprintf(result.text + used, longest_entry - 2, "%lld", <long long>dims[axis])
    if ndim == 1:
        result.text[used] = b","
        used += 1
    result.text[used] = b")"
    result.text[used + 1] = 0
    return result


cdef bint is_missing(const TF_Status* status) noexcept nogil:
    if status == NULL:
        fail(NULL, BAD_VALUE, "the status is NULL")
    return status == NULL


cdef public TF_Status* TF_NewStatus() noexcept nogil:
    return <TF_Status*>new_zeroed(sizeof(TF_Status), NULL)


cdef public void TF_DeleteStatus(TF_Status* status) noexcept nogil:
    clear_status(status)
    free(status)


cdef public void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) noexcept nogil:
    if is_missing(status):
        return
    if code == TF_OK:
        clear_status(status)
        return
    if <unsigned int>code > <unsigned int>TF_UNAUTHENTICATED:
        code = TF_UNKNOWN
    if message == NULL:
        message = ""
    fail(status, code, "%s", message)


cdef TF_Code code_of_errno(int number) noexcept nogil:
    cdef int group
    cdef const int* entry
    for group in range(ERRNO_GROUP_COUNT):
        entry = ERRNO_GROUPS[group].numbers
        while entry[0] != 0:
            if entry[0] == number:
                return ERRNO_GROUPS[group].code
            entry += 1
    return TF_UNKNOWN


cdef void TF_SetStatusFromIOError(
    TF_Status* status, int number, const char* context
) noexcept nogil:
    if number == 0:
        clear_status(status)
        return
    cdef int fault = code_of_errno(number)
    if number == ENOENT:
        fault += 256 * CAUSE_MISSING_FILE
    elif number == ENOMEM:
        fault += 256 * CAUSE_MEMORY
    if context == NULL:
        context = ""
    fail(status, fault, "%s; %s", context, strerror(number))


cdef inline char* key_of(const Payload* payload) noexcept nogil:
    return <char*>(payload + 1)


cdef public void TF_SetPayload(
    TF_Status* status, const char* key, const char* value
) noexcept nogil:
    if is_missing(status) or status.code == TF_OK:
        return
    if key == NULL or value == NULL:
        fail(NULL, BAD_VALUE, "the payload's key or value is NULL")
        return
    cdef size_t key_size = strlen(key) + 1
    cdef size_t value_size = strlen(value) + 1
    cdef Payload* payload = <Payload*>malloc(sizeof(Payload) + key_size + value_size)
    if payload == NULL:
        out_of_memory(NULL, key_size + value_size)
        return
    payload.next = NULL
    payload.value = key_of(payload) + key_size
    memcpy(key_of(payload), key, key_size)
    memcpy(payload.value, value, value_size)

    cdef Payload** slot = &status.payloads
    while slot[0] != NULL and strcmp(key_of(slot[0]), key) != 0:
        slot = &slot[0].next
    if slot[0] != NULL:
        payload.next = slot[0].next
        free(slot[0])
    slot[0] = payload


cdef void keep_first_failure(TF_Status* target, const TF_Status* source) noexcept nogil:
    if source.code == TF_OK or (target != NULL and target.code != TF_OK):
        return
    fail(target, source.code + 256 * source.cause, "%s", TF_Message(source))
    cdef const Payload* payload = source.payloads
    while payload != NULL and target != NULL:
        TF_SetPayload(target, key_of(payload), payload.value)
        payload = payload.next


cdef void move_status(TF_Status* target, TF_Status* source) noexcept nogil:
    clear_status(target)
    keep_first_failure(target, source)
    clear_status(source)


cdef public void TF_ForEachPayload(
    const TF_Status* status, TF_PayloadVisitor visitor, void* capture
) noexcept nogil:
    if is_missing(status):
        return
    if visitor == NULL:
        fail(NULL, BAD_VALUE, "the payload visitor is NULL")
        return
    cdef const Payload* payload = status.payloads
    while payload != NULL:
        visitor(key_of(payload), payload.value, capture)
        payload = payload.next


cdef public TF_Code TF_GetCode(const TF_Status* status) noexcept nogil:
    return TF_INVALID_ARGUMENT if is_missing(status) else status.code


cdef const char* TF_Message(const TF_Status* status) noexcept nogil:
    if is_missing(status):
        return last_error
    if status.message != NULL:
        return status.message
    if status.code == TF_OK:
        return ""
    return "out of memory while describing the error"


cdef public const char* TFBUF_LastError() noexcept nogil:
    return last_error


cdef public void TFBUF_ClearLastError() noexcept nogil:
    global latest_fault
    last_error[0] = 0
    latest_fault = 0


cdef public int tfbuf_take_latest_failure(const char** message) noexcept nogil:
    global latest_fault
    cdef int fault = latest_fault
    latest_fault = 0
    if message != NULL:
        message[0] = latest_message
    return fault
