"""Trains a small network on scikit-learn's handwritten digits, by descent with momentum."""

import numpy as np
from sklearn.datasets import load_digits

import tfbuf
from tfbuf import nn

HIDDEN, CLASSES = 64, 10
EPOCHS, BATCH, RATE, MOMENTUM = 30, 32, 0.05, 0.9

random = np.random.default_rng(0)
digits = load_digits()
images = tfbuf.astype(tfbuf.asarray(digits.data / 16), tfbuf.float32)
labels = tfbuf.asarray(digits.target)
held_out, training = np.split(random.permutation(len(labels)), [len(labels) // 4])


def layer(inputs, outputs):
    weights = random.normal(scale=(2 / inputs) ** 0.5, size=(inputs, outputs))
    return [tfbuf.Variable(values, tfbuf.float32) for values in (weights, np.zeros(outputs))]


w1, b1, w2, b2 = parameters = [*layer(images.shape[1], HIDDEN), *layer(HIDDEN, CLASSES)]
velocities = [tfbuf.zeros_like(parameter) for parameter in parameters]


def logits(x):
    return nn.relu(x @ w1 + b1) @ w2 + b2


for _ in range(EPOCHS):
    for batch in np.array_split(random.permutation(training), len(training) // BATCH):
        with tfbuf.GradientTape() as tape:
            scores = logits(images[batch])
            loss = tfbuf.mean(nn.sparse_softmax_cross_entropy_with_logits(labels[batch], scores))
        gradients = tape.gradient(loss, parameters)
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity *= MOMENTUM
            velocity += gradient
            parameter.assign_sub(RATE * velocity)

accuracy = tfbuf.mean(tfbuf.argmax(logits(images[held_out]), axis=1) == labels[held_out])
print(f"held-out accuracy: {accuracy:.3f}")
