"""Its classes are for `tfbuf_ext.bindings.graph.program` alone."""

UPDATING_OPS: tuple[str, ...]
