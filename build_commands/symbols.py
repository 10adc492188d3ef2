"""The names under which the libraries export the C API. All come from the public headers.

The core's objects define each function once, by its name in the header. Linking adds the others:

| Symbol               | Library              | Found by                                     |
|----------------------|----------------------|----------------------------------------------|
| `tfbuf_TF_Dim`       | both                 | code that was compiled against our headers   |
| `TF_Dim@TFBUF_1`     | libtfbuf.so          | binaries that were linked against tfbuf 0.1  |
| `TF_Dim@@TFBUF_1`    | libtfbuf_tf_names.so | dlsym, since libtfbuf.so loads this library  |
| `TF_Dim@@tensorflow` | the drop-in          | linkers, dlsym, binaries linked to the wheel |
| `TF_Dim@VERS_1.0`    | the drop-in          | binaries linked to TensorFlow's C package    |

A linker passes over a symbol with a single `@`, and over the libraries that a library loads. So
libtfbuf.so never takes a call that was meant for real TensorFlow, which in turn has no `tfbuf_`
name with which to take one of ours.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from build_commands.settings import SOURCES

HEADERS = SOURCES / "include" / "tfbuf"
# The drop-in's further names. TensorFlow exports its DLPack calls only under C++ names, and its
# wheel has a second name for each call on a status.
SECOND_NAMES = {
    "_ZN10tensorflow15TFE_GetDLDeviceEP16TFE_TensorHandleP10TSL_Status": "TFE_GetDLDevice",
    "_ZN10tensorflow18TFE_HandleToDLPackEP16TFE_TensorHandleP10TSL_Status": "TFE_HandleToDLPack",
    "_ZN10tensorflow20TFE_HandleFromDLPackEPvP10TSL_StatusP11TFE_Context": "TFE_HandleFromDLPack",
    "_ZN10tensorflow30TFE_CallDLManagedTensorDeleterEPv": "TFE_CallDLManagedTensorDeleter",
}
SECOND_NAMES |= {
    f"TSL_{call}": f"TF_{call}"
    for call in (
        *("NewStatus", "DeleteStatus", "SetStatus", "SetStatusFromIOError"),
        *("SetPayload", "ForEachPayload", "GetCode", "Message"),
    )
}


def declared_functions() -> list[str]:
    text = "".join(header.read_text("utf-8") for header in HEADERS.glob("*.h"))
    names = set(re.findall(r"^TF_CAPI_EXPORT[^(]*?(\w+)\(", text, re.MULTILINE))
    return sorted(names - {"TF_InitKernel"})  # which a plugin defines


def shared_names() -> list[str]:
    """The functions whose names real TensorFlow has too."""
    return [name for name in declared_functions() if not name.startswith("TFBUF_")]


def own_name(name: str) -> str:
    return f"tfbuf_{name}"


def public_symbols() -> list[str]:
    return [*declared_functions(), *map(own_name, shared_names())]


def write_if_changed(path: Path, lines: Iterable[str]) -> Path:
    """Writing the same text again would make the next build do its work again."""
    text = "".join(f"{line}\n" for line in lines)
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return path


def write_names_header() -> None:
    lines = ["/* Made by the build. macros.h says what it is for. */"]
    lines += [f"#pragma redefine_extname {name} {own_name(name)}" for name in shared_names()]
    write_if_changed(HEADERS / "symbol_names.h", lines)


def library_aliases() -> Iterable[str]:
    """A linker script for libtfbuf.so."""
    for name in shared_names():
        yield f'"{own_name(name)}@@TFBUF_1" = {name};'
        yield f'"{name}@TFBUF_1" = {name};'


def drop_in_aliases() -> Iterable[str]:
    """A linker script for the drop-in."""
    for name in shared_names():
        yield f"{own_name(name)} = {name};"
        yield f'"{name}@VERS_1.0" = {name};'
    for second, name in SECOND_NAMES.items():
        yield f"{second} = {name};"
        yield f'"{second}@VERS_1.0" = {name};'


def placeholders(names: Iterable[str]) -> Iterable[str]:
    """C for a library that shows `names` to a linker, and whose code is never reached."""
    return (f"void {name}(void) {{ __builtin_trap(); }}" for name in names)


def forwarders() -> Iterable[str]:
    """C for libtfbuf_tf_names.so. The loader resolves each name to the function in libtfbuf.so."""
    for name in shared_names():
        yield f"void {own_name(name)}(void);"
        yield f"static void (*find_{name}(void))(void) {{ return {own_name(name)}; }}"
        yield f'void {name}(void) __attribute__((ifunc("find_{name}")));'
