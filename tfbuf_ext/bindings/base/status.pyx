"""The one place where a TF_Status becomes an exception."""

from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Message

from tfbuf_ext.bindings.base.errors import error_class


cdef int raise_status(TF_Status* status) except -1:
    """Raises the failure that `status` holds, and clears it."""
    try:
        message = TF_Message(status).decode("utf-8", "replace")
        kind = error_class(status.code, status.cause)
    finally:
        discard_failure(status)
    raise kind(message)
