"""Adding ops to the C registry: from shared libraries, and from Python functions."""

from cpython.exc cimport PyErr_SetInterrupt
from cpython.ref cimport Py_INCREF

from tfbuf_ext.bindings.base.owner cimport run_with_gil
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.ops.attrs cimport attr_to_python
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, fail, init_status
from tfbuf_ext.core.base.types cimport TF_CANCELLED, TF_INVALID_ARGUMENT, TF_UNAVAILABLE, TF_UNKNOWN
from tfbuf_ext.core.ops.call cimport output_dtype, set_output
from tfbuf_ext.core.ops.op cimport ArgDef, Call, OpDef, arg_length, is_list_arg, register_op
from tfbuf_ext.core.ops.op_spec cimport parse_op
from tfbuf_ext.core.plugins.plugin_loader cimport Library, PluginOp, TF_LoadLibrary
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport check_on_host, retain
from tfbuf_ext.core.tensor.views cimport readonly_view

from tfbuf_ext.bindings.base.errors import _CAUSES, BadType, BadValue, Error, error_class, quoted
from tfbuf_ext.bindings.tensor.recorders import unrecorded

cdef struct Attempt:
    Call* call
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


cdef list arguments_of(const Call* call):
    cdef TF_Status status
    cdef const ArgDef* arg
    cdef int index
    init_status(&status)
    flat = [
        wrap(checked(readonly_view(call.inputs[index], &status), &status))
        for index in range(call.input_count)
    ]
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


cdef int run_function(Call* call) except -1:
    cdef Tensor tensor
    cdef TF_Status status
    cdef int index
    init_status(&status)
    attrs = {
        call.op.attrs[index].name.decode(): attr_to_python(&call.attrs[index])
        for index in range(call.op.attr_count)
        if not call.op.attrs[index].inferred
    }
    with unrecorded():
        results = flat_results(call, (<object>call.op.state)(*arguments_of(call), **attrs))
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
        attempt.outcome = run_function(attempt.call)
    except BaseException as error:
        # First a failure that needs no Python, as describing the error may raise another.
        fail(attempt.call.status, TF_UNKNOWN, "the Python function raised an exception")
        message = f"{type(error).__name__}: {error}".encode(errors="replace")
        fail(attempt.call.status, fault_of(error), "%s", <const char*>message)
        if isinstance(error, KeyboardInterrupt):
            PyErr_SetInterrupt()


cdef int python_kernel(Call* call) noexcept nogil:
    cdef Attempt attempt = Attempt(call, -1)
    if not run_with_gil(attempt_function, &attempt):
        return fail(call.status, TF_UNAVAILABLE, "Python is shutting down")
    return attempt.outcome


def register_function(bytes name, bytes inputs, bytes outputs, bytes attrs, function):
    cdef TF_Status status
    init_status(&status)
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, &status)
    if op == NULL:
        raise_status(&status)
    op.kernel = python_kernel
    op.state = <void*>function
    if register_op(op, &status) < 0:
        raise_status(&status)
    Py_INCREF(function)  # for ever, like the op
