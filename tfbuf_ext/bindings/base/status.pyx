"""The one place where a TF_Status becomes an exception."""

from tfbuf_ext.core.base.latest_failure cimport take_latest_failure
from tfbuf_ext.core.base.status cimport TF_Message, clear_status

from tfbuf_ext.bindings.base.errors import error_class


cdef int raise_status(TF_Status* status) except -1:
    """Raises the failure that `status` holds, and clears it."""
    try:
        message = TF_Message(status).decode("utf-8", "replace")
        kind = error_class(status.code, status.cause)
    finally:
        clear_status(status)
        take_latest_failure(NULL)  # or it would be blamed for an extension's next NULL
    raise kind(message)
