"""A stage of the build prints one line, and its tools' output only if it fails."""

from tests.support.native import ROOT

BUILD = """
import os, subprocess, sys
root, verbose, status = sys.argv[1:]
sys.path.insert(0, root)
os.environ["TFBUF_BUILD_VERBOSE"] = verbose
from build_commands.progress import stage
try:
    with stage("Compiling"):
        print("from Python", flush=True)
        command = f"seq 3000; echo from the compiler >&2; exit {status}"
        subprocess.run(command, shell=True, check=True)
except subprocess.CalledProcessError:
    print("failed", file=sys.stderr)
"""
EVERYTHING = ["Compiling", "from Python", *map(str, range(1, 3001)), "from the compiler"]


def test_success_is_one_line(run_python):
    assert run_python(BUILD, ROOT, "", "0") == "Compiling\n"


def test_failure_shows_everything(run_python):
    assert run_python(BUILD, ROOT, "", "1").splitlines() == [*EVERYTHING, "failed"]


def test_verbose_holds_nothing_back(run_python):
    assert run_python(BUILD, ROOT, "1", "0").splitlines() == EVERYTHING
