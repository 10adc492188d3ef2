"""A second try for the sums, means and products whose partial results went out of range.

The mean of 3e38 and 3e38 fits in float32, though their sum does not. The fast loops ignore that.
If the processor says that they left the range, each result that they may have lost is computed
again here, element by element, in long double.
"""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.types cimport (
    MAX_RANK, TF_BFLOAT16, TF_COMPLEX128, TF_COMPLEX64, TF_DOUBLE, TF_FLOAT, TF_HALF
)
from tfbuf_ext.core.kernels.loops.element_loops cimport CAST_NUMPY, cast_loop
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX
from tfbuf_ext.core.tensor.handle cimport itemsize

cdef extern from "<math.h>" nogil:
    bint isfinite(long double value)
    bint isinf(double value)
    long double fabsl(long double value)
    long double frexpl(long double value, int* exponent)
    long double ldexpl(long double value, int exponent)

cdef enum:
    BLOCK = 16  # words that are checked at once, in a loop that the compiler can vectorise
    LAST_EXPONENT = 4000  # far beyond the range of double, and well within that of long double

cdef struct Number:
    long double real
    long double imag


cdef inline double read_real(int dtype, const char* address) noexcept nogil:
    cdef double wide
    cdef float narrow
    if dtype == TF_DOUBLE or dtype == TF_COMPLEX128:
        memcpy(&wide, address, sizeof(wide))
    elif dtype == TF_FLOAT or dtype == TF_COMPLEX64:
        memcpy(&narrow, address, sizeof(narrow))
        wide = narrow
    else:
        cast_loop(dtype, TF_DOUBLE, CAST_NUMPY)(<char*>&wide, &address, 1, 0)
    return wide


