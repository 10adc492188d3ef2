"""Plugins that need each other, are refused, or load during a fork, and their kernels in Python."""

import shutil

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tfbuf import errors

PRELUDE = """
#include <unistd.h>
#include "tfbuf/c_api.h"

/* The kernel gives its `table` plus the number of its earlier calls. */
static void* create(TF_OpKernelConstruction* attrs) {
  TF_Tensor* table;
  TF_OpKernelConstruction_GetAttrTensor(attrs, "table", &table, NULL);
  return table;
}
static void count(void* table, TF_OpKernelContext* call) {
  TF_Tensor* y = TF_AllocateOutput(call, 0, TF_DOUBLE, NULL, 0, 8, NULL);
  *(double*)TF_TensorData(y) = (*(double*)TF_TensorData(table))++;
  TF_DeleteTensor(y);
}
static void destroy(void* table) { TF_DeleteTensor(table); }

static void define_op(const char* name, const char* output) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddOutput(op, output);
  TF_OpDefinitionBuilderAddAttr(op, "table: tensor");
  TF_OpDefinitionBuilderSetIsStateful(op, true);
  TF_RegisterOpDefinition(op, NULL);
}
static void define(const char* name, const char* output) {
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", create, count, destroy), NULL);
  define_op(name, output);
}
"""
# Plugins stay for good, so each test has a process of its own.
SCRIPT = """
import os, sys, numpy as np, tfbuf

def attempt(action, *args, **attrs):
    try:
        return action(*args, **attrs)
    except tfbuf.errors.Error as error:
        return type(error).__name__

def load(path):
    return attempt(tfbuf.load_library, path)

def run(name):
    return attempt(lambda: tfbuf.execute(name, table=np.array(7.0)).item())
"""
ENTRIES = {
    "TF_InitKernel": "void TF_InitKernel(void)",
    "constructor": "__attribute__((constructor)) static void start(void)",
}


def build(path, text, *flags):
    path.with_suffix(".c").write_text(text)
    return native.build(path.with_suffix(".c"), path, *flags, *native.TFBUF_FLAGS)


def plugin(path, entry, body, *flags):
    return build(path, f"{PRELUDE}{ENTRIES[entry]} {{ {body} }}", *flags)


@pytest.mark.parametrize(
    ("entry", "flags", "replace"),
    [
        ("TF_InitKernel", [], "os.replace"),
        ("constructor", [], "shutil.copyfile"),
        ("constructor", ["-Wl,-z,nodelete"], "os.replace"),
    ],
)
def test_a_refused_plugin_leaves_nothing_and_can_be_corrected(
    entry, flags, replace, tmp_path, run_python
):
    body = 'define("Sound", "y: double"); define("Other", "y: %s");'
    wrong = plugin(tmp_path / "wrong.so", entry, body % "doubel", *flags)
    right = plugin(tmp_path / "right.so", entry, body % "double", *flags)
    program = f"""{SCRIPT}
import shutil
wrong, right = sys.argv[1:]
print(load(wrong), load(wrong), run("Sound"))
{replace}(right, wrong)
print(load(wrong), load(wrong), run("Sound"), run("Other"))
"""
    assert run_python(program, wrong, right).splitlines() == [
        "InvalidArgumentError InvalidArgumentError NotFoundError",
        "('Sound', 'Other') ('Sound', 'Other') 7.0 7.0",
    ]


def test_a_refused_plugin_that_is_still_in_use_stays_in_memory(tmp_path, run_python):
    text = PRELUDE + """
    static void listen(const char* text) { write(1, "heard\\n", 6); }
    void TF_InitKernel(void) { TF_RegisterLogListener(listen); define("Bad", "y"); }
    """  # fmt: skip
    warns = """
      TFE_ContextOptions* options = TFE_NewContextOptions();
      TFE_Context* context = TFE_NewContext(options, NULL);
      define("Own", "y: double");
      TFE_Op* op = TFE_NewOp(context, "Own", NULL);
      TFE_OpSetAttrInt(op, "unknown", 1);
      TFE_DeleteOp(op);
      TFE_DeleteContext(context);
      TFE_DeleteContextOptions(options);
    """
    paths = build(tmp_path / "a.so", text), plugin(tmp_path / "b.so", "TF_InitKernel", warns)
    output = run_python(SCRIPT + "print(*map(load, sys.argv[1:]))", *paths)
    assert output == "heard\nInvalidArgumentError ('Own',)\n"


