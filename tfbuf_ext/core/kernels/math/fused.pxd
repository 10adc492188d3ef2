# A register program over the element loops. tfbuf_ext/fusion.pyx makes them.
#
# The registers are numbered: the inputs, the outputs, the scratch blocks, and last one that stands
# for an operand which a loop does not have.

from libc.stdint cimport int64_t

from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS, ElementLoop
from tfbuf_ext.core.ops.op cimport Call, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle

cdef struct Instruction:
    ElementLoop loop
    int result
    int operands[MAX_LOOP_INPUTS]

cdef struct Origin:
    const char* node
    const OpDef* op

cdef struct Fusion:
    Instruction* instructions
    Origin* origins
    int* last_reads  # the last instruction that reads each input
    int* writers  # the instruction that makes each output
    int* dtypes  # of the outputs
    int instruction_count
    int scratch_count
    int widest  # item size
    int64_t block  # in elements
    int64_t grain
    int64_t grains_between_polls  # for each thread
    Handle space  # only its shape and count

cdef extern nogil:
    # The op's state is a Fusion.
    int fused_kernel "tfbuf_fused_kernel"(Call* call) noexcept
