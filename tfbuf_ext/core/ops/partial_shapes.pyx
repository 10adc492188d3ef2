"""Refusing a tensor whose shape a function rules out."""

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, shape_text
from tfbuf_ext.core.ops.call cimport set_output
from tfbuf_ext.core.tensor.handle cimport retain


cdef int fail_parameter_shape(
    const char* name, const AttrValue* shape, const Handle* argument, TF_Status* status
) noexcept nogil:
    return fail(
        status, BAD_VALUE,
        "parameter '%.200s' must have shape %s, but got %s: a function is only right for the "
        "shapes that it was traced with, so trace it again for this one", name,
        shape_text(shape.ints, shape.count).text, shape_text(argument.shape, argument.ndim).text
    )


cdef int ensure_shape(Call* call) noexcept nogil:
    cdef const AttrValue* shape = &call.attrs[0]
    cdef Handle* input = call.inputs[0]
    if fits_shape(input, shape.ints, shape.count):
        return set_output(call, 0, retain(input))
    return fail(
        call.status, BAD_VALUE, "the input must have shape %s, but has %s",
        shape_text(shape.ints, shape.count).text, shape_text(input.shape, input.ndim).text
    )
