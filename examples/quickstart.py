"""A NumPy array goes to C and comes back with no copy, and a model is fitted to the result."""

import ctypes
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfbuf


def compile_c_half() -> ctypes.CDLL:
    config = [sys.executable, "-m", "tfbuf", "config", "--cflags", "--libs"]
    flags = shlex.split(subprocess.check_output(config, text=True))
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        product = f"{folder}/quickstart.so"
        source = str(Path(__file__).with_suffix(".c"))
        subprocess.run([*compiler, source, "-o", product, *flags, "-lm"], check=True)
        library = ctypes.CDLL(product)
    library.standardise.restype = ctypes.c_void_p
    library.data_address.restype = ctypes.c_void_p
    return library


def fit(features: tfbuf.Tensor, targets: tfbuf.Tensor) -> float:
    """Trains a network with one hidden layer, and returns its mean squared error."""
    random = np.random.default_rng(1)
    hidden = tfbuf.Variable(random.normal(0, 0.5, (2, 16)), dtype=tfbuf.float32)
    output = tfbuf.Variable(random.normal(0, 0.1, (16, 1)), dtype=tfbuf.float32)
    for step in range(501):
        with tfbuf.GradientTape() as tape:
            error = tfbuf.tanh(features @ hidden) @ output - targets
            loss = tfbuf.mean(error * error)
        for weights, gradient in zip(
            [hidden, output], tape.gradient(loss, [hidden, output]), strict=True
        ):
            weights.assign_sub(0.1 * gradient)
        if step % 100 == 0:
            print(f"  step {step:3}: loss {loss:.5f}")
    return loss.item()


def main() -> None:
    library = compile_c_half()
    samples = np.random.default_rng(0).normal([20, 500], [5, 100], (256, 2)).astype(np.float32)
    scores = (samples - samples.mean(axis=0)) / samples.std(axis=0)
    targets = np.tanh(scores[:, :1] - 0.5 * scores[:, 1:])

    with tfbuf.no_copy():  # from here on, a copy would raise
        reference = tfbuf.asarray(samples).to_c()
        print(f"NumPy holds the samples at {samples.ctypes.data:#x}")
        print(f"C reads them at            {library.data_address(reference):#x}")
        features = tfbuf.from_c(library.standardise(reference), own=True)
        print(f"C returned a {features.dtype} tensor of shape {features.shape}. Fitting:")
        loss = fit(features, tfbuf.asarray(targets))

    del features
    print(f"C's deallocator ran {library.results_freed()} time")
    print(f"copies made by the exchange: {tfbuf.stats().copies}")
    if loss > 0.01:
        sys.exit("the model did not converge")


if __name__ == "__main__":
    main()
