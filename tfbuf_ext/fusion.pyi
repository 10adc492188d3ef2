"""Its class is for `tfbuf_ext.program` alone."""
