"""Gives `scipy.optimize.minimize` its gradient, and the product of the Hessian with a vector."""

import numpy as np
from scipy.optimize import minimize

import tfbuf


def rosenbrock(x: tfbuf.Tensor) -> tfbuf.Tensor:
    return tfbuf.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
    value, gradient = tfbuf.value_and_grad(rosenbrock)(x)
    return value.item(), gradient.numpy()


def hessian_times(x: np.ndarray, vector: np.ndarray) -> np.ndarray:
    _, product = tfbuf.jvp(tfbuf.grad(rosenbrock), (x,), (vector,))
    return product.numpy()


result = minimize(
    value_and_gradient, np.zeros(8), jac=True, hessp=hessian_times, method="trust-ncg", tol=1e-9
)
print(f"minimum at {result.x.round(6).tolist()} after {result.nit} steps")
