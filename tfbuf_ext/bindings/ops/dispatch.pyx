"""Running ops from Python."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.bindings.base.copies cimport RELEASE_GIL_ELEMENTS
from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.exchange.numpy_calls cimport run_numpy
from tfbuf_ext.bindings.ops.attrs cimport attr_to_python, c_name, set_attrs
from tfbuf_ext.bindings.ops.interception cimport (
    TAPE, TRACER, Interceptor, interceptor, interceptor_of_all, tell_recorders
)
from tfbuf_ext.bindings.tensor.elements cimport refuse_element
from tfbuf_ext.bindings.tensor.escapes cimport note_write
from tfbuf_ext.bindings.tensor.races cimport add_writer, remove_writer
from tfbuf_ext.bindings.tensor.recorders cimport is_recording
from tfbuf_ext.bindings.tensor.tensor cimport tick, wrap
from tfbuf_ext.bindings.tensor.tracing cimport tracer_for
from tfbuf_ext.bindings.tensor.updates cimport takes_turns, updating
from tfbuf_ext.bindings.tensor.writes cimport begin_write, check_writable
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.kernels.catalog cimport look_for_op, next_op
from tfbuf_ext.core.ops.attr cimport ATTR_UNSET
from tfbuf_ext.core.ops.flags cimport (
    OP_COSTLY, OP_FROM_USER, OP_GROWS, OP_IN_PYTHON, OP_KEEPS_ORDER, OP_MEASURES, OP_PASSES_THROUGH,
    OP_PERMUTES, OP_PRIVATE, OP_SIZED_BY_VALUES, OP_STATEFUL, OP_UNTYPED
)
from tfbuf_ext.core.ops.op cimport ArgDef, Call, accepts_dtype, is_list_arg
from tfbuf_ext.core.ops.runner cimport (
    apply_op, begin_call, end_call, prepare_call, run_call, take_output
)
from tfbuf_ext.core.tensor.copy cimport may_overlap
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype

from tfbuf_ext.bindings.base.errors import BadType, OutOfMemory, UnknownName, quoted
from tfbuf_ext.bindings.tensor.recorders import OuterReads, listening, unrecorded

cdef enum:
    INLINE_INPUTS = 16

# The object for each op of the registry that has been asked for.
cdef dict WRAPPERS = {}


cdef inline bint is_large(Handle** inputs, int count) noexcept:
    cdef int64_t total = 0
    cdef int index
    for index in range(count):
        total += min(inputs[index].count, <int64_t>RELEASE_GIL_ELEMENTS)
    if total >= RELEASE_GIL_ELEMENTS:
        return True
    # A column and a row that broadcast, or that are multiplied, are small until they meet.
    return count == 2 and inputs[0].count * inputs[1].count >= 1024 * RELEASE_GIL_ELEMENTS


cdef bint has_owning_elements(Handle** inputs, int count) noexcept:
    """Such elements are read with the GIL, since a thread that assigns one frees the old one."""
    cdef int index
    for index in range(count):
        if not is_plain_dtype(inputs[index].dtype):
            return True
    return False


@cython.final
cdef class NativeCall:
    """A Call, with everything that it borrows."""

    cdef Call call
    cdef TF_Status status
    cdef Handle* inline_inputs[INLINE_INPUTS]
    cdef Handle** inputs
    cdef list attr_memory

    cdef int begin(self, const OpDef* op, tuple inputs, dict attrs) except -1:
        cdef Py_ssize_t index
        init_status(&self.status)
        cdef Handle** handles = self.inline_inputs
        if len(inputs) > INLINE_INPUTS:
            handles = <Handle**>PyMem_Malloc(len(inputs) * sizeof(Handle*))
            if handles == NULL:
                raise OutOfMemory("out of memory")
        self.inputs = handles
        for index in range(len(inputs)):
            handles[index] = (<Tensor>inputs[index]).handle
        if begin_call(&self.call, op, handles, len(inputs), &self.status) < 0:
            raise_status(&self.status)
        if attrs:
            self.attr_memory = []
            set_attrs(&self.call, attrs, self.attr_memory)
        return 0

    def __dealloc__(self):
        if self.inputs != NULL:
            end_call(&self.call)
        if self.inputs != self.inline_inputs:
            PyMem_Free(self.inputs)


@cython.final
cdef class Op:
    """An entry of the registry: a native kernel, or a function that was registered from Python."""

    def __init__(self):
        raise BadType("use get_op or define_op")

    def __repr__(self):
        return f"<op {self.name}>"

    cdef Handle* run_simple(self, Handle** inputs, int count, Handle* destination) except NULL:
        cdef TF_Status status
        cdef Handle* result
        init_status(&status)
        if is_large(inputs, count) and not has_owning_elements(inputs, count):
            if destination != NULL:
                add_writer(destination.storage)
            with nogil:
                result = apply_op(self.native, inputs, count, destination, &status)
            if destination != NULL:
                remove_writer(destination.storage)
        else:
            result = apply_op(self.native, inputs, count, destination, &status)
        return checked(result, &status)

    cdef tuple run_native(self, tuple inputs, dict attrs, Handle* destination):
        cdef NativeCall native = NativeCall.__new__(NativeCall)
        cdef Call* call = &native.call
        cdef int outcome
        native.begin(self.native, inputs, attrs)
        call.destination = destination
        cdef bint slow = self.native.flags & OP_GROWS or is_large(call.inputs, call.input_count)
        if slow and not has_owning_elements(call.inputs, call.input_count):
            if destination != NULL:
                add_writer(destination.storage)
            with nogil:
                outcome = run_call(call)
            if destination != NULL:
                remove_writer(destination.storage)
        else:
            outcome = run_call(call)
        if outcome < 0:
            raise_status(call.status)
        if call.output_count == 1:
            return (wrap(take_output(call, 0)),)
        return tuple([wrap(take_output(call, index)) for index in range(call.output_count)])

    cdef tuple run(self, tuple inputs, dict attrs, Handle* destination):
        if self.native != NULL:
            return self.run_native(inputs, attrs, destination)
        if self.runs_numpy:
            return run_numpy(self.name, self.forward, inputs, attrs, self.lending)
        with unrecorded():
            result = self.forward(*inputs, **(attrs or {}))
        return result if type(result) is tuple else (result,)

    cdef Tensor apply_simple(self, Tensor x, Tensor y):
        """`apply` for one or two inputs, one output and no attrs. `y` is None for a unary op."""
        cdef Interceptor found = interceptor(x, y)
        if found > TAPE or self.native == NULL:
            return self.apply((x,) if y is None else (x, y), None)
        cdef uint64_t started = tick() if found else 0
        cdef Handle* inputs[2]
        inputs[0] = x.handle
        inputs[1] = NULL if y is None else y.handle
        cdef Tensor result = wrap(self.run_simple(inputs, 1 if y is None else 2, NULL))
        if found:
            tell_recorders(self, (x,) if y is None else (x, y), None, (result,), started)
        return result

    cdef object apply(self, tuple inputs, dict attrs):
        cdef Interceptor found = interceptor_of_all(inputs)
        cdef tuple outputs
        if found:
            outputs = run_intercepted(self, found, inputs, attrs)
        else:
            outputs = self.run(inputs, attrs, NULL)
        if len(outputs) != 1 or (self.native != NULL and is_list_arg(&self.native.outputs[0])):
            return outputs
        return outputs[0]

    def __call__(self, *inputs, **attrs):
        """Runs and records the op. List inputs come flattened, and several outputs as a tuple."""
        return self.apply(as_tensors(inputs), attrs)

    def into(self, out, /, *inputs, **attrs):
        """The same with one output, which goes to `out` unless that is None."""
        inputs = as_tensors(inputs)
        if out is None:
            return self.apply(inputs, attrs)
        cdef Tensor target = as_destination(out)
        if takes_turns(target):
            with updating((target,)):
                return run_into(self, inputs, attrs, target)
        return run_into(self, inputs, attrs, target)

    def evaluate(self, tuple inputs, dict attrs):
        """Runs the op, and tells nobody. The outputs come as a tuple."""
        return self.run(as_tensors(inputs), attrs, NULL)

    @property
    def is_from_user(self):
        return self.definition.flags & OP_FROM_USER != 0

    @property
    def is_stateful(self):
        return self.definition.flags & OP_STATEFUL != 0

    @property
    def is_private(self):
        return self.definition.flags & OP_PRIVATE != 0

    @property
    def is_costly(self):
        return self.definition.flags & OP_COSTLY != 0

    @property
    def is_sized_by_values(self):
        return self.definition.flags & OP_SIZED_BY_VALUES != 0

    @property
    def measures(self):
        return self.definition.flags & OP_MEASURES != 0

    @property
    def passes_through(self):
        return self.definition.flags & OP_PASSES_THROUGH != 0

    @property
    def keeps_order(self):
        return self.definition.flags & OP_KEEPS_ORDER != 0

    @property
    def permutes(self):
        return self.definition.flags & OP_PERMUTES != 0

    @property
    def has_shape_function(self):
        return self.definition.infer_shapes != NULL

    def accepts(self, dtype, int input=0):
        """Whether a native kernel takes this dtype as the given input."""
        if self.native == NULL or not 0 <= input < self.native.input_count:
            return False
        return accepts_dtype(self.native, input, dtype_code(dtype))

    def describe_inputs(self):
        """For each input: name, fixed dtype or type attr, length attr, and whether it is a list."""
        cdef const ArgDef* arg
        described = []
        if self.native != NULL:
            for index in range(self.native.input_count):
                arg = &self.native.inputs[<int>index]
                described.append((
                    arg.name.decode(),
                    dtype_object(arg.dtype) if arg.dtype else attr_name(self.native, arg.type_attr),
                    attr_name(self.native, arg.number_attr),
                    is_list_arg(arg),
                ))
        return described

    def all_attrs(self, tuple inputs, dict attrs):
        """The given attrs, with those that are inferred or left at their defaults."""
        if self.native == NULL:
            return dict(attrs or {})
        cdef NativeCall native = NativeCall.__new__(NativeCall)
        inputs = as_tensors(inputs)
        native.begin(self.native, inputs, attrs)
        if prepare_call(&native.call) < 0:
            raise_status(&native.status)
        return {
            attr_name(self.native, index): attr_to_python(&native.call.attrs[index])
            for index in range(self.native.attr_count)
            if native.call.attrs[index].kind != ATTR_UNSET
        }


cdef tuple run_intercepted(Op op, Interceptor found, tuple inputs, dict attrs):
    tracer = tracer_for(inputs) if found == TRACER else None
    cdef uint64_t started = tick() if tracer is None else 0
    cdef tuple outputs
    outer_reads = None
    if op.native != NULL and op.native.flags & OP_FROM_USER and is_recording():
        outer_reads = OuterReads()
        with listening(outer_reads):
            outputs = run_or_trace(op, tracer, inputs, attrs)
    else:
        outputs = run_or_trace(op, tracer, inputs, attrs)
    tell_recorders(op, inputs, attrs, outputs, started)
    if outer_reads is not None and outer_reads.found:
        if tracer is not None:
            for tensor in outer_reads.found.values():
                tracer.symbol_of(tensor)  # so that the tapes around the trace hear of it
        outer_reads.refuse_gradients(op, outputs)
    return outputs


cdef object run_into(Op op, tuple inputs, dict attrs, Tensor target):
    if interceptor_of_all(inputs) >= TAPE or op.native == NULL:
        return hooks.store_result(target, op.apply(inputs, attrs), inputs)
    cdef Tensor tensor
    for tensor in inputs:
        if may_overlap(tensor.handle, target.handle):
            return hooks.store_result(target, op.apply(inputs, attrs), inputs)
    note_write(target, inputs)
    begin_write(target)
    tensor = op.run_native(inputs, attrs, target.handle)[0]
    return target if tensor.handle == target.handle else hooks.store_result(target, tensor, ())


cdef inline tuple run_or_trace(Op op, object tracer, tuple inputs, dict attrs):
    return op.run(inputs, attrs, NULL) if tracer is None else tracer.run(op, inputs, attrs)


cdef str attr_name(const OpDef* op, int index):
    return None if index < 0 else op.attrs[index].name.decode()


cdef tuple as_tensors(tuple inputs):
    for value in inputs:
        if not isinstance(value, Tensor):
            return tuple([as_tensor(value) for value in inputs])
    return inputs


cpdef Tensor as_destination(object out):
    """An `out=` argument as a tensor that can be written."""
    if not isinstance(out, Tensor):
        out = hooks.namespace.asarray(out, copy=False)
    check_writable(out)
    refuse_element(out)
    return out


cdef const OpDef* definition_named(str name) except? NULL:
    cdef const OpDef* definition
    cdef TF_Status status
    init_status(&status)
    if look_for_op(c_name(name), &definition, &status) < 0:
        raise_status(&status)
    return definition if definition != NULL and is_for_python(definition) else NULL


cdef inline bint is_for_python(const OpDef* definition) noexcept:
    return definition.flags & OP_IN_PYTHON or not definition.flags & OP_UNTYPED


cpdef Op get_op(str name):
    cdef Op op = WRAPPERS.get(name)
    if op is not None:
        return op
    cdef const OpDef* definition = definition_named(name)
    if definition == NULL:
        from difflib import get_close_matches

        close = get_close_matches(name[:100], op_names())
        hint = f"; did you mean {' or '.join(close)}?" if close else ""
        raise UnknownName(f"no op is named {quoted(name)}{hint}")
    if definition.flags & OP_IN_PYTHON:
        return WRAPPERS.setdefault(name, <Op>definition.state)
    op = Op.__new__(Op)
    op.name = name
    op.definition = op.native = definition
    return WRAPPERS.setdefault(name, op)


def has_op(str name not None):
    return definition_named(name) != NULL


def op_names():
    cdef const OpDef* definition = next_op(NULL)
    names = []
    while definition != NULL:
        if is_for_python(definition):
            names.append(definition.name.decode())
        definition = next_op(definition)
    return sorted(names)
