"""Scanning the words and literals of op definitions."""

from libc cimport errno
from libc.stdlib cimport calloc, strtoll
from libc.string cimport strchr, strlen

from tfbuf_ext.core.base.float_mode cimport FloatMode, set_default_float_mode, set_float_mode
from tfbuf_ext.core.base.locale cimport LC_ALL_MASK, freelocale, locale_t, newlocale, strtod_l
from tfbuf_ext.core.base.scanner cimport expect, fail_expecting, peek, scan_word, skip
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, out_of_memory
from tfbuf_ext.core.ops.attr cimport (
    ATTR_BOOL, ATTR_FLOAT, ATTR_INT, ATTR_SHAPE, ATTR_STRING, ATTR_TYPE, attr_kind_name, float_attr,
    integer_attr, is_integer_kind, list_attr, pointer_attr
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES, DTYPE_LIMIT


cdef inline char lower_case(char c) noexcept nogil:
    """Of ASCII alone: the C library's follows the locale, and in Turkish "I" is not "i"."""
    return c + (c"a" - c"A") if c"A" <= c <= c"Z" else c


cdef inline bint spells(Word word, const char* name) noexcept nogil:
    """Whether the word, in any case, is `name`, which is in lower case."""
    cdef size_t index
    for index in range(word.length):
        if lower_case(word.text[index]) != name[index]:
            return False
    return word.length > 0 and name[word.length] == 0


cdef int dtype_named(Word word) noexcept nogil:
    cdef int dtype
    for dtype in range(1, DTYPE_LIMIT):
        if spells(word, DTYPES[dtype].spec_name) or spells(word, DTYPES[dtype].name):
            return dtype
    return 0


cdef int scan_integer(Scanner* scanner, int64_t* value) noexcept nogil:
    cdef char* end
    errno.errno = 0
    value[0] = strtoll(scanner.at, &end, 10)
    if end == scanner.at or errno.errno != 0:
        return fail_expecting(scanner, "an integer")
    scanner.at = end
    return 0


cdef int scan_float(Scanner* scanner, AttrValue* value) noexcept nogil:
    cdef char* end
    # The program's own locale may write its decimal point as a comma.
    cdef locale_t plain = newlocale(LC_ALL_MASK, "C", NULL)
    if plain == NULL:
        return out_of_memory(scanner.status, 0)
    cdef FloatMode previous = set_default_float_mode()
    value[0] = float_attr(strtod_l(scanner.at, &end, plain))
    set_float_mode(previous)
    freelocale(plain)
    if end == scanner.at:
        return fail_expecting(scanner, "a number")
    scanner.at = end
    skip(scanner, "f")
    return 0


cdef void* room_for_rest(Scanner* scanner, size_t size) noexcept nogil:
    """An array that the rest of the text cannot overflow, as each element takes a character."""
    cdef size_t count = strlen(scanner.at) + 1
    cdef void* block = calloc(count, size)
    if block == NULL:
        out_of_memory(scanner.status, count * size)
    return block


cdef int scan_string(Scanner* scanner, AttrValue* value) noexcept nogil:
    cdef const char* escapes = "n\nt\tr\r\\\\''\"\""
    cdef const char* escape
    cdef char quote = peek(scanner)
    if quote not in b"'\"":
        return fail_expecting(scanner, "a quoted string")
    cdef char* text = <char*>room_for_rest(scanner, 1)
    if text == NULL:
        return -1
    value[0] = pointer_attr(ATTR_STRING, text, 0)
    scanner.at += 1
    while scanner.at[0] != quote:
        if scanner.at[0] == 0:
            return fail_expecting(scanner, "a closing quote")
        text[value.count] = scanner.at[0]
        if scanner.at[0] == c"\\":
            escape = strchr(escapes, scanner.at[1])
            if escape == NULL or escape[0] == 0 or (escape - escapes) % 2 != 0:
                return fail_expecting(scanner, "one of \\n, \\t, \\r, \\\\ or an escaped quote")
            text[value.count] = escape[1]
            scanner.at += 1
        value.count += 1
        scanner.at += 1
    scanner.at += 1
    return 0


cdef int scan_shape(Scanner* scanner, AttrValue* value) noexcept nogil:
    """{ dim { size: 2 } dim { size: 3 } }, or { unknown_rank: true }."""
    cdef int64_t* dims = <int64_t*>room_for_rest(scanner, sizeof(int64_t))
    if dims == NULL:
        return -1
    value[0] = pointer_attr(ATTR_SHAPE, dims, 0)
    if expect(scanner, "{") < 0:
        return -1
    if skip(scanner, "unknown_rank"):
        value.count = -1
        if expect(scanner, ":") < 0 or expect(scanner, "true") < 0:
            return -1
        return expect(scanner, "}")
    while skip(scanner, "dim"):
        skip(scanner, ":")
        if (
            expect(scanner, "{") < 0
            or expect(scanner, "size") < 0
            or expect(scanner, ":") < 0
            or scan_integer(scanner, &dims[value.count]) < 0
            or expect(scanner, "}") < 0
        ):
            return -1
        value.count += 1
    return expect(scanner, "}")


cdef int scan_value(Scanner* scanner, int kind, AttrValue* value) noexcept nogil:
    if kind == ATTR_FLOAT:
        return scan_float(scanner, value)
    if kind == ATTR_STRING:
        return scan_string(scanner, value)
    if kind == ATTR_SHAPE:
        return scan_shape(scanner, value)
    if not is_integer_kind(kind):
        return fail(
            scanner.status, BAD_VALUE, "a %s attr cannot have a default",
            attr_kind_name(kind, False)
        )
    value[0] = integer_attr(kind, 0)
    if kind == ATTR_INT:
        return scan_integer(scanner, &value.integer)
    if kind == ATTR_BOOL:
        value.integer = skip(scanner, "true") or skip(scanner, "True")
        if value.integer or skip(scanner, "false") or skip(scanner, "False"):
            return 0
        return fail_expecting(scanner, "true or false")
    cdef Scanner start = scanner[0]
    if skip(scanner, "DT_"):
        value[0] = integer_attr(ATTR_TYPE, dtype_named(scan_word(scanner)))
    return 0 if value.integer != 0 else fail_expecting(&start, "a dtype such as DT_FLOAT")


cdef int scan_list(
    Scanner* scanner, int kind, const char* closer, AttrValue* values
) noexcept nogil:
    cdef AttrValue item
    cdef int result = 0
    cdef void* block = room_for_rest(scanner, sizeof(AttrValue))
    if block == NULL:
        return -1
    values[0] = list_attr(kind, block, 0)
    while result == 0 and not skip(scanner, closer):
        if values.count > 0 and expect(scanner, ",") < 0:
            return -1
        if is_integer_kind(kind) or kind == ATTR_FLOAT:
            item.integer = 0
            result = scan_value(scanner, kind, &item)
            # Through the union, this moves a float's bits too.
            (<int64_t*>block)[values.count] = item.integer
        else:
            result = scan_value(scanner, kind, <AttrValue*>block + values.count)
        values.count += 1
    return result
