import numpy as np

from tests.support.gradient_rows import Row, positive, real

LABELS = np.array([2, 0, 2])
MASK = np.array([0.0, -np.inf, 0.0, 0.0])


def nn(xp):
    if xp.__name__ == "tfbuf":
        return xp.nn
    import jax.nn

    return jax.nn


def called(name, **options):
    return lambda xp, x: getattr(nn(xp), name)(x, **options)


def sparse_loss(xp, labels, logits):
    return dense_loss(xp, nn(xp).one_hot(labels, logits.shape[-1]), logits)


def dense_loss(xp, labels, logits):
    return -xp.sum(labels * nn(xp).log_softmax(logits), axis=-1)


def sparse(name, labels, logits):
    return Row(
        name,
        lambda xp, *args: xp.nn.sparse_softmax_cross_entropy_with_logits(*args),
        (labels, logits),
        peer=sparse_loss,
    )


ROWS = [
    *(Row(name, called(name), (real(6),)) for name in ("relu", "sigmoid", "softplus")),
    *(Row(f"gelu-{flag}", called("gelu", approximate=flag), (real(6),)) for flag in (False, True)),
    *(
        Row(f"{name}-{axis}", called(name, axis=axis), (real(3, 4),))
        for name in ("softmax", "log_softmax", "logsumexp")
        for axis in (0, -1)
    ),
    Row("softplus-at-zero", called("softplus"), (np.zeros(1),)),
    Row("logsumexp-ties", called("logsumexp"), (np.ones(3),)),
    Row("softmax-masked", lambda xp, x: nn(xp).softmax(x + MASK), (real(2, 4),)),
    Row("logsumexp-masked", lambda xp, x: nn(xp).logsumexp(x + MASK, axis=1), (real(2, 4),)),
    sparse("sparse-cross-entropy", LABELS, real(3, 4)),
    sparse("sparse-cross-entropy-batched", LABELS[None], real(1, 3, 4)),
    Row(
        "dense-cross-entropy",
        lambda xp, *args: xp.nn.softmax_cross_entropy_with_logits(*args),
        (positive(2, 3) * [1, 0, 1], real(2, 3)),
        peer=dense_loss,
    ),
    Row(
        "SparseSoftmaxCrossEntropyWithLogits",
        lambda xp, x: xp.execute("SparseSoftmaxCrossEntropyWithLogits", x, LABELS),
        (real(3, 4),),
        peer=lambda xp, x: (sparse_loss(xp, LABELS, x), nn(xp).softmax(x) - np.eye(4)[LABELS]),
    ),
    Row(
        "ReluGrad",
        lambda xp, g, x: xp.execute("ReluGrad", g * g, x),
        (real(6), real(6, seed=1)),
        peer=lambda xp, g, x: g * g * (x > 0),
    ),
    Row(
        "BiasAdd",
        lambda xp, x, bias: xp.execute("BiasAdd", x, bias) ** 2,
        (real(2, 2, 3), real(3)),
        peer=lambda xp, x, bias: (x + bias) ** 2,
    ),
    Row(
        "BiasAdd-channels-first",
        lambda xp, x, bias: xp.execute("BiasAdd", x, bias, data_format="NCHW") ** 2,
        (real(2, 2, 3), real(2)),
        peer=lambda xp, x, bias: (x + bias[:, None]) ** 2,
    ),
]
