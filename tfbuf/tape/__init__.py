"""Recording ops, and walking the record backwards."""

# Only tfbuf.graph still imports it from here.
