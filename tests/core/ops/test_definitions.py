"""A native op that has TensorFlow's name has its inputs, outputs, attrs and defaults too.

No public call describes an op in full. So these tests write functions of one node from
TensorFlow's own definition, and see which of them tfbuf loads.
"""

import ctypes

import pytest

import tfbuf
from tests.support.native import load_library
from tfbuf_ext.bindings.base.dtypes import all_dtypes
from tfbuf_ext.bindings.ops.dispatch import get_op, op_names

pytestmark = pytest.mark.peers

NATIVE_OPS = [name for name in op_names() if get_op(name).forward is None]
DTYPES = {dtype.code: dtype for dtype in all_dtypes()}
# The ops that compute leave out the quantized types, which tfbuf only stores and moves.
DTYPE_CODES = {code for code, dtype in DTYPES.items() if dtype._kind != "quantized"}
KINDS = ["string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func"]


@pytest.fixture(scope="module")
def definitions():
    from tensorflow.python.framework import op_def_registry

    found = [op for name in NATIVE_OPS if (op := op_def_registry.get(name))]
    assert {"AddV2", "StridedSlice"} <= {op.name for op in found}
    # These load only beside the functions that they name, as in tests/core/graph.
    return [op for op in found if all(attr.type != "func" for attr in op.attr)]


def allowed_dtypes(attr):
    return DTYPE_CODES.intersection(attr.allowed_values.list.type or DTYPE_CODES)


def least_value(attr):
    """A valid AttrValue, as small as the definition allows."""
    from tensorflow.core.framework.attr_value_pb2 import AttrValue

    if attr.type == "type":
        return AttrValue(type=min(allowed_dtypes(attr)))
    if attr.type == "list(type)":
        return AttrValue(list={"type": [min(allowed_dtypes(attr))] * attr.minimum})
    if attr.type == "int":
        return AttrValue(i=attr.minimum)
    if attr.type == "tensor":
        return AttrValue(tensor={"dtype": 1})
    if attr.type == "shape":
        return AttrValue(shape={})
    return attr.default_value


def required_attrs(op):
    """Those with no default, and the dtypes, which the inputs and outputs follow from."""
    attrs = {}
    for attr in op.attr:
        if not attr.HasField("default_value"):
            attrs[attr.name] = least_value(attr)
        elif "type" in attr.type:
            attrs[attr.name] = attr.default_value
    return attrs


def dtypes_of(arg, attrs):
    if arg.type_list_attr:
        return list(attrs[arg.type_list_attr].list.type)
    count = attrs[arg.number_attr].i if arg.number_attr else 1
    return [arg.type or attrs[arg.type_attr].type] * count


def refusal(op, attrs):
    """Why tfbuf refuses a function that returns each output of the op, by its name and dtype."""
    from tensorflow.core.framework.function_pb2 import FunctionDef

    function = FunctionDef(signature={"name": "f"})
    node = function.node_def.add(name="node", op=op.name, attr=attrs)
    if op.name == "Const" and attrs["dtype"].type:
        node.attr["value"].tensor.dtype = attrs["dtype"].type
    function.signature.control_output.append("node")  # or one with no outputs would be pruned
    function.control_ret["node"] = "node"
    for arg in op.input_arg:
        for dtype in dtypes_of(arg, attrs):
            node.input.append(f"x{len(node.input)}")
            function.signature.input_arg.add(name=node.input[-1], type=dtype)
    for arg in op.output_arg:
        for index, dtype in enumerate(dtypes_of(arg, attrs)):
            result = function.signature.output_arg.add(name=f"y{len(function.ret)}", type=dtype)
            function.ret[result.name] = f"node:{arg.name}:{index}"
    try:
        tfbuf.load_function(function.SerializeToString())
    except tfbuf.errors.Error as error:
        return str(error)
    return None


def test_inputs(definitions):
    for op in definitions:
        theirs = [
            (
                arg.name,
                DTYPES[arg.type] if arg.type else arg.type_attr or None,
                arg.number_attr or None,
                bool(arg.number_attr or arg.type_list_attr),
            )
            for arg in op.input_arg
        ]
        assert get_op(op.name).describe_inputs() == theirs, op.name


