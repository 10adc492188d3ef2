"""Tracing functions into graphs, and optimising, running and exporting those."""
