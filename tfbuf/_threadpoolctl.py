"""Lets threadpoolctl see and limit the thread pool.

threadpoolctl controls only the libraries that have been registered with it. Importing it to do so
would slow `import tfbuf`, so if the program has not imported it yet, a hook waits until it does.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfbuf_ext.bindings.base.pool_size import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_NAME = "threadpoolctl"


def _register(threadpoolctl: Any, version: str) -> None:
    if not hasattr(threadpoolctl, "register"):  # new in 3.2
        return

    class TfbufController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "tfbuf"
        filename_prefixes = ("libtfbuf.so",)

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            # The other libraries accept any number, so an error here would break their users.
            if num_threads >= 1:
                set_num_threads(int(num_threads))

        def get_version(self) -> str:
            return version

        def set_additional_attributes(self) -> None:
            """There are none. Older releases of threadpoolctl require the method."""

    threadpoolctl.register(TfbufController)


class _RegisteringLoader:
    """Stands in for threadpoolctl's own loader, until the module runs."""

    def __init__(self, loader: Any, version: str) -> None:
        self._loader = loader
        self._version = version

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module, self._version)


class _ImportWatcher:
    """A finder for `sys.meta_path` that leaves every other module alone.

    It stays there, since taking it out could make another thread's import skip a finder.
    """

    def __init__(self, version: str) -> None:
        self._version = version

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _RegisteringLoader(spec.loader, self._version)  # type: ignore[assignment]
                return spec
        return None


def register_when_imported(version: str) -> None:
    """Registers the pool now, or as soon as the program imports threadpoolctl."""
    if sys.modules.get(_NAME) is None:
        sys.meta_path.insert(0, _ImportWatcher(version))
    else:
        _register(import_module(_NAME), version)  # which waits if another thread is importing it
