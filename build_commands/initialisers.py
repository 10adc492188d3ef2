"""The check that no library module has code that only an import would run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from setuptools.errors import CompileError


def top_level_statements(node: Any) -> Iterator[Any]:
    if type(node).__name__ == "StatListNode":
        for child in node.stats:
            yield from top_level_statements(child)
    else:
        yield node


def has_initial_value(declarator: Any) -> bool:
    while declarator is not None:
        if getattr(declarator, "default", None) is not None:
            return True
        declarator = getattr(declarator, "base", None)
    return False


def reject_initialisers(path: Path) -> None:
    """Library modules are never imported, so `cdef int x = 64` would silently read 0."""
    from Cython.Compiler.Errors import CompileError as CythonError
    from Cython.Compiler.TreeFragment import parse_from_strings

    declarations = {
        "CDefExternNode",
        "CEnumDefNode",
        "CFuncDefNode",
        "CImportStatNode",
        "CStructOrUnionDefNode",
        "CTypeDefNode",
        "CVarDefNode",
        "FromCImportStatNode",
        "FusedTypeNode",
        "PassStatNode",
    }
    try:
        module = parse_from_strings(path.stem, path.read_text())
    except CythonError:
        return  # The translation reports a syntax error better, with the file's path.
    for statement in top_level_statements(module.body):
        if type(statement).__name__ not in declarations or any(
            map(has_initial_value, getattr(statement, "declarators", []))
        ):
            raise CompileError(
                f"{path}:{statement.pos[1]}: module-level code never runs in libtfbuf.so. "
                "Use `cdef enum`, a `static const` table, or zeroed state with pthread_once."
            )
