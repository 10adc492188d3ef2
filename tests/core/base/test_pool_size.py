"""How many threads the pool has, and where they run. Each test has a process of its own."""

import ctypes
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tfbuf
from tests.support.native import library_dir, without_asan

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="there is only one CPU to run on")

HELPERS = """
import os, pathlib, sys, threading, time

def workers():
    found = []
    for task in pathlib.Path("/proc/self/task").iterdir():
        try:
            if (task / "comm").read_text() == "tfbuf\\n":
                found.append(int(task.name))
        except OSError:  # it has just ended
            pass
    return found

def workers_after_an_op():
    assert tfbuf.sum(tfbuf.ones(1 << 21)).item() == 1 << 21
    return workers()
"""


def output_of(script, **settings):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "GOMP_", "KMP_")) and name != "TFBUF_NUM_THREADS"
    }
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", HELPERS + textwrap.dedent(script)],
        env=inherited | {"OPENBLAS_NUM_THREADS": "1"} | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@without_asan("its allocator can be left locked in a forked child")
def test_the_environment_sets_the_default():
    """On one CPU, so that 1 shows a setting to be ignored. Each child reads them afresh."""
    expected = {"3": 3, " 3 ": 3, "+3": 3, "4,2": 4, " 5 , 1": 5, "1000": 256, "9" * 30: 256}
    expected |= dict.fromkeys(["1", "", " ", "0", "-2", "many", "4x", "2.5", ",4", "3 4"], 1)
    script = f"""
        import tfbuf
        os.sched_setaffinity(0, [{CPUS[0]}])

        def count_with(**settings):
            if os.fork() == 0:
                os.environ.update(settings)
                os._exit(tfbuf.get_num_threads() - 1)
            return os.waitstatus_to_exitcode(os.wait()[1]) + 1

        print({{text: count_with(OMP_NUM_THREADS=text) for text in {list(expected)}}})
        assert count_with(TFBUF_NUM_THREADS="2", OMP_NUM_THREADS="3") == 2
        assert count_with(TFBUF_NUM_THREADS="junk", OMP_NUM_THREADS="3") == 3
    """
    assert output_of(script) == str(expected)


def test_the_pool_grows_and_shrinks():
    script = """
        import tfbuf
        assert len(workers_after_an_op()) == 2
        for count in (5, 2, 1, 4):
            tfbuf.set_num_threads(count)
            assert tfbuf.get_num_threads() == count
            # Ops keep coming, so no worker ends for want of work.
            while len(workers_after_an_op()) != count - 1:
                pass
    """
    output_of(script, OMP_NUM_THREADS="3")


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (-1, ValueError), (2.0, TypeError), (None, TypeError), (True, TypeError)],
)
def test_a_bad_count_changes_nothing(count, error):
    before = tfbuf.get_num_threads()
    with pytest.raises(error, match="set_num_threads: count must be"):
        tfbuf.set_num_threads(count)
    assert tfbuf.get_num_threads() == before


def test_any_positive_integer_is_a_count():
    before = tfbuf.get_num_threads()
    try:
        for count, expected in [(np.int8(3), 3), (257, 256), (10**30, 256)]:
            tfbuf.set_num_threads(count)
            assert tfbuf.get_num_threads() == expected
    finally:
        tfbuf.set_num_threads(before)


@without_asan("its allocator can be left locked in a forked child")
def test_setting_and_forking_while_other_threads_run_ops():
    script = """
        import numpy as np, tfbuf
        x = tfbuf.asarray(np.random.default_rng(0).standard_normal((500, 400), np.float32))
        chain = tfbuf.function(lambda x: tfbuf.exp(x) * x + 1)

        def results():
            tensors = [x.sum(), x.sum(axis=0), tfbuf.execute("MatMul", x.T, x), chain(x)]
            return [tensor.numpy().tobytes() for tensor in tensors]

        tfbuf.set_num_threads(1)
        expected, verdicts, done = results(), [], threading.Event()

        def keep_busy():
            while not done.is_set():
                verdicts.append(results() == expected)

        callers = [threading.Thread(target=keep_busy) for _ in range(2)]
        for caller in callers:
            caller.start()
        for count in [7, 1, 3, 2] * 3:
            tfbuf.set_num_threads(count)
            verdicts.append(results() == expected)
            if os.fork() == 0:
                os._exit(len(workers_after_an_op()) + 1)
            verdicts.append(os.waitstatus_to_exitcode(os.wait()[1]) == count)
        done.set()
        for caller in callers:
            caller.join()
        print(set(verdicts))
    """
    assert output_of(script) == "{True}"


