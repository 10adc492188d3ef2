"""Writes the end of docs/ops.md from the registry: `python -m tests.support.op_listing`."""

import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import tfbuf
from tfbuf.numpy_dispatch.functions import EQUIVALENTS
from tfbuf.ops.elementwise import BY_UFUNC
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.ops.dispatch import get_op, op_names

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
MARK = "<!-- The rest is written by `python -m tests.support.op_listing`. -->\n"

GROUPS = {
    "bool": ["bool"],
    "signed": ["int8", "int16", "int32", "int64"],
    "unsigned": ["uint8", "uint16", "uint32", "uint64"],
    "floats": ["float16", "bfloat16", "float32", "float64"],
    "complex": ["complex64", "complex128"],
}
# These run only as nodes of a function.
GRAPH_ONLY_OPS = {"If", "StatelessIf", "PartitionedCall", "StatefulPartitionedCall"}


def is_native(function, name):
    dtype = as_dtype(name)
    try:
        op, _ = function.choose_op(dtype, dtype if function.ufunc.nin == 2 else None)
    except TypeError:
        return False
    return not op.runs_numpy


def native_dtypes(function):
    words = []
    for group, names in GROUPS.items():
        native = [name for name in names if is_native(function, name)]
        words += [group] if native == names else native
    return ", ".join(words) or "none"


def elementwise_table():
    by_dtypes = defaultdict(list)
    for function in sorted(BY_UFUNC.values(), key=lambda function: function.name):
        by_dtypes[native_dtypes(function)].append(function.name)
    rows = [f"| {', '.join(names)} | {dtypes} |" for dtypes, names in sorted(by_dtypes.items())]
    return "\n".join(["| Functions | Operands that run a native kernel |", "|---|---|", *rows])


def paragraph(names):
    return textwrap.fill(", ".join(names), 100)


def listing():
    for name in tfbuf.__all__:
        dir(getattr(tfbuf, name))  # a module that loads at first use registers its ops then
    ops = [get_op(name) for name in sorted({*op_names()} - GRAPH_ONLY_OPS)]
    numpy_names = sorted(name.removeprefix("numpy.") for name in EQUIVALENTS)
    sections = {
        "Elementwise functions": elementwise_table(),
        "Native ops": paragraph(op.name for op in ops if op.forward is None),
        "Ops that run NumPy": paragraph(op.name for op in ops if op.runs_numpy),
        "Other ops, written in Python": paragraph(
            op.name for op in ops if op.forward is not None and not op.runs_numpy
        ),
        "NumPy's functions that run tfbuf's": paragraph(numpy_names),
    }
    return "".join(f"\n### {title}\n\n{text}\n" for title, text in sections.items())


if __name__ == "__main__":
    page = PAGE.read_text().partition(MARK)[0] + MARK + listing()
    if "--print" in sys.argv:
        print(page, end="")
    else:
        PAGE.write_text(page)
