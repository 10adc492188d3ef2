# For `cimport tfbuf`. The headers in tfbuf.get_include() say who owns each pointer.

from libc.stdint cimport int64_t

cdef extern from "tfbuf/c_api.h" nogil:
    ctypedef enum TF_DataType:
        TF_FLOAT, TF_DOUBLE, TF_INT32, TF_UINT8, TF_INT16, TF_INT8, TF_STRING, TF_COMPLEX64
        TF_INT64, TF_BOOL, TF_QINT8, TF_QUINT8, TF_QINT32, TF_BFLOAT16, TF_QINT16, TF_QUINT16
        TF_UINT16, TF_COMPLEX128, TF_HALF, TF_UINT32, TF_UINT64, TF_FLOAT8_E5M2, TF_FLOAT8_E4M3FN
        TF_FLOAT8_E4M3FNUZ, TF_FLOAT8_E4M3B11FNUZ, TF_FLOAT8_E5M2FNUZ, TF_INT4, TF_UINT4, TF_INT2
        TF_UINT2, TF_FLOAT4_E2M1FN

    ctypedef enum TF_Code:
        TF_OK, TF_CANCELLED, TF_UNKNOWN, TF_INVALID_ARGUMENT, TF_DEADLINE_EXCEEDED, TF_NOT_FOUND
        TF_ALREADY_EXISTS, TF_PERMISSION_DENIED, TF_RESOURCE_EXHAUSTED, TF_FAILED_PRECONDITION
        TF_ABORTED, TF_OUT_OF_RANGE, TF_UNIMPLEMENTED, TF_INTERNAL, TF_UNAVAILABLE, TF_DATA_LOSS
        TF_UNAUTHENTICATED

    enum:
        TFBUF_MAX_RANK

    ctypedef struct TF_Status
    ctypedef struct TF_Tensor
    ctypedef struct TFE_TensorHandle

    ctypedef struct TF_TString:
        pass

    ctypedef struct TF_Buffer:
        const void* data
        size_t length
        void (*data_deallocator)(void* data, size_t length) noexcept nogil

    ctypedef void (*TFBUF_Deallocator)(void* data, size_t length, void* arg) noexcept nogil

    size_t TF_DataTypeSize(TF_DataType dtype)

    TF_Status* TF_NewStatus()
    void TF_DeleteStatus(TF_Status* status)
    void TF_SetStatus(TF_Status* status, TF_Code code, const char* message)
    TF_Code TF_GetCode(const TF_Status* status)
    const char* TF_Message(const TF_Status* status)
    const char* TFBUF_LastError()

    TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t length)
    TF_Tensor* TF_NewTensor(
        TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t length,
        TFBUF_Deallocator deallocator, void* arg
    )
    TF_Tensor* TFBUF_WrapTensor(
        TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t length,
        TFBUF_Deallocator deallocator, void* arg
    )
    TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor)
    void TF_DeleteTensor(TF_Tensor* tensor)
    TF_DataType TF_TensorType(const TF_Tensor* tensor)
    int TF_NumDims(const TF_Tensor* tensor)
    int64_t TF_Dim(const TF_Tensor* tensor, int index)
    int64_t TF_TensorElementCount(const TF_Tensor* tensor)
    size_t TF_TensorByteSize(const TF_Tensor* tensor)
    void* TF_TensorData(const TF_Tensor* tensor)
    bint TF_TensorIsAligned(const TF_Tensor* tensor)
    bint TFBUF_TensorIsReadOnly(const TF_Tensor* tensor)
    void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank)
    void TF_TensorBitcastFrom(
        const TF_Tensor* source, TF_DataType dtype, TF_Tensor* target, const int64_t* dims,
        int rank, TF_Status* status
    )

    void TF_StringCopy(TF_TString* string, const char* data, size_t size)
    const char* TF_StringGetDataPointer(const TF_TString* string)
    size_t TF_StringGetSize(const TF_TString* string)

    TF_Buffer* TF_NewBuffer()
    TF_Buffer* TF_NewBufferFromString(const void* data, size_t length)
    void TF_DeleteBuffer(TF_Buffer* buffer)

    TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status)
    TFE_TensorHandle* TFBUF_WrapStrided(
        TF_DataType dtype, const int64_t* dims, const int64_t* strides, int rank, void* data,
        size_t length, size_t offset, bint read_only, TFBUF_Deallocator deallocator, void* arg,
        TF_Status* status
    )
    TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status)
    void TFE_DeleteTensorHandle(TFE_TensorHandle* handle)
    TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status)
    TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle)
    int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status)
    int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status)
    int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int index, TF_Status* status)
    const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* handle, TF_Status* status)
    int TFE_TensorHandleDeviceID(TFE_TensorHandle* handle, TF_Status* status)
    void* TFBUF_HandleData(TFE_TensorHandle* handle)
    const int64_t* TFBUF_HandleDims(TFE_TensorHandle* handle)
    const int64_t* TFBUF_HandleStrides(TFE_TensorHandle* handle)
    bint TFBUF_HandleIsReadOnly(TFE_TensorHandle* handle)

    bint TFBUF_IsCompact(const int64_t* dims, const int64_t* strides, int rank)
    bint TFBUF_IsAligned(const void* data, size_t alignment)

cdef extern from "tfbuf/python.h":
    ctypedef enum TFBUF_Access:
        TFBUF_READ, TFBUF_READ_NO_COPY, TFBUF_WRITE

    TF_Tensor* TFBUF_TensorFromPython(object array, TFBUF_Access access) except NULL
    TFE_TensorHandle* TFBUF_HandleFromPython(object array, TFBUF_Access access) except NULL
    object TFBUF_TensorToPython(TF_Tensor* tensor)
    object TFBUF_HandleToPython(TFE_TensorHandle* handle)
    object TFBUF_HandleToNumPy(TFE_TensorHandle* handle)
