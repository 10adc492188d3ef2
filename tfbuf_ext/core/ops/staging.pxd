# While a thread loads a plugin, what it registers is staged: only that thread sees it. In the end
# all of it is published, or none.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.hash_table cimport HashTable, Link
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport OpDef

cdef struct PluginOp:
    Link link
    PluginOp* next
    OpDef* op

# All zero is an empty one.
cdef struct Stage:
    PluginOp* ops  # the latest first
    HashTable ops_by_name
    HashTable kernels  # KernelBuilder
    int registrations  # of ops and of kernels, failed ones too
    bint is_referred_to  # something else may hold a pointer into the plugin, or to its ops
    TF_Status failure

cdef extern nogil:
    # This thread's, or NULL if it is loading no plugin.
    Stage* current_stage "tfbuf_current_stage"() noexcept
    void set_current_stage "tfbuf_set_current_stage"(Stage* stage) noexcept
    # If it fails, the op is still the caller's.
    int stage_op "tfbuf_stage_op"(Stage* stage, OpDef* op, TF_Status* status) noexcept
    # An op of this thread's stage, or NULL.
    const OpDef* use_staged_op "tfbuf_use_staged_op"(const char* name) noexcept
    # Ends each of a plugin's registrations. It moves `outcome` to the plugin's `status`, and also
    # tells the stage, since a constructor has no way to pass a failure on.
    void note_registration "tfbuf_note_registration"(TF_Status* outcome, TF_Status* status) noexcept
    # Counts those made by threads with no stage, such as one that a plugin starts.
    int64_t unstaged_registrations "tfbuf_unstaged_registrations"() noexcept
    # A failure goes to `stage.failure`, and then none is published.
    int publish_staged_ops "tfbuf_publish_staged_ops"(Stage* stage) noexcept
    # Frees the ops of a stage that was not published.
    void discard_staged_ops "tfbuf_discard_staged_ops"(Stage* stage) noexcept
