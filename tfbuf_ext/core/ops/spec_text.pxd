# The words and literals of TensorFlow's language for op definitions.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue

cdef struct Scanner:
    const char* at  # into text that ends with a NUL
    TF_Status* status

cdef struct Word:
    const char* text
    size_t length

# All skip leading space.
cdef extern nogil:
    char peek "tfbuf_spec_peek"(Scanner* scanner) noexcept
    # Moves past `token` if it comes next.
    bint skip "tfbuf_spec_skip"(Scanner* scanner, const char* token) noexcept
    int expect "tfbuf_spec_expect"(Scanner* scanner, const char* token) noexcept
    int fail_expecting "tfbuf_spec_fail"(Scanner* scanner, const char* wanted) noexcept
    # Letters, digits and underscores; perhaps none.
    Word scan_word "tfbuf_scan_word"(Scanner* scanner) noexcept
    bint is_word "tfbuf_is_word"(Word word, const char* text) noexcept
    # For "float", "float32" and so on, in either case. 0 if there is none.
    int dtype_named "tfbuf_dtype_named"(Word word) noexcept
    int scan_integer "tfbuf_scan_integer"(Scanner* scanner, int64_t* value) noexcept
    # These two give a value for clear_attr to free, after a failure too. A list's opening bracket
    # has been read already.
    int scan_value "tfbuf_scan_value"(Scanner* scanner, int kind, AttrValue* value) noexcept
    int scan_list "tfbuf_scan_list"(
        Scanner* scanner, int kind, const char* closer, AttrValue* values
    ) noexcept
