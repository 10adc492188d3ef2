"""Where the C headers and libraries are installed, and the flags that find them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import tfbuf_ext
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

if TYPE_CHECKING:
    from pathlib import Path


def _prefix() -> Path:
    from pathlib import Path  # here, as it would be an eighth of the cost of `import tfbuf`

    return Path(tfbuf_ext.__file__).resolve().parent


def get_include() -> str:
    """Returns the directory to put on a compiler's include path for `#include "tfbuf/c_api.h"`.

    The command `tfbuf config --cflags --libs` prints all the flags that a build needs.

    Examples:
        >>> from pathlib import Path
        >>> Path(tfbuf.get_include(), "tfbuf", "c_api.h").exists()
        True
    """
    return str(_prefix() / "include")


def extension_options(name: str) -> dict[str, list[str]]:
    """Returns the keyword arguments for a `setuptools.Extension` that uses tfbuf.

    The extension holds no path of the machine that built it, so it can be shipped in a wheel. It
    finds `libtfbuf.so` relative to itself when both are installed in one `site-packages`, and from
    anywhere once `tfbuf` has been imported.

    Args:
        name: The extension's full name, as given to `Extension`, such as "package._native".

    Raises:
        TypeError: If `name` is not a string.
        ValueError: If it is not the name of a module.

    Examples:
        >>> options = tfbuf.extension_options("package._native")
        >>> options["libraries"], options["extra_link_args"]
        (['tfbuf'], ['-Wl,-rpath,$ORIGIN/../tfbuf_ext/lib'])
    """
    if not isinstance(name, str):
        raise BadType(f"an extension's name is a string, not {quoted(name)}")
    if not all(part.isidentifier() for part in name.split(".")):
        raise BadValue(f"{quoted(name)} is not a module's full name, such as 'package._native'")
    to_site_packages = "../" * name.count(".")
    return {
        "include_dirs": [get_include()],
        "library_dirs": [str(library_dir())],
        "libraries": ["tfbuf"],
        "extra_link_args": [f"-Wl,-rpath,$ORIGIN/{to_site_packages}tfbuf_ext/lib"],
    }


def cmake_dir() -> Path:
    return _prefix() / "share" / "cmake" / "tfbuf"


def library_dir(*, tensorflow: bool = False) -> Path:
    return _prefix() / "lib" / "drop_in" if tensorflow else _prefix() / "lib"


def compile_flags(*, tensorflow: bool = False) -> list[str]:
    drop_in = [f"-I{get_include()}/drop_in"] if tensorflow else []
    return [*drop_in, f"-I{get_include()}"]


def link_flags(*, tensorflow: bool = False) -> list[str]:
    directory = library_dir(tensorflow=tensorflow)
    library = "tensorflow_framework" if tensorflow else "tfbuf"
    return [f"-L{directory}", f"-Wl,-rpath,{directory}", f"-l{library}"]
