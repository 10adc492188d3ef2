"""The lock under which a finished tracer is opened again for a gradient."""

import os
from threading import RLock

reopening = RLock()


def _renew() -> None:
    """A tracer that another thread left half way has only some unused nodes to show for it."""
    global reopening
    reopening = RLock()


os.register_at_fork(after_in_child=_renew)
