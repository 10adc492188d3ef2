"""Eager contexts, their options and their list of devices."""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from posix.unistd cimport getpid

from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.base.types cimport TFE_DEVICE_PLACEMENT_SILENT
from tfbuf_ext.core.ops.kernel_cache cimport clear_kernel_cache
from tfbuf_ext.core.proto.wire cimport cursor_over, last_field
from tfbuf_ext.core.runtime.function_table cimport clear_function_table, clear_node_kernels
from tfbuf_ext.core.tensor.device cimport device_type_name, full_device_name
from tfbuf_ext.core.tensor.handle cimport HOST

cdef extern from "<unistd.h>" nogil:
    long sysconf(int name) noexcept
    int _SC_PHYS_PAGES, _SC_PAGESIZE

cdef extern from *:
    """
    /* Unlike a pthread_t, this is never given to a later thread. */
    static __thread int64_t thread_number;
    """
    int64_t thread_number

cdef struct Options "TFE_ContextOptions":
    Placement placement

cdef struct DeviceList "TF_DeviceList":
    int count

cdef int64_t threads_numbered


cdef public const char* TF_Version() noexcept nogil:
    return "2.22.0"


cdef public Options* TFE_NewContextOptions() noexcept nogil:
    cdef Options* options = <Options*>new_zeroed(sizeof(Options), NULL)
    if options != NULL:
        options.placement = TFE_DEVICE_PLACEMENT_SILENT
    return options


cdef public void TFE_DeleteContextOptions(Options* options) noexcept nogil:
    free(options)


cdef public void TFE_ContextOptionsSetConfig(
    Options* options, const void* proto, size_t length, TF_Status* status
) noexcept nogil:
    if check_given(options, "`options`", status) < 0 or length == 0:
        return
    if proto == NULL or last_field(cursor_over(proto, length), 0, status).failed:
        fail(status, BAD_VALUE, "the config is not a serialised ConfigProto")


cdef public void TFE_ContextOptionsSetAsync(Options* options, unsigned char enable) noexcept nogil:
    check_given(options, "`options`", NULL)


cdef public void TFE_ContextOptionsSetDevicePlacementPolicy(
    Options* options, Placement placement
) noexcept nogil:
    if check_given(options, "`options`", NULL) == 0:
        options.placement = placement


cdef public Context* TFE_NewContext(const Options* options, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(options, "`options`", status) < 0:
        return NULL
    cdef Context* context = <Context*>new_zeroed(sizeof(Context), status)
    if context != NULL:
        context.placement = options.placement
    return context


cdef public void TFE_ContextClearCaches(Context* context) noexcept nogil:
    if check_given(context, "the context", NULL) == 0:
        clear_kernel_cache(&context.kernels)
        clear_node_kernels(&context.functions)


cdef public void TFE_DeleteContext(Context* context) noexcept nogil:
    cdef ThreadPlacement* entry
    if context == NULL:
        return
    TFE_ContextClearCaches(context)
    clear_function_table(&context.functions)
    while context.overrides != NULL:
        entry = context.overrides
        context.overrides = entry.next
        free(entry)
    free(context)


cdef ThreadPlacement* own_override(Context* context) noexcept nogil:
    global thread_number
    if thread_number == 0:
        thread_number = atomic_add(&threads_numbered, 1)
    lock(&context.lock)
    cdef ThreadPlacement* entry = context.overrides
    unlock(&context.lock)
    while entry != NULL and entry.thread != thread_number:
        entry = entry.next
    return entry


cdef public void TFE_ContextSetThreadLocalDevicePlacementPolicy(
    Context* context, Placement placement
) noexcept nogil:
    if check_given(context, "the context", NULL) < 0:
        return
    cdef ThreadPlacement* entry = own_override(context)
    if entry == NULL:
        entry = <ThreadPlacement*>new_zeroed(sizeof(ThreadPlacement), NULL)
        if entry == NULL:
            return
        entry.thread = thread_number
        lock(&context.lock)
        entry.next = context.overrides
        context.overrides = entry
        unlock(&context.lock)
    entry.placement = placement


cdef public Placement TFE_ContextGetDevicePlacementPolicy(Context* context) noexcept nogil:
    if check_given(context, "the context", NULL) < 0:
        return TFE_DEVICE_PLACEMENT_SILENT
    cdef ThreadPlacement* entry = own_override(context)
    return context.placement if entry == NULL else entry.placement


cdef public void TFE_ContextAsyncWait(Context* context, TF_Status* status) noexcept nogil:
    clear_status(status)
    check_given(context, "the context", status)


cdef public void TFE_ContextStartStep(Context* context) noexcept nogil:
    check_given(context, "the context", NULL)


cdef public void TFE_ContextEndStep(Context* context) noexcept nogil:
    check_given(context, "the context", NULL)


cdef public DeviceList* TFE_ContextListDevices(Context* context, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(context, "the context", status) < 0:
        return NULL
    cdef DeviceList* devices = <DeviceList*>new_zeroed(sizeof(DeviceList), status)
    if devices != NULL:
        devices.count = 1
    return devices


cdef public void TF_DeleteDeviceList(DeviceList* devices) noexcept nogil:
    free(devices)


cdef public int TF_DeviceListCount(const DeviceList* devices) noexcept nogil:
    return -1 if check_given(devices, "the device list", NULL) < 0 else devices.count


cdef int check_device(const DeviceList* devices, int index, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(devices, "the device list", status) < 0:
        return -1
    if not 0 <= index < devices.count:
        return fail(status, BAD_INDEX, "no device %d in a list of %d", index, devices.count)
    return 0


cdef public const char* TF_DeviceListName(
    const DeviceList* devices, int index, TF_Status* status
) noexcept nogil:
    if check_device(devices, index, status) < 0:
        return NULL
    return full_device_name(HOST, 0, status)


cdef public const char* TF_DeviceListType(
    const DeviceList* devices, int index, TF_Status* status
) noexcept nogil:
    if check_device(devices, index, status) < 0:
        return NULL
    return device_type_name(HOST)


cdef public int64_t TF_DeviceListMemoryBytes(
    const DeviceList* devices, int index, TF_Status* status
) noexcept nogil:
    if check_device(devices, index, status) < 0:
        return -1
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)


cdef public uint64_t TF_DeviceListIncarnation(
    const DeviceList* devices, int index, TF_Status* status
) noexcept nogil:
    return 0 if check_device(devices, index, status) < 0 else getpid()
