"""The types of a graph's values, and asking an op's shape function for those of its results."""

from cpython.bytearray cimport PyByteArray_AS_STRING

from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.ops.attrs cimport partial_shape_to_python, set_attrs, shape_value
from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.base.status cimport TF_Status, init_status, prefix_failure
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.graph.building cimport prepare_node
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport Call, Inference, OpDef, arg_dtype, arg_length
from tfbuf_ext.core.ops.runner cimport begin_call, end_call
from tfbuf_ext.core.ops.shape_function cimport (
    clear_inference, infer_shapes, inferred_shape, make_stand_in, shape_of
)
from tfbuf_ext.core.tensor.handle cimport Handle

from collections import namedtuple

from tfbuf_ext.bindings.base.errors import BadType, BadValue


class Type(namedtuple("Type", "dtype shape")):
    __slots__ = ()

    def __str__(self):
        sizes = ["..."] if self.shape is None else self.shape
        return f"{self.dtype}[{','.join(['?' if size is None else str(size) for size in sizes])}]"

    @property
    def is_known(self):
        return self.shape is not None and None not in self.shape


cdef object type_object(int dtype, PartialShape shape):
    return Type(dtype_object(dtype), partial_shape_to_python(shape))


def type_of(Tensor tensor not None):
    return type_object(tensor.handle.dtype, shape_of(tensor.handle))


cdef int dtype_of(object typed) except -1:
    return (<Tensor>typed).handle.dtype if isinstance(typed, Tensor) else dtype_code(typed.dtype)


cdef PartialShape partial_shape_of(object typed, list memory) except *:
    if isinstance(typed, Tensor):
        return shape_of((<Tensor>typed).handle)
    cdef AttrValue shape = shape_value(typed.shape, memory)
    if shape.count > MAX_RANK:
        raise BadValue(f"a shape can have at most {<int>MAX_RANK} dimensions")
    return PartialShape(shape.count, shape.ints)


cdef Handle** handles_for(tuple operands, list memory) except NULL:
    cdef Py_ssize_t count = len(operands)
    cdef Py_ssize_t index
    block = bytearray(count * (sizeof(Handle*) + sizeof(Handle)) + 1)
    memory.append(block)
    cdef Handle** handles = <Handle**>PyByteArray_AS_STRING(block)
    for index, operand in enumerate(operands):
        if isinstance(operand, Tensor):
            handles[index] = (<Tensor>operand).handle
        else:
            handles[index] = <Handle*>(handles + count) + index
            make_stand_in(handles[index], dtype_of(operand), partial_shape_of(operand, memory))
    return handles


cdef list inferred_types(const Call* call):
    cdef const OpDef* op = call.op
    cdef Inference inference
    cdef int index, item
    types = []
    try:
        if infer_shapes(&inference, call) < 0:
            prefix_failure(call.status, op.name)
            raise_status(call.status)
        for index in range(op.output_count):
            for item in range(arg_length(&op.outputs[index], call.attrs)):
                types.append(type_object(
                    arg_dtype(&op.outputs[index], call.attrs, item),
                    inferred_shape(&inference, len(types)),
                ))
        return types
    finally:
        clear_inference(&inference)


def infer_types(Op op not None, operands, attrs=None):
    cdef tuple given = tuple(operands)
    cdef TF_Status status
    cdef Call call
    if op.native == NULL:
        raise BadType(f"{op.name} has no specs")
    memory = []
    init_status(&status)
    cdef int outcome = begin_call(&call, op.native, handles_for(given, memory), len(given), &status)
    try:
        if outcome < 0:
            raise_status(&status)
        set_attrs(&call, attrs, memory)
        if prepare_node(&call) < 0:
            raise_status(&status)
        return inferred_types(&call)
    finally:
        end_call(&call)
