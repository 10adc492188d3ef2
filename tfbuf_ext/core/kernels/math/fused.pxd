# A register program over the element loops, which fused_op.pyx makes from a recipe.
#
# The registers are numbered: the inputs, the outputs, the scratch blocks, and last one that stands
# for an operand which a loop does not have.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS, ElementLoop
from tfbuf_ext.core.ops.op cimport Call, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle

# One of the ops that were fused. Operands are numbered: the inputs, and then each member's result.
cdef struct Member:
    const char* node_name
    const OpDef* op
    ElementLoop loop
    int dtype  # of its result
    int operand_count
    int operands[MAX_LOOP_INPUTS]

# The payload of a fused node. Each member's result has the shape of the first one's.
cdef struct Recipe:
    Member* members
    int member_count
    int* writers  # the member that makes each output
    Handle space  # a stand-in with that shape; if it is not fully known, each call works it out

cdef struct Instruction:
    ElementLoop loop
    int result
    int operands[MAX_LOOP_INPUTS]

cdef struct Fusion:
    const Recipe* recipe
    Instruction* instructions  # one for each member
    int instruction_count
    int* last_reads  # the last member that reads each operand
    int scratch_count
    int widest  # item size
    int64_t block  # in elements
    int64_t grain
    int64_t grains_between_polls  # for each thread
    Arena arena

cdef extern nogil:
    # The call's state is a Fusion.
    int fused_kernel "tfbuf_fused_kernel"(Call* call) noexcept
