"""Names, times and tables, as text."""

from collections.abc import Sequence

from tfbuf_ext.bindings.base.errors import escaped


def seconds_text(seconds: float) -> str:
    for scale, unit in ((1e-9, "ns"), (1e-6, "us"), (1e-3, "ms")):
        if seconds < 999.5 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. The cells may hold any names, since they are escaped here."""
    rows = [[escaped(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
