"""The optimisation passes. Each changes a graph in place, in time linear in its size."""

from tfbuf.graph.passes.common_subexpressions import merge_duplicates
from tfbuf.graph.passes.constant_folding import fold_constants
from tfbuf.graph.passes.dead_code import remove_dead_code
from tfbuf.graph.passes.fusion import fuse
from tfbuf.graph.passes.memory_plan import plan_memory
from tfbuf.graph.passes.simplification import simplify

PASSES = (
    ("dead_code", remove_dead_code),
    ("constant_folding", fold_constants),
    ("simplification", simplify),
    ("common_subexpressions", merge_duplicates),
    ("dead_code", remove_dead_code),
    ("fusion", fuse),
    ("memory_plan", plan_memory),
)
