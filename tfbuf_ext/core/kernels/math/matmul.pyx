"""MatMul and BatchMatMulV2: shapes, broadcasting, and the sharing of tiles between threads."""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from tfbuf_ext.core.base.blocks cimport allocate_block, free_block
from tfbuf_ext.core.base.builtins cimport atomic_store
from tfbuf_ext.core.base.pool cimport parallel_for, thread_count
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, out_of_memory, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.loops.indices cimport check_bounded_work
from tfbuf_ext.core.kernels.loops.traversal cimport divide_up
from tfbuf_ext.core.ops.call cimport allocate_output
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_COSTLY
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, broadcast_dims, fail_shapes_disagree, give_shape, merge_dims
)
from tfbuf_ext.core.tensor.handle cimport Handle, byte_size, itemsize
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT

cdef extern from "core/simd/matmul.h" nogil:
    ctypedef struct Matrix:
        const char* data
        int64_t row_step
        int64_t column_step
        bint conjugate

    ctypedef struct Product:
        Matrix left
        Matrix right
        int64_t rows
        int64_t depth
        int64_t columns
        char* target
        int64_t target_row_step

    enum:
        PRODUCT_MAX_ROWS, PRODUCT_MAX_COLUMNS

    ctypedef void (*VectorLoop)(const Product* tile) noexcept nogil

    ctypedef struct Multiplier:
        size_t (*scratch_size)(const Product* tile) noexcept nogil
        void (*multiply)(const Product* tile, char* scratch) noexcept nogil
        VectorLoop dot
        VectorLoop combine_rows

    ctypedef struct MatmulLoops:
        const Multiplier* (*multiplier)(int dtype) noexcept nogil

    const MatmulLoops* matmul_loops() noexcept

cdef enum:
    PLAIN = 0
    BATCHED = 1

cdef enum:
    TASK_WORK = 1 << 18  # multiplications that are worth another thread's while
    VECTOR_COST = 8  # a product with a vector waits for memory
    SHORTEST_VECTOR = 16
    # Tiles are whole multiples of what the inner loop takes at once.
    ROW_MULTIPLE = 6
    COLUMN_MULTIPLE = 32

cdef struct Job:
    const Multiplier* multiplier
    const Handle* left
    const Handle* right
    const Handle* output
    Product product  # the first of the batch
    VectorLoop vector_loop  # or NULL
    int64_t tile_rows
    int64_t tile_columns
    int64_t row_tiles
    int64_t column_tiles
    int64_t missing_bytes  # of scratch, if a tile could not get it


cdef inline void multiply_tile(Job* job, const Product* tile) noexcept nogil:
    if job.vector_loop != NULL:
        job.vector_loop(tile)
        return
    cdef size_t size = job.multiplier.scratch_size(tile)
    if size == 0:
        job.multiplier.multiply(tile, NULL)
        return
    cdef char* block = <char*>allocate_block(size + ALIGNMENT)
    if block == NULL:
        atomic_store(&job.missing_bytes, size)
        return
    job.multiplier.multiply(tile, block + (-<uintptr_t>block & (ALIGNMENT - 1)))
    free_block(block, size + ALIGNMENT)


cdef int64_t batch_offset(
    const Handle* operand, const Handle* output, int64_t index
) noexcept nogil:
    """The bytes from the operand's first matrix to the one for the output's matrix `index`."""
    cdef int64_t offset = 0
    cdef int64_t size
    cdef int axis
    for axis in range(operand.ndim - 3, -1, -1):
        size = output.shape[axis + output.ndim - operand.ndim]
        if operand.shape[axis] != 1:
            offset += index % size * operand.strides[axis]
        index = index // size
    return offset * itemsize(operand)


