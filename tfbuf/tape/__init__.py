"""Recording ops, and walking the record backwards."""
