"""The locks around tracing. A fork waits for them, so that a child never finds one held."""

import os
from threading import RLock

# A finished tracer is opened again for a gradient, on one thread at a time.
reopening = RLock()
# Around each change to a function's cache of traces.
storing = RLock()

# These run before a fork in reverse order, which is the order in which a thread may take them.
for _lock in (storing, reopening):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