cdef void multiply_tiles(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Product* whole = &job.product
    cdef Product tile
    cdef int64_t index, matrix, row, column
    for index in range(begin, end):
        column = index % job.column_tiles * job.tile_columns
        row = index // job.column_tiles % job.row_tiles * job.tile_rows
        matrix = index // job.column_tiles // job.row_tiles
        tile = whole[0]
        tile.rows = min(job.tile_rows, whole.rows - row)
        tile.columns = min(job.tile_columns, whole.columns - column)
        tile.left.data += batch_offset(job.left, job.output, matrix) + row * tile.left.row_step
        tile.right.data += (
            batch_offset(job.right, job.output, matrix) + column * tile.right.column_step
        )
        tile.target += (
            (matrix * whole.rows + row) * whole.target_row_step + column * itemsize(job.output)
        )
        multiply_tile(job, &tile)


cdef void share_tiles(Job* job, int64_t matrices, double work) noexcept nogil:
    """Each tile packs its own operands, so there are as few as will keep every thread busy."""
    cdef int64_t rows = job.product.rows
    cdef int64_t columns = job.product.columns
    cdef int64_t threads = <int64_t>max(1.0, min(<double>thread_count(), work / TASK_WORK))
    cdef int64_t down = divide_up(rows, PRODUCT_MAX_ROWS)
    cdef int64_t across = divide_up(columns, PRODUCT_MAX_COLUMNS)
    cdef int64_t count = matrices * down * across
    while count < 4 * threads and count % threads != 0:
        if rows // down >= columns // across and rows // down > ROW_MULTIPLE:
            down += 1
        elif columns // across > COLUMN_MULTIPLE:
            across += 1
        else:
            break
        count = matrices * down * across
    job.tile_rows = divide_up(divide_up(rows, down), ROW_MULTIPLE) * ROW_MULTIPLE
    job.tile_columns = divide_up(divide_up(columns, across), COLUMN_MULTIPLE) * COLUMN_MULTIPLE
    job.row_tiles = divide_up(rows, job.tile_rows)
    job.column_tiles = divide_up(columns, job.tile_columns)
    count = matrices * job.row_tiles * job.column_tiles
    parallel_for(count, <int64_t>max(1.0, count * (TASK_WORK / work)), multiply_tiles, job)


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.column_step, matrix.row_step, matrix.conjugate)


cdef VectorLoop vector_loop(
    const Multiplier* multiplier, const Product* product, int64_t size
) noexcept nogil:
    if product.columns == 1 and product.depth >= SHORTEST_VECTOR:
        if product.left.column_step == size and product.right.row_step == size:
            return multiplier.dot
    elif product.rows == 1 and product.columns >= SHORTEST_VECTOR:
        if product.right.column_step == size:
            return multiplier.combine_rows
    return NULL


cdef void choose_vector_loop(Job* job, int64_t size) noexcept nogil:
    """A row and a column have one layout, so either may be computed as the other's transpose."""
    cdef Product* product = &job.product
    cdef Product flipped = Product(
        transposed(product.right), transposed(product.left), product.columns, product.depth,
        product.rows, product.target, product.rows * size
    )
    job.vector_loop = vector_loop(job.multiplier, product, size)
    if job.vector_loop == NULL:
        job.vector_loop = vector_loop(job.multiplier, &flipped, size)
        if job.vector_loop != NULL:
            product[0] = flipped
            job.left, job.right = job.right, job.left


cdef inline Matrix last_matrix(const Handle* operand, bint flipped, bint conjugate) noexcept nogil:
    cdef const int64_t* strides = operand.strides + operand.ndim - 2
    cdef int64_t size = itemsize(operand)
    return Matrix(operand.data, strides[flipped] * size, strides[1 - flipped] * size, conjugate)


cdef int fail_shapes(const Call* call, const char* reason) noexcept nogil:
    cdef const Handle* left = call.inputs[0]
    cdef const Handle* right = call.inputs[1]
    return fail(
        call.status, BAD_VALUE, "cannot multiply shapes %s and %s: %s",
        shape_text(left.shape, left.ndim).text, shape_text(right.shape, right.ndim).text, reason
    )


cdef inline int64_t size_from_end(const Handle* operand, int position) noexcept nogil:
    return operand.shape[operand.ndim - position] if position <= operand.ndim else 1


