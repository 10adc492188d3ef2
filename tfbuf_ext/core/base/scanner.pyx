"""Reading text by words and tokens, as op definitions and device names need."""

from libc.string cimport strlen, strncmp

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail


cdef char peek(Scanner* scanner) noexcept nogil:
    while scanner.at[0] in b" \t\r\n":
        scanner.at += 1
    return scanner.at[0]


cdef bint skip(Scanner* scanner, const char* token) noexcept nogil:
    if peek(scanner) != token[0] or strncmp(scanner.at, token, strlen(token)) != 0:
        return False
    scanner.at += strlen(token)
    return True


cdef int fail_expecting(Scanner* scanner, const char* wanted) noexcept nogil:
    return fail(scanner.status, BAD_VALUE, "expected %s at \"%.40s\"", wanted, scanner.at)


cdef int expect(Scanner* scanner, const char* token) noexcept nogil:
    return 0 if skip(scanner, token) else fail_expecting(scanner, token)


cdef inline bint is_word_character(char c) noexcept nogil:
    return c"a" <= c <= c"z" or c"A" <= c <= c"Z" or c"0" <= c <= c"9" or c == c"_"


cdef Word scan_word(Scanner* scanner) noexcept nogil:
    peek(scanner)
    cdef const char* start = scanner.at
    while is_word_character(scanner.at[0]):
        scanner.at += 1
    return Word(start, scanner.at - start)


cdef bint is_word(Word word, const char* text) noexcept nogil:
    return strncmp(word.text, text, word.length) == 0 and text[word.length] == 0