def test_outputs_and_required_attrs(definitions):
    assert {op.name: why for op in definitions if (why := refusal(op, required_attrs(op)))} == {}


def test_the_check_notices_another_output(definitions):
    for change in [{"name": "other"}, {"type": 9}]:
        original = next(op for op in definitions if op.name == "AddV2")
        op = type(original).FromString(original.SerializeToString())
        op.output_arg[0].MergeFrom(type(op).ArgDef(**change))
        assert refusal(op, required_attrs(op))


def test_allowed_dtypes(definitions):
    for op in definitions:
        for attr in op.attr:
            if "type" not in attr.type:
                continue
            accepted = set()
            for code in DTYPE_CODES:
                value = least_value(attr)
                if attr.type == "type":
                    value.type = code
                else:
                    value.list.type[:] = [code] * max(attr.minimum, 1)
                if not refusal(op, required_attrs(op) | {attr.name: value}):
                    accepted.add(code)
            assert accepted == allowed_dtypes(attr), (op.name, attr.name)


def test_minimums(definitions):
    for op in definitions:
        for attr in op.attr:
            value = least_value(attr)
            if attr.type == "int":
                value.i = attr.minimum - 1 if attr.has_minimum else -1
            elif attr.type == "list(type)" and attr.minimum:
                del value.list.type[-1]
            else:
                continue
            why = refusal(op, required_attrs(op) | {attr.name: value})
            assert bool(why) == attr.has_minimum, (op.name, attr.name, why)


def plain_value(value):
    field = value.WhichOneof("value")
    if field == "list":
        return [*value.list.i, *(DTYPES[code] for code in value.list.type)]
    if field == "shape":
        return ()
    if field == "tensor":
        return tfbuf.io.from_proto(value.tensor)
    return DTYPES[value.type] if field == "type" else getattr(value, field)


def inferred_attrs(op):
    links = [(arg.type_attr, arg.number_attr, arg.type_list_attr) for arg in op.input_arg]
    return {name for names in links for name in names}


def test_attr_names_and_defaults(definitions):
    for op in definitions:
        attrs = required_attrs(op)
        codes = [code for arg in op.input_arg for code in dtypes_of(arg, attrs)]
        inputs = tuple(tfbuf.zeros((), dtype=DTYPES[code]) for code in codes)
        given = {
            attr.name: plain_value(attrs[attr.name])
            for attr in op.attr
            if not attr.HasField("default_value")
        }
        ours = get_op(op.name).all_attrs(inputs, given)
        assert list(ours) == [attr.name for attr in op.attr], op.name
        for attr in op.attr:
            if attr.HasField("default_value"):
                assert ours[attr.name] == plain_value(attr.default_value), (op.name, attr.name)
            elif attr.name not in inferred_attrs(op):
                without = {name: value for name, value in given.items() if name != attr.name}
                with pytest.raises(tfbuf.errors.Error, match=f"attr {attr.name} is required"):
                    get_op(op.name).all_attrs(inputs, without)


def test_attr_kinds(definitions):
    library = load_library()
    for name in ("TF_NewStatus", "TFE_NewContextOptions", "TFE_NewContext"):
        getattr(library, name).restype = ctypes.c_void_p
    status = ctypes.c_void_p(library.TF_NewStatus())
    options = ctypes.c_void_p(library.TFE_NewContextOptions())
    context = ctypes.c_void_p(library.TFE_NewContext(options, status))
    is_list = ctypes.c_ubyte()
    for op in definitions:
        for attr in op.attr:
            names = op.name.encode(), attr.name.encode()
            kind = library.TFE_OpNameGetAttrType(context, *names, ctypes.byref(is_list), status)
            assert library.TF_GetCode(status) == 0, names
            assert (f"list({KINDS[kind]})" if is_list else KINDS[kind]) == attr.type, names
    library.TFE_DeleteContext(context)
    library.TFE_DeleteContextOptions(options)
    library.TF_DeleteStatus(status)
