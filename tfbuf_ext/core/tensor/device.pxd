from libc.stdint cimport int32_t

from tfbuf_ext.core.base.status cimport TF_Status

cdef enum:
    HOST = 1  # DLPack's kDLCPU

# DLPack's DLDevice.
cdef struct Device:
    int32_t kind
    int32_t index

cdef enum DeviceName:
    NAMES_HOST
    NAMES_OTHER_DEVICE
    NAMES_NOTHING  # it is malformed

cdef extern nogil:
    # Reads a full or partial name such as "/job:localhost/device:CPU:0". "" names the host.
    DeviceName classify_device "tfbuf_classify_device"(const char* name) noexcept
    # "cpu", "cuda" and so on for a DLDeviceType, or "unknown".
    const char* device_kind_name "tfbuf_device_kind_name"(int kind) noexcept
    # TensorFlow's spellings: "CPU", and "/job:localhost/replica:0/task:0/device:CPU:0".
    const char* device_type_name "tfbuf_device_type_name"(int kind) noexcept
    const char* full_device_name "tfbuf_full_device_name"(
        int kind, int index, TF_Status* status
    ) noexcept
