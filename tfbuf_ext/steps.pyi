"""Its classes are for `tfbuf_ext.program` alone."""

UPDATING_OPS: tuple[str, ...]
