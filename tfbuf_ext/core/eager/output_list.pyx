"""TF_OutputList."""

from libc.stdlib cimport free
from libc.string cimport memset

from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.base.vector cimport append, clear_vector, extend


cdef public OutputList* TF_NewOutputList() noexcept nogil:
    return <OutputList*>new_zeroed(sizeof(OutputList), NULL)


cdef public void TF_DeleteOutputList(OutputList* outputs) noexcept nogil:
    if outputs != NULL:
        clear_vector(&outputs.tensors)
        free(outputs)


cdef void TF_OutputListSetNumOutputs(
    OutputList* outputs, int count, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(outputs, "the output list", status) < 0:
        return
    if count < 0:
        fail(status, BAD_VALUE, "a list cannot have %d outputs", count)
        return
    outputs.tensors.size = 0
    if extend(&outputs.tensors, count * sizeof(Symbol*), status) != NULL:
        memset(outputs.tensors.data, 0, outputs.tensors.size)


cdef int TF_OutputListNumOutputs(OutputList* outputs) noexcept nogil:
    if check_given(outputs, "the output list", NULL) < 0:
        return -1
    return outputs.tensors.size // sizeof(Symbol*)


cdef public Symbol* TF_OutputListGet(OutputList* outputs, int index) noexcept nogil:
    cdef int count = TF_OutputListNumOutputs(outputs)
    if 0 <= index < count:
        return tensors_of(outputs)[index]
    if count >= 0:
        fail(NULL, BAD_INDEX, "no output %d in a list of %d", index, count)
    return NULL


cdef public void TF_OutputListPushBack(
    OutputList* outputs, Symbol* tensor, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(outputs, "the output list", status) == 0:
        append(&outputs.tensors, &tensor, sizeof(Symbol*), status)
