"""Where the C headers and libraries are installed, and the flags that find them."""

from pathlib import Path

import tfbuf_ext

PREFIX = Path(tfbuf_ext.__file__).resolve().parent


def get_include() -> str:
    """Returns the directory to put on the include path for `#include "tfbuf/c_api.h"`."""
    return str(PREFIX / "include")


def library_dir(*, tensorflow: bool = False) -> Path:
    return PREFIX / "lib" / "drop_in" if tensorflow else PREFIX / "lib"


def compile_flags(*, tensorflow: bool = False) -> list[str]:
    drop_in = [f"-I{get_include()}/drop_in"] if tensorflow else []
    return [*drop_in, f"-I{get_include()}"]


def link_flags(*, tensorflow: bool = False) -> list[str]:
    directory = library_dir(tensorflow=tensorflow)
    library = "tensorflow_framework" if tensorflow else "tfbuf"
    return [f"-L{directory}", f"-Wl,-rpath,{directory}", f"-l{library}"]
