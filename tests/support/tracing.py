"""Comparing a traced function with the same code run eagerly."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

import tfbuf
from tests.support.op_rows import assert_same
from tfbuf_ext.bindings.tensor import trees

PASS_NAMES = (
    "dead_code",
    "constant_folding",
    "simplification",
    "common_subexpressions",
    "fusion",
    "memory_plan",
)


def assert_trees_equal(actual, expected, ulps=0, floor=0, signed_zeros=True):
    ours, theirs = trees.leaves(actual, keep_none=True), trees.leaves(expected, keep_none=True)
    assert len(ours) == len(theirs)
    for got, wanted in zip(ours, theirs, strict=True):
        if isinstance(wanted, tfbuf.Tensor):
            assert isinstance(got, tfbuf.Tensor)
            assert_same(got.numpy(), wanted.numpy(), ulps, floor, signed_zeros)
        else:
            assert got == wanted


def decoys(arguments):
    """The same signature with other values, so that a graph which keeps its examples is caught."""
    leaves = [
        tfbuf.ones_like(leaf) if type(leaf) in (tfbuf.Tensor, np.ndarray) else leaf
        for leaf in trees.leaves(arguments)
    ]
    return trees.rebuild(arguments, leaves)


def traced_on_decoys(fn, *args, **options):
    traced = tfbuf.function(fn, **options)
    traced.trace(*decoys(args))
    return traced


def check_traced(fn, *args, ulps=0, **options):
    """Returns the result, once it has been found equal to the eager one."""
    result = traced_on_decoys(fn, *args, **options)(*args)
    assert_trees_equal(result, fn(*args), ulps, floor=bool(ulps))
    return result


@contextmanager
def traces_made():
    """Gives a list that gets the function's name at each trace."""
    from tfbuf.graph import functions

    names, record = [], functions.record
    with mock.patch.object(
        functions, "record", lambda *args: names.append(args[0]) or record(*args)
    ):
        yield names


def tensor(*values, dtype="float64"):
    return tfbuf.asarray(values, dtype=dtype)
