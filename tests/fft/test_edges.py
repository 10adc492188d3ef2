"""`tfbuf.fft` on extreme values and on bad arguments, which the op table does not reach."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tests.support.gradient_rows import real
from tfbuf import fft

WIDE = real(2, 3)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: fft.irfft(np.zeros(0, complex), n=4), np.zeros(4)),
    ],
)
def test_values_at_the_edges(call, expected):
    assert_allclose(call().numpy(), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: fft.rfft([1j]), TypeError, "rfft: needs a real signal, not complex128"),
        (lambda: fft.fft(WIDE, n=0), ValueError, "fft: cannot transform 0 points .* (2, 3)"),
        (lambda: fft.hfft(WIDE, norm="both"), ValueError, "hfft: norm .* not 'both'"),
        (lambda: fft.fftn(WIDE, s=(2,), axes=(0, 1)), ValueError, "fftn: s=(2,)"),
        (lambda: fft.fftfreq(4, dtype="int32"), TypeError, "fftfreq: .* not int32"),
    ],
)
def test_errors_say_what_is_wrong(call, kind, text):
    with pytest.raises(kind, match=re.sub(r"([()])", r"\\\1", text)) as caught:
        call()
    assert isinstance(caught.value, tfbuf.errors.InvalidArgumentError)
