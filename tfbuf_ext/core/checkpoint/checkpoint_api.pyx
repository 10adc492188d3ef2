"""The TF_CheckpointReader functions. Each reads with a status of its own, which is never NULL."""

from libc.stdint cimport INT32_MAX, int64_t
from libc.string cimport strlen

from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, TF_Status, check_given, clear_status, fail, init_status, move_status
)
from tfbuf_ext.core.base.types cimport TF_DataType
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.checkpoint.checkpoint cimport (
    Checkpoint, Entry, find_entry, find_tensor, open_checkpoint
)
from tfbuf_ext.core.checkpoint.checkpoint_tensors cimport read_checkpoint_tensor
from tfbuf_ext.core.proto.wire cimport Writer, cursor_over, new_writer, write_raw
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, tensor_over


cdef int check_query(const Checkpoint* reader, const char* name, TF_Status* status) noexcept nogil:
    if check_given(reader, "the checkpoint reader", status) < 0:
        return -1
    return check_given(name, "the tensor's name", status)


cdef const Entry* named(
    const Checkpoint* reader, const char* name, TF_Status* status
) noexcept nogil:
    if check_query(reader, name, status) < 0:
        return NULL
    return find_tensor(reader, cursor_over(name, strlen(name)), status)


cdef public Checkpoint* TF_NewCheckpointReader(
    const char* prefix, TF_Status* status
) noexcept nogil:
    cdef TF_Status outcome
    cdef Writer path = new_writer(&outcome)
    cdef Checkpoint* reader = NULL
    if check_given(prefix, "the checkpoint's prefix", status) < 0:
        return NULL
    init_status(&outcome)
    write_raw(&path, prefix, strlen(prefix))
    write_raw(&path, b".index", strlen(".index") + 1)
    if not path.failed:
        reader = open_checkpoint(path.bytes.data, prefix, &outcome)
    clear_vector(&path.bytes)
    move_status(status, &outcome)
    return reader


cdef public int TF_CheckpointReaderHasTensor(Checkpoint* reader, const char* name) noexcept nogil:
    if check_query(reader, name, NULL) < 0:
        return False
    return find_entry(reader, cursor_over(name, strlen(name))) != NULL


cdef public int TF_CheckpointReaderSize(Checkpoint* reader) noexcept nogil:
    if check_given(reader, "the checkpoint reader", NULL) < 0:
        return -1
    return min(reader.tensor_count, <size_t>INT32_MAX)


cdef public const char* TF_CheckpointReaderGetVariable(
    Checkpoint* reader, int index
) noexcept nogil:
    cdef int count = TF_CheckpointReaderSize(reader)
    if 0 <= index < count:
        return reader.tensors[index].name.next
    if count >= 0:
        fail(NULL, BAD_INDEX, "index %d is out of range for %d tensors", index, count)
    return NULL


cdef public TF_DataType TF_CheckpointReaderGetVariableDataType(
    Checkpoint* reader, const char* name
) noexcept nogil:
    cdef const Entry* tensor = named(reader, name, NULL)
    return <TF_DataType>(0 if tensor == NULL else tensor.dtype)


cdef public int TF_CheckpointReaderGetVariableNumDims(
    Checkpoint* reader, const char* name
) noexcept nogil:
    cdef const Entry* tensor = named(reader, name, NULL)
    return -1 if tensor == NULL else tensor.ndim


cdef public void TF_CheckpointReaderGetVariableShape(
    Checkpoint* reader, const char* name, int64_t* dims, int num_dims, TF_Status* status
) noexcept nogil:
    cdef int axis
    clear_status(status)
    cdef const Entry* tensor = named(reader, name, status)
    if tensor == NULL:
        return
    if num_dims != tensor.ndim:
        fail(status, BAD_VALUE, "tensor '%s' has rank %d, not %d", name, tensor.ndim, num_dims)
    elif num_dims > 0 and check_given(dims, "dims", status) == 0:
        for axis in range(num_dims):
            dims[axis] = tensor.shape[axis]


cdef public TF_Tensor* TF_CheckpointReaderGetTensor(
    Checkpoint* reader, const char* name, TF_Status* status
) noexcept nogil:
    cdef TF_Status outcome
    init_status(&outcome)
    cdef const Entry* tensor = named(reader, name, &outcome)
    cdef Handle* view = NULL if tensor == NULL else read_checkpoint_tensor(reader, tensor, &outcome)
    move_status(status, &outcome)
    return tensor_over(view, status)
