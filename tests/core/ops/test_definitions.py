"""A native op that has TensorFlow's name has its inputs, outputs, attrs and defaults too."""

from ctypes import POINTER, Structure, Union, c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p

import pytest

from tests.support.reruns import LIBRARY
from tfbuf_ext.bindings.base.dtypes import all_dtypes

pytestmark = pytest.mark.peers

KINDS = [None, "string", "int", "float", "bool", "type", "shape", "tensor", None, "func"]
# The ops that compute leave out the quantized types, which tfbuf only stores and moves.
DTYPE_CODES = {dtype._code for dtype in all_dtypes() if dtype._kind != "quantized"}


# No public call describes an op in full, so these mirror core/ops/attr_value.h and core/ops/op.pxd.
class Payload(Union):
    _fields_ = (("integer", c_int64), ("real", c_double), ("ints", POINTER(c_int64)))


class AttrValue(Structure):
    _fields_ = (("kind", c_int), ("is_list", c_int), ("count", c_int64), ("payload", Payload))


class AttrDef(Structure):
    _fields_ = (
        ("name", c_char_p),
        *((name, c_int) for name in ["kind", "is_list", "inferred"]),
        ("minimum", c_int64),
        ("allowed_types", c_uint64),
        ("allowed_strings", AttrValue),
        ("default", AttrValue),
    )


class ArgDef(Structure):
    _fields_ = (
        ("name", c_char_p),
        *((name, c_int) for name in ["dtype", "type_attr", "number_attr", "type_list_attr"]),
    )


class OpDef(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kernel", c_void_p),
        ("variant", c_int),
        ("state", c_void_p),
        *((name, c_int) for name in ["input_count", "output_count", "attr_count"]),
        ("inputs", POINTER(ArgDef)),
        ("outputs", POINTER(ArgDef)),
        ("attrs", POINTER(AttrDef)),
    )


def native_ops():
    next_op = LIBRARY["tfbuf_next_op"]
    next_op.restype = POINTER(OpDef)
    op = None
    while op := next_op(op):
        yield op.contents


def our_default(attr):
    value = attr.default
    if not value.kind:
        return None
    if value.is_list:
        return value.payload.ints[: value.count] if value.count else []
    if KINDS[value.kind] == "string":
        return c_char_p(value.payload.integer).value
    return value.payload.real if KINDS[value.kind] == "float" else value.payload.integer


def our_definition(op):
    attrs = op.attrs[: op.attr_count]
    names = [*(attr.name.decode() for attr in attrs), ""]  # so that index -1 is no name

    def describe(arg):
        links = arg.type_attr, arg.number_attr, arg.type_list_attr
        return arg.name.decode(), arg.dtype, *(names[index] for index in links)

    definition = {
        "inputs": [describe(arg) for arg in op.inputs[: op.input_count]],
        "outputs": [describe(arg) for arg in op.outputs[: op.output_count]],
        "attrs": names[:-1],
    }
    for name, attr in zip(names, attrs, strict=False):
        kind = KINDS[attr.kind]
        definition[f"{name}: kind"] = f"list({kind})" if attr.is_list else kind
        definition[f"{name}: default"] = our_default(attr)
        if kind == "type":
            allowed = {code for code in DTYPE_CODES if attr.allowed_types >> code & 1}
            definition[f"{name}: dtypes"] = allowed
        if kind == "int" or attr.is_list:
            definition[f"{name}: minimum"] = max(attr.minimum, 0 if attr.is_list else -1)
    return definition


def their_definition(op):
    def describe(arg):
        return arg.name, arg.type, arg.type_attr, arg.number_attr, arg.type_list_attr

    definition = {
        "inputs": [describe(arg) for arg in op.input_arg],
        "outputs": [describe(arg) for arg in op.output_arg],
        "attrs": [attr.name for attr in op.attr],
    }
    for attr in op.attr:
        field = attr.default_value.WhichOneof("value")
        default = field and getattr(attr.default_value, field)
        is_list = attr.type.startswith("list")
        definition[f"{attr.name}: kind"] = attr.type
        definition[f"{attr.name}: default"] = list(default.i) if field == "list" else default
        if "type" in attr.type:
            allowed = attr.allowed_values.list.type or DTYPE_CODES
            definition[f"{attr.name}: dtypes"] = DTYPE_CODES.intersection(allowed)
        if attr.type == "int" or is_list:
            definition[f"{attr.name}: minimum"] = (
                attr.minimum if attr.has_minimum or is_list else -1
            )
    return definition


def test_definitions_agree_with_tensorflow():
    from tensorflow.python.framework import op_def_registry

    problems = []
    compared = set()
    for op in native_ops():
        name = op.name.decode()
        if (reference := op_def_registry.get(name)) is None:
            continue
        ours, theirs = our_definition(op), their_definition(reference)
        problems += [
            f"{name}, {key}: {ours.get(key)} is not {theirs.get(key)}"
            for key in ours | theirs
            if ours.get(key) != theirs.get(key)
        ]
        compared.add(name)
    assert {"AddV2", "StridedSlice"} <= compared
    assert not problems, "\n".join(problems)
