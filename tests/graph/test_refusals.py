"""What a graph cannot hold raises, and points at the user's line."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import tensor
from tfbuf.errors import FailedPreconditionError
from tfbuf_ext.bindings.exchange.ndarray import lend

# Each takes a 0-d int64.
READS = {
    "if": lambda x: 1 if x > 0 else 2,
    "int": lambda x: int(x),
    "float": lambda x: float(x),
    "complex": lambda x: complex(x),
    "index": lambda x: [1, 2, 3][x],
    "range": lambda x: range(x),
    "item": lambda x: x.item(),
    "tolist": lambda x: x.tolist(),
    "repr": lambda x: repr(x),
    "str": lambda x: str(x),
    "format": lambda x: f"{x:d}",
    "in": lambda x: 1 in x[None],
    "numpy": lambda x: x.numpy(),
    "asarray": lambda x: np.asarray(x),
    "array": lambda x: np.array(x, copy=True),
    "array of dtype": lambda x: np.asarray(x, dtype=np.float32),
    "numpy function": lambda x: np.median(x),
    "buffer": lambda x: memoryview(x),
    "Buffer": lambda x: tfbuf.Buffer(x),
    "from_buffer": lambda x: tfbuf.from_buffer(x, "uint8"),
    "dlpack": lambda x: x.__dlpack__(),
    "dlpack copy": lambda x: x.__dlpack__(copy=True, max_version=(1, 0)),
    "to_c": lambda x: x.to_c(),
    "to_c read-only": lambda x: x.to_c(readonly=True),
    "to_handle": lambda x: x.to_handle(),
    "to_handle read-only": lambda x: x.to_handle(readonly=True),
    "explain for C": lambda x: tfbuf.explain(x, "c"),
    "to_c copy": lambda x: x.to_c(copy=True),
    "data_ptr": lambda x: x.data_ptr(),
    "to": lambda x: tfbuf.to(x, "numpy"),
    "to copy": lambda x: tfbuf.to(x, "numpy", copy=True),
    "explain": lambda x: tfbuf.explain(x, "numpy"),
    "lend": lambda x: lend(x),
    "pickle": lambda x: pickle.dumps(x),
    "pickle 5": lambda x: pickle.dumps(x, 5),
    "to_proto": lambda x: tfbuf.io.to_proto(x),
    "slice bound": lambda x: tfbuf.ones(3)[:x],
    "slice among arrays": lambda x: tfbuf.ones((3, 3))[[0], :x],
    "shape": lambda x: tfbuf.zeros((x, 2)),
    "axis": lambda x: tfbuf.sum(tfbuf.ones((2, 2)), axis=x),
    "attr": lambda x: tfbuf.execute("Pack", [tfbuf.ones(2)], axis=x),
    "bfloat16": lambda x: x.astype("bfloat16").tolist(),
}
USES = {
    "operator": lambda x: x + 1,
    "second operand": lambda x: tfbuf.ones(()) * x,
    "op": lambda x: tfbuf.execute("Neg", x),
    "NumPy op": lambda x: tfbuf.isin(x, x),
    "reduction": lambda x: x.sum(),
    "view": lambda x: x[None],
    "slice": lambda x: x[:1],
    "reshape": lambda x: x.reshape(-1),
    "transpose": lambda x: x.T,
    "bitcast": lambda x: x.bitcast("uint64"),
    "copy": lambda x: copy.copy(x),
    "into": lambda x: tfbuf.negative(x, out=tfbuf.zeros_like(x)),
    "op into": lambda x: tfbuf.where(True, x, x, out=tfbuf.zeros_like(x)),
    "in place": lambda x: x.__iadd__(1),
    "as out": lambda x: tfbuf.negative(tfbuf.ones_like(x), out=x),
    "item assignment": lambda x: x.__setitem__(..., 1),
    "assigned": lambda x: tfbuf.Variable([0.0]).assign(x),
    "variable": lambda x: tfbuf.Variable(x),
    "argument": lambda x: tfbuf.function(lambda y: y)(x),
    "captured": lambda x: tfbuf.function(lambda: x)(),
    "in another trace": lambda x: tfbuf.function(lambda y: x * y)(tensor(1)),
}


def refusal_of(call, culprit, text):
    with pytest.raises(FailedPreconditionError, match=text) as caught:
        call()
    assert str(caught.value).startswith(f"{__file__}:{culprit.__code__.co_firstlineno}: ")


def escaped(value):
    found = []
    tfbuf.function(lambda x: found.append(x * x))(value)
    return found[0]


@pytest.mark.parametrize("source", ["argument", "result", "variable", "captured", "escaped"])
@pytest.mark.parametrize("name", READS)
def test_reading(name, source):
    read, one, variable = READS[name], tfbuf.asarray(1), tfbuf.Variable(1)
    calls = {
        "argument": lambda: tfbuf.function(read)(one),
        "result": lambda: tfbuf.function(lambda x: read(x * x))(one),
        "variable": lambda: tfbuf.function(read)(variable),
        "captured": lambda: tfbuf.function(lambda: read(one))(),
        "escaped": lambda: read(escaped(one)),
    }
    refusal_of(calls[source], read, "has escaped" if source == "escaped" else "has no data")


@pytest.mark.parametrize("name", USES)
def test_using_an_escaped_value(name):
    refusal_of(lambda: USES[name](escaped(tensor(2))), USES[name], "escaped from <lambda>")


def test_an_escaped_value_is_refused_by_a_cached_call():
    f = tfbuf.function(lambda x: x + 1)
    f(tensor(1))
    with pytest.raises(FailedPreconditionError, match="escaped"):
        f(escaped(tensor(1)))


def test_a_value_cannot_leave_its_branch_or_its_thread():
    def leaky(x):
        found = []
        tfbuf.cond(x > 0, lambda: found.append(x * 2), lambda: None)
        return found[0]

    def threaded(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: x + 1).result()

    for fn, scope in ((leaky, "a branch of cond"), (threaded, "threaded")):
        with pytest.raises(FailedPreconditionError, match=f"escaped from {scope}"):
            tfbuf.function(fn)(tensor(1))


class Lazy:
    """Makes its weight on first use."""

    def __init__(self, make):
        self.make, self.weight, self.runs = make, None, 0

    def __call__(self, x):
        self.runs += 1
        if self.weight is None:
            self.weight = self.make()
        return x * self.weight


@pytest.mark.parametrize("in_branch", [False, True])
@pytest.mark.parametrize(
    "make", [lambda: tensor(2), lambda: tfbuf.ones(1) * 2, lambda: tensor(1, 2)[1:]]
)
def test_a_stored_constant_is_captured_from_the_second_call_on(make, in_branch):
    layer = Lazy(make)
    f = tfbuf.function((lambda x: tfbuf.cond(x, layer, abs, x)) if in_branch else layer)
    assert f(tensor(3)).item() == 6
    for value in (5, 7):
        layer.weight[0] = value
        assert f(tensor(3)).item() == 3 * value
    assert layer.runs == 2


def test_a_stored_constant_gets_its_gradient():
    layer = Lazy(lambda: tensor(2))
    f, x = tfbuf.function(layer), tensor(3)
    with tfbuf.GradientTape() as tape:
        f(x)
        tape.watch(layer.weight)
        y = f(x)
    assert tape.gradient(y, layer.weight).item() == 3


def test_stored_state_cannot_be_changed_by_later_calls():
    state = []

    @tfbuf.function
    def count():
        state[:] = state or [tfbuf.zeros(())]
        state[0] += 1
        return state[0]

    assert count().item() == 1
    with pytest.raises(FailedPreconditionError, match="made outside"):
        count()


@pytest.mark.parametrize("max_traces", [1, 128])
def test_a_constant_that_every_run_stores_costs_one_more_trace(max_traces):
    found = []

    def fn(x):
        found.append(two := tensor(2))
        return x * two

    f = tfbuf.function(fn, max_traces=max_traces)
    for _ in range(4):
        assert f(tensor(3)).item() == 6
        found[-1] += 1
    assert len(found) == 2


def test_a_variable_cannot_be_made_in_a_trace():
    def make():
        return tfbuf.Variable(1.0)

    with pytest.raises(FailedPreconditionError, match=r"make it beforehand\n +return tfbuf.Var"):
        tfbuf.function(make)()


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "string"])
@pytest.mark.parametrize("suffix", ["npz", "safetensors", "index"])
def test_a_traced_value_cannot_be_saved(suffix, dtype, tmp_path):
    save = tfbuf.function(lambda x: tfbuf.io.save(tmp_path / f"file.{suffix}", {"x": x}))
    with pytest.raises(tfbuf.errors.Error, match=f"has no data|{dtype}"):
        save(tfbuf.zeros(2, dtype=dtype))
    assert list(tmp_path.iterdir()) == []
