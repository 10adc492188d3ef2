"""Traced and loaded functions go wherever their Python functions would."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import tfbuf
from tfbuf_ext.bindings.graph.plans import PASS_NAMES


def scaled(x, factor=2):
    return x * factor * 1


@tfbuf.function
def decorated(x):
    return x + 1


class Model:
    def __init__(self, weight):
        self.weight = tfbuf.Variable(weight)
        self.step = tfbuf.function(self.forward)

    def forward(self, x):
        return x * self.weight


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("fn", [tfbuf.exp, scaled, partial(scaled, factor=3), decorated])
def test_a_traced_function_is_rebuilt_from_its_function(fn, protocol):
    traced, x = tfbuf.function(fn), np.array([0.0, 1.0])
    expected = traced(x).tolist()
    restored = pickle.loads(pickle.dumps(traced, protocol))
    assert type(restored) is type(traced)
    assert restored(x).tolist() == expected


def test_its_options_go_with_it():
    def ops(traced):
        return traced.trace(np.ones(2)).op_names()

    def restored(**options):
        return pickle.loads(pickle.dumps(tfbuf.function(scaled, **options)))

    unoptimised = ops(tfbuf.function(scaled, skip_passes=PASS_NAMES))
    assert ops(restored(skip_passes=PASS_NAMES)) == unoptimised != ops(restored())


def test_a_decorated_function_goes_by_name():
    assert pickle.loads(pickle.dumps(decorated)) is decorated


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_traced_method_follows_its_object(duplicate):
    model = Model(2.0)
    model.step(np.ones(1))
    twin = duplicate(model)
    twin.weight.assign(5.0)
    assert (model.step(np.ones(1)).item(), twin.step(np.ones(1)).item()) == (2, 5)


def test_a_lambda_is_refused_as_it_is_untraced():
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(tfbuf.function(lambda x: x))


def test_a_loaded_function_takes_its_bytes():
    loaded = tfbuf.load_function(tfbuf.function(scaled).trace(np.ones(2)).export("scaled"))
    restored = pickle.loads(pickle.dumps(loaded))
    assert restored([1.0, 2.0]).tolist() == [2, 4]
    assert tfbuf.grad(lambda x: restored(x).sum())(np.ones(2)).tolist() == [2, 2]


@pytest.mark.peers
def test_cloudpickle_takes_closures_and_a_scripts_functions_to_another_script(run_python, tmp_path):
    sender = """
        import pickle, sys, cloudpickle, tfbuf

        def closure(weight):
            return tfbuf.function(lambda x: x * weight)

        @tfbuf.function
        def power(x, *, n=3):
            return x if n == 1 else x * power(x, n=n - 1)

        class Model:
            @tfbuf.function
            def forward(self, x):
                return x + 10

        assert pickle.loads(pickle.dumps(power)) is power
        functions = closure(tfbuf.Variable(4.0)), power, Model().forward
        for function in functions:
            function(tfbuf.ones(1))
        with open(sys.argv[1], "wb") as file:
            cloudpickle.dump(functions, file)
    """
    receiver = """
        import pickle, sys, numpy as np
        with open(sys.argv[1], "rb") as file:
            functions = pickle.load(file)
        print([function(np.array(2.0)).item() for function in functions], functions[1])
    """
    path = str(tmp_path / "functions.pickle")
    run_python(sender, path)
    assert run_python(receiver, path) == "[8.0, 8.0, 12.0] <tfbuf.function power>\n"
