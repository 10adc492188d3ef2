"""Its class is for `tfbuf_ext.bindings.graph.program` alone."""
