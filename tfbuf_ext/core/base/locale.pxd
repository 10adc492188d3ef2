cdef extern from "<locale.h>" nogil:
    ctypedef void* locale_t
    int LC_ALL_MASK
    locale_t newlocale(int mask, const char* name, locale_t base) noexcept
    # Sets the calling thread's, unless it is NULL, and returns the one that it had.
    locale_t uselocale(locale_t locale) noexcept
    void freelocale(locale_t locale) noexcept

cdef extern from "<stdlib.h>" nogil:
    double strtod_l(const char* text, char** end, locale_t locale) noexcept
