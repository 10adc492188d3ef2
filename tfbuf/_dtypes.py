"""The dtypes, by name."""

import builtins

from tfbuf_ext.bindings.base.dtypes import DType, as_dtype

__all__ = [
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "float4_e2m1fn",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float16",
    "float32",
    "float64",
    "int2",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "qint8",
    "qint16",
    "qint32",
    "quint8",
    "quint16",
    "string",
    "uint2",
    "uint4",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = as_dtype("bool")
int8 = as_dtype("int8")
int16 = as_dtype("int16")
int32 = as_dtype("int32")
int64 = as_dtype("int64")
uint8 = as_dtype("uint8")
uint16 = as_dtype("uint16")
uint32 = as_dtype("uint32")
uint64 = as_dtype("uint64")
float16 = as_dtype("float16")
bfloat16 = as_dtype("bfloat16")
float32 = as_dtype("float32")
float64 = as_dtype("float64")
complex64 = as_dtype("complex64")
complex128 = as_dtype("complex128")
string = as_dtype("string")
float8_e5m2 = as_dtype("float8_e5m2")
float8_e4m3fn = as_dtype("float8_e4m3fn")
float8_e4m3fnuz = as_dtype("float8_e4m3fnuz")
float8_e4m3b11fnuz = as_dtype("float8_e4m3b11fnuz")
float8_e5m2fnuz = as_dtype("float8_e5m2fnuz")
float4_e2m1fn = as_dtype("float4_e2m1fn")
int2 = as_dtype("int2")
int4 = as_dtype("int4")
uint2 = as_dtype("uint2")
uint4 = as_dtype("uint4")
qint8 = as_dtype("qint8")
qint16 = as_dtype("qint16")
qint32 = as_dtype("qint32")
quint8 = as_dtype("quint8")
quint16 = as_dtype("quint16")

_KIND_RANKS = {"bool": 0, "int": 1, "uint": 1, "quantized": 1, "float": 2, "complex": 3}


def keeps_kind(source: DType, target: DType) -> builtins.bool:
    """Whether a conversion at most rounds or narrows, and drops no fraction or imaginary part."""
    return _KIND_RANKS.get(source._kind, 4) <= _KIND_RANKS.get(target._kind, -1)
