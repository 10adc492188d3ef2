"""Where the C headers and libraries are installed, and the flags that find them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import tfbuf_ext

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


def library_dir(*, tensorflow: bool = False) -> Path:
    return _prefix() / "lib" / "drop_in" if tensorflow else _prefix() / "lib"


def compile_flags(*, tensorflow: bool = False) -> list[str]:
    drop_in = [f"-I{get_include()}/drop_in"] if tensorflow else []
    return [*drop_in, f"-I{get_include()}"]


def link_flags(*, tensorflow: bool = False) -> list[str]:
    directory = library_dir(tensorflow=tensorflow)
    library = "tensorflow_framework" if tensorflow else "tfbuf"
    return [f"-L{directory}", f"-Wl,-rpath,{directory}", f"-l{library}"]
