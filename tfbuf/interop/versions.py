"""The oldest supported release of each framework. `make test-slow` runs exactly these."""

from __future__ import annotations

import re
from typing import TypeAlias

from tfbuf_ext.bindings.base.errors import FailedPreconditionError, with_builtin

Release: TypeAlias = tuple[int, ...]

OLDEST: dict[str, Release] = {
    "torch": (2, 3, 0),
    "jax": (0, 4, 35),
    "tensorflow": (2, 18, 0),
    "pyarrow": (16, 0, 0),
}
_NEWEST: Release = (1 << 30,)


def supported_release(module: str, version: object) -> Release:
    """The numbers that a `__version__` starts with. Raises if they are too old.

    A build from source may have no number, or zeros. It counts as newer than any release.
    """
    match = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", version if isinstance(version, str) else "")
    release = tuple(int(number or 0) for number in match.groups()) if match else ()
    if not any(release):
        return _NEWEST
    if release < OLDEST.get(module, ()):
        oldest = ".".join(map(str, OLDEST[module]))
        raise with_builtin(FailedPreconditionError, ImportError)(
            f"tfbuf needs {module} {oldest} or later, but {version} is installed: upgrade it"
        )
    return release
