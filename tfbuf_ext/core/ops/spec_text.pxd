# The words and literals of TensorFlow's language for op definitions.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.scanner cimport Scanner, Word
from tfbuf_ext.core.ops.attr cimport AttrValue

# All skip leading space.
cdef extern nogil:
    # For "float", "float32" and so on, in either case. 0 if there is none.
    int dtype_named "tfbuf_dtype_named"(Word word) noexcept
    int scan_integer "tfbuf_scan_integer"(Scanner* scanner, int64_t* value) noexcept
    # These two give a value for clear_attr to free, after a failure too. A list's opening bracket
    # has been read already.
    int scan_value "tfbuf_scan_value"(Scanner* scanner, int kind, AttrValue* value) noexcept
    int scan_list "tfbuf_scan_list"(
        Scanner* scanner, int kind, const char* closer, AttrValue* values
    ) noexcept
