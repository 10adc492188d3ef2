"""Building an OpDef from specs such as "values: N * T" and "N: int >= 2"."""

from libc.stdint cimport INT64_MIN, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, strcpy, strlen

from tfbuf_ext.core.base.names cimport Name, Names, add_name, clear_names
from tfbuf_ext.core.base.scanner cimport (
    Scanner, Word, expect, fail_expecting, is_word, peek, scan_word, skip
)
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, new_zeroed, out_of_memory, prefix_failure
from tfbuf_ext.core.base.types cimport TF_UINT64
from tfbuf_ext.core.ops.attr cimport (
    ATTR_FUNC, ATTR_INT, ATTR_STRING, ATTR_TYPE, ATTR_UNSET, attr_kind_name, clear_attr
)
from tfbuf_ext.core.ops.attr_check cimport check_attr
from tfbuf_ext.core.ops.flags cimport OP_PRIVATE, OP_UNTYPED
from tfbuf_ext.core.ops.op cimport (
    INLINE_ATTRS, MAX_ATTRS, ArgDef, AttrDef, is_list_arg, length_attr
)
from tfbuf_ext.core.ops.spec_text cimport dtype_named, scan_integer, scan_list, scan_value
from tfbuf_ext.core.tensor.dtype cimport (
    DTYPES, DTYPE_LIMIT, KIND_COMPLEX, KIND_FLOAT, KIND_INT, KIND_QUANTIZED, KIND_UINT, is_dtype
)

cdef enum:
    FEW_ARGS = 16  # searched one by one, so that most ops need no table

cdef struct Builder:
    OpDef* op
    char* names  # the free part of the op's block
    Scanner scanner
    Names later_args  # those after the first FEW_ARGS


cdef const char* keep_name(Builder* builder, Word word) noexcept nogil:
    cdef char* name = builder.names
    memcpy(name, word.text, word.length)
    builder.names += word.length + 1
    return name


cdef int attr_named(const OpDef* op, Word word) noexcept nogil:
    cdef int index
    for index in range(op.attr_count):
        if is_word(word, op.attrs[index].name):
            return index
    return -1


cdef int claim_name(Builder* builder, Word word) noexcept nogil:
    """Returns 1 if no attr or argument has the name yet, 0 if one has, or -1."""
    cdef const OpDef* op = builder.op
    cdef int index
    if attr_named(op, word) >= 0:
        return 0
    # The outputs follow the inputs in one array.
    for index in range(min(op.input_count + op.output_count, <int>FEW_ARGS)):
        if is_word(word, op.inputs[index].name):
            return 0
    if op.input_count + op.output_count < FEW_ARGS:
        return 1
    cdef Name name = Name(word.text, word.length, 0)
    return add_name(&builder.later_args, name, 0, builder.scanner.status)


cdef const char* scan_name(Builder* builder) noexcept nogil:
    """Reads "name:"."""
    cdef Scanner start = builder.scanner
    cdef Word word = scan_word(&builder.scanner)
    if word.length == 0 or word.text[0] <= c"9":
        fail_expecting(&start, "a name")
        return NULL
    cdef int is_new = claim_name(builder, word)
    if is_new == 0:
        fail_expecting(&start, "a name that is not in use")
    if is_new <= 0 or expect(&builder.scanner, ":") < 0:
        return NULL
    return keep_name(builder, word)


cdef uint64_t types_named(Word word) noexcept nogil:
    """The dtypes that a word such as "float" or "numbertype" stands for."""
    cdef int real = 1 << KIND_INT | 1 << KIND_UINT | 1 << KIND_FLOAT
    cdef int dtype = dtype_named(word)
    cdef uint64_t types = 0
    cdef int kinds = 0
    if dtype != 0:
        return <uint64_t>1 << dtype
    if is_word(word, "numbertype") or is_word(word, "numerictype"):
        kinds = real | 1 << KIND_COMPLEX | 1 << KIND_QUANTIZED
    elif is_word(word, "realnumbertype") or is_word(word, "realnumerictype"):
        kinds = real
    elif is_word(word, "quantizedtype"):
        kinds = 1 << KIND_QUANTIZED
    # TensorFlow leaves the narrow types that follow uint64 out of these groups.
    for dtype in range(<int>TF_UINT64 + 1):
        if kinds >> DTYPES[dtype].kind & 1:
            types |= <uint64_t>1 << dtype
    return types


