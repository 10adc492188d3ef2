"""Hiding work from tracing."""

from tfbuf_ext.tracer_blocks import untraced as untraced
