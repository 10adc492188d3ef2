"""Checks of whether an exchange shares memory, or makes one counted copy."""

from contextlib import contextmanager

import pytest

import tfbuf


@contextmanager
def counted(copies):
    before = tfbuf.stats().copies
    yield
    assert tfbuf.stats().copies - before == copies


def imported_with_one_copy(source, why):
    with counted(0):
        assert why in tfbuf.explain(source, "numpy").reasons[0]
        with pytest.raises(tfbuf.errors.CopyError, match=why):
            tfbuf.asarray(source, copy=False)
    with counted(1):
        tensor = tfbuf.asarray(source)
    assert not tensor.readonly
    return tensor