@pytest.mark.parametrize("imports", ["tfbuf, threadpoolctl", "threadpoolctl, tfbuf"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    script = f"""
        import {imports}
        (ours,) = [info for info in threadpoolctl.threadpool_info() if info["user_api"] == "tfbuf"]
        assert (ours["num_threads"], ours["version"]) == (3, tfbuf.__version__)
        with threadpoolctl.threadpool_limits(1):
            assert workers_after_an_op() == []
        with threadpoolctl.threadpool_limits(2, user_api="tfbuf"):
            assert len(workers_after_an_op()) == 1
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            assert len(workers_after_an_op()) == 2
        assert threadpoolctl.__loader__ is threadpoolctl.__spec__.loader
        print(type(threadpoolctl.__loader__).__name__)
    """
    assert output_of(script, OMP_NUM_THREADS="3") == "SourceFileLoader"


def test_threadpoolctl_is_neither_imported_nor_needed():
    script = """
        import importlib.util, tfbuf
        assert importlib.util.find_spec("threadpoolctl").origin.endswith(".py")
        assert "threadpoolctl" not in sys.modules
        sys.path.clear()
        try:
            import threadpoolctl
        except ModuleNotFoundError as error:
            print(error.name)
    """
    assert output_of(script) == "threadpoolctl"


GCC_OPENMP = "import ctypes; ctypes.CDLL('libgomp.so.1')"
BINDERS = [GCC_OPENMP, pytest.param("import torch", marks=pytest.mark.peers)]


@needs_two_cpus
@pytest.mark.parametrize("binder", BINDERS)
def test_workers_leave_the_core_that_openmp_binds_the_caller_to(binder):
    script = f"""
        os.sched_setaffinity(0, {CPUS[:2]})
        {binder}
        import tfbuf
        assert os.sched_getaffinity(0) == {{{CPUS[0]}}}
        print([sorted(os.sched_getaffinity(worker)) for worker in workers_after_an_op()])
        assert os.sched_getaffinity(0) == {{{CPUS[0]}}}
    """
    assert output_of(script, OMP_PROC_BIND="true") == str([CPUS[:2]])


@needs_two_cpus
def test_openmp_may_bind_the_caller_after_the_pool_has_started():
    script = f"""
        os.sched_setaffinity(0, {CPUS[:2]})
        import tfbuf
        tfbuf.set_num_threads(2)
        workers_after_an_op()
        {GCC_OPENMP}
        assert len(os.sched_getaffinity(0)) == 1
        tfbuf.set_num_threads(3)
        print([sorted(os.sched_getaffinity(worker)) for worker in workers_after_an_op()])
    """
    assert output_of(script, OMP_PLACES="threads") == str([CPUS[:2]] * 2)


@needs_two_cpus
def test_taskset_holds_though_openmp_binds():
    script = f"""
        os.sched_setaffinity(0, [{CPUS[1]}])
        {GCC_OPENMP}
        import tfbuf
        assert tfbuf.get_num_threads() == 1
        tfbuf.set_num_threads(2)
        print([sorted(os.sched_getaffinity(worker)) for worker in workers_after_an_op()])
    """
    assert output_of(script, OMP_PROC_BIND="true") == str([[CPUS[1]]])


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


V2 = ("/", "v2", "cgroup2 cgroup2 rw,nsdelegate")
V1 = ("/", "v1", "cgroup cgroup rw,cpu,cpuacct")
CPUSET = ("/", "set", "cgroup cgroup rw,cpuset")
DOCKER = ("/docker/abc", "v1", V1[2])
# Stand-ins for Linux's files: the process's groups, the mounts, the groups' files, and the quota.
GROUPS = {
    "a container": ("0::/", [V2], {"v2/cpu.max": "200000 100000"}, 2),
    "rounded up": ("0::/", [V2], {"v2/cpu.max": "250000 100000"}, 3),
    "under one CPU": ("0::/", [V2], {"v2/cpu.max": "1000 100000"}, 1),
    "no limit": ("0::/", [V2], {"v2/cpu.max": "max 100000"}, 0),
    "a tighter ancestor": (
        "0::/a/b/c",
        [V2],
        {"v2/a/cpu.max": "3 1", "v2/a/b/cpu.max": "max 1", "v2/a/b/c/cpu.max": "8 1"},
        3,
    ),
    "a tighter child": ("0::/a:b", [V2], {"v2/cpu.max": "8 1", "v2/a:b/cpu.max": "2 1"}, 2),
    "another group": ("0::/a", [V2], {"v2/b/cpu.max": "1 1", "cpu.max": "1 1"}, 0),
    "outside the namespace": ("0::/../a", [V2], {"v2/cpu.max": "1 1"}, 0),
    "a space": ("0::/", [("/", "v\\0402", V2[2])], {"v 2/cpu.max": "2 1"}, 2),
    "version 1": ("3:cpu,cpuacct:/", [V1], version_1("v1", 150_000), 2),
    "version 1, no limit": ("3:cpu,cpuacct:/", [V1], version_1("v1", -1), 0),
    "both versions, nested": (
        "4:cpuset:/b\n3:cpuacct,cpu:/a/b\n0::/",
        [CPUSET, V1, V2],
        version_1("v1/a", 400_000)
        | version_1("v1/a/b", -1)
        | version_1("v1/b", 1)
        | version_1("set/a", 1),
        4,
    ),
    "a mounted subgroup": ("1:cpu:/docker/abc/job", [DOCKER], version_1("v1/job", 200_000), 2),
    "a like-named subgroup": ("1:cpu:/docker/abcd", [DOCKER], version_1("v1", 200_000), 0),
    "no period": ("0::/", [V2], {"v2/cpu.max": "5 0"}, 0),
    "junk": ("\nx\n0::/", [("", "", ""), V2], {"v2/cpu.max": ""}, 0),
    "a long path": ("0::/" + "a" * 5000, [V2], {}, 0),
}


@pytest.mark.parametrize("case", GROUPS)
def test_the_quota_of_control_groups(tmp_path, case):
    groups, mounts, files, expected = GROUPS[case]
    lines = [
        f"36 27 0:32 {root} {tmp_path}/{folder} rw shared:9 - {rest}"
        for root, folder, rest in mounts
    ]
    for name, text in {**files, "cgroup": groups, "mountinfo": "\n".join(lines)}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    cpu_quota = ctypes.CDLL(library_dir() / "libtfbuf.so").tfbuf_cpu_quota
    cpu_quota.restype = ctypes.c_int64
    assert cpu_quota(bytes(tmp_path / "cgroup"), bytes(tmp_path / "mountinfo")) == expected
    assert cpu_quota(bytes(tmp_path / "cgroup"), bytes(tmp_path / "missing")) == 0
