"""Timings as objects, tables, JSON and plots."""

from __future__ import annotations

import html
import io
import json
import os
import platform
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tfbuf._text import seconds_text, table_text
from tfbuf.io._formats import path_text
from tfbuf.io._reports import save_report
from tfbuf_ext.bindings.base.errors import BadValue, UnimplementedError, escaped, with_builtin

Key = TypeVar("Key")
Value = TypeVar("Value")

_LIBRARIES = ("tfbuf", "numpy", "torch", "jax", "tensorflow", "pyarrow", "tvm_ffi")
_SETTINGS = ("TFBUF_CPU", "TFBUF_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_COLUMNS = ["", "median", "spread", "time ratio (99% interval)", "allocations", "copies"]


class Timing(NamedTuple):
    """What `compare` measured for one candidate. Times are in seconds per call.

    Attributes:
        median: The median time over the rounds.
        spread: The interquartile range of the times.
        ratio: Its time over that of the first candidate, as the median over the rounds.
        interval: The 99% confidence interval of `ratio`.
        within_noise: Whether that interval comes within 3%, or 2 ns, of no difference.
        allocations: How many allocations tfbuf made per call.
        copies: How many counted copies tfbuf made per call.
        samples: The time in each round.

    Examples:
        >>> timing = tfbuf.timing.compare({"list": list}, seconds=0.01, rounds=10)["list"]
        >>> timing.ratio, len(timing.samples)
        (1.0, 10)
    """

    median: float
    spread: float  # the interquartile range
    ratio: float  # of its time to the first candidate's
    interval: tuple[float, float]
    within_noise: bool
    allocations: float
    copies: float
    samples: list[float]


def environment() -> dict[str, Any]:
    """The machine, and the versions of the libraries that are loaded."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text("utf-8", "replace").splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    loaded = {name: sys.modules[name] for name in _LIBRARIES if sys.modules.get(name)}
    return {
        "machine": {
            "processor": next(models, platform.machine()),
            "cpus": len(os.sched_getaffinity(0)),
            "platform": platform.platform(),
            "settings": {name: os.environ[name] for name in _SETTINGS if name in os.environ},
        },
        "versions": {"python": platform.python_version()}
        | {name: str(getattr(module, "__version__", "")) for name, module in loaded.items()},
    }


class _Results(Mapping[Key, Value]):
    def __init__(self, entries: dict[Key, Value]) -> None:
        self._entries = entries

    def __getitem__(self, key: Key) -> Value:
        return self._entries[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @abstractmethod
    def _rows(self) -> list[list[str]]:
        """The table, with its header."""

    @abstractmethod
    def _data(self) -> dict[str, Any]: ...

    def __repr__(self) -> str:
        return table_text(self._rows())

    def _repr_html_(self) -> str:
        lines = []
        for number, row in enumerate(self._rows()):
            tag = "td" if number else "th"
            cells = "".join(f"<{tag}>{html.escape(escaped(cell))}</{tag}>" for cell in row)
            lines.append(f"<tr>{cells}</tr>")
        return f"<table>{''.join(lines)}</table>"

    def to_json(self) -> str:
        """Returns the results as JSON text, with every sample, the machine and library versions.

        Examples:
            >>> import json
            >>> results = tfbuf.timing.compare({"list": list}, seconds=0.01)
            >>> list(json.loads(results.to_json()))
            ['machine', 'versions', 'results']
        """
        return json.dumps(environment() | {"results": self._data()}, indent=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the text of `to_json` to a file. An existing one is replaced atomically.

        Raises:
            OSError: If the file cannot be written.

        Examples:
            >>> tfbuf.timing.compare({"list": list}, seconds=0.01).save("timings.json")
        """
        save_report(path, f"{self.to_json()}\n".encode())


class Comparison(_Results[str, Timing]):
    """What `compare` returns: a read-only mapping from each candidate's name to its `Timing`.

    It prints as a table, and shows as one in a notebook.

    Examples:
        >>> results = tfbuf.timing.compare({"list": list, "dict": dict}, seconds=0.01)
        >>> list(results), results["list"].ratio
        (['list', 'dict'], 1.0)
    """

    def _rows(self) -> list[list[str]]:
        rows = [_COLUMNS]
        for number, (name, timing) in enumerate(self.items()):
            low, high = timing.interval
            ratio = f"{timing.ratio:.2f} ({low:.2f} to {high:.2f})"
            if timing.within_noise:
                ratio += ", within the noise"
            times = seconds_text(timing.median), seconds_text(timing.spread)
            counts = f"{timing.allocations:g}", f"{timing.copies:g}"
            rows.append([name, *times, ratio if number else "1", *counts])
        return rows

    def _data(self) -> dict[str, Any]:
        return {name: timing._asdict() for name, timing in self.items()}


class Sweep(_Results[int, Comparison]):
    """What `compare` returns with `sizes`: a read-only mapping from each size to a `Comparison`.

    It prints as a table, and shows as one in a notebook.

    Examples:
        >>> candidates = {"sum": lambda size: tfbuf.ones(size).sum}
        >>> sweep = tfbuf.timing.compare(candidates, sizes=[10, 1000], seconds=0.01)
        >>> list(sweep), list(sweep[10])
        ([10, 1000], ['sum'])
    """

    def _rows(self) -> list[list[str]]:
        rows = [[str(size), *row] for size, result in self.items() for row in result._rows()[1:]]
        return [["size", *_COLUMNS], *rows]

    def _data(self) -> dict[str, Any]:
        return {str(size): comparison._data() for size, comparison in self.items()}

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Returns a matplotlib figure of time against size, with a line for each candidate.

        Args:
            path: A file to save the figure to as well. Its suffix picks the format.

        Raises:
            ImportError: If matplotlib is not installed.
            ValueError: If matplotlib has no format for the suffix.

        Examples:
            >>> candidates = {"sum": lambda size: tfbuf.ones(size).sum}
            >>> sweep = tfbuf.timing.compare(candidates, sizes=[10, 1000], seconds=0.01)
            >>> sweep.plot("sum.svg").axes[0].get_xlabel()
            'size'
        """
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise with_builtin(UnimplementedError, ImportError)(
                "plotting needs matplotlib: install it"
            ) from None
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        sizes = sorted(self)
        for name in self[sizes[0]]:
            medians = [self[size][name].median for size in sizes]
            axes.plot(sizes, medians, marker="o", label=escaped(name))
        axes.set(xlabel="size", ylabel="seconds per call", yscale="log")
        axes.set(xscale="log" if sizes[0] > 0 else "linear")
        axes.legend()
        if path is not None:
            _save_figure(figure, path_text(path))
        return figure


def _save_figure(figure: Any, path: str) -> None:
    """As `savefig` would, but atomically: the suffix picks the format, and is added if missing."""
    format = os.path.splitext(path)[1][1:].lower()
    if not format:
        format = figure.canvas.get_default_filetype()
        path = f"{path.rstrip('.')}.{format}"
    formats = sorted(figure.canvas.get_supported_filetypes())
    if format not in formats:
        raise BadValue(
            f"{path}: the suffix picks the format, and must be one of {', '.join(formats)}"
        )
    image = io.BytesIO()
    figure.savefig(image, format=format)
    save_report(path, image.getvalue())
