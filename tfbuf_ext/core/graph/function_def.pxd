# A FunctionDef that has been read and checked. Its ops are looked up only when it is imported.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.names cimport Name
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.attr_proto cimport AttrStore
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.proto.wire cimport DELIMITED, VARINT, Cursor

# The fields of FunctionDef, OpDef, OpDef.ArgDef and NodeDef.
cdef enum:
    FUNCTION_SIGNATURE = DELIMITED + 8 * 1
    FUNCTION_NODE = DELIMITED + 8 * 3
    FUNCTION_RESULT = DELIMITED + 8 * 4
    FUNCTION_ATTR = DELIMITED + 8 * 5
    FUNCTION_CONTROL_RESULT = DELIMITED + 8 * 6
    FUNCTION_ARG_ATTRS = DELIMITED + 8 * 7
    NUMBERED_KEY = VARINT + 8 * 1  # of an entry of FUNCTION_ARG_ATTRS
    ARG_ATTR = DELIMITED + 8 * 1  # in the value of that entry
    SIGNATURE_NAME = DELIMITED + 8 * 1
    SIGNATURE_INPUT = DELIMITED + 8 * 2
    SIGNATURE_OUTPUT = DELIMITED + 8 * 3
    SIGNATURE_IS_STATEFUL = VARINT + 8 * 17
    SIGNATURE_CONTROL_OUTPUT = DELIMITED + 8 * 20
    ARG_NAME = DELIMITED + 8 * 1
    ARG_TYPE = VARINT + 8 * 3
    ARG_TYPE_ATTR = DELIMITED + 8 * 4
    ARG_NUMBER_ATTR = DELIMITED + 8 * 5
    ARG_TYPE_LIST_ATTR = DELIMITED + 8 * 6
    NODE_NAME = DELIMITED + 8 * 1
    NODE_OP = DELIMITED + 8 * 2
    NODE_INPUT = DELIMITED + 8 * 3
    NODE_ATTR = DELIMITED + 8 * 5

cdef enum:
    MAX_NAME_BYTES = 4096

# One of "parameter", "node:output", "node:output:index" and "^node".
cdef struct Reference:
    const char* text
    int node  # or -1 for a parameter
    int index  # the parameter's, or the place within the output; -1 for all of it
    bint is_control
    Name output  # in the scope of the node's number

cdef struct NodeAttr:
    const char* name
    AttrValue value

cdef struct NodeDef:
    const char* name
    const char* op
    Reference* inputs
    NodeAttr* attrs  # but those that begin with an underscore
    int input_count
    int attr_count
    bint is_control_result

# It never changes. `signature.state` points back to it.
cdef struct Function "TF_Function":
    int64_t references
    OpDef signature
    AttrValue* parameter_shapes  # one for each input; -1 is an unknown rank or dimension
    Cursor serialised
    NodeDef* nodes
    int* order  # each node comes after those that it reads
    int node_count
    Reference* results  # one for each of the signature's outputs
    AttrStore store
