from collections.abc import Iterable

from tfbuf_ext.bindings.graph.graph import Graph
from tfbuf_ext.bindings.graph.plans import Plan

def load_function_def(data: bytes, library: Iterable[bytes] = ()) -> tuple[Plan, Graph]:
    """The function's plan, and its graph before any pass. It may call those in `library`."""
