"""Libraries that were written for NumPy's arrays give the same results for a tensor."""

import re

import numpy as np
import pytest

import tfbuf
from tests.support.copies import imported_with_one_copy

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("error::FutureWarning")]

MATRIX = np.arange(12.0).reshape(3, 4)

# Each is evaluated with `x` as an array, and then as a tensor. `a` is always an array.
CALLS = """
    image(x.astype("uint8")); image(x.astype("uint8").T); image(x > 3); image(x.astype("float32"))
    image(x.astype("uint8").reshape(2, 2, 3)[..., ::-1]); image(x.astype("uint8").reshape(1, 3, 4))
    csr(a) @ x[0]; csr(a) @ x.T; x.T @ csr(a); csr(a) * x; x * csr(a); csr(a).dot(x[0]); csr(x)
    sparse.coo_matrix(x) * x[0]; csr((x[0], (range(4), range(4)))); csr(a).astype(x.dtype)
    sparse.linalg.spsolve(sparse.eye(4, format="csc"), x[0]); sparse.kron(x, csr(a))
    csr(a) + x; x + csr(a); csr(a) - x.T.T; x[0] - csr(a); csr(a) / (x + 1); csr(a) == x
    x == csr(a); x != csr(a); csr(a) < x[::-1]; x[::-1] <= csr(a); csr(a) > x[::-1]; x >= csr(a)
    sparse.coo_matrix(a) + x
    labelled(x); labelled(x).mean("a"); labelled(x).std(); labelled(x) + labelled(x).T
    labelled(x).sel(a=2); labelled(x).isel(a=[0, 2]); labelled(x).where(labelled(x) > 3, np.nan)
    labelled(x).cumsum("a"); labelled(x).argmax("a"); labelled(x).round(1); labelled(x).clip(1, 4)
    labelled(x).groupby("a").sum(); labelled(x).dot(labelled(x)); labelled(x).to_pandas()
    labelled(x).stack(z=("a", "b")); labelled(x).fillna(0); labelled(x).median("a")
    chunked(x); chunked(x).sum(0); chunked(x).mean(); chunked(x).std(); chunked(x).argmax(0)
    chunked(x) @ chunked(x).T; chunked(x).dot(x.T); chunked(x)[[2, 0], ::2]; chunked(x).cumsum(0)
    chunked(x)[chunked(x) > 3]; chunked(x).reshape(12); chunked(x).rechunk(3); chunked(x).round(1)
    chunked(x).map_blocks(tfbuf.exp); chunked(x).map_overlap(np.negative, 1, boundary="reflect")
    pandas.DataFrame(x); pandas.Series(x[0]); polars.DataFrame({"a": x[0], "b": x[1] > 5})
"""


@pytest.fixture(scope="module")
def libraries():
    import dask.array
    import pandas
    import polars
    import scipy.sparse.linalg
    import xarray
    from PIL import Image

    return {
        "np": np,
        "tfbuf": tfbuf,
        "pandas": pandas,
        "polars": polars,
        "sparse": scipy.sparse,
        "csr": scipy.sparse.csr_array,
        "image": Image.fromarray,
        "labelled": lambda x: xarray.DataArray(x, dims=("a", "b"), coords={"a": [1, 2, 3]}),
        "chunked": lambda x: dask.array.from_array(x, chunks=2),
    }


def values(result):
    if hasattr(result, "__dask_graph__"):
        result = result.compute(scheduler="synchronous")
    return result.toarray() if hasattr(result, "toarray") else np.array(np.asarray(result))


@pytest.mark.parametrize("call", [call.strip() for call in re.split("[;\n]", CALLS.strip())])
def test_a_tensor_does_what_an_array_does(libraries, call):
    expected, result = (
        values(eval(call, libraries | {"x": x, "a": MATRIX}))
        for x in (MATRIX.copy(), tfbuf.asarray(MATRIX, copy=True))
    )
    np.testing.assert_allclose(result, expected, strict=True)


def test_xarray_and_dask_keep_tensors_and_give_them_back(libraries):
    x = tfbuf.asarray(MATRIX, copy=True)
    labelled, chunked = libraries["labelled"](x), libraries["chunked"](x)
    assert isinstance(labelled.sum("a").data, tfbuf.Tensor)
    assert "(a: 3, b: 4)" in repr(labelled)
    assert tfbuf.asarray(labelled, copy=False).data_ptr() == x.data_ptr()
    assert isinstance(chunked.blocks[0, 0].compute(), tfbuf.Tensor)
    assert imported_with_one_copy(chunked, "compute").tolist() == MATRIX.tolist()


def test_a_sparse_operand_loses_no_write_and_no_gradient(libraries):
    x, sparse = tfbuf.ones((3, 4)), libraries["csr"](MATRIX)
    with pytest.raises(TypeError, match="toarray"):
        x += sparse
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        with pytest.raises(tfbuf.errors.Error, match="tape"):
            sparse + x


def test_dask_knows_a_tensors_size():
    from dask.sizeof import sizeof

    assert 8000 < sizeof(tfbuf.ones(1000)) < 9000
