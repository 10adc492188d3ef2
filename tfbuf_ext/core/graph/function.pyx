"""TF_Function."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.arena cimport arena_copy
from tfbuf_ext.core.base.builtins cimport drop_reference
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, check_given, clear_status, fail, new_zeroed, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_Buffer
from tfbuf_ext.core.graph.function_order cimport order_nodes
from tfbuf_ext.core.graph.function_parser cimport parse_function
from tfbuf_ext.core.ops.attr_proto cimport clear_attr_store
from tfbuf_ext.core.ops.call cimport add_function_name_to_error
from tfbuf_ext.core.proto.wire cimport (
    MAX_MESSAGE_BYTES, Writer, cursor_over, move_to_buffer, new_writer, write_raw
)


cdef Function* read_function(const void* data, size_t length, TF_Status* status) noexcept nogil:
    if length > MAX_MESSAGE_BYTES:
        fail(status, BAD_VALUE, "FunctionDef: %zu bytes pass protobuf's limit of 2 GB", length)
        return NULL
    if length > 0 and check_given(data, "the FunctionDef", status) < 0:
        return NULL
    cdef Function* function = <Function*>new_zeroed(sizeof(Function), status)
    if function == NULL:
        return NULL
    function.references = 1
    cdef const char* copy = arena_copy(&function.store.arena, data, length, status)
    function.serialised = cursor_over(copy, length)
    if copy == NULL or parse_function(function, status) < 0 or order_nodes(function, status) < 0:
        if function.signature.name == NULL:
            prefix_failure(status, "FunctionDef")
        else:
            add_function_name_to_error(status, function.signature.name)
        release_function(function)
        return NULL
    return function


cdef void release_function(Function* function) noexcept nogil:
    if function != NULL and drop_reference(&function.references):
        clear_attr_store(&function.store)
        free(function)


cdef public Function* TF_FunctionImportFunctionDef(
    const void* proto, size_t length, TF_Status* status
) noexcept nogil:
    clear_status(status)
    return read_function(proto, length, status)


cdef public void TF_FunctionToFunctionDef(
    Function* function, TF_Buffer* target, TF_Status* status
) noexcept nogil:
    cdef Writer writer = new_writer(status)
    clear_status(status)
    if check_given(function, "the function", status) == 0:
        write_raw(&writer, function.serialised.next, function.serialised.left)
        move_to_buffer(&writer, target)


cdef public const char* TF_FunctionName(Function* function) noexcept nogil:
    if check_given(function, "the function", NULL) < 0:
        return NULL
    return function.signature.name


cdef public void TF_DeleteFunction(Function* function) noexcept nogil:
    release_function(function)
