# The value types of the public headers.

from libc.stdint cimport uint8_t, uint32_t

cdef extern from "tfbuf/c_api.h" nogil:
    ctypedef bint cbool "bool"
    ctypedef void (*TFBUF_Deallocator)(void* data, size_t length, void* arg) noexcept nogil
    ctypedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* arg) noexcept nogil

    enum:
        MAX_RANK "TFBUF_MAX_RANK"

    ctypedef enum TF_Code:
        TF_OK, TF_CANCELLED, TF_UNKNOWN, TF_INVALID_ARGUMENT, TF_DEADLINE_EXCEEDED, TF_NOT_FOUND
        TF_ALREADY_EXISTS, TF_PERMISSION_DENIED, TF_RESOURCE_EXHAUSTED, TF_FAILED_PRECONDITION
        TF_ABORTED, TF_OUT_OF_RANGE, TF_UNIMPLEMENTED, TF_INTERNAL, TF_UNAVAILABLE, TF_DATA_LOSS
        TF_UNAUTHENTICATED

    ctypedef enum TF_DataType:
        TF_FLOAT, TF_DOUBLE, TF_INT32, TF_UINT8, TF_INT16, TF_INT8, TF_STRING, TF_COMPLEX64
        TF_INT64, TF_BOOL, TF_QINT8, TF_QUINT8, TF_QINT32, TF_BFLOAT16, TF_QINT16, TF_QUINT16
        TF_UINT16, TF_COMPLEX128, TF_HALF, TF_RESOURCE, TF_VARIANT, TF_UINT32, TF_UINT64
        TF_FLOAT8_E5M2, TF_FLOAT8_E4M3FN, TF_FLOAT8_E4M3FNUZ, TF_FLOAT8_E4M3B11FNUZ
        TF_FLOAT8_E5M2FNUZ, TF_INT4, TF_UINT4, TF_INT2, TF_UINT2, TF_FLOAT4_E2M1FN

    ctypedef enum TFBUF_Counter:
        TFBUF_LIVE_STORAGES, TFBUF_LIVE_BYTES, TFBUF_COPIES, TFBUF_BYTES_COPIED
        TFBUF_SNAPSHOT_BYTES

    ctypedef struct TFE_Context:
        pass

    ctypedef enum TF_AttrType:
        TF_ATTR_INT

    ctypedef enum Placement "TFE_ContextDevicePlacementPolicy":
        TFE_DEVICE_PLACEMENT_SILENT

    ctypedef struct TF_StringView:
        const char* data
        size_t len

    ctypedef struct TF_AllocatorAttributes:
        pass

    ctypedef struct TF_Buffer:
        const void* data
        size_t length
        void (*data_deallocator)(void* data, size_t length) noexcept nogil

    ctypedef enum TF_TString_Type:
        TF_TSTR_SMALL, TF_TSTR_LARGE, TF_TSTR_OFFSET, TF_TSTR_VIEW, TF_TSTR_TYPE_MASK

    enum:
        TF_TString_SmallCapacity

    ctypedef struct TStringOwnerCApi:
        cbool (*unref)(TStringOwnerCApi* owner) noexcept nogil

    ctypedef struct TF_TString:
        uint8_t small_size "u.smll.size"
        char* small_text "u.smll.str"
        size_t large_size "u.large.size"
        size_t large_capacity "u.large.cap"
        char* large_text "u.large.ptr"
        uint32_t offset_size "u.offset.size"
        uint32_t offset_distance "u.offset.offset"
        size_t view_size "u.view.size"
        const char* view_text "u.view.ptr"
        TStringOwnerCApi* view_owner "u.view.owner_ref"
