"""The size of the core's thread pool."""

from tfbuf_ext.core.base.pool cimport set_thread_count, thread_count

import operator
import sys

from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted


def get_num_threads():
    """Returns the most threads that share a large op, the calling thread included.

    Until `set_num_threads` is called, that is `TFBUF_NUM_THREADS`, or else `OMP_NUM_THREADS`, or
    else the number of CPUs that the affinity mask and a container's quota allow.

    Examples:
        >>> 1 <= tfbuf.get_num_threads() <= 256
        True
    """
    return thread_count()


def set_num_threads(count):
    """Sets the most threads that share a large op, the calling thread included.

    It applies to the whole process, and to children that are forked later. It is safe while other
    threads run ops, and changes no result. Large matrix products and `linalg` run in NumPy's BLAS,
    which has threads of its own: `threadpoolctl.threadpool_limits` sets both.

    Args:
        count: A positive integer. With 1, each op runs on its calling thread alone. More than 256
            counts as 256.

    Raises:
        TypeError: If `count` is not an integer.
        ValueError: If `count` is less than 1.

    Examples:
        >>> before = tfbuf.get_num_threads()
        >>> tfbuf.set_num_threads(1)
        >>> tfbuf.get_num_threads()
        1
        >>> tfbuf.set_num_threads(before)
    """
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise BadType(f"set_num_threads: count must be an integer, not {quoted(count)}")
    count = operator.index(count)
    if count < 1:
        raise BadValue(f"set_num_threads: count must be at least 1, not {quoted(count)}")
    set_thread_count(min(count, sys.maxsize))
