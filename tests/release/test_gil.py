"""The bindings rely on the GIL. `make test-free-threaded` tries that on a build without one."""

from tests.support.interpreter import FREE_THREADED


def test_the_gil_is_on_after_the_import(run_python, monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    printed = run_python(
        "import sys, tfbuf; print(getattr(sys, '_is_gil_enabled', lambda: True)())"
    )
    assert printed.startswith("True\n")
    assert ("RuntimeWarning" in printed) == FREE_THREADED


def test_the_import_fails_if_the_gil_is_forced_off(run_python, monkeypatch):
    if FREE_THREADED:
        monkeypatch.setenv("PYTHON_GIL", "0")
    pretend = "" if FREE_THREADED else "import sys; sys._is_gil_enabled = lambda: False"
    printed = run_python(f"{pretend}\ntry: import tfbuf\nexcept ImportError as error: print(error)")
    assert "tfbuf needs the GIL" in printed
