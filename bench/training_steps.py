"""One step of plain gradient descent on a two-layer network, in each framework.

Run with `-m` and FRAMEWORK BATCH WIDTH, it prints how many MiB the steps add to the
peak resident memory of a process that has already run a tiny one.
"""

import sys
from pathlib import Path

import numpy as np

CLASSES = 10
RATE = 1e-3


def problem(batch, width):
    random = np.random.default_rng(0)
    shapes = [(width, width), (width,), (width, CLASSES), (CLASSES,)]
    weights = [random.standard_normal(shape, np.float32) / width**0.5 for shape in shapes]
    inputs = random.standard_normal((batch, width), np.float32)
    return inputs, random.integers(CLASSES, size=batch), weights


def with_tfbuf(inputs, labels, weights):
    import tfbuf

    inputs, labels = tfbuf.asarray(inputs).copy(), tfbuf.asarray(labels).copy()
    w1, b1, w2, b2 = weights = [tfbuf.Variable(array) for array in weights]

    def step():
        with tfbuf.GradientTape() as tape:
            logits = tfbuf.nn.relu(inputs @ w1 + b1) @ w2 + b2
            loss = tfbuf.mean(tfbuf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(RATE * gradient)
        return loss

    return step


def with_torch(inputs, labels, weights):
    import torch

    inputs, labels = torch.tensor(inputs), torch.tensor(labels)
    w1, b1, w2, b2 = weights = [torch.tensor(array, requires_grad=True) for array in weights]

    def step():
        logits = torch.relu(inputs @ w1 + b1) @ w2 + b2
        loss = torch.nn.functional.cross_entropy(logits, labels)
        gradients = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.sub_(RATE * gradient)
        return loss.detach()

    return step


def with_tensorflow(inputs, labels, weights):
    import tensorflow as tf

    inputs, labels = tf.constant(inputs), tf.constant(labels)
    w1, b1, w2, b2 = weights = [tf.Variable(array) for array in weights]

    def step():
        with tf.GradientTape() as tape:
            logits = tf.nn.relu(inputs @ w1 + b1) @ w2 + b2
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(RATE * gradient)
        return loss

    return step


def with_autograd(inputs, labels, weights):
    import autograd
    import autograd.numpy as anp

    weights = [array.copy() for array in weights]
    examples = np.arange(len(labels))

    @autograd.value_and_grad
    def loss_of(weights):
        w1, b1, w2, b2 = weights
        logits = anp.maximum(inputs @ w1 + b1, 0) @ w2 + b2
        logits = logits - autograd.tracer.getval(logits).max(axis=1, keepdims=True)
        return anp.mean(anp.log(anp.sum(anp.exp(logits), axis=1)) - logits[examples, labels])

    def step():
        loss, gradients = loss_of(weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= RATE * gradient
        return loss

    return step


FRAMEWORKS = {
    "tfbuf": with_tfbuf,
    "torch": with_torch,
    "tensorflow": with_tensorflow,
    "autograd": with_autograd,
}


def resident_mib(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def added_peak(make_step, batch, width):
    make_step(*problem(2, 2))()
    arrays = problem(batch, width)
    step = make_step(*arrays)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident_mib("VmRSS")
    for _ in range(10):
        step()
    return resident_mib("VmHWM") - before


if __name__ == "__main__":
    print(added_peak(FRAMEWORKS[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])))
