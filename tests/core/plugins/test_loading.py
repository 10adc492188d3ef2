"""Loading plugins, into Python and into C programs."""

import subprocess
import sys

import numpy as np
import pytest

import tfbuf
from tests.support import native

EXAMPLE = native.ROOT / "examples" / "plugin" / "soft_threshold.cc"
HEADER = '#include "tfbuf/c_api.h"\n'
ABORTS = HEADER + "__attribute__((constructor)) void start(void) { TF_Version(); abort(); }"
DEFINES = (
    HEADER
    + """void TF_InitKernel(void) {
      TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("%s");
      TF_OpDefinitionBuilderAddInput(op, "%s");
      TF_RegisterOpDefinition(op, NULL);
    }"""
)


def plugin(text, directory, flags=native.TFBUF_FLAGS):
    (directory / "plugin.c").write_text(text)
    return native.build(directory / "plugin.c", directory / "plugin.so", *flags)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return native.build(EXAMPLE, tmp_path_factory.mktemp("plugin") / "it.so", *native.TFBUF_FLAGS)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_example_runs_from_python(example, dtype):
    assert tfbuf.load_library(example) == ("SoftThreshold",)
    x = np.arange(-6, 6, dtype=dtype).reshape(3, 4).T
    result = tfbuf.execute("SoftThreshold", x, threshold=2.0)
    np.testing.assert_array_equal(result.numpy(), x - x.clip(-2, 2), strict=True)
    with pytest.raises(tfbuf.errors.InvalidArgumentError, match=r"SoftThreshold: .* negative"):
        tfbuf.execute("SoftThreshold", x, threshold=-1.0)


def test_the_drop_in_loads_its_own_plugins_alone(example, tmp_path):
    source = native.ROOT / "examples" / "c" / "eager.c"
    program = native.build(source, tmp_path / "eager", *native.DROP_IN_FLAGS)
    native.build(EXAMPLE, tmp_path / "own.so", *native.DROP_IN_FLAGS)
    for name in (tmp_path / "own.so", "own.so"):
        assert (
            native.run(program, name, "SoftThreshold", library_path=tmp_path) == "0 -0.5 1.5 2.5\n"
        )
    refused = subprocess.run([program, example, "SoftThreshold"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "tfbuf config --tensorflow --cflags --libs" in refused.stderr


def test_init_kernel_runs_once(tmp_path):
    path = plugin(DEFINES % ("FromInitKernel", "x: float"), tmp_path)
    assert [tfbuf.load_library(path) for _ in range(2)] == [("FromInitKernel",)] * 2


@pytest.mark.parametrize(
    ("text", "flags", "problem"),
    [
        (ABORTS, native.DROP_IN_FLAGS, "linked against TensorFlow"),
        (ABORTS, [f"-I{tfbuf.get_include()}"], "not linked against"),
        (HEADER + "const char* f(void) { return TF_Version(); }", native.TFBUF_FLAGS, "no op"),
    ],
    ids=["another runtime", "no runtime", "registers nothing"],
)
def test_a_plugin_for_another_runtime_is_told_the_flags(text, flags, problem, tmp_path):
    path = plugin(text, tmp_path, flags)
    for _ in range(2):
        with pytest.raises(
            tfbuf.errors.FailedPreconditionError, match=f"{problem}.*config --cflags"
        ):
            tfbuf.load_library(path)


def test_a_failure_that_the_plugin_ignores_reaches_the_caller(tmp_path):
    with pytest.raises(ValueError, match=r"plugin.so: Misspelt: expected a dtype.*flaot"):
        tfbuf.load_library(plugin(DEFINES % ("Misspelt", "x: flaot"), tmp_path))


@pytest.mark.parametrize("length", [0, 10, 100, 5000])
def test_a_file_cut_short_is_refused(example, length, tmp_path):
    (tmp_path / "cut.so").write_bytes(example.read_bytes()[:length])
    with pytest.raises(ValueError, match="not a whole"):
        tfbuf.load_library(tmp_path / "cut.so")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tfbuf.load_library(tmp_path / "absent.so")


@pytest.mark.peers
def test_the_example_runs_under_both_runtimes_in_one_process(example, tmp_path):
    real = native.tensorflow_dir()
    flags = [f"-I{real}/include", f"-L{real}", "-l:libtensorflow_framework.so.2"]
    theirs = native.build(EXAMPLE, tmp_path / "theirs.so", *flags)
    script = f"""
import tensorflow as tf, tfbuf
x = [1.0, -2.0, 3.0]
print(tf.load_op_library({str(theirs)!r}).soft_threshold(x).numpy().tolist())
tfbuf.load_library({str(example)!r})
print(tfbuf.execute("SoftThreshold", x).tolist())
"""
    assert native.run(sys.executable, "-c", script) == "[0.0, -0.5, 1.5]\n" * 2


COUNTER = (
    HEADER
    + """static TF_Tensor* total;
    static void compute(void* state, TF_OpKernelContext* context) {
      if (total == NULL) {
        total = TF_AllocateTensor(TF_DOUBLE, NULL, 0, sizeof(double));
        *(double*)TF_TensorData(total) = 0;
      }
      *(double*)TF_TensorData(total) += 1;
      TF_SetOutput(context, 0, total, NULL);
    }
    void TF_InitKernel(void) {
      TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Counter");
      TF_OpDefinitionBuilderAddOutput(op, "total: double");
      TF_RegisterOpDefinition(op, NULL);
      TF_RegisterKernelBuilder(
          "Counter", TF_NewKernelBuilder("Counter", "CPU", NULL, compute, NULL), NULL);
    }"""
)


def test_a_tape_snapshots_an_output_that_the_kernel_keeps(tmp_path, run_python):
    program = """
        import sys, tfbuf
        tfbuf.load_library(sys.argv[1])
        x = tfbuf.Variable(1.0)
        with tfbuf.GradientTape() as tape:
            y = x * tfbuf.execute("Counter")
        print(tfbuf.execute("Counter").item(), tape.gradient(y, x).item())
    """
    assert run_python(program, plugin(COUNTER, tmp_path)) == "2.0 1.0\n"
