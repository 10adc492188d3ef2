"""The core's checkpoint reader, and the checksum that a writer needs."""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport uint32_t

from tfbuf_ext.bindings.base.shapes cimport dims_tuple
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.memory cimport contiguous_view
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.checkpoint.checkpoint cimport (
    Checkpoint, Entry, TF_DeleteCheckpointReader, find_tensor, open_checkpoint
)
from tfbuf_ext.core.checkpoint.checkpoint_data cimport is_mappable, map_shard, view_mapped
from tfbuf_ext.core.checkpoint.checkpoint_tensors cimport read_checkpoint_tensor, stored_bytes
from tfbuf_ext.core.files.crc32c cimport masked_crc, shift_crc
from tfbuf_ext.core.files.input_file cimport parallel_crc
from tfbuf_ext.core.proto.wire cimport cursor_over
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT, dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle


cdef str name_of_dtype(int code):
    return dtype_name(code).decode() if 0 < code < DTYPE_LIMIT else f"dtype {code}"


@cython.final
cdef class CheckpointReader:
    """An open checkpoint. Its files close when the last reference goes."""

    cdef Checkpoint* checkpoint
    cdef dict mappings  # one for each data file, since a process may have only so many

    def __cinit__(self, const char* index_path, const char* prefix):
        cdef TF_Status status
        init_status(&status)
        self.mappings = {}
        with nogil:
            self.checkpoint = open_checkpoint(index_path, prefix, &status)
        if self.checkpoint == NULL:
            raise_status(&status)

    def __dealloc__(self):
        TF_DeleteCheckpointReader(self.checkpoint)

    def entries(self):
        """By name, each tensor's dtype name, shape and stored bytes."""
        cdef const Entry* tensor
        cdef dict entries = {}
        cdef dict descriptions = {}  # models repeat a few shapes, so most are shared
        cdef size_t index
        for index in range(self.checkpoint.tensor_count):
            tensor = &self.checkpoint.tensors[index]
            name = tensor.name.next[:tensor.name.left].decode("utf-8", "surrogateescape")
            description = (
                name_of_dtype(tensor.dtype),
                dims_tuple(tensor.shape, tensor.ndim, 1),
                stored_bytes(self.checkpoint, tensor),
            )
            entries[name] = descriptions.setdefault(description, description)
        return entries

    cdef const Entry* find(self, str name) except NULL:
        cdef bytes key = name.encode("utf-8", "surrogateescape")
        cdef TF_Status status
        init_status(&status)
        cdef const Entry* tensor = find_tensor(
            self.checkpoint, cursor_over(<const char*>key, len(key)), &status
        )
        if tensor == NULL:
            raise_status(&status)
        return tensor

    cdef Handle* read_entry(self, const Entry* tensor) except NULL:
        cdef TF_Status status
        cdef Handle* result
        init_status(&status)
        with nogil:
            result = read_checkpoint_tensor(self.checkpoint, tensor, &status)
        return checked(result, &status)

    def read(self, str name not None):
        return wrap(self.read_entry(self.find(name)))

    def can_map(self, str name not None):
        return is_mappable(self.checkpoint, self.find(name))

    def map(self, str name not None):
        """A read-only view of the file, or of new memory if the file has another layout."""
        cdef const Entry* tensor = self.find(name)
        cdef TF_Status status
        cdef Handle* result
        init_status(&status)
        if not is_mappable(self.checkpoint, tensor):
            result = self.read_entry(tensor)
            result.readonly = True
            return wrap(result)
        cdef Tensor shard = self.mappings.get(tensor.shard)
        if shard is None:
            shard = wrap(checked(map_shard(self.checkpoint, tensor, &status), &status))
            self.mappings[tensor.shard] = shard
        with nogil:
            result = view_mapped(self.checkpoint, tensor, shard.handle, &status)
        return wrap(checked(result, &status))


def crc32c(data, uint32_t crc=0):
    """The checksum of a contiguous buffer, after any bytes whose checksum is `crc`."""
    view = contiguous_view(data)
    cdef Py_buffer* memory = PyMemoryView_GET_BUFFER(view)
    with nogil:
        crc = shift_crc(crc, memory.len) ^ parallel_crc(memory.buf, memory.len)
    return crc


def mask(uint32_t crc):
    """A checksum as TensorFlow's files store it."""
    return masked_crc(crc)
