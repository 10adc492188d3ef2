"""The core's cache of large blocks."""

from tfbuf_ext.core.base.blocks cimport purge_blocks


def release_cached_memory():
    """For a loop over tensors of many sizes, whose freed blocks would only pile up."""
    purge_blocks()
