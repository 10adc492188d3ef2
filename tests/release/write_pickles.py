"""Prints a pickle of everything public. Run it at each release, into `stored_pickles/VERSION.txt`.

Each line is a tuple: the expression that made the object, its pickle, and its `repr`. The `repr`
is None for a function, a class or a dtype, which must come back as the very same object.
"""

import pickle
from types import ModuleType

import tfbuf

METHODS = ["tfbuf.Tensor.sum", "tfbuf.Variable.assign", "tfbuf.GradientTape.gradient"]
METHODS += ["tfbuf.timing.Comparison.save", "tfbuf.timing.Sweep.plot"]
INSTANCES = [
    "tfbuf.ones(2)",
    "tfbuf.Variable([1.5])",
    "tfbuf.stats()",
    "tfbuf.explain(tfbuf.ones(2), 'numpy')",
    "tfbuf.finfo('float16')",
    "tfbuf.iinfo('int8')",
    "tfbuf.unique_all([1, 1])",
    "tfbuf.unique_counts([1, 1])",
    "tfbuf.unique_inverse([1, 1])",
    "tfbuf.linalg.eig([[2.0]])",
    "tfbuf.linalg.eigh([[2.0]])",
    "tfbuf.linalg.qr([[2.0]])",
    "tfbuf.linalg.slogdet([[2.0]])",
    "tfbuf.linalg.svd([[2.0]])",
    "tfbuf.check_gradients(tfbuf.sum, [tfbuf.ones(1)])",
    "tfbuf.timing.compare({'a': int}, seconds=0.001)",
    "tfbuf.timing.compare({'a': lambda size: int}, sizes=[1], seconds=0.001)",
    "tfbuf.profile()",
    "finished_profile()",
    "finished_profile().events",
    "error_of(tfbuf.asarray, object())",
    "error_of(tfbuf.sum, [1], axis=5)",
    "error_of(tfbuf.io.load, 'missing.npy')",
    "tfbuf.errors.CopyError('text')",
]


def finished_profile():
    with tfbuf.profile() as profile:
        tfbuf.ones(2) + 1
    return profile


def error_of(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except tfbuf.errors.Error as error:
        return error.with_traceback(None)


def public_names(module=tfbuf):
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            yield from public_names(value)
        elif callable(value) or isinstance(value, tfbuf.DType):
            yield f"{module.__name__}.{name}"


def global_names():
    return [*public_names(), *METHODS, "type(tfbuf.__array_namespace_info__())"]


def evaluate(expression):
    return eval(expression)


if __name__ == "__main__":
    for expression in global_names():
        print((expression, pickle.dumps(evaluate(expression), 4), None))
    for expression in INSTANCES:
        value = evaluate(expression)
        print((expression, pickle.dumps(value, 4), repr(value)))
