"""Adding ops to the C registry: from shared libraries, and from Python functions."""

from cpython.exc cimport PyErr_SetInterrupt
from cpython.ref cimport Py_INCREF

from tfbuf_ext.bindings.base.owner cimport run_with_gil
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.ops.attrs cimport attr_to_python, partial_shape_to_python, shape_value
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, fail, init_status
from tfbuf_ext.core.base.types cimport TF_CANCELLED, TF_INVALID_ARGUMENT, TF_UNAVAILABLE, TF_UNKNOWN
from tfbuf_ext.core.kernels.catalog cimport register_op
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.call cimport output_dtype, set_output
from tfbuf_ext.core.ops.flags cimport OP_FROM_USER, OP_GROWS
from tfbuf_ext.core.ops.op cimport CPU, ArgDef, Call, Inference, OpDef, arg_length, is_list_arg
from tfbuf_ext.core.ops.op_spec cimport parse_op
from tfbuf_ext.core.ops.shape_function cimport give_shape, shape_of
from tfbuf_ext.core.plugins.plugin_loader cimport Library, PluginOp, TF_LoadLibrary
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport check_on_host, retain
from tfbuf_ext.core.tensor.views cimport readonly_view

from tfbuf_ext.bindings.base.errors import _CAUSES, BadType, BadValue, Error, error_class, quoted
from tfbuf_ext.bindings.tensor.recorders import unrecorded

cdef struct Attempt:
    Call* call
    Inference* inference  # if it is the shape function that is to run
    int outcome


def load_plugin(bytes path not None):
    cdef const char* text = path
    cdef TF_Status status
    cdef Library* library
    init_status(&status)
    with nogil:
        library = TF_LoadLibrary(text, &status)
    if library == NULL:
        raise_status(&status)
    cdef PluginOp* entry = library.ops
    names = []
    while entry != NULL:
        names.append(entry.op.name.decode())
        entry = entry.next
    return tuple(reversed(names))


cdef list by_argument(const Call* call, list flat):
    """From an item for each input tensor, to an item or a list of them for each argument."""
    cdef const ArgDef* arg
    cdef int index
    arguments = []
    start = 0
    for index in range(call.op.input_count):
        arg = &call.op.inputs[index]
        length = arg_length(arg, call.attrs)
        arguments.append(flat[start:start + length] if is_list_arg(arg) else flat[start])
        start += length
    return arguments


cdef list as_list(object values, Py_ssize_t length, str what):
    if not isinstance(values, (list, tuple)) or len(values) != length:
        raise BadValue(f"{what} must be a list or tuple of {length}, not {quoted(values)}")
    return list(values)


cdef list flat_results(const Call* call, object result):
    cdef const ArgDef* arg
    cdef int index
    if call.op.output_count == 0:
        return []
    results = [result]
    if call.op.output_count > 1:
        results = as_list(result, call.op.output_count, "the result")
    flat = []
    for index in range(call.op.output_count):
        arg = &call.op.outputs[index]
        if is_list_arg(arg):
            name = f"output {arg.name.decode()}"
            flat += as_list(results[index], arg_length(arg, call.attrs), name)
        else:
            flat.append(results[index])
    return flat


cdef dict keywords_of(const Call* call):
    return {
        call.op.attrs[index].name.decode(): attr_to_python(&call.attrs[index])
        for index in range(call.op.attr_count)
        if not call.op.attrs[index].inferred
    }


cdef int run_shape_function(Inference* inference) except -1:
    cdef const Call* call = inference.call
    cdef AttrValue shape
    cdef int index, axis
    _, shape_function = <tuple>call.op.state
    flat = [partial_shape_to_python(shape_of(call.inputs[i])) for i in range(call.input_count)]
    shapes = flat_results(call, shape_function(*by_argument(call, flat), **keywords_of(call)))
    memory = []
    for index in range(call.output_count):
        try:
            shape = shape_value(shapes[index], memory)
        except (TypeError, OverflowError):
            raise BadType(
                f"the shape function must give a tuple of integers or None for output {index}, "
                f"not {quoted(shapes[index])}"
            ) from None
        for axis in range(shape.count):
            if shape.ints[axis] < -1:
                raise BadValue(
                    f"the shape function gave {quoted(shapes[index])} for output {index}"
                )
        if give_shape(inference, index, shape.ints, shape.count) < 0:
            raise_status(call.status)
    return 0


cdef int run_function(Call* call) except -1:
    cdef Tensor tensor
    cdef TF_Status status
    cdef int index
    init_status(&status)
    function, _ = <tuple>call.op.state
    flat = [
        wrap(checked(readonly_view(call.inputs[index], &status), &status))
        for index in range(call.input_count)
    ]
    with unrecorded():
        results = flat_results(call, function(*by_argument(call, flat), **keywords_of(call)))
    for index in range(call.output_count):
        tensor = as_tensor(results[index])
        if tensor.handle.dtype != output_dtype(call, index):
            raise BadType(
                f"output {index} must be {dtype_name(output_dtype(call, index)).decode()}, "
                f"but is {dtype_name(tensor.handle.dtype).decode()}"
            )
        if check_on_host(tensor.handle, &status) < 0:
            raise_status(&status)
        set_output(call, index, retain(tensor.handle))
    return 0


cdef int fault_of(object error) except -1:
    """The code and cause with which a status raises the nearest thing to `error` again."""
    if isinstance(error, KeyboardInterrupt):
        return TF_CANCELLED
    for cause, builtin in enumerate(_CAUSES):
        if builtin is not None and isinstance(error, builtin):
            break
    else:
        cause = 0
    if isinstance(error, Error):
        return error_class(error.code, 0).code + 256 * cause
    is_callers_fault = isinstance(error, (ValueError, TypeError, IndexError))
    return (TF_INVALID_ARGUMENT if is_callers_fault else TF_UNKNOWN) + 256 * cause


cdef void attempt_function(void* pointer) noexcept:
    cdef Attempt* attempt = <Attempt*>pointer
    cdef bytes message
    try:
        if attempt.inference == NULL:
            attempt.outcome = run_function(attempt.call)
        else:
            attempt.outcome = run_shape_function(attempt.inference)
    except BaseException as error:
        # First a failure that needs no Python, as describing the error may raise another.
        fail(attempt.call.status, TF_UNKNOWN, "the Python function raised an exception")
        message = f"{type(error).__name__}: {error}".encode(errors="replace")
        fail(attempt.call.status, fault_of(error), "%s", <const char*>message)
        if isinstance(error, KeyboardInterrupt):
            PyErr_SetInterrupt()


cdef int call_python(Call* call, Inference* inference) noexcept nogil:
    cdef Attempt attempt = Attempt(call, inference, -1)
    if not run_with_gil(attempt_function, &attempt):
        return fail(call.status, TF_UNAVAILABLE, "Python is shutting down")
    return attempt.outcome


cdef int python_shape_function(Inference* inference) noexcept nogil:
    return call_python(<Call*>inference.call, inference)


cdef int python_kernel(Call* call) noexcept nogil:
    return call_python(call, NULL)


def register_function(bytes name, bytes inputs, bytes outputs, bytes attrs, function, shapes):
    cdef tuple functions = (function, shapes)
    cdef TF_Status status
    init_status(&status)
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, &status)
    if op == NULL:
        raise_status(&status)
    op.flags = OP_FROM_USER | OP_GROWS
    op.kernels[CPU].compute = python_kernel
    if shapes is not None:
        op.infer_shapes = python_shape_function
    op.state = <void*>functions
    if register_op(op, &status) < 0:
        raise_status(&status)
    Py_INCREF(functions)  # for ever, like the op
