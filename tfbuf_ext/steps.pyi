"""Its classes are for `tfbuf_ext.program` alone."""
