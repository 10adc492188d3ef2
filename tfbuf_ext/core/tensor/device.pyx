"""The names of devices."""

from libc.stdio cimport snprintf
from libc.stdlib cimport malloc
from libc.string cimport strcmp

from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.scanner cimport Scanner, Word, is_word, scan_word, skip
from tfbuf_ext.core.base.status cimport out_of_memory

cdef extern from *:
    """
    /* Indexed by DLDeviceType. */
    static const struct DeviceKind { const char* name; const char* type; } DEVICE_KINDS[] = {
        {"unknown", "UNKNOWN"}, {"cpu", "CPU"}, {"cuda", "GPU"}, {"cuda_host", "CUDA_HOST"},
        {"opencl", "OPENCL"}, {"unknown", "UNKNOWN"}, {"unknown", "UNKNOWN"}, {"vulkan", "VULKAN"},
        {"metal", "METAL"}, {"vpi", "VPI"}, {"rocm", "GPU"}, {"rocm_host", "ROCM_HOST"},
        {"ext_dev", "EXT_DEV"}, {"cuda_managed", "CUDA_MANAGED"}, {"oneapi", "ONEAPI"},
        {"webgpu", "WEBGPU"}, {"hexagon", "HEXAGON"}, {"maia", "MAIA"}, {"trn", "TRN"},
    };
    enum { DEVICE_KIND_LIMIT = sizeof(DEVICE_KINDS) / sizeof(DEVICE_KINDS[0]) };
    """
    struct DeviceKind:
        const char* name
        const char* type
    const DeviceKind* DEVICE_KINDS
    int DEVICE_KIND_LIMIT

# Callers borrow a name with no way to give it back, so each is made once and kept.
cdef struct KeptName:
    KeptName* next
    int kind
    int index
    char text[72]

cdef KeptName* kept_names
cdef pthread_mutex_t kept_names_lock


cdef const char* device_kind_name(int kind) noexcept nogil:
    return DEVICE_KINDS[kind if 0 <= kind < DEVICE_KIND_LIMIT else 0].name


cdef const char* device_type_name(int kind) noexcept nogil:
    return DEVICE_KINDS[kind if 0 <= kind < DEVICE_KIND_LIMIT else 0].type


cdef KeptName* find_or_add_name(int kind, int index) noexcept nogil:
    global kept_names
    cdef KeptName* name = kept_names
    while name != NULL:
        if name.kind == kind and name.index == index:
            return name
        name = name.next
    name = <KeptName*>malloc(sizeof(KeptName))
    if name != NULL:
        name.kind = kind
        name.index = index
        snprintf(
            name.text, sizeof(name.text), "/job:localhost/replica:0/task:0/device:%s:%d",
            device_type_name(kind), index
        )
        name.next = kept_names
        kept_names = name
    return name


cdef const char* full_device_name(int kind, int index, TF_Status* status) noexcept nogil:
    if kind == HOST:
        return "/job:localhost/replica:0/task:0/device:CPU:0"
    lock(&kept_names_lock)
    cdef KeptName* name = find_or_add_name(kind, index)
    unlock(&kept_names_lock)
    if name == NULL:
        out_of_memory(status, sizeof(KeptName))
        return NULL
    return name.text


cdef DeviceName classify_part(Scanner* scanner, const char* host) noexcept nogil:
    """Reads what follows a colon, where `host` is the host's own value. "*" matches anything."""
    if skip(scanner, "*"):
        return NAMES_HOST
    cdef Word word = scan_word(scanner)
    if word.length == 0 or (word.text[0] <= c"9") != (host[0] <= c"9"):
        return NAMES_NOTHING
    return NAMES_HOST if is_word(word, host) else NAMES_OTHER_DEVICE


cdef DeviceName classify_field(Scanner* scanner) noexcept nogil:
    cdef DeviceName kind
    if skip(scanner, "/job:"):
        return classify_part(scanner, "localhost")
    if skip(scanner, "/replica:") or skip(scanner, "/task:"):
        return classify_part(scanner, "0")
    if skip(scanner, "/cpu:") or skip(scanner, "/CPU:"):
        return classify_part(scanner, "0")
    if skip(scanner, "/gpu:") or skip(scanner, "/GPU:"):
        return max(NAMES_OTHER_DEVICE, classify_part(scanner, "0"))
    if not skip(scanner, "/device:"):
        return NAMES_NOTHING
    kind = classify_part(scanner, "CPU")
    return max(kind, classify_part(scanner, "0")) if skip(scanner, ":") else kind


cdef DeviceName classify_device(const char* name) noexcept nogil:
    cdef Scanner scanner = Scanner(name, NULL)
    cdef DeviceName result = NAMES_HOST
    if strcmp(name, "/") == 0:
        return NAMES_HOST
    while scanner.at[0] != 0 and result != NAMES_NOTHING:
        result = max(result, classify_field(&scanner))
    return result
