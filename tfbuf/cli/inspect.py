"""List the names, dtypes, shapes and sizes in a tensor file, without reading the data."""

import argparse
import json
import math
import sys
from collections.abc import Iterator

from tfbuf.cli._statistics import Statistics, statistics_of
from tfbuf.cli._terminal import ProgressBar, columns_of, complain, size_text, total_text
from tfbuf.io._faults import is_damage, renewed
from tfbuf.io._formats import path_text
from tfbuf.io._interface import DTYPES
from tfbuf.io._loading import TensorFile
from tfbuf_ext.bindings.base.blocks import release_cached_memory
from tfbuf_ext.bindings.base.errors import Error, escaped

# One long name must not push every row's figures off the screen.
_WIDEST_COLUMN = 80
_LEFT_ALIGNED_COLUMNS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", help="a .npy, .npz or .safetensors file, a sharded model, or a checkpoint"
    )
    parser.add_argument(
        "--stats", action="store_true", help="read each tensor for its range, mean and NaN count"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def _gather_statistics(file: TensorFile, failures: dict[str, Error]) -> dict[str, Statistics]:
    """Adds to `failures` the tensors that turn out to be beyond reading."""
    listing = file._source.listing
    found = dict.fromkeys(listing, Statistics())
    with ProgressBar(sum(info.nbytes for info in listing.values())) as bar:
        for name, info in listing.items():
            bar.begin(name, info.nbytes)
            release_cached_memory()
            try:
                if info.dtype in DTYPES:
                    found[name] = statistics_of(file[name])
            except Error as error:
                failures[name] = renewed(error)
    return found


def _json_number(value: float | None) -> float | str | None:
    """JSON has no numbers for infinity and NaN."""
    return value if value is None or math.isfinite(value) else str(value)


def _json_report(file: TensorFile, statistics: dict[str, Statistics] | None) -> str:
    tensors = []
    for name, info in file._source.listing.items():
        fields = {"name": name, "dtype": info.dtype, "shape": info.shape, "nbytes": info.nbytes}
        if statistics is not None:
            fields |= {
                key: _json_number(value) for key, value in statistics[name]._asdict().items()
            }
        tensors.append(fields)
    report = {"format": file._format.suffix[1:], "metadata": file.metadata, "tensors": tensors}
    return json.dumps(report)


def _number_text(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [min(max(map(columns_of, cells)), _WIDEST_COLUMN) for cells in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for index, cell in enumerate(row):
            padding = " " * (widths[index] - columns_of(cell))
            cells.append(cell + padding if index < _LEFT_ALIGNED_COLUMNS else padding + cell)
        yield "  ".join(cells)


def _table_report(file: TensorFile, statistics: dict[str, Statistics] | None) -> str:
    listing = file._source.listing
    rows = [["name", "dtype", "shape", "size", *(() if statistics is None else Statistics._fields)]]
    for name, info in listing.items():
        row = [escaped(name), escaped(info.dtype), str(info.shape), size_text(info.nbytes)]
        if statistics is not None:
            row += map(_number_text, statistics[name])
        rows.append(row)
    lines = [
        *_aligned(rows),
        total_text(len(listing), sum(info.nbytes for info in listing.values())),
        *(escaped(f"metadata {key}: {value}") for key, value in file.metadata.items()),
    ]
    return "\n".join(lines)


def run(arguments: argparse.Namespace) -> int:
    with TensorFile(path_text(arguments.file)) as file:
        failures = dict(file._source.faults)
        statistics = _gather_statistics(file, failures) if arguments.stats else None
        is_damaged = any(map(is_damage, failures.values()))
        if not is_damaged or len(failures) < len(file):
            report = (_json_report if arguments.json else _table_report)(file, statistics)
            encoding = sys.stdout.encoding or "utf-8"  # which may lack a name's characters
            print(report.encode(encoding, "backslashreplace").decode(encoding))
    for error in failures.values():
        complain(str(error))
    return 1 if is_damaged else 0