cdef int scan_choices(Scanner* scanner, AttrDef* attr) noexcept nogil:
    """Reads what follows the brace of {float, double} or {'SAME', 'VALID'}."""
    cdef Scanner start
    cdef uint64_t types
    if peek(scanner) in b"'\"":
        attr.kind = ATTR_STRING
        return scan_list(scanner, ATTR_STRING, "}", &attr.allowed_strings)
    attr.kind = ATTR_TYPE
    while True:
        start = scanner[0]
        types = types_named(scan_word(scanner))
        if types == 0:
            return fail_expecting(&start, "a dtype")
        attr.allowed_types |= types
        if not skip(scanner, ",") or peek(scanner) == c"}":
            return expect(scanner, "}")


cdef int scan_kind(Scanner* scanner, AttrDef* attr) noexcept nogil:
    if skip(scanner, "{"):
        return scan_choices(scanner, attr)
    cdef Scanner start = scanner[0]
    cdef Word word = scan_word(scanner)
    cdef int kind, dtype
    for kind in range(ATTR_STRING, <int>ATTR_FUNC + 1):
        if word.length > 0 and is_word(word, attr_kind_name(kind, False)):
            attr.kind = kind
    if attr.kind == ATTR_TYPE:
        for dtype in range(DTYPE_LIMIT):
            attr.allowed_types |= <uint64_t>is_dtype(dtype) << dtype
    elif attr.kind == ATTR_UNSET:
        if dtype_named(word) != 0 or types_named(word) == 0:
            return fail_expecting(&start, "the kind of an attr")
        attr.kind = ATTR_TYPE
        attr.allowed_types = types_named(word)
    return 0


cdef int scan_default(Scanner* scanner, AttrDef* attr) noexcept nogil:
    if not attr.is_list:
        return scan_value(scanner, attr.kind, &attr.default)
    if expect(scanner, "[") < 0:
        return -1
    return scan_list(scanner, attr.kind, "]", &attr.default)


cdef int scan_attr(Builder* builder) noexcept nogil:
    cdef Scanner* scanner = &builder.scanner
    if builder.op.attr_count == MAX_ATTRS:
        return fail(scanner.status, BAD_VALUE, "an op can have at most %d attrs", MAX_ATTRS)
    cdef AttrDef* attr = &builder.op.attrs[builder.op.attr_count]
    attr.name = scan_name(builder)
    if attr.name == NULL:
        return -1
    builder.op.attr_count += 1
    attr.minimum = INT64_MIN
    attr.is_list = skip(scanner, "list")
    if attr.is_list and expect(scanner, "(") < 0:
        return -1
    if scan_kind(scanner, attr) < 0 or (attr.is_list and expect(scanner, ")") < 0):
        return -1
    if (attr.is_list or attr.kind == ATTR_INT) and skip(scanner, ">="):
        if scan_integer(scanner, &attr.minimum) < 0:
            return -1
    return scan_default(scanner, attr) if skip(scanner, "=") else 0


cdef int use_as_length(Builder* builder, int index) noexcept nogil:
    cdef AttrDef* attr = &builder.op.attrs[index]
    if attr.minimum == INT64_MIN:
        attr.minimum = 1
    if attr.minimum < 0:
        return fail(
            builder.scanner.status, BAD_VALUE, "%s is a length, so it cannot be negative", attr.name
        )
    return 0


cdef int scan_arg_type(Builder* builder, ArgDef* arg) noexcept nogil:
    cdef const AttrDef* attrs = builder.op.attrs
    cdef Scanner start = builder.scanner
    cdef Word word = scan_word(&builder.scanner)
    cdef int index = attr_named(builder.op, word)
    if arg.number_attr < 0 and skip(&builder.scanner, "*"):
        if index < 0 or attrs[index].kind != ATTR_INT or attrs[index].is_list:
            return fail_expecting(&start, "the name of an int attr")
        arg.number_attr = index
        return -1 if use_as_length(builder, index) < 0 else scan_arg_type(builder, arg)
    if index < 0:
        arg.dtype = dtype_named(word)
        return 0 if arg.dtype != 0 else fail_expecting(&start, "a dtype or the name of an attr")
    if attrs[index].kind != ATTR_TYPE or (attrs[index].is_list and arg.number_attr >= 0):
        return fail_expecting(&start, "the name of a type attr")
    if attrs[index].is_list:
        arg.type_list_attr = index
        return use_as_length(builder, index)
    arg.type_attr = index
    return 0


