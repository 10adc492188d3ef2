"""A child that is forked while another thread imports one of our late modules can use it."""

import re
import sys

import pytest

from tests.support.native import ROOT, without_asan
from tfbuf._lazy import LATE_PACKAGES
from tfbuf.interop.consumers import CONSUMERS

PROGRAM = """
import faulthandler, os, sys, threading, time, warnings
warnings.simplefilter("ignore")
module, use, moment = sys.argv[1:]
parent, has_begun, may_go_on = os.getpid(), threading.Event(), threading.Event()

def first_use():
    sys.settrace(pause_in_module)
    exec(use)

def pause_in_module(frame, event, argument):
    if frame.f_globals.get("__name__") == module and not has_begun.is_set():
        has_begun.set()
        may_go_on.wait(0.2 if moment == "before" else None)

def begin():
    thread.start()
    assert has_begun.wait(60)

if moment == "during":  # this handler is older than tfbuf's, so it runs after that
    os.register_at_fork(before=begin)
import tfbuf
assert module not in sys.modules
thread = threading.Thread(target=first_use)
if moment == "before":
    begin()
if os.fork() == 0:
    faulthandler.dump_traceback_later(30, exit=True)
    exec(use)
    os._exit(0)
may_go_on.set()
sys.exit(os.wait()[1] != 0)
"""
MISSPELL = "try: tfbuf.execute('Ad')\nexcept tfbuf.errors.NotFoundError: pass"


@without_asan("its allocator can be left locked in a forked child")
@pytest.mark.parametrize(
    ("module", "use", "moment"),
    [
        ("tfbuf.io._npz", "tfbuf.io.to_proto(1)", "before"),
        ("tfbuf.io._npz", "tfbuf.io.to_proto(1)", "during"),
        ("tfbuf.linalg._triangular", "tfbuf.linalg.det([[1.0]])", "before"),
        ("tfbuf.graph.functions", "tfbuf.function(tfbuf.exp)(tfbuf.ones(1))", "before"),
        ("difflib", MISSPELL, "before"),
        ("difflib", MISSPELL, "during"),
    ],
)
def test_a_fork_amid_an_import(run_python, module, use, moment):
    run_python(PROGRAM, module, use, moment)


def test_every_package_that_is_imported_late_is_listed():
    pattern = re.compile(
        r"""^ +(?:import (\w+)|from (\w+)\S* import )|import_module\("(\w+)""", re.M
    )
    sources = [
        *ROOT.glob("tfbuf/**/*.py"),
        *ROOT.glob("tfbuf_ext/bindings/*/*.py"),
        *ROOT.glob("tfbuf_ext/bindings/*/*.pyx"),
    ]
    found = {"".join(names) for path in sources for names in pattern.findall(path.read_text())}
    found |= {consumer.module.partition(".")[0] for consumer in CONSUMERS.values()}
    assert found - sys.stdlib_module_names - LATE_PACKAGES == set()
