"""The matrix in docs/interop.md. To rewrite it: `python -m tests.interop.test_manual`."""

import re
from pathlib import Path

from tfbuf.interop.consumers import CONSUMERS
from tfbuf_ext.bindings.base.dtypes import all_dtypes
from tfbuf_ext.bindings.exchange import handoff

PAGE = Path(__file__).resolve().parents[2] / "docs" / "interop.md"
MATRIX = re.compile(r"(?<=<!-- matrix -->\n).*(?=<!-- /matrix -->)", re.DOTALL)
MEMORY = {
    "compact and aligned, or empty": 0,
    "transposed": handoff.PERMUTED,
    "stepped or broadcast": handoff.SCATTERED,
    "negative strides": handoff.REVERSED,
    "not aligned to 64 bytes": handoff.UNALIGNED,
    "not aligned to its element size": handoff.MISALIGNED,
    "read-only, from JAX or TensorFlow": handoff.IMMUTABLE,
    "read-only, from elsewhere": handoff.READ_ONLY,
    "shared with JAX, TensorFlow or Arrow": handoff.FROZEN,
    "a `Variable`'s, unless `copy=False`": handoff.CHANGING,
}


def table(heading, rows):
    lines = [[heading, *(consumer.title for consumer in CONSUMERS.values())], ["---"] * 6]
    lines += [[label, *cells] for label, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def dtype_cell(consumer, name):
    if name in consumer.shared_dtypes:
        return "shared"
    return "copy" if name in consumer.converted_dtypes else "error"


def matrix():
    consumers = CONSUMERS.values()
    memory = {
        label: ["copy" if consumer.obstacles & trait else "shared" for consumer in consumers]
        for label, trait in MEMORY.items()
    }
    memory["on a device"] = ["shared" if c.copy_on_device else "error" for c in consumers]
    memory["ranks"] = [f"{c.ranks[0]} to {c.ranks[-1]}" for c in consumers]
    groups = {}
    for name in sorted(dtype.name for dtype in all_dtypes()):
        groups.setdefault(tuple(dtype_cell(c, name) for c in consumers), []).append(name)
    dtypes = {", ".join(groups[cells]): cells for cells in sorted(groups, reverse=True)}
    return f"{table('Memory', memory)}\n{table('Dtype', dtypes)}"


def test_the_matrix_is_current():
    assert MATRIX.search(PAGE.read_text()).group() == matrix()


if __name__ == "__main__":
    PAGE.write_text(MATRIX.sub(matrix(), PAGE.read_text()))