@pytest.mark.parametrize(
    ("rest", "outcome"), [("", "()"), ('define("Bad", "y");', "InvalidArgumentError")]
)
def test_a_plugin_that_registers_on_another_thread_stays(rest, outcome, tmp_path, run_python):
    text = f"""{PRELUDE}
    #include <pthread.h>
    static void* helper(void* unused) {{ define("Threaded", "y: double"); return NULL; }}
    void TF_InitKernel(void) {{
      pthread_t thread;
      pthread_create(&thread, NULL, helper, NULL);
      pthread_join(thread, NULL);
      usleep(10000); /* until the system has forgotten the thread */
      {rest}
    }}
    """
    path = build(tmp_path / "threaded.so", text, "-D_DEFAULT_SOURCE")
    program = SCRIPT + 'print(load(sys.argv[1]), run("Threaded"))'
    assert run_python(program, path) == f"{outcome} 7.0\n"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    text = PRELUDE + """
    void define_counter(const char* name) { define(name, "y: double"); }
    void TF_InitKernel(void) { define_counter("Base"); }
    """  # fmt: skip
    return build(tmp_path_factory.mktemp("base") / "libbase.so", text)


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_plugin_can_reach_the_runtime_through_another(entry, base, tmp_path, run_python):
    copy = shutil.copy(base, tmp_path)
    text = f'void define_counter(const char*); {ENTRIES[entry]} {{ define_counter("Top"); }}'
    flags = ["-Wl,--as-needed,-rpath,/nowhere:$ORIGIN", f"-L{tmp_path}", "-lbase"]
    top = build(tmp_path / "top.so", text, *flags)
    program = SCRIPT + 'print(load(sys.argv[1]), run("Base"), load(sys.argv[2]), run("Base"))'
    assert run_python(program, top, copy) == "('Top',) NotFoundError ('Base',) 7.0\n"


@pytest.mark.parametrize(
    ("entry", "again"), [("TF_InitKernel", "('Slow',)"), ("constructor", "FailedPrecondition")]
)
def test_a_child_forked_during_a_load_can_load_plugins(entry, again, base, tmp_path, run_python):
    body = 'char byte = 0; define("Slow", "y: double"); write(98, &byte, 1); read(99, &byte, 1);'
    slow = plugin(tmp_path / "slow.so", entry, body)
    program = f"""{SCRIPT}
import signal, threading, warnings
warnings.simplefilter("ignore")
load("/warm/up.so"), run("WarmUp")
(begun, tell), (wait, resume) = os.pipe(), os.pipe()
os.dup2(tell, 98), os.dup2(wait, 99)
loader = threading.Thread(target=load, args=[sys.argv[1]])
loader.start()
os.read(begun, 1)
if os.fork() == 0:
    signal.alarm(30)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 99)
    print(run("Slow"), load(sys.argv[2]), load(sys.argv[1]), flush=True)
    os._exit(0)
os.wait()
os.write(resume, b"x")
loader.join()
print(run("Slow"))
"""
    child, parent = run_python(program, slow, base).splitlines()
    assert child.startswith(f"NotFoundError ('Base',) {again}")
    assert parent == "7.0"


def test_stateful_kernels_from_python(base, run_python):
    program = f"""{SCRIPT}
load(sys.argv[1])
table = np.array(10.0)
count = lambda: tfbuf.execute("Base", table=table)
print(count().item(), count().item())
table[...] = 20  # another attr, in the same memory
print(count().item())
table[...] = 10
print(count().item())

traced = tfbuf.function(lambda: [tfbuf.execute("Base", table=np.array(0.0)) for _ in range(2)])
first, second = ([y.item() for y in traced()] for _ in range(2))
print(np.diff(first + second))  # as eagerly, one kernel
loaded = tfbuf.load_function(traced.trace().export("counts"))
print([[y.item() for y in loaded()] for _ in range(2)])  # as in TensorFlow, one for each node
"""
    assert run_python(program, base).splitlines() == [
        "10.0 11.0",
        "20.0",
        "12.0",
        "[1. 1. 1.]",
        "[[0.0, 0.0], [1.0, 1.0]]",
    ]


def test_a_kernel_that_sets_no_output_raises(tmp_path):
    text = PRELUDE + """
    static void idle(void* kernel, TF_OpKernelContext* call) {}
    void TF_InitKernel(void) {
      TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Idle");
      TF_OpDefinitionBuilderAddOutput(op, "y: double");
      TF_RegisterOpDefinition(op, NULL);
      TF_RegisterKernelBuilder("Idle", TF_NewKernelBuilder("Idle", "CPU", NULL, idle, NULL), NULL);
    }
    """  # fmt: skip
    tfbuf.load_library(build(tmp_path / "idle.so", text))

    def joined(x):
        return tfbuf.concat([tfbuf.execute("Idle")[...], x])

    for call in joined, tfbuf.function(joined):
        with pytest.raises(errors.InternalError, match="Idle: the kernel did not set output 0"):
            call(np.ones(3))
