"""`tfbuf.nn` on extreme values and on bad arguments, which the op table does not reach."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tests.support.gradient_rows import real
from tfbuf import nn

INF = np.inf
WIDE = real(2, 3)
sparse_loss = nn.sparse_softmax_cross_entropy_with_logits
dense_loss = nn.softmax_cross_entropy_with_logits


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: nn.softmax([1e30, 1e30, -1e30]), [0.5, 0.5, 0]),
        (lambda: nn.softmax([0, -INF, 0]), [0.5, 0, 0.5]),
        (lambda: nn.softmax([-INF, -INF]), [np.nan, np.nan]),
        (lambda: nn.log_softmax([1000, 0, -INF]), [0, -1000, -INF]),
        (lambda: nn.logsumexp([[1e4, 1e4], [-INF, -INF]], axis=1), [1e4 + np.log(2), -INF]),
        (lambda: nn.logsumexp([[INF, 1e4], [np.nan, 0]], axis=1), [INF, np.nan]),
        (lambda: nn.softplus([-INF, -100, 1000, INF]), [0, np.exp(-100), 1000, INF]),
        (lambda: nn.gelu([-INF, -1e300, 1e300, INF]), [0, 0, 1e300, INF]),
        (lambda: nn.sigmoid([-1000, 1000]), [0, 1]),
        (lambda: nn.relu([-3, 4]), [0, 4]),
        (lambda: sparse_loss([0, 1], [[1e4, 0, -INF], [1e4, 0, -INF]]), [0, 1e4]),
        (lambda: sparse_loss(1, [0, 0]), np.log(2)),
        (lambda: dense_loss([[0, 1, 0], [0, 0, 1]], [[1e4, 0, -INF]] * 2), [1e4, INF]),
    ],
)
def test_values_at_the_edges(call, expected):
    assert_allclose(call().numpy(), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: nn.relu([1j]), TypeError, "relu: cannot be applied to complex128"),
        (lambda: nn.softmax([1j]), TypeError, "softmax: cannot be applied to complex128"),
        (lambda: nn.one_hot([0.5], 2), TypeError, "one_hot: .* not float64"),
        (lambda: nn.one_hot([0], -2), ValueError, "^one_hot: .*-2"),
        (lambda: sparse_loss([0, 3], WIDE), IndexError, "is 3, but there are 3 classes"),
        (lambda: sparse_loss([[0, 1]], WIDE), ValueError, "with_logits: .* (1, 2) .* (2, 3)"),
        (lambda: dense_loss([0, 1], WIDE), ValueError, "with_logits: .* (2,) .* (2, 3)"),
    ],
)
def test_errors_say_what_is_wrong(call, kind, text):
    with pytest.raises(kind, match=re.sub(r"([()])", r"\\\1", text)) as caught:
        call()
    assert isinstance(caught.value, tfbuf.errors.InvalidArgumentError)
