"""Keeps a build's output to one line for each stage, unless the stage fails."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO


@contextmanager
def redirected_to(log: IO[bytes]) -> Iterator[None]:
    """By file descriptor, so that the output of compilers and of Cython's workers goes too."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    for descriptor in originals:
        os.dup2(log.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


@contextmanager
def stage(title: str) -> Iterator[None]:
    """Prints the title, and shows what the block printed only if it raises.

    With TFBUF_BUILD_VERBOSE=1 nothing is held back, which is the way to see warnings.
    """
    print(title, flush=True)
    if os.environ.get("TFBUF_BUILD_VERBOSE") == "1":
        yield
        return
    with tempfile.TemporaryFile() as log:
        try:
            with redirected_to(log):
                yield
        except Exception:
            log.seek(0)
            sys.stderr.write(log.read().decode(errors="replace"))
            raise
