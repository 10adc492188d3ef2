"""Recording ops, and walking the record backwards."""

from tfbuf_ext import trees as trees