cdef int matmul_kernel(Call* call) noexcept nogil:
    cdef const Handle* left = call.inputs[0]
    cdef const Handle* right = call.inputs[1]
    cdef bint batched = call.op.variant == BATCHED
    # The attrs are transpose_a and transpose_b, or T, adj_x and adj_y.
    cdef bint flip_left = call.attrs[<int>batched].integer != 0
    cdef bint flip_right = call.attrs[<int>batched + 1].integer != 0
    cdef int ndim = max(left.ndim, right.ndim)
    if left.ndim < 2 or right.ndim < 2:
        return fail_shapes(call, "one has fewer than two dimensions")
    if ndim > 2 and not batched:
        return fail_shapes(call, "only BatchMatMulV2 takes more than two dimensions")
    cdef int64_t rows = size_from_end(left, 2 - flip_left)
    cdef int64_t depth = size_from_end(left, 1 + flip_left)
    cdef int64_t columns = size_from_end(right, 1 + flip_right)
    if depth != size_from_end(right, 2 - flip_right):
        return fail_shapes(call, "the inner dimensions differ")

    cdef int64_t[MAX_RANK] shape
    cdef int64_t first, second
    cdef int64_t matrices = 1
    cdef int axis
    for axis in range(ndim - 2):
        first = size_from_end(left, ndim - axis)
        second = size_from_end(right, ndim - axis)
        if first != second and first != 1 and second != 1:
            return fail_shapes(call, "the batch dimensions do not broadcast")
        shape[axis] = second if first == 1 else first
        matrices *= shape[axis]
    shape[ndim - 2] = rows
    shape[ndim - 1] = columns
    cdef Handle* output = allocate_output(call, 0, left.dtype, shape, ndim)
    if output == NULL:
        return -1
    if output.count == 0 or depth == 0:
        if output.count > 0:
            memset(output.data, 0, byte_size(output))
        return 0

    cdef Job job
    job.multiplier = matmul_loops().multiplier(left.dtype)
    job.left = left
    job.right = right
    job.output = output
    job.product = Product(
        last_matrix(left, flip_left, batched and flip_left),
        last_matrix(right, flip_right, batched and flip_right),
        rows, depth, columns, output.data, columns * itemsize(output)
    )
    job.vector_loop = NULL
    job.missing_bytes = 0
    cdef double work = <double>output.count * depth
    if rows == 1 or columns == 1:
        choose_vector_loop(&job, itemsize(output))
        work *= VECTOR_COST
    if matrices == 1 and work <= TASK_WORK and max(rows, columns) <= PRODUCT_MAX_ROWS:
        multiply_tile(&job, &job.product)
    elif check_bounded_work(call, 0) < 0 or check_bounded_work(call, 1) < 0:
        return -1
    else:
        share_tiles(&job, matrices, work)
    return 0 if job.missing_bytes == 0 else out_of_memory(call.status, job.missing_bytes)


cdef int product_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* left = call.inputs[0]
    cdef const Handle* right = call.inputs[1]
    cdef bint batched = call.op.variant == BATCHED
    cdef bint flip_left = call.attrs[<int>batched].integer != 0
    cdef bint flip_right = call.attrs[<int>batched + 1].integer != 0
    cdef int ndim = max(left.ndim, right.ndim)
    cdef int64_t[MAX_RANK] shape
    cdef int axis
    if UNKNOWN in (left.ndim, right.ndim):
        return 0 if batched else give_shape(inference, 0, NULL, 2)
    if left.ndim < 2 or right.ndim < 2 or (ndim > 2 and not batched):
        return fail_shapes_disagree(call, 0, 1)
    cdef int64_t depth = size_from_end(left, 1 + flip_left)
    cdef int64_t other_depth = size_from_end(right, 2 - flip_right)
    for axis in range(ndim - 2):
        shape[axis] = size_from_end(left, ndim - axis)
    if not (
        merge_dims(&depth, &other_depth, 1)
        and broadcast_dims(shape, ndim - 2, right.shape, right.ndim - 2)
    ):
        return fail_shapes_disagree(call, 0, 1)
    shape[ndim - 2] = size_from_end(left, 2 - flip_left)
    shape[ndim - 1] = size_from_end(right, 1 + flip_right)
    return give_shape(inference, 0, shape, ndim)


cdef void register_matmul_ops() noexcept nogil:
    define_op(
        "MatMul", "a: T; b: T", "product: T",
        "transpose_a: bool = false; transpose_b: bool = false; "
        "T: {bfloat16, half, float, double, int32, int64, uint8, uint16, uint32, uint64, "
        "complex64, complex128}; grad_a: bool = false; grad_b: bool = false",
        matmul_kernel, PLAIN, product_shape, OP_COSTLY
    )
    define_op(
        "BatchMatMulV2", "x: T; y: T", "output: T",
        "T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, uint32, uint64, "
        "complex64, complex128}; adj_x: bool = false; adj_y: bool = false; "
        "grad_x: bool = false; grad_y: bool = false",
        matmul_kernel, BATCHED, product_shape, OP_COSTLY
    )
