"""Softmax, LogSoftmax and SparseSoftmaxCrossEntropyWithLogits."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free

from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.base.status cimport BAD_INDEX, BAD_VALUE, fail, shape_text
from tfbuf_ext.core.kernels.loops.indices cimport check_input_rank, copy_indices
from tfbuf_ext.core.kernels.loops.sweep cimport (
    SWEEP_CHUNK, LineLoop, LineLoops, Lines, Sweep, plan_sweep, run_sweep
)
from tfbuf_ext.core.ops.call cimport allocate_output, reuse_or_allocate_output
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport give_shape, same_as_input
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize

cdef extern from "core/simd/lines.h" nogil:
    ctypedef struct Normalizer:
        LineLoop softmax
        void (*cross_entropy)(
            const Lines* lines, const int64_t* labels, char* losses
        ) noexcept nogil

    ctypedef struct SoftmaxLoops:
        Normalizer (*normalizer)(int dtype) noexcept nogil

    const SoftmaxLoops* softmax_loops() noexcept

cdef struct Batch:
    const Handle* logits
    int64_t* labels
    Handle* losses
    Handle* gradients


cdef int softmax_kernel(Call* call) noexcept nogil:
    cdef const Handle* logits = call.inputs[0]
    if logits.ndim == 0:
        return fail(call.status, BAD_VALUE, "logits must have an axis of classes, but has shape ()")
    cdef Handle* output = reuse_or_allocate_output(call, 0, logits.dtype, logits.shape, logits.ndim)
    if output == NULL:
        return -1
    cdef LineLoop loop = softmax_loops().normalizer(logits.dtype).softmax
    cdef Sweep sweep
    if output.count > 0:
        plan_sweep(&sweep, logits, output, logits.ndim - 1)
        run_sweep(&sweep, LineLoops(loop, NULL), call.op.variant)
    return 0


cdef void score_examples(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef const Batch* batch = <Batch*>context
    cdef const Handle* logits = batch.logits
    cdef int64_t size = itemsize(logits)
    cdef int64_t classes = logits.shape[1]
    cdef Lines lines = Lines(
        logits.data + begin * logits.strides[0] * size, classes, logits.strides[1] * size,
        end - begin, logits.strides[0] * size, batch.gradients.data + begin * classes * size, size,
        classes * size, 0
    )
    softmax_loops().normalizer(logits.dtype).cross_entropy(
        &lines, batch.labels + begin, batch.losses.data + begin * size
    )


cdef int score_batch(Call* call, Batch* batch) noexcept nogil:
    cdef const Handle* logits = batch.logits
    cdef int64_t classes = logits.shape[1]
    cdef int64_t example
    for example in range(logits.shape[0]):
        if not 0 <= batch.labels[example] < classes:
            return fail(
                call.status, BAD_INDEX, "labels[%lld] is %lld, but there are %lld classes",
                <long long>example, <long long>batch.labels[example], <long long>classes
            )
    batch.losses = allocate_output(call, 0, logits.dtype, logits.shape, 1)
    if batch.losses == NULL:
        return -1
    batch.gradients = allocate_output(call, 1, logits.dtype, logits.shape, 2)
    if batch.gradients == NULL:
        return -1
    parallel_for(logits.shape[0], max(1, SWEEP_CHUNK // classes), score_examples, batch)
    return 0


cdef int cross_entropy_kernel(Call* call) noexcept nogil:
    cdef const Handle* logits = call.inputs[0]
    cdef const Handle* labels = call.inputs[1]
    if check_input_rank(call, 0, 2, 2) < 0 or check_input_rank(call, 1, 1, 1) < 0:
        return -1
    if logits.shape[0] != labels.shape[0] or logits.shape[1] == 0:
        return fail(
            call.status, BAD_VALUE,
            "features need a row for each label and at least one class, but the shapes are %s "
            "and %s", shape_text(logits.shape, 2).text, shape_text(labels.shape, 1).text
        )
    cdef Batch batch = Batch(logits, copy_indices(call, labels), NULL, NULL)
    if batch.labels == NULL:
        return -1
    cdef int outcome = score_batch(call, &batch)
    free(batch.labels)
    return outcome


cdef int cross_entropy_shapes(Inference* inference) noexcept nogil:
    cdef const Handle* logits = inference.call.inputs[0]
    cdef const int64_t* shape = logits.shape if logits.ndim == 2 else NULL
    return -1 if give_shape(inference, 0, shape, 1) < 0 else give_shape(inference, 1, shape, 2)


cdef void register_softmax_ops() noexcept nogil:
    cdef const char* floats = "T: {half, bfloat16, float, double}"
    define_op("Softmax", "logits: T", "softmax: T", floats, softmax_kernel, False, same_as_input, 0)
    define_op(
        "LogSoftmax", "logits: T", "logsoftmax: T", floats, softmax_kernel, True, same_as_input, 0
    )
    define_op(
        "SparseSoftmaxCrossEntropyWithLogits", "features: T; labels: Tlabels",
        "loss: T; backprop: T",
        "T: {half, bfloat16, float, double}; Tlabels: {int32, int64} = DT_INT64",
        cross_entropy_kernel, 0, cross_entropy_shapes, 0
    )
