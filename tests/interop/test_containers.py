"""`to` and `explain` on nested containers."""

import dataclasses
from collections import OrderedDict, namedtuple

import numpy as np
import pytest

import tfbuf
from tests.support.copies import counted

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Batch:
    images: object
    name: str = "train"


def test_each_array_is_shared_and_the_rest_is_kept():
    x, y = tfbuf.ones(2), tfbuf.zeros((1, 3))
    given = OrderedDict(a=[x, x[1:]], b=Pair(Batch(y), None), step=3, sizes=(1, 2))
    result = tfbuf.to(given, "numpy", copy=False)
    assert (type(result), type(result["b"])) == (OrderedDict, Pair)
    assert (result["step"], result["sizes"], result["b"].right) == (3, (1, 2), None)
    assert result["b"].left.name == "train"
    arrays = [*result["a"], result["b"].left.images]
    assert [array.ctypes.data for array in arrays] == [t.data_ptr() for t in (x, x[1:], y)]
    assert given["a"][0] is x


@pytest.mark.parametrize(
    ("make", "find"),
    [
        (lambda x: (x, x), lambda result: result[1]),
        (lambda x: [(x, 1)], lambda result: result[0][0]),
        (lambda x: [{"x": x}], lambda result: result[0]["x"]),
        (lambda x: [x, None], lambda result: result[0]),
        (Batch, lambda result: result.images),
    ],
)
def test_what_counts_as_a_container(make, find):
    x = tfbuf.ones(2)
    result = tfbuf.to(make(x), "numpy")
    assert type(result) is type(make(x))
    assert find(result).ctypes.data == x.data_ptr()


@pytest.mark.parametrize("rows", [(1, 2), [(1, 2)], ([1], [2]), [[np.ones(1)]], ()])
def test_numbers_and_lists_of_arrays_are_one_array(rows):
    np.testing.assert_array_equal(tfbuf.to(rows, "numpy"), np.array(rows), strict=True)


def test_a_dataclass_that_is_an_array_is_not_taken_apart():
    @dataclasses.dataclass
    class Wrapper:
        values: object

        def __array__(self, dtype=None, copy=None):
            return self.values

    assert tfbuf.to({"a": Wrapper(np.ones(1))}, "numpy")["a"].tolist() == [1]


def test_copies_are_explained_and_counted_once_for_each_array():
    swapped = np.ones(2, ">f4")
    given = {"a": swapped, "tied": swapped, "b": np.ones(2)}
    assert len(tfbuf.explain(given, "numpy").reasons) == 1
    assert tfbuf.explain({"b": given["b"]}, "numpy").zero_copy
    with counted(1):
        result = tfbuf.to(given, "numpy")
    assert result["a"] is result["tied"]
    with counted(2):
        tfbuf.to(given, "numpy", copy=True)
    with pytest.raises(tfbuf.errors.CopyError, match="byte order"):
        tfbuf.to(given, "numpy", copy=False)


def test_refusals():
    endless = {}
    endless["self"] = endless
    with pytest.raises(ValueError, match="hold themselves"):
        tfbuf.to(endless, "numpy")
    with pytest.raises(TypeError, match="cannot make a tensor from set"):
        tfbuf.to({"a": {1}}, "numpy")
    with pytest.raises(TypeError, match="drop the gradient"):
        tfbuf.grad(lambda x: tfbuf.to({"x": x}, "numpy"))(np.ones(1))


@pytest.mark.peers
def test_a_state_dict_goes_from_torch_to_jax():
    import jax
    import torch

    state = torch.nn.Linear(2, 3).state_dict()
    result = tfbuf.to(state, "jax")
    assert all(isinstance(array, jax.Array) for array in result.values())
    assert {k: v.tolist() for k, v in result.items()} == {k: v.tolist() for k, v in state.items()}