cdef inline Number read_number(int dtype, const char* address) noexcept nogil:
    if DTYPES[dtype].kind != KIND_COMPLEX:
        return Number(read_real(dtype, address), 0)
    return Number(read_real(dtype, address), read_real(dtype, address + DTYPES[dtype].size // 2))


cdef void write_number(int dtype, char* address, Number value) noexcept nogil:
    cdef double[2] parts
    parts[0] = <double>value.real
    parts[1] = <double>value.imag
    cdef const char* source = <const char*>parts
    cdef int wide = TF_COMPLEX128 if DTYPES[dtype].kind == KIND_COMPLEX else TF_DOUBLE
    if dtype == wide:
        memcpy(address, source, DTYPES[dtype].size)
    else:
        cast_loop(wide, dtype, CAST_NUMPY)(address, &source, 1, 0)


cdef inline uint32_t exponent_mask(int dtype) noexcept nogil:
    """Of the highest 32 bits of a real number, or of all 16."""
    if dtype == TF_DOUBLE or dtype == TF_COMPLEX128:
        return 0x7FF00000
    if dtype == TF_HALF:
        return 0x7C00
    return 0x7F80 if dtype == TF_BFLOAT16 else 0x7F800000


cdef inline bint is_lost(
    Refold kind, const char* result, int parts, int size, uint32_t mask
) noexcept nogil:
    """Whether a result is not finite, or is a product that may have underflowed."""
    cdef uint32_t word, exponents = 0
    cdef uint16_t half_word
    for _ in range(parts):
        result += size  # the exponent is in the last bytes
        if size == 2:
            memcpy(&half_word, result - 2, 2)
            word = half_word
        else:
            memcpy(&word, result - 4, 4)
        if word & mask == mask:
            return True
        exponents |= word & mask
    return kind == REFOLD_PROD and exponents == 0


cdef inline int64_t scan(
    Refold kind, const Handle* output, int64_t index, int parts, int size, uint32_t mask
) noexcept nogil:
    while index < output.count:
        if is_lost(kind, output.data + index * parts * size, parts, size, mask):
            break
        index += 1
    return index


cdef inline int64_t next_lost_result(
    Refold kind, const Handle* output, int64_t start
) noexcept nogil:
    # With constants, the common dtypes get loops of a few instructions.
    if output.dtype == TF_FLOAT:
        return scan(kind, output, start, 1, 4, exponent_mask(TF_FLOAT))
    if output.dtype == TF_DOUBLE:
        return scan(kind, output, start, 1, 8, exponent_mask(TF_DOUBLE))
    cdef int parts = 2 if DTYPES[output.dtype].kind == KIND_COMPLEX else 1
    return scan(kind, output, start, parts, itemsize(output) // parts, exponent_mask(output.dtype))


cdef int64_t skip_sound_results(Refold kind, const Handle* output) noexcept nogil:
    """How many results at the start need no closer look."""
    cdef uint64_t exponents = exponent_mask(output.dtype)
    if output.dtype == TF_DOUBLE or output.dtype == TF_COMPLEX128:
        exponents <<= 32
    else:
        exponents |= exponents << 16 if itemsize(output) == 2 else 0
        exponents |= exponents << 32
    # Adding one to an exponent carries into the sign bit only if the number is not finite.
    cdef uint64_t ones = exponents & ~(exponents << 1)
    cdef uint64_t signs = exponents + ones
    cdef uint64_t word, carries
    cdef int64_t each = BLOCK * sizeof(word) // itemsize(output)
    cdef int64_t done = 0, position
    cdef const char* block
    while kind != REFOLD_PROD and output.count - done >= each:
        block = output.data + done * itemsize(output)
        carries = 0
        for position in range(BLOCK):
            memcpy(&word, block + position * sizeof(word), sizeof(word))
            carries |= (word & exponents) + ones
        if carries & signs:
            break
        done += each
    return done


cdef inline bint advance(
    const Handle* source, const char* reduced, bint wanted, int64_t* position, const char** address
) noexcept nogil:
    """Steps along the axes that are reduced, or along the others. False after the last element."""
    cdef int64_t step
    cdef int axis
    for axis in range(source.ndim - 1, -1, -1):
        if (reduced[axis] != 0) != wanted:
            continue
        step = source.strides[axis] * itemsize(source)
        if position[axis] + 1 < source.shape[axis]:
            position[axis] += 1
            address[0] += step
            return True
        address[0] -= position[axis] * step
        position[axis] = 0
    return False


cdef inline Number product(Number total, Number factor, int64_t* exponent) noexcept nogil:
    """Keeps the product within range, by moving powers of two into `exponent`."""
    cdef Number result = Number(total.real * factor.real, 0)
    cdef int moved
    if total.imag != 0 or factor.imag != 0:
        result.real -= total.imag * factor.imag
        result.imag = total.real * factor.imag + total.imag * factor.real
    cdef long double size = fabsl(result.real) + fabsl(result.imag)
    if size != 0 and not 1e-300 < size < 1e300:
        frexpl(size, &moved)
        exponent[0] += moved
        result = Number(ldexpl(result.real, -moved), ldexpl(result.imag, -moved))
    return result


cdef void refold(
    Refold kind, const Handle* source, const char* reduced, const char* address, int dtype,
    char* target
) noexcept nogil:
    """Leaves `target` alone if an element is not finite, since that explains the result."""
    cdef int64_t[MAX_RANK] position
    cdef Number total = Number(kind == REFOLD_PROD, 0)
    cdef Number element
    cdef int64_t count = 0, exponent = 0
    cdef int axis
    for axis in range(source.ndim):
        position[axis] = 0
    while True:
        element = read_number(source.dtype, address)
        if not (isfinite(element.real) and isfinite(element.imag)):
            return
        if kind == REFOLD_PROD:
            total = product(total, element, &exponent)
        else:
            total = Number(total.real + element.real, total.imag + element.imag)
        count += 1
        if not advance(source, reduced, True, position, &address):
            break
    if kind == REFOLD_MEAN:
        total = Number(total.real / count, total.imag / count)
    exponent = max(-<int64_t>LAST_EXPONENT, min(exponent, <int64_t>LAST_EXPONENT))
    total = Number(ldexpl(total.real, <int>exponent), ldexpl(total.imag, <int>exponent))
    write_number(dtype, target, total)


cdef int64_t first_lost_result(Refold kind, const Handle* output) noexcept nogil:
    cdef int64_t first = 0 if output.count < 2 * BLOCK else skip_sound_results(kind, output)
    return next_lost_result(kind, output, first)


cdef inline bint is_truly_out_of_range(
    const Handle* output, const Handle* log_sizes, int64_t index, int64_t length
) noexcept nogil:
    """Whether a product is right to be zero or infinite. The margins are FOLD_LOG_SIZE's."""
    cdef double result = read_real(output.dtype, output.data + index * itemsize(output))
    cdef double log_size = read_real(log_sizes.dtype, log_sizes.data + index * itemsize(log_sizes))
    cdef bint is_double = output.dtype == TF_DOUBLE
    if result == 0:
        return log_size + 0.1 * length < (-1076 if is_double else -151)
    return isinf(result) and log_size - 0.01 * length > (1025 if is_double else 129)


cdef void refold_lost_results(
    Refold kind, const Handle* source, const char* reduced, const Handle* log_sizes, Handle* output
) noexcept nogil:
    cdef int64_t lost = first_lost_result(kind, output)
    cdef int64_t length = source.count // output.count
    cdef int64_t[MAX_RANK] position
    cdef const char* address = source.data
    cdef char* target
    cdef int64_t index
    cdef int axis
    for axis in range(source.ndim):
        position[axis] = 0
    for index in range(output.count):
        if index == lost:
            if log_sizes == NULL or not is_truly_out_of_range(output, log_sizes, index, length):
                target = output.data + index * itemsize(output)
                refold(kind, source, reduced, address, output.dtype, target)
            lost = next_lost_result(kind, output, index + 1)
        advance(source, reduced, False, position, &address)
