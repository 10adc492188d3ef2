"""Recording ops, and walking the record backwards."""

from tfbuf_ext.bindings.tensor import trees as trees
