"""Older frameworks, through stand-ins. tests/release/on_oldest_peers.py runs the real ones."""

import sys
from types import SimpleNamespace

import pytest

import tfbuf
from tests.support.producers import CUDA, ROCM, device_producer
from tfbuf.interop.versions import supported_release


@pytest.mark.parametrize("call", [tfbuf.to, tfbuf.explain])
@pytest.mark.parametrize(
    ("target", "module", "version", "oldest"),
    [
        ("torch", "torch", "2.2.2+cpu", "2.3.0"),
        ("torch", "torch", "1.13.1", "2.3.0"),
        ("jax", "jax", "0.4.9", "0.4.35"),
        ("tensorflow", "tensorflow", "2.9.0-rc1", "2.18.0"),
        ("arrow", "pyarrow", "15.0.2", "16.0.0"),
    ],
)
def test_a_release_that_is_too_old(monkeypatch, call, target, module, version, oldest):
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(__version__=version))
    with pytest.raises(ImportError) as caught:
        call(tfbuf.ones(2, dtype="float32"), target)
    assert f"needs {module} {oldest} or later, but {version} is installed" in str(caught.value)


@pytest.mark.parametrize("version", ["2.3.0a0+git1", "2.3", "2.10.0", "0.0.0", "unknown", None])
def test_prereleases_and_builds_from_source_are_accepted(version):
    assert supported_release("torch", version) >= (2, 3, 0)


def test_an_ml_dtypes_that_lacks_the_dtype(run_python):
    run_python("""
        import ml_dtypes, pytest, tfbuf
        del ml_dtypes.float4_e2m1fn
        with pytest.raises(TypeError, match="install ml_dtypes 0.5 or later"):
            tfbuf.from_buffer(bytes(1), "float4_e2m1fn").numpy()
    """)


def older_torch_tensor(source, export, device=(1, 0)):
    """With the `__dlpack__` of torch 2.8 and earlier."""
    import torch

    class Older(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __dlpack__(self, stream=None):
            return export(self, stream)

        def __dlpack_device__(self):
            return device

        def detach(self):
            return super().detach().as_subclass(Older)

    return source.as_subclass(Older)


@pytest.mark.peers
@pytest.mark.parametrize("dtype", ["float32", "uint8", "float8_e5m2"])
def test_an_unversioned_torch_tensor_is_writable(dtype):
    import torch

    source = torch.ones(4).to(getattr(torch, dtype))
    with tfbuf.no_copy():
        tensor = tfbuf.asarray(older_torch_tensor(source, lambda x, _: torch.to_dlpack(x)))
        back = tfbuf.to(tensor, "torch")
    assert (tensor.dtype.name, tensor.readonly) == (dtype, False)
    assert (back.dtype, back.data_ptr()) == (source.dtype, source.data_ptr())


@pytest.mark.peers
@pytest.mark.parametrize(("kind", "default"), [(CUDA, 1), (ROCM, 0)])
def test_an_unversioned_torch_is_always_given_a_stream(kind, default):
    import torch

    memory, streams = device_producer(device=(kind, 0)), []

    def export(_, stream):
        streams.append(stream)
        return memory.__dlpack__()

    tensor = tfbuf.asarray(older_torch_tensor(torch.ones(2, 3), export, (kind, 0)))
    for stream in (0x7000, None, -1):
        tensor.__dlpack__(stream=stream)
    assert streams == [default, 0x7000, default]


@pytest.mark.peers
def test_an_array_of_a_release_that_is_too_old(monkeypatch):
    import torch

    source = older_torch_tensor(torch.ones(2), lambda x, _: torch.to_dlpack(x))
    monkeypatch.setattr(torch, "__version__", "2.1.0")
    with pytest.raises(ImportError, match=r"needs torch 2\.3\.0 or later"):
        tfbuf.asarray(source)
