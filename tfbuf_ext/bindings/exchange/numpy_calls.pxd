# What a function does with its first input, which decides how strings are lent to it.
cdef enum Lending:
    READS_ALL
    PICKS_FROM_FIRST
    ASSIGNS_TO_FIRST

cdef tuple run_numpy(str name, object forward, tuple inputs, dict attrs, Lending lending=*)
