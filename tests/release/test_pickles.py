"""What a release pickled still opens, and what is pickled now names only public modules."""

import ast
import io
import pickle
import pickletools
import sys
from pathlib import Path

import pytest

import tfbuf
from tests.release.write_pickles import INSTANCES, evaluate, finished_profile, global_names
from tests.support.native import without_asan
from tfbuf_ext.bindings.base.dtypes import all_dtypes

# Never change these files: users have such bytes on disk.
STORED = [
    ast.literal_eval(line)
    for path in sorted(Path(__file__).with_name("stored_pickles").iterdir())
    for line in path.read_text().splitlines()
]
PUBLIC_MODULES = {"tfbuf", *(f"tfbuf.{name}" for name in tfbuf.__all__)}

# Each pickle opens in a child that has not imported tfbuf, as the first thing that it does.
OPEN_EACH_AFRESH = """
import ast, os, pickle, sys, numpy
for data in ast.literal_eval(sys.argv[1]):
    if os.fork() == 0:
        pickle.loads(data)
        os._exit(0)
    assert os.wait()[1] == 0, data
"""


def first_string_of(data):
    """In protocol 4, this is the first module that the pickle imports."""
    return next(value for _, value, _ in pickletools.genops(data) if isinstance(value, str))


def our_modules_in(data):
    modules = set()

    class Listener(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Listener(io.BytesIO(data)).load()
    return {module for module in modules if module.startswith("tfbuf")}


@pytest.mark.parametrize(("expression", "data", "text"), STORED, ids=[row[0] for row in STORED])
def test_a_stored_pickle_opens_whole(expression, data, text):
    loaded = pickle.loads(data)
    if text is None:
        assert loaded is evaluate(expression)
    else:
        assert type(loaded) is type(evaluate(expression))
        assert repr(loaded) == text


@without_asan("its allocator can be left locked in a forked child")
def test_a_stored_pickle_opens_before_tfbuf_is_imported(run_python):
    one_for_each_module = {first_string_of(data): data for _, data, _ in STORED}
    run_python(OPEN_EACH_AFRESH, repr(list(one_for_each_module.values())))


def test_a_function_may_move_out_of_a_module_that_stays(monkeypatch):
    for expression, data, _ in STORED:
        module, name = first_string_of(data), expression.rpartition(".")[2]
        if module in PUBLIC_MODULES:
            continue
        expected = pickle.loads(data)
        if vars(sys.modules[module]).get(name) is expected:
            with monkeypatch.context() as patch:
                patch.delitem(vars(sys.modules[module]), name)
                assert pickle.loads(data) is expected


def test_only_the_former_modules_and_their_names_are_answered():
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"ctfbuf_ext.never_was\nTensor\n.")
    with pytest.raises(AttributeError, match="never_was"):
        pickle.loads(b"ctfbuf_ext.tensor\nnever_was\n.")


@pytest.mark.parametrize("expression", [*global_names(), *INSTANCES])
def test_a_new_pickle_names_only_public_modules(expression):
    """If this fails for a new module or class of results, pass it to `publish`."""
    value = evaluate(expression)
    data = pickle.dumps(value)
    assert our_modules_in(data) <= PUBLIC_MODULES
    assert repr(pickle.loads(data)) == repr(value)


def test_every_dtype_has_the_name_that_it_pickles_as():
    for dtype in all_dtypes():
        assert getattr(tfbuf, dtype.name) is dtype


def test_a_profile_pickles_before_timing_is_imported(run_python):
    run_python("import pickle, tfbuf; assert b'tfbuf.timing' in pickle.dumps(tfbuf.profile())")


def test_an_unpickled_profile_stays_finished():
    profile = pickle.loads(pickle.dumps(finished_profile()))
    with pytest.raises(tfbuf.errors.FailedPreconditionError, match="one block"), profile:
        pass
