"""Reports are saved atomically and print safely, and a profile always ends."""

import json
import os
import sys

import pytest

import tfbuf
from tfbuf.cli import main

NAME = "a\x1b[2J\r\u202eb"


@pytest.fixture(scope="module")
def sweep():
    return tfbuf.timing.compare({NAME: lambda size: int}, sizes=[1, 2], seconds=0.001)


@pytest.fixture(scope="module")
def profile():
    with tfbuf.profile() as profile:
        exec(compile("tfbuf.ones((2, 3)).T.compact()", NAME, "exec"))
    return profile


@pytest.fixture(params=["timings.json", "trace.json", "plot.svg"])
def report(request, sweep, profile, tmp_path):
    """A way to save one, and a path for it."""
    savers = {"timings": sweep.save, "trace": profile.export_chrome_trace, "plot": sweep.plot}
    return savers[request.param.partition(".")[0]], tmp_path / request.param


def test_a_failed_save_leaves_the_old_report(report, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    save, path = report
    path.write_text("old")
    with monkeypatch.context() as patch, pytest.raises(tfbuf.errors.ResourceExhaustedError):
        patch.setattr(os, "fsync", fail)
        save(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])
    save(path)
    assert path.read_text()[0] in "{<"


@pytest.mark.parametrize("name", ["\ud800.svg", "a\0.svg", "", "absent/a.svg", 3])
def test_a_bad_path(report, name):
    with pytest.raises(tfbuf.errors.Error):
        report[0](name)


def test_a_report_can_go_to_a_stream(profile, capfd):
    print("first", flush=True)
    profile.export_chrome_trace("/dev/stdout")
    first, trace = capfd.readouterr().out.splitlines()
    assert first == "first" and json.loads(trace)["traceEvents"]


def test_names_are_escaped(sweep, profile, capsys):
    with pytest.raises(SystemExit):
        main(["inspect", "file", NAME])
    for text in (
        str(sweep),
        str(sweep[1]),
        sweep._repr_html_(),
        str(profile),
        capsys.readouterr().err,
    ):
        assert r"a\x1b[2J\r\u202eb" in text


def test_no_python_code_runs_as_a_profile_begins_or_ends():
    """Ctrl-C is raised only in Python code, and there it could leave the profile on for good."""
    frames = []
    profile = tfbuf.profile()
    previous = sys.getprofile()
    sys.setprofile(lambda frame, event, argument: event == "call" and frames.append(frame.f_code))
    with profile:
        pass
    sys.setprofile(previous)
    assert frames == []


def test_a_profile_that_is_dropped_stops_recording(run_python):
    program = """
        import ctypes, tfbuf
        from tests.support.native import load_library
        observer = ctypes.c_void_p.in_dll(load_library(), "tfbuf_current_observer")
        profile = tfbuf.profile().__enter__()
        assert observer.value
        del profile
        assert not observer.value
    """
    run_python(program)


@pytest.mark.parametrize(
    "options", [{"rounds": 10**400}, {"seconds": 10**400}, {"sizes": 3}, {"sizes": [[1]]}]
)
def test_absurd_options(options):
    with pytest.raises(tfbuf.errors.InvalidArgumentError):
        tfbuf.timing.compare({"a": lambda *size: int}, **options)


def test_ctrl_c_while_a_copy_is_noted_is_not_lost(run_python):
    program = """
        import signal, time, tfbuf, tfbuf_ext.bindings.base.events

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

        def interrupt():
            raise KeyboardInterrupt

        tfbuf_ext.bindings.base.events.user_line = interrupt
        try:
            with tfbuf.profile():
                tfbuf.ones((2, 3)).T.compact()
                time.sleep(0.01)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(program) == "interrupted\n"
