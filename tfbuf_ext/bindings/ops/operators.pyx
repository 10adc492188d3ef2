# cython: boundscheck=False
"""The hot path of elementwise functions and operators: promotion and dispatch, with no frame."""

cimport cython
from libc.math cimport INFINITY, fabs

from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.exchange.literals cimport scalar_tensor
from tfbuf_ext.bindings.ops.dispatch cimport Op, as_destination, get_op
from tfbuf_ext.bindings.ops.interception cimport TAPE, Interceptor, interceptor
from tfbuf_ext.bindings.tensor.elements cimport as_element, is_element, note_update
from tfbuf_ext.bindings.tensor.escapes cimport note_write
from tfbuf_ext.bindings.tensor.sharing cimport same_elements
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.bindings.tensor.updates cimport begin_update, takes_turns, updating
from tfbuf_ext.bindings.tensor.writes cimport begin_write
from tfbuf_ext.core.base.types cimport TF_BOOL, TF_DOUBLE, TF_FLOAT
from tfbuf_ext.core.tensor.copy cimport may_overlap
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT
from tfbuf_ext.core.tensor.handle cimport Handle, release

from tfbuf_ext.bindings.base.errors import NotAnArray, name_operator_in_error
from tfbuf_ext.bindings.ops.sparse_operands import has_sparse_operand, sparse_operator

# An operand is classed by its dtype, or as one of Python's scalars, which adapt to the other.
cdef enum:
    ABSENT = 0
    WEAK_INT = 37
    WEAK_FLOAT = 38
    WEAK_COMPLEX = 39
    CLASS_LIMIT = 40

assert <int>DTYPE_LIMIT <= <int>WEAK_INT

cdef dict WEAK_TYPES = {ABSENT: None, WEAK_INT: int, WEAK_FLOAT: float, WEAK_COMPLEX: complex}


@cython.final
cdef class OpChoice:
    """The op that serves a pair of operand classes, and the dtypes that it wants."""

    cdef Op op
    cdef int left
    cdef int right
    # Whether one operand is a Python number, which is safe to round between these magnitudes.
    cdef bint checks_number
    cdef double least
    cdef double greatest


cdef inline int class_of(object operand) noexcept:
    """-1 for what must first go through asarray."""
    if isinstance(operand, Tensor):
        return (<Tensor>operand).handle.dtype
    if type(operand) is float:
        return WEAK_FLOAT
    if type(operand) is int:
        return WEAK_INT
    if type(operand) is bool:
        return TF_BOOL
    return WEAK_COMPLEX if type(operand) is complex else -1


cdef inline Tensor as_input(object operand, int dtype):
    if not isinstance(operand, Tensor):
        return scalar_tensor(operand, dtype)
    if (<Tensor>operand).handle.dtype == dtype:
        return <Tensor>operand
    return hooks.cast(operand, dtype_object(dtype))


cdef inline bint part_fits(OpChoice choice, double part) noexcept:
    cdef double size = fabs(part)
    return not (0 < size < choice.least or choice.greatest < size < INFINITY)


cdef inline bint number_fits(OpChoice choice, object number) except -1:
    if type(number) is complex:
        return part_fits(choice, number.real) and part_fits(choice, number.imag)
    try:
        return part_fits(choice, number)
    except OverflowError:  # no dtype is any better, which the conversion reports
        return True


cdef inline bint is_safe_input(Tensor operand, Tensor out) noexcept:
    if operand is None or same_elements(operand.handle, out.handle):
        return True
    return not may_overlap(operand.handle, out.handle)


cdef Tensor run_into(Op op, Tensor x, Tensor y, Tensor out):
    cdef Interceptor found = interceptor(x, y)
    if found >= TAPE or op.native == NULL or not (is_safe_input(x, out) and is_safe_input(y, out)):
        return hooks.store_result(out, op.apply_simple(x, y), (x, y))
    if found:
        note_write(out, (x, y))
    begin_write(out)
    cdef Handle* inputs[2]
    inputs[0] = x.handle
    inputs[1] = NULL if y is None else y.handle
    cdef Handle* result = op.run_simple(inputs, 1 if y is None else 2, out.handle)
    if result != out.handle:
        return hooks.store_result(out, wrap(result), ())
    release(result)
    return out


cdef class Dispatcher:
    """One elementwise function.

    A subclass gives it a `name` for errors, and a `choose_op`, which is asked once for each pair of
    operand classes.
    """

    def choose_op(self, left, right):
        """Takes DTypes, Python's scalar types or None. Returns an op and its input dtypes."""
        raise NotImplementedError

    def out_of_range(self, x, y, error):
        """The operands to use when a Python integer does not fit the chosen dtype."""
        raise error

    def number_range(self, dtype):
        """The magnitudes between which a Python number may be rounded to `dtype`. None for all."""
        return None

    def compute_wider(self, x, y, dtype, out):
        """Gives the result when a Python number is outside the `number_range` of `dtype`."""
        raise NotImplementedError

    cdef object choice_for(self, int left, int right):
        if self.choices is None:
            self.choices = [None] * (CLASS_LIMIT * CLASS_LIMIT)
        cdef OpChoice choice = <OpChoice>self.choices[left * CLASS_LIMIT + right]
        if choice is not None:
            return choice
        op, dtypes = self.choose_op(
            WEAK_TYPES[left] if left in WEAK_TYPES else dtype_object(left),
            WEAK_TYPES[right] if right in WEAK_TYPES else dtype_object(right),
        )
        choice = OpChoice.__new__(OpChoice)
        choice.op = op
        choice.left = dtype_code(dtypes[0])
        choice.right = dtype_code(dtypes[-1])
        if right != ABSENT and (left >= WEAK_INT) != (right >= WEAK_INT):
            limits = self.number_range(dtypes[0])
            if limits is not None:
                choice.checks_number = True
                choice.least, choice.greatest = limits
        self.choices[left * CLASS_LIMIT + right] = choice
        return choice

    cpdef Tensor unary(self, object x, object out):
        if out is not None and takes_turns(out):
            with updating((out,)):
                return apply_unary(self, x, out)
        return apply_unary(self, x, out)

    cpdef Tensor binary(self, object x, object y, object out):
        return apply_binary(self, x, y, out)


