"""Softmax and cross-entropy against NumPy."""

import numpy as np
import pytest

from tests.support.cases import FLOATS, case, run, sample
from tests.support.oracles import VIEWS, assert_close, unchanged, widen

CROSS_ENTROPY = "SparseSoftmaxCrossEntropyWithLogits"
MATRICES = [(3, 1), (2000, 10), (9, 67), (3, 2048), (3, 2049), (2, 20001)]


def log_softmax(logits):
    with np.errstate(invalid="ignore"):
        shifted = widen(logits) - widen(logits).max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def check_softmax(x):
    logs = log_softmax(x)
    scale = 1 + np.abs(np.nan_to_num(logs, neginf=0))
    assert_close(run(case("LogSoftmax", x), unchanged)[0], logs, x.dtype, scale)
    assert_close(run(case("Softmax", x), unchanged)[0], np.exp(logs), x.dtype, np.exp(logs) * scale)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(5,), (9, 10, 3), *MATRICES], ids=str)
def test_softmax(shape, dtype):
    logits = sample(np.random.default_rng(9), dtype, *shape)
    for view in VIEWS:
        check_softmax(view(logits))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("classes", [3, 40, 3000])
def test_large_and_special_logits_affect_only_their_row(classes, dtype):
    logits = np.zeros((7, classes), dtype)
    logits[:5, 1] = [30000, -30000, np.inf, -np.inf, np.nan]
    logits[5] = -30000
    check_softmax(logits)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", MATRICES, ids=str)
def test_cross_entropy_and_its_gradient(shape, dtype):
    rng = np.random.default_rng(10)
    logits, classes = sample(rng, dtype, *shape), rng.integers(shape[1], size=shape[0])
    for view in VIEWS:
        x, labels = view(logits), view(classes)
        logs, chosen = log_softmax(x), np.arange(shape[1]) == labels[:, None]
        losses, gradients = run(case(CROSS_ENTROPY, x, labels), unchanged)
        assert_close(losses, -logs[chosen], dtype, 1 - logs[chosen])
        assert_close(gradients, np.exp(logs) - chosen, dtype, np.exp(logs) * (1 - logs) + chosen)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (case("Softmax", 1.0), ValueError, "Softmax.*axis of classes"),
        (case(CROSS_ENTROPY, np.ones((2, 3)), [0, 3]), IndexError, r"labels\[1\] is 3.* 3 classes"),
        (case(CROSS_ENTROPY, np.ones((2, 3)), [-1, 0]), IndexError, r"labels\[0\] is -1"),
        (case(CROSS_ENTROPY, np.ones((2, 3)), [0]), ValueError, r"\(2, 3\) and \(1,\)"),
        (case(CROSS_ENTROPY, np.ones(3), [0]), ValueError, "features must have rank 2"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        run(call)
