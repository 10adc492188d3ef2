"""The kernel tests again: for each CPU target, at one and several threads, and after a fork."""

import pytest

from tests.support.reruns import TARGETS, rerun

QUICK_TESTS = [
    "tests/core/kernels",
    "tests/core/base/test_cpu_target.py",
    "tests/core/tensor/test_copy.py",
    f"--ignore={__file__}",
    "-m",
    "not peers",
]


@pytest.mark.parametrize("target", TARGETS)
def test_one_thread(target):
    rerun(*QUICK_TESTS, target=target, threads=1)


@pytest.mark.parametrize("target", TARGETS)
def test_several_threads_after_fork(target):
    rerun(*QUICK_TESTS, target=target, threads=3, fork=True)


@pytest.mark.peers
def test_lesser_targets_agree_with_tensorflow():
    for target in TARGETS[:-1]:
        rerun("tests/core/kernels/test_differential.py", target=target, threads=1)


def test_a_failure_in_the_child_is_reported(tmp_path):
    planted = tmp_path / "test_planted.py"
    planted.write_text("def test_planted():\n    assert False\n")
    with pytest.raises(pytest.fail.Exception, match="1 failed"):
        rerun(planted, target="baseline", threads=2, fork=True)