cdef object operator(object function, object x, object y, object out):
    """As `function.binary`, but lets the other operand have its turn if it is no array."""
    cdef Dispatcher dispatcher = <Dispatcher?>function
    try:
        if class_of(x) < 0:
            x = as_operand(x)
        if class_of(y) < 0:
            y = as_operand(y)
    except NotAnArray:
        if not has_sparse_operand(x, y):
            return NotImplemented
        return sparse_operator(function.name, x, y, out is not None)
    if out is not None and is_element(out):
        return update_element(dispatcher, <Tensor>out, y)
    return apply_binary(dispatcher, x, y, out)


cdef Tensor update_element(Dispatcher function, Tensor element, object operand):
    """As with NumPy's scalars, `+=` gives a new value."""
    cdef Tensor result = as_element(apply_binary(function, element, operand, None))
    if interceptor(result, None) <= TAPE:  # a traced call is one update as a whole
        note_update(result, function, element, operand)
    return result


cdef Tensor unary_operator(object function, object x):
    return apply_unary(<Dispatcher?>function, x, None)


cdef Tensor as_operand(object value):
    # NumPy's convention for an object that wants to handle operators itself.
    if getattr(type(value), "__array_ufunc__", True) is None:
        raise NotAnArray(type(value).__name__)
    return as_tensor(value)


cdef inline Tensor apply_unary(Dispatcher function, object x, object out):
    cdef Tensor result = None
    try:
        result = compute_unary(function, x, out)
    finally:  # which, unlike `except`, costs nothing on success
        if result is None:
            name_operator_in_error(function.name)
    return result


cdef inline Tensor compute_unary(Dispatcher function, object x, object out):
    if class_of(x) < 0:
        x = as_tensor(x)
    cdef OpChoice choice = <OpChoice>function.choice_for(class_of(x), ABSENT)
    if out is None:
        return choice.op.apply_simple(as_input(x, choice.left), None)
    return run_into(choice.op, as_input(x, choice.left), None, as_destination(out))


cdef inline Tensor apply_binary(Dispatcher function, object x, object y, object out):
    cdef Tensor result = None
    try:
        if out is None or not takes_turns(out):
            result = compute(function, x, y, out)
        else:
            result = compute_in_turn(function, x, y, out)
    finally:
        if result is None:
            name_operator_in_error(function.name)
    return result


cdef Tensor compute_in_turn(Dispatcher function, object x, object y, object out):
    cdef updating update = begin_update(out)
    try:
        return compute(function, x, y, out)
    finally:
        update.end()


cdef Tensor compute(Dispatcher function, object x, object y, object out):
    if class_of(x) < 0:
        x = as_tensor(x)
    if class_of(y) < 0:
        y = as_tensor(y)
    cdef OpChoice choice = <OpChoice>function.choice_for(class_of(x), class_of(y))
    if choice.checks_number and not number_fits(choice, y if class_of(y) >= WEAK_INT else x):
        return function.compute_wider(x, y, dtype_object(choice.left), out)
    cdef Tensor left, right
    try:
        left = as_input(x, choice.left)
        right = as_input(y, choice.right)
    except OverflowError as error:
        x, y = function.out_of_range(x, y, error)
        return compute(function, x, y, out)
    if out is None:
        return choice.op.apply_simple(left, right)
    return run_into(choice.op, left, right, as_destination(out))


# Past this many multiplications, NumPy's BLAS repays the cost of reaching it.
NATIVE_MATMUL_LIMIT = 128 * 128 * 128
cdef double native_matmul_limit = NATIVE_MATMUL_LIMIT


cdef bint is_small_product(const Handle* left, const Handle* right) noexcept:
    return (
        left.ndim == 2
        and right.ndim == 2
        and left.shape[1] == right.shape[0]
        and left.dtype == right.dtype
        and (left.dtype == TF_FLOAT or left.dtype == TF_DOUBLE)
        and <double>left.count * right.shape[1] <= native_matmul_limit
    )


cpdef Tensor try_matmul(object x, object y):
    """None unless these are two small matrices that fit."""
    if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        return None
    if not is_small_product((<Tensor>x).handle, (<Tensor>y).handle):
        return None
    cdef Tensor product = None
    try:
        product = get_op("MatMul").apply_simple(x, y)
    finally:
        if product is None:
            name_operator_in_error("matmul")
    return product


cdef object matmul_operator(object x, object y):
    product = try_matmul(x, y)
    if product is not None:
        return product
    try:
        x = x if isinstance(x, Tensor) else as_operand(x)
        y = y if isinstance(y, Tensor) else as_operand(y)
    except NotAnArray:
        return NotImplemented
    return hooks.matmul(x, y)