cdef int scan_arg(Builder* builder, int* count) noexcept nogil:
    cdef ArgDef* arg = builder.op.inputs + builder.op.input_count + builder.op.output_count
    arg[0] = ArgDef(scan_name(builder), 0, -1, -1, -1)
    if arg.name == NULL:
        return -1
    count[0] += 1
    return scan_arg_type(builder, arg)


cdef int scan_specs(Builder* builder, const char* specs, int* arg_count) noexcept nogil:
    """Reads arguments, and counts them in `arg_count`; or attrs, if that is NULL."""
    builder.scanner.at = specs
    while peek(&builder.scanner) != 0:
        if (scan_attr(builder) if arg_count == NULL else scan_arg(builder, arg_count)) < 0:
            return -1
        if peek(&builder.scanner) != 0 and not skip(&builder.scanner, ";"):
            return fail_expecting(&builder.scanner, "the end of the spec")
    return 0


cdef int finish(OpDef* op, TF_Status* status) noexcept nogil:
    cdef const ArgDef* arg
    cdef AttrDef* attr
    cdef int index
    op.outputs = op.inputs + op.input_count
    op.is_simple = op.output_count == 1 and not is_list_arg(op.outputs)
    op.is_simple &= op.attr_count <= INLINE_ATTRS
    for index in range(op.input_count):
        arg = &op.inputs[index]
        op.is_simple &= not is_list_arg(arg)
        if arg.type_attr >= 0:
            op.attrs[arg.type_attr].inferred = True
        if is_list_arg(arg):
            op.attrs[length_attr(arg)].inferred = True
    for index in range(op.attr_count):
        attr = &op.attrs[index]
        if attr.default.kind == ATTR_UNSET:
            op.is_simple &= attr.inferred
        elif check_attr(attr, &attr.default, status) < 0:
            return -1
    return 0


cdef size_t most_specs(const char* specs) noexcept nogil:
    cdef size_t count = 1
    while specs[0] != 0:
        count += specs[0] == c";"
        specs += 1
    return count


cdef int check_op_name(const char* name, TF_Status* status) noexcept nogil:
    cdef Scanner scanner = Scanner(name, status)
    if (c"A" <= name[0] <= c"Z" or name[0] == c"_") and scan_word(&scanner).length > 0:
        # ">" separates a namespace from a name.
        while scanner.at[0] == c">" and c"A" <= scanner.at[1] <= c"Z":
            scanner.at += 1
            scan_word(&scanner)
        if scanner.at[0] == 0:
            return 0
    return fail(status, BAD_VALUE, "'%s' cannot name an op: use CamelCase", name)


cdef OpDef* parse_op(
    const char* name, const char* inputs, const char* outputs, const char* attrs, TF_Status* status
) noexcept nogil:
    if check_op_name(name, status) < 0:
        return NULL
    cdef size_t attr_room = most_specs(attrs)
    cdef size_t arg_room = most_specs(inputs) + most_specs(outputs)
    cdef size_t size = sizeof(OpDef) + attr_room * sizeof(AttrDef) + arg_room * sizeof(ArgDef)
    size += strlen(name) + strlen(inputs) + strlen(outputs) + strlen(attrs) + 1
    cdef OpDef* op = <OpDef*>calloc(1, size)
    if op == NULL:
        out_of_memory(status, size)
        return NULL
    op.attrs = <AttrDef*>(op + 1)
    op.inputs = <ArgDef*>(op.attrs + attr_room)
    cdef Builder builder = Builder(
        op, <char*>(op.inputs + arg_room), Scanner(NULL, status), Names(NULL, 0, 0)
    )
    op.name = keep_name(&builder, Word(name, strlen(name)))
    cdef bint has_failed = (
        scan_specs(&builder, attrs, NULL) < 0
        or scan_specs(&builder, inputs, &op.input_count) < 0
        or scan_specs(&builder, outputs, &op.output_count) < 0
        or finish(op, status) < 0
    )
    clear_names(&builder.later_args)
    if has_failed:
        prefix_failure(status, name)
        free_op(op)
        return NULL
    return op


cdef OpDef* new_untyped_op(const char* name, TF_Status* status) noexcept nogil:
    cdef OpDef* op = <OpDef*>new_zeroed(sizeof(OpDef) + strlen(name) + 1, status)
    if op != NULL:
        op.name = strcpy(<char*>(op + 1), name)
        op.flags = OP_UNTYPED | OP_PRIVATE
    return op


cdef void free_op(OpDef* op) noexcept nogil:
    cdef int index
    for index in range(op.attr_count):
        clear_attr(&op.attrs[index].default)
        clear_attr(&op.attrs[index].allowed_strings)
    free(op)
