"""The C call that adds a listener for warnings, which a plugin may make while it is loaded."""

from tfbuf_ext.core.base.log cimport add_log_listener
from tfbuf_ext.core.base.status cimport check_given
from tfbuf_ext.core.ops.staging cimport current_stage


cdef public void TF_RegisterLogListener(
    void (*listen)(const char* text) noexcept nogil
) noexcept nogil:
    if check_given(<void*>listen, "the listener", NULL) < 0 or add_log_listener(listen) < 0:
        return
    if current_stage() != NULL:
        current_stage().is_referred_to = True  # so that its code stays in memory
