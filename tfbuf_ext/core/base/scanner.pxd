from tfbuf_ext.core.base.status cimport TF_Status

cdef struct Scanner:
    const char* at  # into text that ends with a NUL
    TF_Status* status

cdef struct Word:
    const char* text
    size_t length

# All skip leading space.
cdef extern nogil:
    char peek "tfbuf_scanner_peek"(Scanner* scanner) noexcept
    # Moves past `token` if it comes next.
    bint skip "tfbuf_scanner_skip"(Scanner* scanner, const char* token) noexcept
    int expect "tfbuf_scanner_expect"(Scanner* scanner, const char* token) noexcept
    int fail_expecting "tfbuf_scanner_fail"(Scanner* scanner, const char* wanted) noexcept
    # Letters, digits and underscores; perhaps none.
    Word scan_word "tfbuf_scan_word"(Scanner* scanner) noexcept
    bint is_word "tfbuf_is_word"(Word word, const char* text) noexcept
